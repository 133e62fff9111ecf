#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Adadelta`.
struct AdadeltaOptions {
  double lr = 1;
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

namespace detail {
struct AdadeltaRule {
  static constexpr const char* name = "Adadelta";
  using Options = AdadeltaOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"rho", o.rho, zero_to_one},
            {"eps", o.eps, non_negative},
            {"weight_decay", o.weight_decay, non_negative}};
  }
  static StateLayout state(const Options& /*o*/) { return {{"square_avg"}, {"acc_delta"}}; }

  double lr, rho, eps, decay;
  AdadeltaRule(const Options& o, std::int64_t /*step*/) : lr(o.lr), rho(o.rho), eps(o.eps), decay(o.weight_decay) {}

  template <class P>
  void update(P& p, P g, P& v, P& u) const {
    if (decay != 0) g += decay * p;
    v = rho * v + (1 - rho) * g * g;
    const P delta = sqrt((u + eps) / (v + eps)) * g;
    u = rho * u + (1 - rho) * delta * delta;
    p -= lr * delta;
  }
};
template <>
const RuleTable& rule_table<AdadeltaRule>();
}  // namespace detail

/// Adadelta (Zeiler, 2012): scales the gradient by the ratio of the recent updates' size to the recent gradients'.
using Adadelta = Elementwise<detail::AdadeltaRule>;

}  // namespace xgrad::optim
