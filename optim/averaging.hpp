#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// `target = decay*target + (1 - decay)*source` for each pair: the soft update of a target network. Tensors that are
/// not floating-point are copied.
void ema_update_(TensorList targets, TensorList sources, double decay);

/// The keyword arguments of `WeightAverage`.
struct AverageOptions {
  /// Set, the average is an exponential moving one (EMA). Unset, all updates weigh the same (SWA).
  std::optional<double> decay{};
  /// After `n` updates the decay is at most `(1 + n) / (10 + n)`, so that a young average forgets the initial weights.
  bool warmup = false;
};

/// A running average of a model's weights, in float32 or better. Give it the buffers too to average those.
class WeightAverage {
 public:
  explicit WeightAverage(std::vector<Tensor> weights, const AverageOptions& options = {});
  WeightAverage(const WeightAverage&) = delete;
  WeightAverage(WeightAverage&&) = default;
  WeightAverage& operator=(const WeightAverage&) = delete;
  WeightAverage& operator=(WeightAverage&&) = default;
  ~WeightAverage() = default;

  /// Takes in the weights as they are now. The first update copies them.
  void update();
  /// How often `update` has been called.
  std::int64_t n_averaged() const { return count_; }
  /// One for each weight; none before the first update.
  const std::vector<Tensor>& averages() const { return averages_; }

  /// The count and the averages.
  State state_dict() const;
  void load_state_dict(const State& state);

 private:
  friend class EvalWeightsGuard;
  std::vector<Tensor> weights_;
  std::vector<Tensor> averages_;
  AverageOptions options_;
  std::int64_t count_ = 0;
};

/// While it lives, the model holds the weights to evaluate or save: Lookahead's slow ones, the schedule-free or ASGD
/// average, or a `WeightAverage`. With any other optimizer they stay as they are. Meanwhile they are read-only,
/// and it is an error to step, save or load an optimizer of them, or to update an average of them.
class EvalWeightsGuard {
 public:
  [[nodiscard]] explicit EvalWeightsGuard(const Optimizer& optimizer);
  [[nodiscard]] explicit EvalWeightsGuard(const WeightAverage& average);
  EvalWeightsGuard(const EvalWeightsGuard&) = delete;
  EvalWeightsGuard& operator=(const EvalWeightsGuard&) = delete;
  ~EvalWeightsGuard();

 private:
  void swap_in(const std::vector<Tensor>& replacements);

  std::vector<Tensor> weights_;
  /// Each weight that was replaced, and its own values.
  std::vector<std::pair<Tensor, Tensor>> originals_;
  std::vector<detail::Ref<detail::Storage>> locked_;
};

}  // namespace xgrad::optim
