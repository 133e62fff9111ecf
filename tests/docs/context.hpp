#pragma once

// What the fragments of code in the manual take for granted. They are compiled, and never linked.

#include <cmath>
#include <iostream>
#include <xgrad/distributed.hpp>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;
namespace nn = xg::nn;
namespace optim = xg::optim;
namespace schedule = xg::schedule;
namespace train = xg::train;

extern nn::Sequential model, online, target;
extern optim::AdamW opt;
extern schedule::Scheduler scheduler;
extern train::TensorDataset<2> data;
extern train::DataLoader<train::TensorDataset<2>> loader;
extern xg::Tensor x, images, labels, is_padding, loss;
extern std::vector<float> numbers;
extern std::vector<double> losses, held_out_losses, steps;
extern double value, validation_loss;
extern std::int64_t step;
extern bool resuming;
extern int argc;
extern char** argv;

xg::Tensor compute_loss();
void evaluate(nn::Layer& layer);
void train_one_step();
