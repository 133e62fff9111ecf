#include <xgrad/optim/optim.hpp>
#include <xgrad/schedule/schedule.hpp>

#include "support/check.hpp"

// Schedulers that share an optimizer with other schedulers, with PyTorch, and with a user who edits its groups.

namespace optim = xg::optim;
using namespace xg::schedule;
using test::distance;

namespace {

using Rates = std::vector<double>;

xg::Tensor scalar() { return xg::zeros({1}, {.requires_grad = true}); }

/// The cases of reference/handover.py.
std::vector<std::pair<std::string, Schedule>> handover_cases() {
  return {{"Cosine", CosineAnnealingLR{10}},
          {"Cosine with a floor", CosineAnnealingLR{4, 1e-5}},
          {"Exponential", ExponentialLR{0.9}},
          {"Lambda", LambdaLR{[](std::int64_t step) { return 1 / (1 + static_cast<double>(step)); }}},
          {"WarmRestarts", CosineAnnealingWarmRestarts{3, 1, 1e-5}},
          {"OneCycle", OneCycleLR{.max_lr = 1e-2, .total_steps = 20}}};
}

Rates next_rates(Scheduler& scheduler, int count) {
  Rates rates;
  for (int i = 0; i < count; ++i) {
    scheduler.step();
    rates.push_back(scheduler.get_last_lr()[0]);
  }
  return rates;
}

}  // namespace

TEST_CASE("a scheduler that waits for a warm-up gives PyTorch's rates, whichever was made first") {
  const xg::State reference = test::read_json("schedule/reference/handover.json");
  const double start_factor = GENERATE(0.001, 0.0);
  const bool warmup_first = GENERATE(true, false);
  const int saved_at = GENERATE(-1, 0, 1, 3);
  for (const auto& [name, schedule] : handover_cases()) {
    CAPTURE(name, start_factor, warmup_first, saved_at);
    optim::SGD opt({scalar()}, {.lr = 1e-3});
    std::optional<Scheduler> warmup;
    std::optional<Scheduler> decay;
    const auto make = [&, &schedule = schedule] {
      if (!warmup_first) decay.emplace(opt, schedule);
      warmup.emplace(opt, LinearLR{.start_factor = start_factor, .total_iters = 3});
      if (warmup_first) decay.emplace(opt, schedule);
    };
    make();
    for (int step = 0; step <= 3; ++step) {
      if (step == saved_at) {
        const std::array saved{opt.state_dict(), warmup->state_dict(), decay->state_dict()};
        opt = optim::SGD({scalar()});
        opt.load_state_dict(saved[0]);
        make();
        warmup->load_state_dict(saved[1]);
        decay->load_state_dict(saved[2]);
      }
      if (step < 3) warmup->step();
    }
    warmup.reset();
    CHECK(distance(next_rates(*decay, 4), test::numbers(reference[name + " after a warm-up"])) <= 1e-14);
  }
}

TEST_CASE("a scheduler that is made after another has finished starts from the rate that it finds") {
  optim::SGD opt({scalar()}, {.lr = 1});
  Scheduler first(opt, ExponentialLR{0.5});
  first.step();
  Scheduler second(opt, CosineAnnealingLR{2, 0.1});
  CHECK(distance(next_rates(second, 2), {0.3, 0.1}) <= 1e-15);
}

