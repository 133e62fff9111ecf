#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Adan`.
struct AdanOptions {
  double lr = 1e-3;
  /// The decays of the averages of the gradient, of its change, and of the square.
  std::array<double, 3> betas{0.98, 0.92, 0.99};
  double eps = 1e-8;
  /// Decoupled: after the step, `p /= 1 + lr*weight_decay`.
  double weight_decay = 0;
  /// Decays as AdamW does instead.
  bool no_prox = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct AdanRule : Cautious {
  static constexpr const char* name = "Adan";
  using Options = AdanOptions;
  static Fields fields(Options& o) { return adam_fields(o, {{"no_prox", o.no_prox}}); }
  static StateLayout state(const Options& /*o*/) {
    return {{"exp_avg"}, {"exp_avg_sq"}, {"exp_avg_diff"}, {"neg_pre_grad"}};
  }

  double beta1, beta2, beta3, eps, of_m, of_change, root_scale, shrink_before, shrink_after;
  bool first;
  AdanRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        beta3(o.betas[2]),
        eps(o.eps),
        of_m(o.lr / bias_correction(beta1, step)),
        of_change(o.lr * beta2 / bias_correction(beta2, step)),
        root_scale(1 / std::sqrt(bias_correction(beta3, step))),
        shrink_before(o.no_prox ? 1 - o.lr * o.weight_decay : 1),
        shrink_after(o.no_prox ? 1 : 1 / (1 + o.lr * o.weight_decay)),
        first(step == 1) {}

  template <class P>
  P update(P& p, P g, P& m, P& v, P& mean_change, P& minus_previous) const {
    const P change = first ? 0 : g + minus_previous;
    const P ahead = g + beta2 * change;
    minus_previous = -g;
    m = lerp(m, g, 1 - beta1);
    mean_change = lerp(mean_change, change, 1 - beta2);
    v = beta3 * v + (1 - beta3) * ahead * ahead;
    const P move = (of_m * masked(m, g) + of_change * mean_change) / (sqrt(v) * root_scale + eps);
    p = shrink_after * (shrink_before * p - move);
    return m * g;
  }
};
template <>
const RuleTable& rule_table<AdanRule>();
}  // namespace detail

/// Adan (Xie et al., 2022): Adam with Nesterov's look ahead, which it takes from the gradient's change since the last
/// step.
using Adan = Elementwise<detail::AdanRule>;

}  // namespace xgrad::optim
