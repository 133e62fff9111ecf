#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `MARS`.
struct MARSOptions {
  double lr = 3e-3;
  std::array<double, 2> betas{0.9, 0.99};
  double eps = 1e-8;
  /// Decoupled.
  double weight_decay = 0;
  /// The strength of the correction.
  double gamma = 0.025;
  /// "adamw" (also if empty), or "lion" to step by the momentum's sign.
  std::string mars_type = "adamw";
  /// Corrects parameters of fewer than two dimensions too. Otherwise they take AdamW's step, at `lr * lr_1d_factor`
  /// and with `betas_1d`, which are `betas` where unset.
  bool optimize_1d = false;
  double lr_1d_factor = 1;
  std::array<std::optional<double>, 2> betas_1d{};
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

/// MARS (Yuan et al., 2024): AdamW on the gradient with less variance `g + gamma * beta1/(1 - beta1) * (g - last g)`,
/// which is clipped for each tensor to a norm of 1.
class MARS : public Tensorwise {
 public:
  using Options = MARSOptions;
  explicit MARS(const Params& params, const Options& options = {});
  MARS(std::initializer_list<Group> groups, const Options& options = {}) : MARS(Params(groups), options) {}

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  void update(const std::vector<Update>& updates) override;
};

}  // namespace xgrad::optim
