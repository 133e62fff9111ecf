#pragma once

// Runs that between them use every optimizer and scheduler of release 0.1. This file builds with that release too.

#include <xgrad/xgrad.hpp>

namespace test {

inline std::vector<std::pair<std::string, xgrad::schedule::Schedule>> optimizers_and_schedules() {
  using namespace xgrad::schedule;
  const auto fading = [](std::int64_t step) { return 1 - 0.02 * static_cast<double>(step); };
  const StepLR halving{.step_size = 3, .gamma = 0.5};
  return {{"AdaBelief", LambdaLR{fading}},
          {"Adadelta", MultiplicativeLR{fading}},
          {"Adafactor", halving},
          {"Adagrad", MultiStepLR{.milestones = {2, 7}}},
          {"Adam", CyclicLR{.base_lr = 1e-3, .max_lr = 1e-2, .step_size_up = 3}},
          {"Adamax", ConstantLR{.total_iters = 6}},
          {"AdamW", WarmupCosine{.min_lr = 1e-4, .warmup_iters = 2, .cycle_iters = 12}},
          {"AdamWeightDecayX", LinearLR{.total_iters = 8}},
          {"AdEMAMix", ExponentialLR{.gamma = 0.9}},
          {"ASGD", PolynomialLR{.total_iters = 12, .power = 2}},
          {"DiffGrad", CosineAnnealingLR{.T_max = 12}},
          {"LAMB", CosineAnnealingWarmRestarts{.T_0 = 3, .T_mult = 2}},
          {"LBFGS", ConstantLR{.factor = 0.01, .total_iters = 12}},
          {"Lion", InverseSqrt{.warmup_iters = 3}},
          {"Lookahead", halving},
          {"Muon", WarmupStableDecay{.warmup_iters = 2, .decay_iters = 5, .total_iters = 12}},
          {"NAdam", SequentialLR({LinearLR{}, halving}, {5})},
          {"Prodigy", ChainedScheduler{ConstantLR{}, halving}},
          {"RAdam", halving},
          {"RMSprop", halving},
          {"Rprop", halving},
          {"ScheduleFreeAdamW", halving},
          {"SGD", OneCycleLR{.max_lr = 0.1, .total_steps = 12}},
          {"Yogi", halving}};
}

/// A run on random batches, in float64 so that a last bit of a kernel does not show.
struct ResumedRun {
  ResumedRun(const std::string& name, xgrad::schedule::Schedule rates)
      : optimizer(name == "Lookahead"
                      ? std::make_unique<xgrad::optim::Lookahead>(xgrad::optim::Adam(model.parameters()))
                      : xgrad::optim::make(name, model.named_parameters())),
        scheduler(*optimizer, std::move(rates)) {}

  /// Takes steps, and returns the weights.
  xgrad::Tensor train(int steps) {
    for (int step = 0; step < steps; ++step) {
      const xgrad::Tensor x = xgrad::rand({8, 2}, {.dtype = xgrad::float64});
      optimizer->step([&] {
        optimizer->zero_grad();
        xgrad::Tensor loss = (model(x) - x.sin()).square().mean();
        loss.backward();
        return loss;
      });
      scheduler.step();
    }
    return xgrad::cat({model.weight.flatten(), model.bias}).detach();
  }

  xgrad::nn::Linear model{2, 2, {.dtype = xgrad::float64}};
  std::unique_ptr<xgrad::optim::Optimizer> optimizer;
  xgrad::schedule::Scheduler scheduler;
  /// The weights with which release 0.1 ended, six steps after the checkpoint.
  xgrad::Tensor at_the_end;
  xgrad::train::Checkpoint checkpoint{
      {"model", model}, {"optimizer", *optimizer}, {"scheduler", scheduler}, {"at_the_end", at_the_end}};
};

}  // namespace test
