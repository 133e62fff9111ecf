#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `NAdam`.
struct NAdamOptions {
  double lr = 2e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum_decay = 4e-3;
  bool decoupled_weight_decay = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct NAdamRule : Cautious {
  static constexpr const char* name = "NAdam";
  using Options = NAdamOptions;
  static Fields fields(Options& o) {
    return adam_fields(
        o, {{"momentum_decay", o.momentum_decay, non_negative}, {"decoupled_weight_decay", o.decoupled_weight_decay}});
  }
  static StateLayout state(const Options& /*o*/) {
    StateLayout layout{{"exp_avg"}, {"exp_avg_sq"}};
    layout.scalars = {"mu_product"};
    return layout;
  }

  double beta1, beta2, eps, decay, shrink, root_scale, of_g, of_m;
  NAdamRule(const Options& o, std::int64_t step, Scalars& product)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(o.decoupled_weight_decay ? 0 : o.weight_decay),
        shrink(o.decoupled_weight_decay ? 1 - o.lr * o.weight_decay : 1),
        root_scale(1 / std::sqrt(bias_correction(beta2, step))) {
    const auto mu = [&](std::int64_t t) {
      return beta1 * (1 - 0.5 * std::pow(0.96, static_cast<double>(t) * o.momentum_decay));
    };
    const double now = mu(step);
    const double next = mu(step + 1);
    product[0] = (step == 1 ? 1 : product[0]) * now;
    of_g = o.lr * (1 - now) / (1 - product[0]);
    of_m = o.lr * next / (1 - product[0] * next);
  }

  template <class P>
  P update(P& p, P g, P& m, P& v) const {
    if (decay != 0) g += decay * p;
    m = lerp(m, g, 1 - beta1);
    v = beta2 * v + (1 - beta2) * g * g;
    const P blend = of_g * g + of_m * m;
    p = shrink * p - masked(blend, g) / (sqrt(v) * root_scale + eps);
    return blend * g;
  }
};
template <>
const RuleTable& rule_table<NAdamRule>();
}  // namespace detail

/// NAdam (Dozat, 2016): Adam with Nesterov momentum, whose strength grows over the run.
using NAdam = Elementwise<detail::NAdamRule>;

}  // namespace xgrad::optim
