#include <cmath>
#include <xgrad/optim/optim.hpp>
#include <xgrad/schedule/schedule.hpp>

#include "support/check.hpp"

namespace optim = xg::optim;
using namespace xg::schedule;
using test::distance;

namespace {

using Rates = std::vector<double>;

xg::Tensor weight() { return xg::zeros({1}, {.requires_grad = true}); }
optim::SGD sgd(double lr = 1) { return optim::SGD({weight()}, {.lr = lr}); }
optim::SGD two_groups() { return optim::SGD({{weight()}, {weight(), {{"lr", 0.125}}}}, {.lr = 0.5, .momentum = 0.5}); }

/// The first rates of a lone group whose base rate is 1.
Rates rates_of(const Schedule& schedule, int count) {
  optim::SGD opt = sgd();
  Scheduler scheduler(opt, schedule);
  Rates rates;
  for (int i = 0; i < count; ++i, scheduler.step()) rates.push_back(opt.param_groups()[0].lr());
  return rates;
}

/// The cases of reference/schedules.py.
std::vector<std::pair<std::string, Schedule>> pytorch_cases() {
  const auto inverse = [](auto x) { return 1 / (1 + static_cast<double>(x)); };
  return {
      {"LambdaLR", LambdaLR{inverse}},
      {"MultiplicativeLR", MultiplicativeLR{[](std::int64_t step) { return 1 - 0.01 * static_cast<double>(step); }}},
      {"StepLR", StepLR{7}},
      {"MultiStepLR", MultiStepLR{{9, 0, 4, 9}, 0.7}},
      {"ConstantLR", ConstantLR{}},
      {"LinearLR", LinearLR{}},
      {"LinearLR down", LinearLR{0.9, 0.1, 17}},
      {"ExponentialLR", ExponentialLR{0.9}},
      {"PolynomialLR", PolynomialLR{19, 2.5}},
      {"CosineAnnealingLR", CosineAnnealingLR{9, 0.01}},
      {"WarmRestarts", CosineAnnealingWarmRestarts{5}},
      {"WarmRestarts growing", CosineAnnealingWarmRestarts{3, 2, 0.01}},
      {"CyclicLR", CyclicLR{.base_lr = {0.1, 0.025}, .max_lr = {1, 0.25}, .step_size_up = 4}},
      {"CyclicLR triangular2", CyclicLR{.base_lr = 0.1,
                                        .max_lr = 1,
                                        .step_size_up = 4,
                                        .step_size_down = 3,
                                        .mode = "triangular2",
                                        .base_momentum = 0.5}},
      {"CyclicLR exp_range", CyclicLR{.base_lr = 0.1,
                                      .max_lr = 1,
                                      .step_size_up = 4,
                                      .mode = "exp_range",
                                      .gamma = 0.95,
                                      .cycle_momentum = false}},
      {"CyclicLR scale_fn",
       CyclicLR{.base_lr = 0.1, .max_lr = 1, .step_size_up = 4, .scale_fn = inverse, .scale_mode = "iterations"}},
      {"OneCycleLR", OneCycleLR{.max_lr = 2, .total_steps = 24}},
      {"OneCycleLR linear", OneCycleLR{.max_lr = 2,
                                       .total_steps = 24,
                                       .pct_start = 0.25,
                                       .anneal_strategy = "linear",
                                       .div_factor = 10,
                                       .three_phase = true}},
      {"OneCycleLR epochs", OneCycleLR{.max_lr = {0.3, 0.7},
                                       .epochs = 4,
                                       .steps_per_epoch = 6,
                                       .pct_start = 0,
                                       .max_momentum = 0.99,
                                       .final_div_factor = 5}},
      {"SequentialLR", SequentialLR({LinearLR{0.1, 1, 4}, ExponentialLR{0.8}, CosineAnnealingLR{12}}, {4, 11})},
      {"ChainedScheduler", ChainedScheduler({ConstantLR{0.1, 3}, ExponentialLR{0.9}})}};
}

}  // namespace