TEST_CASE("last_epoch goes on from PyTorch's optimizer state with PyTorch's rates") {
  const xg::State reference = test::read_json("schedule/reference/handover.json");
  const int last_epoch = GENERATE(4, 5);
  for (const auto& [name, schedule] : handover_cases()) {
    if (!reference.contains(name + " resumed")) continue;
    CAPTURE(name, last_epoch);
    const xg::State& run = reference[name + " resumed"];
    optim::SGD opt({scalar()});
    opt.load_state_dict({{"state", xg::State::dict()}, {"param_groups", run["param_groups"]}});
    Scheduler scheduler(opt, schedule, {.last_epoch = last_epoch});
    CHECK(scheduler.last_epoch() == last_epoch + 1);
    Rates rates = scheduler.get_last_lr();
    for (const double rate : next_rates(scheduler, 4)) rates.push_back(rate);
    CHECK(distance(rates, test::numbers(run[std::to_string(last_epoch)])) <= 1e-14);
  }

  optim::SGD opt({scalar()}, {.lr = 2});
  CHECK_ERROR("last_epoch needs each group's initial_lr", Scheduler(opt, StepLR{1}, {.last_epoch = 0}));
  CHECK_ERROR("last_epoch must be in [-1", Scheduler(opt, StepLR{1}, {.last_epoch = -2}));
  Scheduler(opt, StepLR{1}).step();
  CHECK(opt.state_dict()["param_groups"][0]["initial_lr"].real() == 2);
  CHECK(Scheduler(opt, StepLR{1, 0.5}, {.last_epoch = 1}).get_last_lr() == Rates{0.5});
}

TEST_CASE("a group keeps its rate, its peak and its floor when others are dropped") {
  const auto three_groups = [] {
    return optim::SGD({{scalar()}, {scalar(), {{"lr", 0.5}}}, {scalar(), {{"lr", 0.25}}}}, {.lr = 1});
  };
  for (const PerGroup& peak : {PerGroup(8), PerGroup{8, 4, 2}, PerGroup()}) {
    optim::SGD opt = three_groups();
    const WarmupCosine schedule{.max_lr = peak, .warmup_iters = 4, .cycle_iters = 8};
    const double top = peak.values().empty() ? 0.5 : 4;
    Scheduler scheduler(opt, schedule);
    opt.param_groups().pop_front();
    opt.param_groups().pop_back();
    scheduler.step();
    CHECK(scheduler.get_last_lr() == Rates{top / 4});

    optim::SGD resumed({scalar()});
    Scheduler again(resumed, WarmupCosine{.cycle_iters = 1});
    again.load_state_dict(scheduler.state_dict());
    CHECK(again.get_last_lr() == Rates{top / 4});
    scheduler.load_state_dict(again.state_dict());
    opt.add_param_group({scalar(), {{"lr", 1}}});
    scheduler.step();
    CHECK(scheduler.get_last_lr() == Rates{top / 2, top});
    opt.param_groups().clear();
    scheduler.step();
    scheduler.load_state_dict(scheduler.state_dict());
  }

  optim::SGD opt = three_groups();
  ReduceLROnPlateau plateau(opt, {.patience = 0, .min_lr = {0.9, 0.4, 0.2}});
  opt.param_groups().pop_front();
  plateau.step(NAN);
  CHECK(plateau.get_last_lr() == Rates{0.4, 0.2});
  opt.add_param_group({scalar()});
  CHECK_ERROR("none for a group that was added later", plateau.step(NAN));
}

TEST_CASE("a group that a scheduler refuses is not added, and a schedule that drops groups is an error") {
  optim::SGD opt({scalar()}, {.lr = 1});
  bool drops = false;
  Scheduler scheduler(opt, [&](std::int64_t /*step*/, double base) {
    if (drops) opt.param_groups().clear();
    return base - 0.5;
  });
  const xg::Tensor late = scalar();
  CHECK_ERROR("lr must be in [0, inf), but is -0.25", opt.add_param_group({late, {{"lr", 0.25}}}));
  opt.add_param_group({late, {{"lr", 2}}});
  CHECK(scheduler.get_last_lr() == Rates{0.5, 1.5});
  drops = true;
  CHECK_ERROR("the schedule changed the list of groups", scheduler.step());
}

TEST_CASE("adding a group evaluates the schedule for that group alone") {
  optim::Lookahead opt(optim::SGD({scalar()}));
  int calls = 0;
  const Scheduler scheduler(opt, [&](std::int64_t /*step*/, double /*base*/) { return ++calls, 0.0; });
  for (int i = 0; i < 100; ++i) opt.add_param_group({scalar()});
  CHECK(calls == 101);
}
