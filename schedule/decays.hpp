#pragma once

#include <xgrad/schedule/value.hpp>

// Schedules that scale each group's base rate. A field that defaults to an invalid 0 must be given.

namespace xgrad::schedule {

/// `base * lr_lambda(step)`
struct LambdaLR {
  std::function<double(std::int64_t)> lr_lambda{};
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// `base * lr_lambda(1) * ... * lr_lambda(step)`
struct MultiplicativeLR {
  static constexpr bool keeps_rate = true;
  std::function<double(std::int64_t)> lr_lambda{};
  double operator()(std::int64_t step, BaseRate base = 1) const { return memoized()(step, base); }
  /// The same function, which remembers its last product so that the next step costs one call.
  std::function<double(std::int64_t, BaseRate)> memoized() const;
};

/// Multiplies by `gamma` every `step_size` steps.
struct StepLR {
  std::int64_t step_size = 0;
  double gamma = 0.1;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// Multiplies by `gamma` at each milestone.
struct MultiStepLR {
  std::vector<std::int64_t> milestones{};
  double gamma = 0.1;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// `base * factor` for `total_iters` steps, and then `base`.
struct ConstantLR {
  double factor = 1.0 / 3;
  std::int64_t total_iters = 5;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// A straight line between two factors over `total_iters` steps. It may start at 0.
struct LinearLR {
  static constexpr bool keeps_rate = true;
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  std::int64_t total_iters = 5;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// `base * gamma^step`
struct ExponentialLR {
  static constexpr bool keeps_rate = true;
  double gamma = 0;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// `base * (1 - step/total_iters)^power`, and then 0.
struct PolynomialLR {
  static constexpr bool keeps_rate = true;
  std::int64_t total_iters = 5;
  double power = 1;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// Half a cosine from `base` down to `eta_min` over `T_max` steps. As in PyTorch, it then rises again.
struct CosineAnnealingLR {
  static constexpr bool keeps_rate = true;
  std::int64_t T_max = 0;
  double eta_min = 0;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// Half cosines that restart at `base`: the first of `T_0` steps, each next one `T_mult` times as long (Loshchilov and
/// Hutter, 2016).
struct CosineAnnealingWarmRestarts {
  std::int64_t T_0 = 0;
  std::int64_t T_mult = 1;
  double eta_min = 0;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// Rises from 0 to `base` over `warmup_iters` steps, and then falls as `base * sqrt(warmup_iters / step)` (Vaswani et
/// al., 2017). Without a warm-up it is `base / sqrt(step + 1)`.
struct InverseSqrt {
  std::int64_t warmup_iters = 0;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

}  // namespace xgrad::schedule
