#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Adafactor`.
struct AdafactorOptions {
  double lr = 1e-2;
  double beta2_decay = -0.8;
  /// The floor of the gradient's size (unset: the epsilon of the arithmetic), and that of the parameter's.
  std::array<std::optional<double>, 2> eps{std::nullopt, 1e-3};
  /// Updates are clipped to this root mean square.
  double d = 1;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

/// Adafactor (Shazeer and Stern, 2018), as PyTorch has it. For a matrix it keeps one second moment for each row and
/// each column, and it sizes each step in proportion to the parameter.
class Adafactor : public Tensorwise {
 public:
  using Options = AdafactorOptions;
  explicit Adafactor(const Params& params, const Options& options = {});
  Adafactor(std::initializer_list<Group> groups, const Options& options = {}) : Adafactor(Params(groups), options) {}

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  void update(const std::vector<Update>& updates) override;
};

}  // namespace xgrad::optim
