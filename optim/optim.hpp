#pragma once

// The optimizers, and what goes around their step.

#include <xgrad/optim/adabelief.hpp>
#include <xgrad/optim/adadelta.hpp>
#include <xgrad/optim/adafactor.hpp>
#include <xgrad/optim/adagrad.hpp>
#include <xgrad/optim/adam.hpp>
#include <xgrad/optim/adam_weight_decay_x.hpp>
#include <xgrad/optim/adamax.hpp>
#include <xgrad/optim/adamw.hpp>
#include <xgrad/optim/ademamix.hpp>
#include <xgrad/optim/asgd.hpp>
#include <xgrad/optim/averaging.hpp>
#include <xgrad/optim/clip.hpp>
#include <xgrad/optim/diffgrad.hpp>
#include <xgrad/optim/elementwise.hpp>
#include <xgrad/optim/fitting.hpp>
#include <xgrad/optim/lamb.hpp>
#include <xgrad/optim/lbfgs.hpp>
#include <xgrad/optim/lion.hpp>
#include <xgrad/optim/lookahead.hpp>
#include <xgrad/optim/make.hpp>
#include <xgrad/optim/muon.hpp>
#include <xgrad/optim/nadam.hpp>
#include <xgrad/optim/prodigy.hpp>
#include <xgrad/optim/radam.hpp>
#include <xgrad/optim/rmsprop.hpp>
#include <xgrad/optim/rprop.hpp>
#include <xgrad/optim/sam.hpp>
#include <xgrad/optim/schedule_free_adamw.hpp>
#include <xgrad/optim/sgd.hpp>
#include <xgrad/optim/ssbroyden.hpp>
#include <xgrad/optim/tensorwise.hpp>
#include <xgrad/optim/wrapper.hpp>
#include <xgrad/optim/yogi.hpp>
