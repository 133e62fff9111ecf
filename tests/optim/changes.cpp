#include <random>
#include <xgrad/nn/nn.hpp>
#include <xgrad/schedule/schedule.hpp>

#include "rows.hpp"

// Groups, models and guards that change under an optimizer, and tensors that share memory.

using namespace test;
namespace nn = xg::nn;
namespace schedule = xg::schedule;
using xg::Tensor;

namespace {

nn::Linear small_model() {
  xg::manual_seed(0);
  return nn::Linear(3, 2);
}

}  // namespace

TEST_CASE("a dropped group takes its state with it, and the others go on as if it had never been there") {
  const bool front = GENERATE(false, true);
  for_each_row([&](const Row& row) {
    if (row.couples()) return;
    const Tensors all = usual();
    const Tensors alone = copies(all);
    const auto optimizer = front ? row.make({{all[1], all[3]}, {all[0]}}) : row.make({{all[0]}, {all[1], all[3]}});
    train(*optimizer, all, 0, 2);
    front ? optimizer->param_groups().pop_front() : optimizer->param_groups().pop_back();
    const Tensor dropped = all[1].detach().clone();
    train(*optimizer, all, 2, 7);
    const auto reference = row.make({alone[0]});
    train(*reference, alone, 0, 7);
    CHECK(same_bits(all[0], alone[0]));
    CHECK(same_bits(all[1], dropped));
    CHECK(same_state(optimizer->state_dict(), reference->state_dict()));
  });
}

TEST_CASE("after clear() an optimizer does nothing, and takes new parameters and its old ones afresh") {
  for_each_row([](const Row& row) {
    const Tensors params = usual();
    const auto optimizer = row.make({params[1]});
    train(*optimizer, params, 0, 2);
    optimizer->param_groups().clear();
    const Tensor before = flat(params);
    train(*optimizer, params, 2, 3);
    optimizer->load_state_dict(optimizer->state_dict());
    { const optim::EvalWeightsGuard guard(*optimizer); }
    CHECK(same_bits(flat(params), before));

    const Tensors fresh = copies(params);
    optimizer->add_param_group(params);
    train(*optimizer, params, 3, 6);
    train(*row.make(fresh), fresh, 3, 6);
    // Prodigy's estimate and AdamWeightDecayX's step count serve all groups.
    CHECK(same_bits(flat(params), flat(fresh)) == (row.name != "Prodigy" && row.name != "AdamWeightDecayX"));
  });
}

TEST_CASE("a group that is put into the list by hand is checked, and another optimizer's is refused") {
  const Tensor w = param({0}, {1});
  const Tensor b = param({0}, {1});
  optim::Lookahead opt(optim::SGD({w}, {.lr = 1}));
  opt.param_groups().emplace_front(opt.defaults(), b);
  opt.step();
  CHECK(distance(flat({w, b}), {-1, -1}) == 0);
  opt.param_groups().emplace_back(opt.defaults(), w);
  CHECK_ERROR("parameter 0 of group 2 is listed twice", opt.step());
  opt.param_groups().pop_back();

  optim::AdamW other({param({0}, {1})});
  opt.param_groups().emplace_back(other.defaults(), param({0}, {1}));
  CHECK_ERROR("group 2 has the options of AdamW", opt.state_dict());
  opt.param_groups().pop_back();
  opt.param_groups().swap(other.param_groups());
  CHECK_ERROR("group 0 is another optimizer's", opt.step());
  CHECK_ERROR("group 0 is another optimizer's", const optim::EvalWeightsGuard guard(other));
  CHECK(distance(flat({w, b}), {-1, -1}) == 0);
}

