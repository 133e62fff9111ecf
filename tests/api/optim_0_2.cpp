// The public names of optim/ and schedule/ that came after release 0.1. See api.hpp.

#include "api.hpp"

using xg::Tensor;

namespace {

struct Factored {
  static constexpr const char* name = "Factored";
  struct Options {
    double lr = 0.5;
  };
  static optim::Fields fields(Options& /*o*/) { return {}; }
  static optim::Conflict conflict(const Options& o) {
    const optim::Conflict too_high("the rate must be at most 1", {"lr"});
    return o.lr <= 1 ? optim::Conflict() : optim::Conflict(too_high.rule, too_high.options);
  }
};

class WithMatrices : public optim::Tensorwise {
 public:
  explicit WithMatrices(const optim::Params& params)
      : Tensorwise(params, optim::OptionSet::of<Factored>({}), params_are_small ? Backup::copies : Backup::none) {}

 private:
  static constexpr bool params_are_small = true;
  bool couples_parameters() const override { return false; }
  optim::StateLayout layout(const optim::ParamGroup& /*group*/, const Tensor& /*p*/) const override {
    optim::StateLayout layout;
    layout.buffers[1] = {"sum"};
    EXPECT(layout.add({.name = "basis", .shape = xg::Shape{3, 3}, .index = 0}) == 2);
    return layout;
  }
  void update(const std::vector<Update>& updates) override {
    const auto& [unused, sum, basis, spare] = updates[0].state;
    const std::array<Tensor, 4> all = updates[0].state;
    EXPECT(!unused.defined() && all[1].is_same(sum) && basis.size(0) == 3 && !spare.defined());
    updates[0].param -= scratch_for(updates)[0].copy_(updates[0].grad);
  }
};

class Counting : public optim::Wrapper {
 public:
  explicit Counting(std::unique_ptr<Optimizer> inner) : Wrapper("Counting", std::move(inner)) {}
  int steps() const { return group_state<int>(param_groups()[0]); }

 private:
  Tensor take_step(const Closure& closure) override {
    ++group_state<int>(param_groups()[0]);
    return wrapped().step(closure);
  }
  optim::Settings settings() const override { return {}; }
  bool can_be_wrapped() const override { return true; }
};

}  // namespace

struct Restarting {
  static constexpr bool keeps_rate = false;
  double operator()(std::int64_t /*step*/, double base) const { return base; }
};

TEST_CASE("wrappers, state of any shape, and a scheduler's last_epoch") {
  const Tensor w = xg::ones({2}, {.requires_grad = true});
  w.set_grad(xg::ones({2}));
  Counting opt(std::make_unique<WithMatrices>(std::vector{w}));
  opt.step();
  EXPECT(opt.steps() == 1 && opt.name() == "Counting(Factored)" && opt.inner().name() == "Factored");

  optim::ParamGroup& group = opt.param_groups()[0];
  group.set_extra("initial_lr", 1.0);
  EXPECT(group.extras().contains("initial_lr") && group.id() > 0);
  EXPECT(schedule::Scheduler(opt, schedule::StepLR{1, 0.5}, {.option = "lr", .last_epoch = 1}).get_last_lr()[0] ==
         0.25);
  EXPECT(schedule::Schedule(schedule::LinearLR{}).keeps_rate() == schedule::LinearLR::keeps_rate);
  EXPECT(!schedule::Schedule(Restarting{}).keeps_rate());
  EXPECT(schedule::SchedulerOptions{}.last_epoch == -1);
  EXPECT(!optim::AdaBeliefOptions{.max_grad_norm = {}, .rectify = false}.rectify && !optim::AdaBeliefOptions{}.rectify);
}
