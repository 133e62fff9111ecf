#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Rprop`.
struct RpropOptions {
  double lr = 1e-2;
  std::array<double, 2> etas{0.5, 1.2};
  std::array<double, 2> step_sizes{1e-6, 50};
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

namespace detail {
struct RpropRule {
  static constexpr const char* name = "Rprop";
  using Options = RpropOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative}, {"etas", o.etas, positive}, {"step_sizes", o.step_sizes, non_negative}};
  }
  static Conflict conflict(const Options& o) {
    if (o.step_sizes[0] > o.step_sizes[1]) return {"step_sizes must be a least and a greatest size", {"step_sizes"}};
    if (o.etas[0] >= 1 || o.etas[1] <= 1) return {"etas must be one factor below 1 and one above", {"etas"}};
    return {};
  }
  static StateLayout state(const Options& o) { return {{"prev"}, {"step_size", o.lr}}; }

  double shrink, grow, least, greatest;
  RpropRule(const Options& o, std::int64_t /*step*/)
      : shrink(o.etas[0]), grow(o.etas[1]), least(o.step_sizes[0]), greatest(o.step_sizes[1]) {}

  template <class P>
  void update(P& p, P g, P& previous, P& size) const {
    const P agreement = g * previous;
    const auto flipped = agreement < 0;
    size = min(greatest, max(least, size * select(flipped, shrink, select(agreement > 0, grow, 1))));
    previous = select(flipped, 0, g);
    p -= sign(previous) * size;
  }
};
template <>
const RuleTable& rule_table<RpropRule>();
}  // namespace detail

/// Rprop (Riedmiller and Braun, 1993), for full batches: each weight has a step size, which grows while the gradient
/// keeps its sign and shrinks when it flips. `lr` is only the first step size.
using Rprop = Elementwise<detail::RpropRule>;

}  // namespace xgrad::optim
