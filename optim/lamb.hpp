#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `LAMB`.
struct LAMBOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-6;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

/// LAMB (You et al., 2019), for large batches: AdamW's direction `u`, scaled for each tensor by `|p| / |u|`.
class LAMB : public Tensorwise {
 public:
  using Options = LAMBOptions;
  explicit LAMB(const Params& params, const Options& options = {});
  LAMB(std::initializer_list<Group> groups, const Options& options = {}) : LAMB(Params(groups), options) {}

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  void update(const std::vector<Update>& updates) override;
};

}  // namespace xgrad::optim
