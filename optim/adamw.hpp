#pragma once

#include <xgrad/optim/adam.hpp>

namespace xgrad::optim {

/// The keyword arguments of `AdamW`.
struct AdamWOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
  /// Adds `eps` before the bias correction: `p -= lr*sqrt(c2)/c1 * m / (sqrt(v) + eps)`.
  bool eps_hat = false;
  /// Decays last, as `p -= lr*weight_decay*p`.
  bool decay_after_step = false;
  bool master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct AdamWRule : AdamUpdate {
  static constexpr const char* name = "AdamW";
  using Options = AdamWOptions;
  static Fields fields(Options& o) {
    return adam_fields(o, {{"amsgrad", o.amsgrad}, {"eps_hat", o.eps_hat}, {"decay_after_step", o.decay_after_step}});
  }

  AdamWRule(const Options& o, std::int64_t step)
      : AdamUpdate(o, step, o.decay_after_step ? Decay::after : Decay::before, o.amsgrad, o.eps_hat) {}
};
template <>
const RuleTable& rule_table<AdamWRule>();
}  // namespace detail

/// Adam with decoupled weight decay (Loshchilov and Hutter, 2017): `p *= 1 - lr*weight_decay`, then Adam's step.
using AdamW = Elementwise<detail::AdamWRule>;

}  // namespace xgrad::optim
