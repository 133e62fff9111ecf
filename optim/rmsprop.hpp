#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `RMSprop`.
struct RMSpropOptions {
  double lr = 1e-2;
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct RMSpropRule : Cautious {
  static constexpr const char* name = "RMSprop";
  using Options = RMSpropOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"alpha", o.alpha, zero_to_one},
            {"eps", o.eps, non_negative},
            {"weight_decay", o.weight_decay, non_negative},
            {"momentum", o.momentum, non_negative},
            {"centered", o.centered}};
  }
  static StateLayout state(const Options& o) {
    return {{"square_avg"},
            {.name = "momentum_buffer", .needed = o.momentum > 0},
            {.name = "grad_avg", .needed = o.centered}};
  }

  double lr, alpha, eps, decay, momentum;
  bool centered;
  RMSpropRule(const Options& o, std::int64_t /*step*/)
      : Cautious(o.caution && o.momentum > 0),
        lr(o.lr),
        alpha(o.alpha),
        eps(o.eps),
        decay(o.weight_decay),
        momentum(o.momentum),
        centered(o.centered) {}

  template <class P>
  P update(P& p, P g, P& v, P& velocity, P& mean) const {
    if (decay != 0) g += decay * p;
    v = alpha * v + (1 - alpha) * g * g;
    if (centered) mean = lerp(mean, g, 1 - alpha);
    // Rounding can leave the variance of a steady gradient below 0.
    g /= sqrt(centered ? max(0, v - mean * mean) : v) + eps;
    if (momentum > 0) velocity = momentum * velocity + g;
    p -= lr * (momentum > 0 ? masked(velocity, g) : g);
    return velocity * g;
  }
};
template <>
const RuleTable& rule_table<RMSpropRule>();
}  // namespace detail

/// RMSprop (Tieleman and Hinton, 2012): `p -= lr * g / (sqrt(v) + eps)`. Centered, `v` is the variance (Graves, 2013).
using RMSprop = Elementwise<detail::RMSpropRule>;

}  // namespace xgrad::optim
