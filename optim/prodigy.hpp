#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Prodigy`.
struct ProdigyOptions {
  double lr = 1;
  std::array<double, 2> betas{0.9, 0.999};
  /// The decay of the estimate's sums. Unset, it is `sqrt(beta2)`.
  std::optional<double> beta3{};
  double eps = 1e-8;
  double weight_decay = 0;
  bool use_bias_correction = false;
  /// Keeps a warm-up's low rates from inflating the estimate.
  bool safeguard_warmup = false;
  double d0 = 1e-6;
  double d_coef = 1;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

/// Prodigy (Mishchenko and Defazio, 2023): AdamW that finds its own rate, `lr * d`, by estimating the distance `d` to
/// the solution. One `d` serves all groups, and follows the first group's `beta3`, `d0` and `d_coef`. A group with a
/// rate of 0 adds nothing to it. A 16-bit parameter that the first steps are too small to move gets master weights.
class Prodigy : public Tensorwise {
 public:
  using Options = ProdigyOptions;
  explicit Prodigy(const Params& params, const Options& options = {});
  Prodigy(std::initializer_list<Group> groups, const Options& options = {}) : Prodigy(Params(groups), options) {}

  /// The estimate so far.
  double d() const;

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  bool needs_master_weights(const Tensor& param, const detail::ParamState& state) const override;
  void update(const std::vector<Update>& updates) override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  bool couples_parameters() const override { return true; }
  const Options& shared_options() const;

  double d_ = 0;
  double numerator_ = 0;
};

}  // namespace xgrad::optim