TEST_CASE("each schedule gives PyTorch's rates and momenta, though it is resumed at every step") {
  const xg::State reference = test::read_json("schedule/reference/schedules.json");
  for (const auto& [name, schedule] : pytorch_cases()) {
    INFO(name);
    optim::SGD opt = two_groups();
    Scheduler scheduler(opt, schedule);
    Rates rates;
    Rates momenta;
    for (int step = 0; step < 24; ++step) {
      for (const double rate : scheduler.get_last_lr()) rates.push_back(rate);
      momenta.push_back(opt.param_groups()[1].get("momentum"));
      scheduler.step();

      // The optimizer is loaded before its scheduler is made, before it is loaded, or after.
      const xg::State saved_optimizer = opt.state_dict();
      const xg::State saved_scheduler = scheduler.state_dict();
      opt = two_groups();
      if (step % 3 == 0) opt.load_state_dict(saved_optimizer);
      scheduler = Scheduler(opt, schedule);
      if (step % 3 == 1) opt.load_state_dict(saved_optimizer);
      scheduler.load_state_dict(saved_scheduler);
      if (step % 3 == 2) opt.load_state_dict(saved_optimizer);
    }
    CHECK(distance(rates, test::numbers(reference[name]["rates"])) <= 1e-12);
    CHECK(distance(momenta, test::numbers(reference[name]["momenta"])) <= 1e-12);
  }
}

TEST_CASE("ReduceLROnPlateau gives PyTorch's rates, though it is resumed at every step") {
  const xg::State reference = test::read_json("schedule/reference/schedules.json");
  const std::vector<std::pair<std::string, PlateauOptions>> cases = {
      {"Plateau", {.factor = 0.5, .patience = 1}}, {"Plateau max", {"max", 0.5, 0, 0.2, "abs", 2, {0.1, 0.001}, 0.01}}};
  for (const auto& [name, options] : cases) {
    optim::SGD opt = two_groups();
    xg::State saved = ReduceLROnPlateau(opt, options).state_dict();
    Rates rates;
    for (const double metric : test::numbers(reference["metrics"])) {
      ReduceLROnPlateau plateau(opt, options);
      plateau.load_state_dict(saved);
      for (const double rate : plateau.get_last_lr()) rates.push_back(rate);
      plateau.step(metric);
      saved = plateau.state_dict();
    }
    CHECK(distance(rates, test::numbers(reference[name]["rates"])) <= 1e-12);
  }
}

TEST_CASE("the warm-up cosine gives the course's 25 values") {
  Rates expected;
  for (int i = 0; i <= 7; ++i) expected.push_back(i / 7.0);
  expected.insert(expected.end(),
                  {0.9887175604818206, 0.9554359905560885, 0.9018241671106134, 0.8305704108364301, 0.7452476826029011,
                   0.6501344202803414, 0.55, 0.44986557971965857, 0.3547523173970989, 0.26942958916356996,
                   0.19817583288938662, 0.14456400944391146, 0.11128243951817937, 0.1, 0.1, 0.1, 0.1});
  const WarmupCosine cosine{.max_lr = 1.0, .min_lr = 0.1, .warmup_iters = 7, .cycle_iters = 21};
  CHECK(distance(rates_of(cosine, 25), expected) <= 1e-12);
  CHECK(cosine(14) == Approx(0.55));
}

TEST_CASE("warmup-stable-decay and the inverse square root follow their formulas") {
  const auto wsd = [](const char* shape) {
    return rates_of(
        WarmupStableDecay{
            .max_lr = 3, .min_lr = 1, .warmup_iters = 2, .decay_iters = 4, .total_iters = 7, .decay_type = shape},
        9);
  };
  CHECK(distance(wsd("linear"), {0, 1.5, 3, 3, 2.5, 2, 1.5, 1, 1}) <= 1e-12);
  CHECK(distance(wsd("cosine"), {0, 1.5, 3, 3, 2 + std::sqrt(0.5), 2, 2 - std::sqrt(0.5), 1, 1}) <= 1e-12);
  CHECK(distance(wsd("1-sqrt"), {0, 1.5, 3, 3, 2, 3 - std::sqrt(2), 3 - std::sqrt(3), 1, 1}) <= 1e-12);
  CHECK(distance(rates_of(InverseSqrt{2}, 5), {0, 0.5, 1, std::sqrt(2.0 / 3), std::sqrt(0.5)}) <= 1e-12);
  CHECK(InverseSqrt{}(3) == 0.5);
}

TEST_CASE("a named peak sets a lone group, and keeps several in proportion or takes one each") {
  const auto at = [](int step, optim::SGD opt, const PerGroup& peak) {
    Scheduler scheduler(opt, WarmupCosine{.max_lr = peak, .min_lr = 0.25, .warmup_iters = 1, .cycle_iters = 2});
    for (int i = 0; i < step; ++i) scheduler.step();
    return scheduler.get_last_lr();
  };
  CHECK(at(1, sgd(1e-3), 2) == Rates{2});
  CHECK(at(1, sgd(0), 2) == Rates{2});
  CHECK(at(1, two_groups(), 2) == Rates{2, 0.5});
  CHECK(at(2, two_groups(), 2) == Rates{0.25, 0.0625});
  CHECK(at(1, two_groups(), {1, 4}) == Rates{1, 4});
  CHECK(at(1, two_groups(), {}) == Rates{0.5, 0.125});
  CHECK_ERROR("max_lr has 3 values, but the optimizer has 2 groups", at(0, two_groups(), {1, 2, 3}));
}

