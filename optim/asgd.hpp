#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `ASGD`.
struct ASGDOptions {
  double lr = 1e-2;
  double lambd = 1e-4;
  double alpha = 0.75;
  double t0 = 1e6;
  double weight_decay = 0;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

namespace detail {
struct ASGDRule {
  static constexpr const char* name = "ASGD";
  using Options = ASGDOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"lambd", o.lambd, non_negative},
            {"alpha", o.alpha},
            {"t0", o.t0},
            {"weight_decay", o.weight_decay, non_negative}};
  }
  static StateLayout state(const Options& /*o*/) {
    StateLayout layout{{"ax"}};
    layout.scalars = {"eta", "mu"};
    return layout;
  }

  double eta, mu, shrink, decay;
  ASGDRule(const Options& o, std::int64_t step, Scalars& next)
      : eta(step == 1 ? o.lr : next[0]), mu(step == 1 ? 1 : next[1]), shrink(1 - o.lambd * eta), decay(o.weight_decay) {
    const auto t = static_cast<double>(step);
    next = {o.lr / std::pow(1 + o.lambd * o.lr * t, o.alpha), 1 / std::fmax(1, t - o.t0)};
  }

  template <class P>
  void update(P& p, P g, P& average) const {
    if (decay != 0) g += decay * p;
    p = shrink * p - eta * g;
    average = mu == 1 ? p : lerp(average, p, mu);
  }
};
template <>
const RuleTable& rule_table<ASGDRule>();
}  // namespace detail

/// Averaged SGD (Polyak and Juditsky, 1992): a falling rate, and from step `t0` on a running average of the weights,
/// which `EvalWeightsGuard` shows.
class ASGD : public Elementwise<detail::ASGDRule> {
 public:
  using Elementwise::Elementwise;

 private:
  Tensor eval_weight(const ParamGroup& group, std::size_t index) const override;
};

}  // namespace xgrad::optim
