#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Yogi`.
struct YogiOptions {
  double lr = 1e-2;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-3;
  /// Where both moments start.
  double initial_accumulator = 1e-6;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct YogiRule : Cautious {
  static constexpr const char* name = "Yogi";
  using Options = YogiOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"betas", o.betas, below_one},
            {"eps", o.eps, non_negative},
            {"initial_accumulator", o.initial_accumulator, non_negative},
            {"weight_decay", o.weight_decay, non_negative}};
  }
  static StateLayout state(const Options& o) {
    return {{"exp_avg", o.initial_accumulator}, {"exp_avg_sq", o.initial_accumulator}};
  }

  double beta1, beta2, eps, decay, step_size, root_scale;
  YogiRule(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(o.weight_decay),
        step_size(o.lr / bias_correction(beta1, step)),
        root_scale(1 / std::sqrt(bias_correction(beta2, step))) {}

  template <class P>
  P update(P& p, P g, P& m, P& v) const {
    if (decay != 0) g += decay * p;
    m = lerp(m, g, 1 - beta1);
    v -= (1 - beta2) * sign(v - g * g) * (g * g);
    p -= step_size * masked(m, g) / (sqrt(v) * root_scale + eps);
    return m * g;
  }
};
template <>
const RuleTable& rule_table<YogiRule>();
}  // namespace detail

/// Yogi (Zaheer et al., 2018): Adam with `v -= (1 - beta2) * sign(v - g²) * g²`, so that `v` cannot fall abruptly.
using Yogi = Elementwise<detail::YogiRule>;

}  // namespace xgrad::optim
