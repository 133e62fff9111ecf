#pragma once

// The optimizers, and what goes around their step.

#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/adamw.hpp>
#include <xgrad/optim/averaging.hpp>
#include <xgrad/optim/clip.hpp>
#include <xgrad/optim/lookahead.hpp>
#include <xgrad/optim/make.hpp>
#include <xgrad/optim/sgd.hpp>
