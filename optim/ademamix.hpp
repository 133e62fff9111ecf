#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `AdEMAMix`.
struct AdEMAMixOptions {
  double lr = 1e-3;
  std::array<double, 3> betas{0.9, 0.999, 0.9999};
  double alpha = 2;
  /// The steps over which the slow average's half-life grows from beta1's to beta3's, and `alpha` from 0.
  std::optional<std::int64_t> beta3_warmup{}, alpha_warmup{};
  double eps = 1e-8;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct AdEMAMixRule : Cautious {
  static constexpr const char* name = "AdEMAMix";
  using Options = AdEMAMixOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"betas", o.betas, below_one},
            {"alpha", o.alpha, non_negative},
            {"beta3_warmup", o.beta3_warmup, non_negative},
            {"alpha_warmup", o.alpha_warmup, non_negative},
            {"eps", o.eps, non_negative},
            {"weight_decay", o.weight_decay, non_negative}};
  }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg_fast"}, {"exp_avg_slow"}, {"exp_avg_sq"}}; }

  double beta1, beta2, eps, beta3, shrink, of_m, of_slow, root_scale;
  AdEMAMixRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        beta3(o.betas[2]),
        shrink(1 - o.lr * o.weight_decay),
        of_m(o.lr / bias_correction(beta1, step)),
        of_slow(o.lr * o.alpha),
        root_scale(1 / std::sqrt(bias_correction(beta2, step))) {
    const auto t = static_cast<double>(step);
    if (const auto length = static_cast<double>(o.alpha_warmup.value_or(0)); t < length) of_slow *= t / length;
    if (const auto length = static_cast<double>(o.beta3_warmup.value_or(0)); t < length) {
      beta3 = std::exp(1 / ((1 - t / length) / std::log(beta1) + t / length / std::log(beta3)));
    }
  }

  template <class P>
  P update(P& p, P g, P& m, P& slow, P& v) const {
    m = lerp(m, g, 1 - beta1);
    v = beta2 * v + (1 - beta2) * g * g;
    slow = lerp(slow, g, 1 - beta3);
    const P blend = of_m * m + of_slow * slow;
    p = shrink * p - masked(blend, g) / (sqrt(v) * root_scale + eps);
    return blend * g;
  }
};
template <>
const RuleTable& rule_table<AdEMAMixRule>();
}  // namespace detail

/// AdEMAMix (Pagliardini et al., 2024): AdamW, with `alpha` times a much slower average of the gradient added to `m`.
using AdEMAMix = Elementwise<detail::AdEMAMixRule>;

}  // namespace xgrad::optim
