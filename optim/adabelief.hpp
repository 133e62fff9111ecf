#pragma once

#include <xgrad/optim/radam.hpp>

namespace xgrad::optim {

/// The keyword arguments of `AdaBelief`.
struct AdaBeliefOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-16;
  /// Decoupled.
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  /// Starts as momentum SGD and then damps the step, as `RAdam` does. The authors' code has it on.
  bool rectify = false;
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct AdaBeliefRule : Cautious {
  static constexpr const char* name = "AdaBelief";
  using Options = AdaBeliefOptions;
  static Fields fields(Options& o) { return adam_fields(o, {{"rectify", o.rectify}}); }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg"}, {"exp_avg_var"}}; }

  double beta1, beta2, eps, shrink, step_size, root_scale;
  bool adaptive = true;
  AdaBeliefRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        shrink(1 - o.lr * o.weight_decay),
        step_size(o.lr / bias_correction(beta1, step)),
        root_scale(1 / std::sqrt(bias_correction(beta2, step))) {
    if (!o.rectify) return;
    const std::optional<double> damping = rectification(beta2, step);
    adaptive = damping.has_value();
    step_size *= damping.value_or(1);
    root_scale = 1;
  }

  template <class P>
  P update(P& p, P g, P& m, P& v) const {
    m = lerp(m, g, 1 - beta1);
    v = beta2 * v + (1 - beta2) * (g - m) * (g - m) + eps;
    const P move = step_size * masked(m, g);
    p = shrink * p - (adaptive ? move / (sqrt(v) * root_scale + eps) : move);
    return m * g;
  }
};
template <>
const RuleTable& rule_table<AdaBeliefRule>();
}  // namespace detail

/// AdaBelief (Zhuang et al., 2020): Adam, with `v` the average of `(g - m)² + eps/(1 - beta2)`.
using AdaBelief = Elementwise<detail::AdaBeliefRule>;

}  // namespace xgrad::optim
