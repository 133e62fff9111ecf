#pragma once

#include <xgrad/optim/adam.hpp>

namespace xgrad::optim {

/// The keyword arguments of `AdamWeightDecayX`.
struct AdamWeightDecayXOptions {
  double lr = 1e-3;
  std::array<double, 2> betas{0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  /// Says which parameters this process updates; the others are left alone and have no state. The name is empty
  /// unless the parameters came with names.
  std::function<bool(const std::string& name, const Tensor& param)> filter{};
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  std::optional<double> max_grad_norm{};
  bool caution = false, stochastic_rounding = false;
};

namespace detail {
struct AdamWeightDecayXRule : AdamUpdate {
  static constexpr const char* name = "AdamWeightDecayX";
  using Options = AdamWeightDecayXOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"betas", o.betas, {.low = 0, .high = 1, .excludes_low = true, .excludes_high = true}},
            {"eps", o.eps, positive},
            {"weight_decay", o.weight_decay, non_negative}};
  }
  static StateLayout state(const Options& /*o*/) {
    StateLayout layout{{"adam_m"}, {"adam_v"}};
    layout.counts_steps = false;
    return layout;
  }

  AdamWeightDecayXRule(const Options& o, std::int64_t step)
      : AdamUpdate(o, step, Decay::before, /*use_max=*/false, /*eps_hat=*/true) {}
};
template <>
const RuleTable& rule_table<AdamWeightDecayXRule>();
}  // namespace detail

/// MindFormers' AdamW for 16-bit parameters: decay first, the `eps_hat` form of the step, and one step count for all
/// parameters. Given named parameters, its state is called `adam_m.<name>` and `adam_v.<name>`.
class AdamWeightDecayX : public Elementwise<detail::AdamWeightDecayXRule> {
 public:
  explicit AdamWeightDecayX(const Params& params, const Options& options = {});
  AdamWeightDecayX(std::initializer_list<Group> groups, const Options& options = {})
      : AdamWeightDecayX(Params(groups), options) {}

  /// The steps taken so far.
  std::int64_t global_step() const { return global_step_; }

 private:
  Tensor take_step(const Closure& closure) override;
  void admit(ParamGroup& group) final;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;

  std::int64_t global_step_ = 0;
  struct Names;
  std::shared_ptr<Names> names_seen_;
};

}  // namespace xgrad::optim