TEST_CASE("a closure may change the groups or convert the model") {
  const int when = GENERATE(1, 2);
  for_each_row([&](const Row& row) {
    for (const xg::DType dtype : {xg::float64, xg::bfloat16}) {
      nn::Linear model = small_model();
      const auto optimizer = row.make(model.parameters());
      int calls = 0;
      for (int t = 0; t < 4; ++t) {
        optimizer->step([&] {
          if (++calls == when) model.to(dtype);
          return pull(model.parameters(), t);
        });
      }
      nn::Linear kept = small_model();
      train(*row.make(kept.parameters()), kept.parameters(), 0, 4);
      CHECK(distance(flat(model.parameters()), flat(kept.parameters())) < (dtype == xg::float64 ? 1e-4 : 0.1));
    }

    const Tensors params = usual();
    const auto optimizer = row.make({params[0]});
    int calls = 0;
    const auto swap_groups = [&] {
      if (++calls == when) {
        optimizer->param_groups().clear();
        optimizer->add_param_group({params[1]});
      }
      return pull(params, 0);
    };
    if (row.is_quasi_newton() && when == 2) {
      CHECK_ERROR("the closure dropped the group", optimizer->step(swap_groups));
      CHECK(same_bits(flat(params), flat(usual())));
    }
    for (int t = 0; t < 3; ++t) optimizer->step(swap_groups);
    CHECK_FALSE(same_bits(params[1], usual()[1]));
  });
}

TEST_CASE("an average and a guard follow their model into another dtype") {
  nn::Linear model = small_model();
  optim::WeightAverage average(model.parameters());
  optim::SGD opt(model.parameters());
  model.bias.detach().fill_(1);
  average.update();
  model.to(xg::float64);
  model.bias.detach().fill_(1 + 0x1p-40);
  average.update();
  CHECK(distance(average.averages()[1], {1 + 0x1p-41, 1 + 0x1p-41}) == 0);

  model.bias.detach().fill_(5);
  {
    const optim::EvalWeightsGuard guard(average);
    model.to(xg::float16);
    CHECK_THROWS_AS(model.bias.detach().fill_(2), xg::Error);
    CHECK(distance(model.bias, {1, 1}) == 0);
    CHECK_ERROR("EvalWeightsGuard", const optim::EvalWeightsGuard second(average));
    CHECK_ERROR("EvalWeightsGuard", average.update());
    CHECK_ERROR("EvalWeightsGuard", opt.step());
  }
  CHECK(distance(model.bias, {5, 5}) == 0);
}

TEST_CASE("guards of different weights end in any order, and outlive their groups") {
  const Tensors params = {param({1}, {1}), param({1}, {1})};
  optim::Lookahead opt(optim::SGD({params[0]}, {.lr = 1}));
  optim::WeightAverage average({params[1]});
  average.update();
  params[1].detach().fill_(7);
  opt.step();
  opt.step();
  auto first = std::make_unique<optim::EvalWeightsGuard>(opt);
  auto second = std::make_unique<optim::EvalWeightsGuard>(average);
  opt.param_groups().clear();
  first.reset();
  CHECK(distance(flat(params), {-1, 1}) == 0);
  CHECK_ERROR("EvalWeightsGuard", average.update());
  second.reset();
  CHECK(distance(flat(params), {-1, 7}) == 0);

  optim::SGD sgd({params[0]});
  CHECK_ERROR("EvalWeightsGuard", sgd.step([&] {
    first = std::make_unique<optim::EvalWeightsGuard>(sgd);
    return Tensor();
  }));
}

TEST_CASE("parameters that share memory are updated one after another, as in PyTorch") {
  with_threads(2, [] {
    const Tensor w = xg::ones({300, 300}, {.requires_grad = true});
    const Tensor twin = w.detach().requires_grad_();
    const Tensor turned = w.detach().t().detach().requires_grad_();
    for (const Tensor& p : {w, twin, turned}) p.set_grad(xg::ones_like(w));
    optim::SGD({w, turned, twin}, {.lr = 0.5, .weight_decay = 1}).step();
    CHECK((w == -0.75).all().item<bool>());  // three times p = (p - 1) / 2
    CHECK_ERROR("share their memory", optim::LAMB({w, turned}).step());
    CHECK_ERROR("share their memory", optim::LBFGS({w, twin}).step([] { return xg::zeros({}); }));

    const Tensor a = xg::zeros({100000}, {.requires_grad = true});
    const Tensor b = xg::ones({100000}, {.requires_grad = true});
    b.set_grad(xg::full_like(b, -1));
    a.set_grad(b);
    optim::SGD({b, a}, {.lr = 1}).step();
    CHECK((a == -2).all().item<bool>());

    optim::ema_update_({a, a}, {b, b}, 0.5);
    CHECK((a == 1).all().item<bool>());
  });
}