TEST_CASE("a sequence starts each schedule at its milestone, even at 0") {
  CHECK(distance(rates_of(SequentialLR({ConstantLR{0.1}, ExponentialLR{0.9}}, {3}), 6),
                 {0.1, 0.1, 0.1, 1, 0.9, 0.81}) <= 1e-15);
  CHECK(distance(rates_of(SequentialLR({ConstantLR{0.1}, ExponentialLR{0.9}}, {0}), 3), {1, 0.9, 0.81}) <= 1e-15);
}

TEST_CASE("two schedulers on one optimizer multiply, in any order and from a rate of 0") {
  const bool warm = GENERATE(false, true);
  const bool made_first = GENERATE(false, true);
  const bool stepped_first = GENERATE(false, true);
  CAPTURE(warm, made_first, stepped_first);
  optim::SGD opt = sgd();
  const Schedule other = warm ? Schedule(LinearLR{0, 1, 2}) : Schedule(MultiStepLR{{2}});
  Scheduler a(opt, made_first ? other : ExponentialLR{0.9});
  Scheduler b(opt, made_first ? ExponentialLR{0.9} : other);
  Rates rates;
  for (int i = 0; i < 4; ++i) {
    rates.push_back(opt.param_groups()[0].lr());
    (stepped_first ? a : b).step();
    (stepped_first ? b : a).step();
  }
  CHECK(distance(rates, warm ? Rates{0, 0.45, 0.81, 0.729} : Rates{1, 0.9, 0.081, 0.0729}) <= 1e-15);
}

TEST_CASE("a rate that someone else sets stays as a factor, also across a save and a pause at 0") {
  optim::SGD opt = sgd();
  optim::ParamGroup& group = opt.param_groups()[0];
  Scheduler scheduler(opt, ExponentialLR{0.5});
  scheduler.step();
  group.set_lr(0.1);
  const xg::State saved = scheduler.state_dict();
  scheduler.step();
  CHECK(group.lr() == 0.05);
  scheduler.load_state_dict(saved);
  CHECK(group.lr() == 0.1);

  group.set_lr(0);
  scheduler.step();
  scheduler.step();
  CHECK(group.lr() == 0);
  group.set_lr(0.5);
  scheduler.step();
  CHECK(group.lr() == 0.25);

  ReduceLROnPlateau plateau(opt, {.factor = 0.5, .patience = 0});
  plateau.step(NAN);
  scheduler.step();
  CHECK(group.lr() == 0.0625);
}

TEST_CASE("degenerate lengths give finite rates, or a clear error") {
  CHECK(rates_of(LinearLR{.start_factor = 0, .total_iters = 2}, 4) == Rates{0, 0.5, 1, 1});
  CHECK(rates_of(LinearLR{.start_factor = 0, .total_iters = 0}, 2) == Rates{1, 1});
  CHECK(rates_of(WarmupCosine{.warmup_iters = 0, .cycle_iters = 1}, 3) == Rates{1, 0, 0});
  CHECK(rates_of(WarmupCosine{.warmup_iters = 1, .cycle_iters = 1}, 3) == Rates{0, 1, 0});
  CHECK(distance(rates_of(OneCycleLR{.total_steps = 2, .pct_start = 0.5}, 4), {1, 4e-6, 4e-6, 4e-6}) <= 1e-15);
  for (const double pct_start : {0.0, 0.3, 0.5, 1.0}) {
    for (std::int64_t total = 1; total < 5; ++total) {
      const Rates rates = rates_of(OneCycleLR{.total_steps = total, .pct_start = pct_start, .three_phase = true}, 7);
      CHECK(std::ranges::all_of(rates, [](double rate) { return rate > 0 && rate <= 1; }));
      CHECK(rates[6] == rates[total - 1]);
    }
  }
  CHECK_ERROR("T_max must be at least 1, but is 0", rates_of(CosineAnnealingLR{}, 1));
  CHECK_ERROR("step_size must be at least 1", rates_of(SequentialLR({ConstantLR{}, StepLR{}}, {100}), 0));
  CHECK_ERROR("one schedule more than milestones", SequentialLR({ConstantLR{}, StepLR{1}}, {1, 2}));
  CHECK_ERROR("milestone must be at least 3, but is 2", SequentialLR({ConstantLR{}, StepLR{1}, StepLR{1}}, {3, 2}));
  CHECK_ERROR("give total_steps", OneCycleLR{}(0));
  CHECK_ERROR("one of linear, cosine, 1-sqrt, but is 'cos'", WarmupStableDecay{.decay_type = "cos"}(0));
  CHECK_ERROR("min_lr must not exceed the peak", WarmupCosine{.max_lr = 0.1, .min_lr = 1, .cycle_iters = 1}(0));
  optim::SGD opt = sgd();
  CHECK_ERROR("factor must be in [0, 1), but is 1", ReduceLROnPlateau(opt, {.factor = 1}));
}

