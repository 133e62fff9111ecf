#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Lion`.
struct LionOptions {
  double lr = 1e-4;
  std::array<double, 2> betas{0.9, 0.99};
  /// Decoupled.
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct LionRule : Cautious {
  static constexpr const char* name = "Lion";
  using Options = LionOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative}, {"betas", o.betas, below_one}, {"weight_decay", o.weight_decay, non_negative}};
  }
  static StateLayout state(const Options& /*o*/) { return {{"exp_avg"}}; }

  double lr, beta1, beta2, shrink;
  LionRule(const Options& o, std::int64_t /*step*/)
      : Cautious(o.caution), lr(o.lr), beta1(o.betas[0]), beta2(o.betas[1]), shrink(1 - o.lr * o.weight_decay) {}

  template <class P>
  P update(P& p, P g, P& m) const {
    const P direction = sign(lerp(m, g, 1 - beta1));
    p = shrink * p - lr * masked(direction, g);
    m = lerp(m, g, 1 - beta2);
    return direction * g;
  }
};
template <>
const RuleTable& rule_table<LionRule>();
}  // namespace detail

/// Lion (Chen et al., 2023): every weight moves by `lr`, against the sign of a blend of the gradient and its average.
using Lion = Elementwise<detail::LionRule>;

}  // namespace xgrad::optim
