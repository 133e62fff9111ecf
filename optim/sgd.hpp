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
};

namespace detail {
struct SGDRule {
  static constexpr const char* name = "SGD";
  using Options = SGDOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"momentum", o.momentum, non_negative},
            {"dampening", o.dampening},
            {"weight_decay", o.weight_decay, non_negative},
            {"nesterov", o.nesterov}};
  }
  static Conflict conflict(const Options& o) {
    if (!o.nesterov || (o.momentum != 0 && o.dampening == 0)) return {};
    return {"nesterov needs a momentum and no dampening", {"momentum", "dampening", "nesterov"}};
  }
  static StateLayout state(const Options& o) {
    StateLayout layout{{.name = "momentum_buffer", .needed = o.momentum != 0}};
    layout.counts_steps = false;
    return layout;
  }

  double lr, momentum, gain, decay;
  bool nesterov;
  SGDRule(const Options& o, std::int64_t step)
      : lr(o.lr),
        momentum(o.momentum),
        gain(step == 1 ? 1 : 1 - o.dampening),
        decay(o.weight_decay),
        nesterov(o.nesterov) {}

  template <class P>
  void update(P& p, P g, P& velocity) const {
    if (decay != 0) g += decay * p;
    if (momentum != 0) {
      velocity = momentum * velocity + gain * g;
      g = nesterov ? g + momentum * velocity : velocity;
    }
    p -= lr * g;
  }
};
extern template const RuleTable& rule_table<SGDRule>();
}  // namespace detail

/// Stochastic gradient descent, with momentum (Sutskever et al., 2013) if asked for.
using SGD = Elementwise<detail::SGDRule>;

}  // namespace xgrad::optim
