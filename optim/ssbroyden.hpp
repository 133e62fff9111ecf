#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// The keyword arguments of `SSBroyden`. They mean what those of `LBFGS` do.
struct SSBroydenOptions {
  /// The first length that each line search tries.
  double lr = 1;
  std::int64_t max_iter = 20;
  /// Unset, only `max_iter` limits the calls of the closure.
  std::optional<std::int64_t> max_eval{};
  /// With 0, it goes on while the loss falls at all.
  double tolerance_grad = 0;
  double tolerance_change = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  /// These two must stay as they are.
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

/// The self-scaled Broyden method (Al-Baali, 1998; Kiyani et al., 2025) with a strong Wolfe search, for smooth losses
/// in float64, such as those of physics-informed networks. It keeps an inverse Hessian of N × N float64 numbers, and
/// so takes at most 20,000 parameters, in one group. `step` needs a closure; if that throws, the step is undone.
class SSBroyden : public Optimizer {
 public:
  using Options = SSBroydenOptions;
  explicit SSBroyden(const Params& params, const Options& options = {});
  SSBroyden(std::initializer_list<Group> groups, const Options& options = {}) : SSBroyden(Params(groups), options) {}

 private:
  Tensor take_step(const Closure& closure) override;
  void admit(ParamGroup& group) override;
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  bool couples_parameters() const override { return true; }
};

}  // namespace xgrad::optim
