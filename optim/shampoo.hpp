#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Shampoo`.
struct ShampooOptions {
  double lr = 1e-3;
  /// The decay of the momentum, and that of the matrices and of Adam's second moment.
  std::array<double, 2> betas{0.9, 0.99};
  /// Adam's.
  double eps = 1e-8;
  /// Decoupled.
  double weight_decay = 0;
  /// The share of a matrix's largest eigenvalue that is added to each, before the root is taken.
  double matrix_eps = 1e-6;
  /// The steps from one computation of the roots to the next. Before the first, they are also made at powers of 2.
  std::int64_t precondition_frequency = 10;
  /// A longer dimension is cut into blocks of this size, and a rest.
  std::int64_t max_precond_dim = 256;
  /// Preconditions vectors too. Otherwise they take Adam's step.
  bool precondition_1d = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

/// Shampoo (Gupta et al., 2018), with the blocks and the grafting of Shi et al. (2023). A matrix steps along
/// `L^(-1/4) m R^(-1/4)`, where `m`, `L` and `R` are moving averages of `g`, `g gᵀ` and `gᵀg`; a block with k sizes
/// above 1 has k such factors, to the power `-1/(2k)`. Each block's step is as long as Adam's would be.
class Shampoo : public Tensorwise {
 public:
  using Options = ShampooOptions;
  explicit Shampoo(const Params& params, const Options& options = {});
  Shampoo(std::initializer_list<Group> groups, const Options& options = {}) : Shampoo(Params(groups), options) {}

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  void update(const std::vector<Update>& updates) override;
};

}  // namespace xgrad::optim