TEST_CASE("a schedule that fails changes nothing") {
  optim::SGD opt = two_groups();
  Scheduler scheduler(opt, [](auto step, auto base) { return step == 0 ? base : base - 0.25; });
  CHECK_ERROR("at step 1 of the schedule, SGD: lr must be in [0, inf), but is -0.125", scheduler.step());
  CHECK(scheduler.get_last_lr() == Rates{0.5, 0.125});
  CHECK(scheduler.last_epoch() == 0);
  optim::SGD lone = sgd();
  CHECK_ERROR("has 1 groups, but the optimizer has 2",
              scheduler.load_state_dict(Scheduler(lone, ConstantLR{}).state_dict()));
}

TEST_CASE("a group that is added later is scheduled at once, through a wrapper too") {
  optim::SGD inner = sgd();
  Scheduler scheduler(inner, ExponentialLR{0.5});
  optim::Lookahead opt(std::move(inner));
  scheduler.step();
  const xg::Tensor late = weight();
  opt.add_param_group({late, {{"lr", 4}}});
  CHECK(scheduler.get_last_lr() == Rates{0.5, 2});
  opt.load_state_dict(opt.state_dict());
  scheduler.step();
  late.set_grad(xg::ones({1}));
  opt.step();
  CHECK(late.item<double>() == -1);
}

TEST_CASE("a schedule drives another option, or beta1 where there is no momentum") {
  optim::AdamW opt({weight()}, {.weight_decay = 0.5});
  Scheduler decay(opt, ExponentialLR{0.5}, {.option = "weight_decay"});
  const Scheduler cycle(opt, SequentialLR({OneCycleLR{.total_steps = 10}}, {}));
  decay.step();
  CHECK(opt.param_groups()[0].get("weight_decay") == 0.25);
  CHECK(opt.param_groups()[0].get("beta1") == Approx(0.95));
  CHECK_ERROR("no option 'decay'", Scheduler(opt, ConstantLR{}, {.option = "decay"}));
  optim::Adagrad adagrad({weight()});
  CHECK_ERROR("Adagrad has neither momentum nor betas", Scheduler(adagrad, OneCycleLR{.total_steps = 10}));
}

TEST_CASE("a multiplicative schedule calls its function once a step") {
  int calls = 0;
  const MultiplicativeLR halving{[&](std::int64_t /*step*/) { return ++calls, 0.5; }};
  CHECK(rates_of(halving, 100)[99] == std::pow(0.5, 99));
  CHECK(calls == 100);
  CHECK(halving(2, 8) == 2);
}

TEST_CASE("a scheduler goes back to an earlier state, and refuses that of another kind") {
  optim::SGD opt = sgd();
  Scheduler scheduler(opt, MultiplicativeLR{[](std::int64_t /*step*/) { return 0.5; }});
  scheduler.step();
  const xg::State early = scheduler.state_dict();
  for (int i = 0; i < 3; ++i) scheduler.step();
  scheduler.load_state_dict(early);
  scheduler.step();
  CHECK(scheduler.get_last_lr() == Rates{0.25});

  CHECK_ERROR("drove the option 'lr'", Scheduler(opt, StepLR{1}, {.option = "weight_decay"}).load_state_dict(early));
  const xg::State falling = ReduceLROnPlateau(opt).state_dict();
  CHECK_ERROR("mode is 'min'", ReduceLROnPlateau(opt, {.mode = "max"}).load_state_dict(falling));
  CHECK_ERROR("min_lr has 2 values", ReduceLROnPlateau(opt, {.min_lr = Rates{0.1, 0.2}}).step(1.0));
  CHECK_ERROR("do not fit in total_iters 4",
              WarmupStableDecay{.warmup_iters = 3, .decay_iters = 2, .total_iters = 4}(0));
}
