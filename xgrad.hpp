#pragma once

// All of xgrad but the opt-in <xgrad/xtensor.hpp>.

#include <xgrad/autograd/autograd.hpp>
#include <xgrad/io/io.hpp>
#include <xgrad/nn/nn.hpp>
#include <xgrad/optim/optim.hpp>
#include <xgrad/schedule/schedule.hpp>
#include <xgrad/train/train.hpp>
#include <xgrad/version.hpp>
