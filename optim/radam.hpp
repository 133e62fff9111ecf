#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `RAdam`.
struct RAdamOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool decoupled_weight_decay = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {

/// RAdam's damping of the step, times the root of `v`'s bias correction. It is unset in the first steps, where the
/// variance of `1/sqrt(v)` has no bound.
inline std::optional<double> rectification(double beta2, std::int64_t step) {
  const auto t = static_cast<double>(step);
  const double c2 = bias_correction(beta2, step);
  const double limit = 2 / (1 - beta2) - 1;
  const double rho = limit - 2 * t * std::pow(beta2, t) / c2;
  if (rho <= 5) return std::nullopt;
  return std::sqrt(c2 * (rho - 4) * (rho - 2) * limit / ((limit - 4) * (limit - 2) * rho));
}

struct RAdamRule : Cautious {
  static constexpr const char* name = "RAdam";
  using Options = RAdamOptions;
  static Fields fields(Options& o) { return adam_fields(o, {{"decoupled_weight_decay", o.decoupled_weight_decay}}); }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg"}, {"exp_avg_sq"}}; }

  double beta1, beta2, eps, decay, shrink, step_size;
  bool adaptive;
  RAdamRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(o.decoupled_weight_decay ? 0 : o.weight_decay),
        shrink(o.decoupled_weight_decay ? 1 - o.lr * o.weight_decay : 1),
        step_size(o.lr / bias_correction(beta1, step)) {
    const std::optional<double> damping = rectification(beta2, step);
    adaptive = damping.has_value();
    step_size *= damping.value_or(1);
  }

  template <class P>
  P update(P& p, P g, P& m, P& v) const {
    if (decay != 0) g += decay * p;
    m = lerp(m, g, 1 - beta1);
    v = beta2 * v + (1 - beta2) * g * g;
    const P kept = masked(m, g);
    p = shrink * p - step_size * (adaptive ? kept / (sqrt(v) + eps) : kept);
    return m * g;
  }
};
template <>
const RuleTable& rule_table<RAdamRule>();
}  // namespace detail

/// Rectified Adam (Liu et al., 2019): momentum SGD until the second moment can be trusted, and then a damped Adam.
using RAdam = Elementwise<detail::RAdamRule>;

}  // namespace xgrad::optim
