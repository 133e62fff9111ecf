#pragma once

#include <xgrad/optim/elementwise.hpp>

namespace xgrad::optim {

/// The keyword arguments of `ScheduleFreeAdamW`.
struct ScheduleFreeAdamWOptions {
  double lr = 2.5e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  std::int64_t warmup_steps = 0;
  /// A step's weight in the average is `step^r * (the highest rate so far)^weight_lr_power`.
  double r = 0;
  double weight_lr_power = 2;
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool stochastic_rounding = false;
};

namespace detail {
struct ScheduleFreeAdamWRule {
  static constexpr const char* name = "ScheduleFreeAdamW";
  using Options = ScheduleFreeAdamWOptions;
  static Fields fields(Options& o) {
    return adam_fields(o, {{"warmup_steps", o.warmup_steps, non_negative},
                           {"r", o.r},
                           {"weight_lr_power", o.weight_lr_power, non_negative}});
  }
  static Conflict conflict(const Options& o) {
    return o.betas[0] > 0 ? Conflict() : Conflict("the first of betas must be above 0", {"betas"});
  }
  static StateLayout state(const Options& /*o*/) {
    StateLayout layout{{"z"}, {"exp_avg_sq"}};
    layout.scalars = {"lr_max", "weight_sum"};
    return layout;
  }

  double lr, beta2, eps, decay, root_scale, share, of_direction;
  bool first;
  ScheduleFreeAdamWRule(const Options& o, std::int64_t step, Scalars& running)
      : lr(o.lr),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(o.weight_decay),
        root_scale(1 / std::sqrt(bias_correction(beta2, step))),
        first(step == 1) {
    const auto t = static_cast<double>(step);
    if (step < o.warmup_steps) lr *= t / static_cast<double>(o.warmup_steps);
    auto& [lr_max, weight_sum] = running;
    lr_max = std::fmax(lr_max, lr);
    const double weight = std::pow(t, o.r) * std::pow(lr_max, o.weight_lr_power);
    weight_sum += weight;
    share = weight_sum > 0 ? weight / weight_sum : 0;
    of_direction = lr * (1 - o.betas[0] * (1 - share));
  }

  template <class P>
  void update(P& p, P g, P& z, P& v) const {
    if (first) z = p;
    v = beta2 * v + (1 - beta2) * g * g;
    P direction = g / (sqrt(v) * root_scale + eps);
    if (decay != 0) direction += decay * p;
    p = lerp(p, z, share) - of_direction * direction;
    z -= lr * direction;
  }
};
template <>
const RuleTable& rule_table<ScheduleFreeAdamWRule>();
}  // namespace detail

/// Schedule-free AdamW (Defazio et al., 2024). RMSprop steps move a sequence `z`; `x` is its weighted average; the
/// model trains at `beta1*x + (1 - beta1)*z`. Evaluate and export under an `EvalWeightsGuard`, which shows `x`.
class ScheduleFreeAdamW : public Elementwise<detail::ScheduleFreeAdamWRule> {
 public:
  using Elementwise::Elementwise;

 private:
  Tensor eval_weight(const ParamGroup& group, std::size_t index) const override;
};

}  // namespace xgrad::optim
