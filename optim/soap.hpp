#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `SOAP`.
struct SOAPOptions {
  double lr = 3e-3;
  std::array<double, 2> betas{0.95, 0.95};
  /// The decay of each dimension's matrix. Unset, it is the second of `betas`.
  std::optional<double> shampoo_beta{};
  double eps = 1e-8;
  /// Decoupled.
  double weight_decay = 0.01;
  /// The steps from one new basis to the next.
  std::int64_t precondition_frequency = 10;
  /// A longer dimension is not rotated.
  std::int64_t max_precond_dim = 10000;
  /// Takes neighbouring dimensions as one, while their product is at most `max_precond_dim`.
  bool merge_dims = false;
  /// Rotates vectors too. Otherwise they take Adam's step.
  bool precondition_1d = false;
  /// Scales each tensor's direction to a root mean square of 1.
  bool normalize_grads = false;
  bool correct_bias = true;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

/// SOAP (Vyas et al., 2024): Adam in the eigenbasis of Shampoo's preconditioner. It keeps two n×n matrices for each
/// dimension of size n that it rotates. A parameter's first step only finds the basis, and does not move it.
class SOAP : public Tensorwise {
 public:
  using Options = SOAPOptions;
  explicit SOAP(const Params& params, const Options& options = {});
  SOAP(std::initializer_list<Group> groups, const Options& options = {}) : SOAP(Params(groups), options) {}

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  void update(const std::vector<Update>& updates) override;
};

}  // namespace xgrad::optim
