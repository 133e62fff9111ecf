#pragma once

#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Muon`.
struct MuonOptions {
  double lr = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  std::array<double, 3> ns_coefficients{3.4445, -4.7750, 2.0315};
  double eps = 1e-7;
  std::int64_t ns_steps = 5;
  /// How the rate follows the shape: "original" (also if empty), "match_rms_adamw" or "spectral_unclamped".
  std::string adjust_lr_fn{};
  bool use_muon = true;
  std::array<double, 2> adamw_betas{0.9, 0.999};
  double adamw_eps = 1e-8;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
  /// NorMuon (Li et al., 2025): divides each row of the direction by the root of a moving average of its mean square,
  /// which decays by `normuon_beta2`. With "match_rms_adamw" the step has the paper's size.
  bool normuon = false;
  double normuon_beta2 = 0.95;
};

/// Muon (Jordan et al., 2024): momentum that a Newton-Schulz iteration makes nearly orthogonal. A convolution's weight
/// counts as a matrix of `size(0)` rows. Parameters of fewer than two dimensions, and groups with `use_muon` off, are
/// updated by AdamW with their group's `lr` and `weight_decay`.
class Muon : public Tensorwise {
 public:
  using Options = MuonOptions;
  explicit Muon(const Params& params, const Options& options = {});
  Muon(std::initializer_list<Group> groups, const Options& options = {}) : Muon(Params(groups), options) {}

 private:
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  void update(const std::vector<Update>& updates) override;
};

}  // namespace xgrad::optim
