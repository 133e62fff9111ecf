#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Adagrad`.
struct AdagradOptions {
  double lr = 1e-2;
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

namespace detail {
struct AdagradRule {
  static constexpr const char* name = "Adagrad";
  using Options = AdagradOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"lr_decay", o.lr_decay, non_negative},
            {"weight_decay", o.weight_decay, non_negative},
            {"initial_accumulator_value", o.initial_accumulator_value, non_negative},
            {"eps", o.eps, non_negative}};
  }
  static StateLayout state(const Options& o) { return {{"sum", o.initial_accumulator_value}}; }
  static UnusedRows unused_rows(const Options& o) {
    return o.weight_decay == 0 ? UnusedRows::unchanged : UnusedRows::updated;
  }

  double lr, eps, decay;
  AdagradRule(const Options& o, std::int64_t step)
      : lr(o.lr / (1 + static_cast<double>(step - 1) * o.lr_decay)), eps(o.eps), decay(o.weight_decay) {}

  template <class P>
  void update(P& p, P g, P& sum) const {
    if (decay != 0) g += decay * p;
    sum += g * g;
    p -= lr * g / (sqrt(sum) + eps);
  }
};
template <>
const RuleTable& rule_table<AdagradRule>();
}  // namespace detail

/// Adagrad (Duchi et al., 2011): `p -= lr * g / (sqrt(sum of g²) + eps)`.
using Adagrad = Elementwise<detail::AdagradRule>;

}  // namespace xgrad::optim
