#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `LARS`.
struct LARSOptions {
  double lr = 1;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  double trust_coeff = 1e-3;
  double eps = 1e-8;
  /// LARC: the trust ratio becomes the rate itself, but is never above `lr`.
  bool trust_clip = false;
  /// Adapts the rate of a group without weight decay too. Otherwise that takes plain SGD steps, which suits biases.
  bool always_adapt = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

/// LARS (You et al., 2017), for large batches: SGD, with each tensor's gradient and decay scaled by the trust ratio
/// `trust_coeff * |p| / (|g| + weight_decay*|p| + eps)`.
class LARS : public Tensorwise {
 public:
  using Options = LARSOptions;
  explicit LARS(const Params& params, const Options& options = {});
  LARS(std::initializer_list<Group> groups, const Options& options = {}) : LARS(Params(groups), options) {}

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  void update(const std::vector<Update>& updates) override;
};

}  // namespace xgrad::optim
