#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `MADGRAD`.
struct MADGRADOptions {
  double lr = 1e-2;
  double momentum = 0.9;
  double weight_decay = 0;
  /// Added to the denominator, and as in the authors' code to the rate.
  double eps = 1e-6;
  /// Shrinks the weights, as AdamW does, instead of adding the decay to the gradient.
  bool decoupled_decay = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

namespace detail {
struct MADGRADRule {
  static constexpr const char* name = "MADGRAD";
  using Options = MADGRADOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"momentum", o.momentum, below_one},
            {"weight_decay", o.weight_decay, non_negative},
            {"eps", o.eps, non_negative},
            {"decoupled_decay", o.decoupled_decay}};
  }
  static StateLayout state(const Options& /*o*/) { return {{"grad_sum_sq"}, {"s"}, {"x0"}}; }

  double weight, momentum, eps, decay, shrink;
  bool first;
  MADGRADRule(const Options& o, std::int64_t step)
      : weight((o.lr + o.eps) * std::sqrt(static_cast<double>(step))),
        momentum(o.momentum),
        eps(o.eps),
        decay(o.decoupled_decay ? 0 : o.weight_decay),
        shrink(o.decoupled_decay ? 1 - o.lr * o.weight_decay : 1),
        first(step == 1) {}

  template <class P>
  void update(P& p, P g, P& squares, P& sum, P& start) const {
    if (first) start = p;
    if (decay != 0) g += decay * p;
    p *= shrink;
    // Without momentum the start is found again from the weight, so that a decoupled decay lasts.
    if (momentum == 0) start = first ? p : p + sum / (cbrt(squares) + eps);
    squares += weight * g * g;
    sum += weight * g;
    p = lerp(start - sum / (cbrt(squares) + eps), p, momentum);
  }
};
template <>
const RuleTable& rule_table<MADGRADRule>();
}  // namespace detail

/// MADGRAD (Defazio and Jelassi, 2021): dual averaging. The weights follow `x0 - Σ w g / (cbrt(Σ w g²) + eps)`, where
/// `x0` is their start and step `t` has the weight `w = lr * sqrt(t)`.
using MADGRAD = Elementwise<detail::MADGRADRule>;

}  // namespace xgrad::optim
