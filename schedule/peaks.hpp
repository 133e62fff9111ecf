#pragma once

#include <string>
#include <xgrad/schedule/value.hpp>

// Schedules that rise to a peak and fall again. A peak that is left unset is the group's base rate; see `PerGroup` for
// one that is set. A floor such as `min_lr` belongs to the highest peak, and keeps its proportion for the others.

namespace xgrad::schedule {

/// Rises from 0 to `max_lr` at step `warmup_iters`, falls along half a cosine to `min_lr` at step `cycle_iters`, and
/// stays there.
struct WarmupCosine {
  PerGroup max_lr{};
  double min_lr = 0;
  std::int64_t warmup_iters = 0;
  std::int64_t cycle_iters = 0;
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// Rises from 0 to `max_lr` over `warmup_iters` steps, holds it, and falls to `min_lr` over the last `decay_iters` of
/// `total_iters` steps (Hägele et al., 2024).
struct WarmupStableDecay {
  PerGroup max_lr{};
  double min_lr = 0;
  std::int64_t warmup_iters = 0;
  std::int64_t decay_iters = 0;
  std::int64_t total_iters = 0;
  /// "linear", "cosine" or "1-sqrt".
  std::string decay_type = "linear";
  double operator()(std::int64_t step, BaseRate base = 1) const;
};

/// Goes up and down between `base_lr` and `max_lr`, while the momentum goes the other way (Smith, 2015).
struct CyclicLR {
  PerGroup base_lr{};
  PerGroup max_lr{};
  std::int64_t step_size_up = 2000;
  std::optional<std::int64_t> step_size_down{};
  /// "triangular", "triangular2" (each cycle half as high) or "exp_range" (the height is scaled by `gamma^step`).
  std::string mode = "triangular";
  double gamma = 1;
  /// Scales the height, in place of `mode`. It is given the cycle, from 1, or the step.
  std::function<double(double)> scale_fn{};
  /// "cycle" or "iterations".
  std::string scale_mode = "cycle";
  bool cycle_momentum = true;
  double base_momentum = 0.8;
  double max_momentum = 0.9;
  double operator()(std::int64_t step, BaseRate base = 1) const;
  std::optional<double> momentum(std::int64_t step) const;
};

/// Rises from `max_lr / div_factor` to `max_lr`, and falls to `final_div_factor` times less than it began with, while
/// the momentum goes the other way (Smith and Topin, 2017). Past its end it holds its last value.
struct OneCycleLR {
  PerGroup max_lr{};
  /// Give this, or the next two.
  std::optional<std::int64_t> total_steps{};
  std::optional<std::int64_t> epochs{};
  std::optional<std::int64_t> steps_per_epoch{};
  double pct_start = 0.3;
  /// "cos" or "linear".
  std::string anneal_strategy = "cos";
  bool cycle_momentum = true;
  double base_momentum = 0.85;
  double max_momentum = 0.95;
  double div_factor = 25;
  double final_div_factor = 1e4;
  bool three_phase = false;
  double operator()(std::int64_t step, BaseRate base = 1) const;
  std::optional<double> momentum(std::int64_t step) const;
};

}  // namespace xgrad::schedule