TEST_CASE("a gradient or a source that overlaps its target is read before it is written") {
  const Tensor memory = xg::arange(41, {.dtype = xg::float32});
  const Tensor w = memory.narrow(0, 1, 40).detach().requires_grad_();
  w.set_grad(memory.narrow(0, 0, 40));
  optim::SGD({w}, {.lr = 1}).step();
  CHECK((w == 1).all().item<bool>());

  const Tensor square = xg::arange(4, {.dtype = xg::float32}).view({2, 2});
  optim::ema_update_({square}, {square.t()}, 0);
  CHECK(distance(square, {0, 2, 1, 3}) == 0);
}

TEST_CASE("clipping tells a row from a column that starts at the same element") {
  const Tensor grads = xg::full({2, 2}, 4, {.dtype = xg::float64});
  const Tensors params = {param({0, 0}), param({0, 0})};
  params[0].set_grad(grads[0]);
  params[1].set_grad(grads.select(1, 0));
  optim::clip_grad_value_(params, 1);
  CHECK(distance(grads, {1, 1, 1, 4}) == 0);
}

TEST_CASE("zero_grad clears all gradients or none") {
  const double fixed = 2;
  const Tensors params = {param({0}, {1}), param({0})};
  params[1].set_grad(xg::from_blob(&fixed, {1}));
  CHECK_ERROR("zero_grad: the tensor is read-only", optim::SGD(params).zero_grad(/*set_to_none=*/false));
  CHECK(params[0].grad().item<double>() == 1);
}

TEST_CASE("in random sequences of calls on an optimizer, each succeeds or throws and changes nothing") {
  const char* longer = std::getenv("XGRAD_STRESS");
  const std::vector<std::string> names = optim::names();
  for (int seed = 0; seed < (longer != nullptr ? std::atoi(longer) : 100); ++seed) {
    std::mt19937 random(seed);
    nn::Sequential model{nn::Linear(3, 5), nn::Linear(5, 2)};
    const Tensors params = model.parameters();
    const Row row{names[random() % names.size()],
                  {},
                  seed % 3 == 0 ? std::nullopt : std::optional(optim::LookaheadOptions{2, 0.5, seed % 3 == 1})};
    const auto opt = row.make({params[0]}, {{"master_weights", seed % 2 == 0}});
    optim::WeightAverage average(params);
    std::array<std::unique_ptr<schedule::Scheduler>, 2> schedulers;
    std::array<std::unique_ptr<optim::EvalWeightsGuard>, 2> guards;
    xg::State saved = opt->state_dict();
    std::deque<optim::ParamGroup>& groups = opt->param_groups();
    const std::vector<std::function<void()>> edits = {
        [&] { opt->add_param_group({params[random() % 4]}); },
        [&] { groups.empty()      ? void()
              : random() % 2 == 0 ? groups.pop_back()
                                  : groups.pop_front(); },
        [&] {
          model.to(std::array{xg::float16, xg::bfloat16, xg::float32, xg::float64}[random() % 4]);
        },
        [&] { saved = opt->state_dict(); },
        [&] { opt->load_state_dict(saved); },
        [&] { opt->zero_grad(random() % 2 == 0); },
        [&] { pull(params, 0); },
        [&] { opt->step(); },
        [&] { average.update(); },
        [&] { guards[0] = std::make_unique<optim::EvalWeightsGuard>(*opt); },
        [&] { guards[1] = std::make_unique<optim::EvalWeightsGuard>(average); },
        [&] { guards[random() % 2].reset(); },
        [&] { guards = {}; },
        [&] {
          schedulers[random() % 2] = std::make_unique<schedule::Scheduler>(*opt, schedule::LinearLR{0, 1, 2});
        },
        [&] {
          if (const auto& scheduler = schedulers[random() % 2]) scheduler->step();
        }};
    const auto edit = [&] { edits[random() % edits.size()](); };
    const auto snapshot = [&] {
      const xg::Tensor weights = flat(params);
      return xg::State{{"weights", weights}, {"state", guards[0] || guards[1] ? xg::State() : opt->state_dict()}};
    };
    for (int call = 0; call < 40; ++call) {
      CAPTURE(seed, call);
      if (random() % 4 == 0) {
        // What the closure itself changes stays changed.
        error_of([&] { opt->step([&] { return edit(), pull(params, call); }); });
        continue;
      }
      const xg::State before = snapshot();
      if (error_of(edit) != "no error") CHECK(same_state(snapshot(), before));
    }
  }
}
