#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `SGD`.
struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
/// `LARS` uses it with options of its own.
struct SGDRule : Cautious {
  static constexpr const char* name = "SGD";
  using Options = SGDOptions;
  static Fields fields(auto& o) {
    return {{"lr", o.lr, non_negative},
            {"momentum", o.momentum, non_negative},
            {"dampening", o.dampening},
            {"weight_decay", o.weight_decay, non_negative},
            {"nesterov", o.nesterov}};
  }
  static Conflict conflict(const auto& o) {
    if (!o.nesterov || (o.momentum != 0 && o.dampening == 0)) return {};
    return {"nesterov needs a momentum and no dampening", {"momentum", "dampening", "nesterov"}};
  }
  static StateLayout state(const auto& o) {
    StateLayout layout{{.name = "momentum_buffer", .needed = o.momentum != 0}};
    layout.counts_steps = false;
    return layout;
  }
  static UnusedRows unused_rows(const Options& o) {
    return o.momentum == 0 && o.weight_decay == 0 ? UnusedRows::unchanged : UnusedRows::updated;
  }

  double lr, momentum, gain, decay;
  bool nesterov;
  SGDRule(const auto& o, std::int64_t step)
      : Cautious(o.caution && o.momentum != 0),
        lr(o.lr),
        momentum(o.momentum),
        gain(step == 1 ? 1 : 1 - o.dampening),
        decay(o.weight_decay),
        nesterov(o.nesterov) {}

  template <class P>
  P update(P& p, P g, P& velocity) const {
    if (decay != 0) g += decay * p;
    P direction = g;
    if (momentum != 0) {
      velocity = momentum * velocity + gain * g;
      direction = nesterov ? g + momentum * velocity : velocity;
    }
    p -= lr * masked(direction, g);
    return direction * g;
  }
};
template <>
const RuleTable& rule_table<SGDRule>();
}  // namespace detail

/// Stochastic gradient descent, with momentum (Sutskever et al., 2013) if asked for.
using SGD = Elementwise<detail::SGDRule>;

}  // namespace xgrad::optim
