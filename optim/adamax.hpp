#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Adamax`.
struct AdamaxOptions {
  double lr = 2e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct AdamaxRule : Cautious {
  static constexpr const char* name = "Adamax";
  using Options = AdamaxOptions;
  static Fields fields(Options& o) { return adam_fields(o); }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg"}, {"exp_inf"}}; }

  double beta1, beta2, eps, decay, step_size;
  AdamaxRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(o.weight_decay),
        step_size(o.lr / bias_correction(beta1, step)) {}

  template <class P>
  P update(P& p, P g, P& m, P& u) const {
    if (decay != 0) g += decay * p;
    m = lerp(m, g, 1 - beta1);
    u = max(beta2 * u, abs(g) + eps);
    p -= step_size * masked(m, g) / u;
    return m * g;
  }
};
template <>
const RuleTable& rule_table<AdamaxRule>();
}  // namespace detail

/// Adamax (Kingma and Ba, 2014): Adam with a decaying maximum of `|g|` in the place of `sqrt(v)`.
using Adamax = Elementwise<detail::AdamaxRule>;

}  // namespace xgrad::optim
