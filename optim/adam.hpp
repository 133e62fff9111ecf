#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Adam`.
struct AdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  /// Divides by the largest second moment so far (Reddi et al., 2018).
  bool amsgrad = false;
  bool maximize = false;
  /// Shrinks the weights, as AdamW does, instead of adding the decay to the gradient.
  bool decoupled_weight_decay = false;
  bool master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {

/// The update that Adam and its close kin share.
struct AdamUpdate : Cautious {
  enum class Decay : std::uint8_t { none, in_gradient, before, after };

  static StateLayout state(const auto& o) {
    return {{"exp_avg"}, {"exp_avg_sq"}, {.name = "max_exp_avg_sq", .needed = o.amsgrad}};
  }

  double beta1, beta2, eps, step_size, root_scale, decay, shrink = 1;
  Decay decays;
  bool amsgrad;
  AdamUpdate(const auto& o, std::int64_t step, Decay when, bool use_max = false, bool eps_hat = false)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(when == Decay::in_gradient ? o.weight_decay : o.lr * o.weight_decay),
        decays(o.weight_decay == 0 ? Decay::none : when),
        amsgrad(use_max) {
    const double root_c2 = std::sqrt(bias_correction(beta2, step));
    step_size = o.lr * (eps_hat ? root_c2 : 1) / bias_correction(beta1, step);
    root_scale = eps_hat ? 1 : 1 / root_c2;
    if (decays == Decay::before) shrink = 1 - decay;
  }

  template <class P>
  P update(P& p, P g, P& m, P& v, P& v_max) const {
    if (decays == Decay::in_gradient) g += decay * p;
    m = lerp(m, g, 1 - beta1);
    v = beta2 * v + (1 - beta2) * g * g;
    v_max = amsgrad ? max(v_max, v) : v;
    p = shrink * p - step_size * masked(m, g) / (sqrt(v_max) * root_scale + eps);
    if (decays == Decay::after) p -= decay * p;
    return m * g;
  }
};

struct AdamRule : AdamUpdate {
  static constexpr const char* name = "Adam";
  using Options = AdamOptions;
  static Fields fields(Options& o) {
    return adam_fields(o, {{"amsgrad", o.amsgrad}, {"decoupled_weight_decay", o.decoupled_weight_decay}});
  }

  AdamRule(const Options& o, std::int64_t step)
      : AdamUpdate(o, step, o.decoupled_weight_decay ? Decay::before : Decay::in_gradient, o.amsgrad) {}
};
template <>
const RuleTable& rule_table<AdamRule>();
}  // namespace detail

/// Adam (Kingma and Ba, 2014): `p -= lr/c1 * m / (sqrt(v/c2) + eps)`, where `m` and `v` are moving averages of the
/// gradient and its square, and `c1` and `c2` their bias corrections.
using Adam = Elementwise<detail::AdamRule>;

}  // namespace xgrad::optim
