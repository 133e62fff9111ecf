#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `DiffGrad`.
struct DiffGradOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct DiffGradRule : Cautious {
  static constexpr const char* name = "DiffGrad";
  using Options = DiffGradOptions;
  static Fields fields(Options& o) { return adam_fields(o); }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg"}, {"exp_avg_sq"}, {"previous_grad"}}; }

  double beta1, beta2, eps, decay, step_size;
  DiffGradRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(o.weight_decay),
        step_size(o.lr * std::sqrt(bias_correction(beta2, step)) / bias_correction(beta1, step)) {}

  template <class P>
  P update(P& p, P g, P& m, P& v, P& previous) const {
    if (decay != 0) g += decay * p;
    m = lerp(m, g, 1 - beta1);
    v = beta2 * v + (1 - beta2) * g * g;
    p -= step_size * masked(m, g) / ((sqrt(v) + eps) * (1 + exp(-abs(previous - g))));
    previous = g;
    return m * g;
  }
};
template <>
const RuleTable& rule_table<DiffGradRule>();
}  // namespace detail

/// DiffGrad (Dubey et al., 2019): Adam, slowed by the friction `sigmoid(|previous_grad - g|)` where the gradient is
/// steady.
using DiffGrad = Elementwise<detail::DiffGradRule>;

}  // namespace xgrad::optim
