#pragma once

#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/internal/line_search.hpp>

// What the optimizers with a line search share.

namespace xgrad::optim::detail {

/// The length and the dtype of a vector that spans all the parameters.
std::pair<std::int64_t, DType> flat_kind(const ParamGroup& group);
/// Throws if the optimizer has more than one group.
void check_one_group(const Optimizer& optimizer);

/// The common options that would mislead a line search.
Conflict line_search_conflict(const auto& options) {
  if (options.max_grad_norm) return {"it needs true gradients, so max_grad_norm must be unset", {"max_grad_norm"}};
  return options.stochastic_rounding ? "it compares losses, so stochastic_rounding must be off" : nullptr;
}

/// One step, which sees the loss as a function of one flat vector. The closure may drop the group or convert the model,
/// so this holds the parameters and their states itself, and its vectors keep the dtype that they had at the start.
class FlatStep {
 public:
  /// Calls the closure and then `iterate`, and returns that first loss. If either throws, or the step is refused, the
  /// parameters are as they were.
  static Tensor take(const char* name, Optimizer& optimizer, const Optimizer::Closure& closure,
                     const std::function<void(FlatStep&, const ParamGroup&)>& iterate);
  /// No buffers and no count of steps.
  static StateLayout layout();

  /// The parameters at the start, and the loss and its gradient there.
  const Tensor& origin() const { return origin_; }
  const LinePoint& start() const { return start_; }
  /// Calls the closure at `x + t * direction`.
  LinePoint probe(const Tensor& x, const Tensor& direction, double t);
  /// Writes the parameters that have had a gradient in this step.
  void move_to(const Tensor& x);
  std::int64_t evaluations() const { return evaluations_; }
  /// Whether `skip_nonfinite` has met a gradient that is not finite.
  bool is_refused() const { return skips_nonfinite_ && !finite_; }

 private:
  FlatStep(const char* name, Optimizer& optimizer, const Optimizer::Closure& closure, const Tensor& first_loss);
  /// The point at which the closure has just returned `loss`.
  LinePoint point_of(const Tensor& loss);
  /// Writes the parameters that have been written before. It cannot fail.
  void restore(const Tensor& x) const;
  Tensor gather(const std::function<Tensor(std::size_t)>& values_of) const;

  std::optional<FloatModeGuard> float_mode_{std::in_place};
  const char* name_;
  Optimizer& optimizer_;
  const Optimizer::Closure& closure_;
  std::uint64_t group_id_;
  std::vector<Tensor> params_;
  std::vector<ParamState> states_;
  std::vector<bool> moved_;
  std::pair<std::int64_t, DType> kind_;
  bool maximize_, skips_nonfinite_, finite_ = true;
  std::int64_t evaluations_ = 0;
  Tensor origin_;
  LinePoint start_;
};

}  // namespace xgrad::optim::detail
