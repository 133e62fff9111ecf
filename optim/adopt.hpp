#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `ADOPT`.
struct ADOPTOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.9999};
  double eps = 1e-6;
  /// The normalised gradient is clipped to `(step - 1)^clip_exp`. Unset, it is not clipped.
  std::optional<double> clip_exp = 0.333;
  double weight_decay = 0;
  /// Shrinks the weights, as AdamW does, instead of adding the decay to the gradient.
  bool decoupled = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct ADOPTRule : Cautious {
  static constexpr const char* name = "ADOPT";
  using Options = ADOPTOptions;
  static Fields fields(Options& o) {
    return adam_fields(o, {{"clip_exp", o.clip_exp, non_negative}, {"decoupled", o.decoupled}});
  }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg"}, {"exp_avg_sq"}}; }

  double lr, beta1, beta2, eps, limit, decay, shrink;
  bool first;
  ADOPTRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        lr(o.lr),
        beta1(o.betas[0]),
        beta2(step == 1 ? 0 : o.betas[1]),
        eps(o.eps),
        limit(o.clip_exp ? std::pow(static_cast<double>(step - 1), *o.clip_exp) : HUGE_VAL),
        decay(o.decoupled ? 0 : o.weight_decay),
        shrink(o.decoupled ? 1 - o.lr * o.weight_decay : 1),
        first(step == 1) {}

  template <class P>
  P update(P& p, P g, P& m, P& v) const {
    if (decay != 0) g += decay * p;
    if (!first) {
      m = lerp(m, min(limit, max(-limit, g / max(eps, sqrt(v)))), 1 - beta1);
      p = shrink * p - lr * masked(m, g);
    }
    v = beta2 * v + (1 - beta2) * g * g;
    return m * g;
  }
};
template <>
const RuleTable& rule_table<ADOPTRule>();
}  // namespace detail

/// ADOPT (Taniguchi et al., 2024): momentum of the gradient divided by the root of the second moment of the steps
/// before it, which converges for any `beta2`. The first step only measures that moment.
using ADOPT = Elementwise<detail::ADOPTRule>;

}  // namespace xgrad::optim
