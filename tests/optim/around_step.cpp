#include "problem.hpp"

// Lookahead, clipping, averaging, and the guard that shows evaluation weights.

using test::distance;
using test::param;

TEST_CASE("Lookahead meets after the first step, or as in the paper") {
  const bool first = GENERATE(true, false);
  const xg::Tensor w = param({1}, {1});
  optim::Lookahead opt(optim::SGD({w}, {.lr = 0.1}), {.k = 2, .alpha = 0.5, .sync_first_step = first});
  std::vector<double> seen;
  for (int i = 0; i < 3; ++i) {
    opt.step();
    seen.push_back(w.item<double>());
  }
  CHECK(distance(seen, {0.9, first ? 0.8 : 0.9, 0.8}) < 1e-15);
  const xg::State state = opt.state_dict();
  CHECK(state["param_groups"][0]["counter"].integer() == 1);
  CHECK(state["slow_state"][0]["slow_param"].real() == Approx(first ? 0.8 : 0.9));
  CHECK(state["fast_state"].is_dict());
}

TEST_CASE("Lookahead keeps a frozen weight's bits, and with alpha 1 is its inner optimizer") {
  const std::vector<double> values = {0.1, -0.0, 1e-41, -INFINITY, 12345.678};
  const xg::Tensor frozen = param(values, {}, xg::float32);
  const xg::Tensor wrapped = param({0.3, 1e-5}, {0.7, -3}, xg::float32);
  const xg::Tensor alone = param({0.3, 1e-5}, {0.7, -3}, xg::float32);
  optim::Lookahead idle(optim::Adam({frozen}), {.k = 1, .alpha = 0.3});
  optim::Lookahead outer(optim::Adam({wrapped}, {.lr = 0.1}), {.k = 2, .alpha = 1});
  optim::Adam plain({alone}, {.lr = 0.1});
  for (int i = 0; i < 9; ++i) {
    idle.step();
    outer.step();
    plain.step();
  }
  CHECK(test::same_bits(frozen, param(values, {}, xg::float32)));
  CHECK(test::same_bits(wrapped, alone));
}

TEST_CASE("Lookahead still syncs a weight that moved earlier") {
  const xg::Tensor w = param({0}, {1});
  optim::Lookahead opt(optim::SGD({w}, {.lr = 1}), {.k = 2});
  opt.step();
  opt.step();
  opt.zero_grad();
  opt.step();
  CHECK(w.item<double>() == -1.5);
}

TEST_CASE("Lookahead shares its groups with the inner optimizer, also after a load and a move") {
  const xg::Tensor w = param({0}, {1});
  optim::SGD inner({w}, {.lr = 1});
  const optim::ParamGroup* group = &inner.param_groups()[0];
  optim::Lookahead first(std::move(inner));
  first.load_state_dict(first.state_dict());
  optim::Lookahead opt = std::move(first);
  opt.param_groups()[0].set_lr(0.25);
  opt.step();
  CHECK(w.item<double>() == -0.25);
  CHECK(group == &opt.inner().param_groups()[0]);
  CHECK_ERROR("moved from", inner.step());  // NOLINT(bugprone-use-after-move)
  CHECK_ERROR("k must be in [1, inf), but is 0", optim::Lookahead(optim::SGD({w}), {.k = 0}));
  CHECK_ERROR("alpha must be in [0, inf)", optim::Lookahead(optim::SGD({w}), {.alpha = -0.1}));
  CHECK_ERROR("null", optim::Lookahead(nullptr));
}

TEST_CASE("Lookahead wraps a Lookahead, and resumes") {
  const auto make = [](const xg::Tensor& w) {
    return optim::Lookahead(optim::Lookahead(optim::Adam({w}), {.k = 2}), {.k = 3});
  };
  const xg::Tensor w = param({1}, {1});
  optim::Lookahead opt = make(w);
  for (int i = 0; i < 5; ++i) opt.step();
  const xg::Tensor copy = param(w.to_vector<double>(), {1});
  optim::Lookahead resumed = make(copy);
  resumed.load_state_dict(opt.state_dict());
  for (int i = 0; i < 5; ++i) {
    opt.step();
    resumed.step();
  }
  CHECK(opt.name() == "Lookahead(Lookahead(Adam))");
  CHECK(test::same_bits(w, copy));
}

TEST_CASE("clip_grad_norm_ scales all gradients together") {
  const xg::Tensor a = param({0, 0}, {3, -4});
  const xg::Tensor b = param({0}, {12}, xg::float16);
  const xg::Tensor idle = param({0});
  CHECK(optim::clip_grad_norm_({a, b, idle}, INFINITY, {.norm_type = 1}) == Approx(19));
  CHECK(optim::clip_grad_norm_({a, b, idle}, 20, {.norm_type = INFINITY}) == 12);
  CHECK(optim::clip_grad_norm_({a, b, idle}, 20, {.norm_type = 3}) == Approx(std::cbrt(27 + 64 + 1728)));
  CHECK(optim::clip_grad_norm_({a, b, a, idle}, 6.5) == 13);
  CHECK(distance(a.grad(), {3 * 6.5 / (13 + 1e-6), -4 * 6.5 / (13 + 1e-6)}) < 1e-15);
  CHECK(b.grad().item<double>() == 6);
  CHECK(optim::clip_grad_norm_({idle}, 1) == 0);
  CHECK_ERROR("max_norm must be in [0, inf), but is -1", optim::clip_grad_norm_({a}, -1));

  const xg::Tensor twin = param({0, 0});
  twin.set_grad(a.grad().fill_(1));
  CHECK(optim::clip_grad_norm_({a, twin}, 1) == 2);
  CHECK(distance(twin.grad(), {0.5, 0.5}) < 1e-6);
}

TEST_CASE("clip_grad_norm_ neither overflows nor underflows") {
  for (const auto& [size, dtype] : {std::pair(1e20, xg::float32), {3e38, xg::float32}, {1e200, xg::float64}}) {
    const xg::Tensor w = param(std::vector<double>(100), std::vector<double>(100, size), dtype);
    CHECK(optim::clip_grad_norm_({w}, 1) == Approx(10 * size).epsilon(1e-6));
    CHECK(distance(w.grad(), std::vector<double>(100, 0.1)) < 1e-7);
  }
  CHECK(optim::clip_grad_norm_({param({0, 0}, {3e-30, 4e-30}, xg::float32)}, 1) / 5e-30 == Approx(1));
}

TEST_CASE("clip_grad_norm_ leaves gradients that are not finite, or throws") {
  const xg::Tensor w = param({0, 0}, {INFINITY, 2});
  CHECK(optim::clip_grad_norm_({w}, 1) == INFINITY);
  CHECK(distance(w.grad(), {INFINITY, 2}) == 0);
  CHECK_ERROR("is inf", optim::clip_grad_norm_({w}, 1, {.error_if_nonfinite = true}));
  CHECK(std::isnan(optim::clip_grad_norm_({param({0, 0}, {NAN, 2})}, 1)));
}

TEST_CASE("clip_grad_value_ clamps, and keeps a NaN") {
  const xg::Tensor w = param({0, 0, 0, 0}, {-3, 0.5, INFINITY, NAN});
  optim::clip_grad_value_({w}, 1);
  CHECK(distance(w.grad(), {-1, 0.5, 1, NAN}) == 0);
  CHECK_ERROR("clip_value must be", optim::clip_grad_value_({w}, NAN));
}

TEST_CASE("WeightAverage gives the mean or the moving average, and resumes") {
  const xg::Tensor w = param({0}, {}, xg::bfloat16);
  const xg::Tensor count = xg::tensor({0});
  optim::WeightAverage swa({w, count});
  optim::WeightAverage ema({w}, {.decay = 0.75});
  for (const double value : {8.0, 4.0, 1.0}) {
    w.detach().fill_(value);
    count.add_(1);
    optim::WeightAverage resumed({w, count});
    resumed.load_state_dict(swa.state_dict());
    swa = std::move(resumed);
    swa.update();
    ema.update();
  }
  CHECK(swa.n_averaged() == 3);
  CHECK(swa.averages()[0].item<double>() == Approx(13.0 / 3));
  CHECK(swa.averages()[1].item<int>() == 3);
  CHECK(ema.averages()[0].item<double>() == 5.5);
  CHECK_ERROR("averages must hold 1 tensors", ema.load_state_dict(swa.state_dict()));
  CHECK_ERROR("decay must be in [0, 1]", optim::WeightAverage({w}, {.decay = 2}));
}

TEST_CASE("ema_update_ moves a target network") {
  const xg::Tensor target = param({0, 8});
  const xg::Tensor online = param({4, 0}, {}, xg::float32);
  optim::ema_update_({target}, {online}, 0.75);
  CHECK(distance(target, {1, 6}) == 0);
  CHECK_ERROR("target 1 has shape [1]", optim::ema_update_({target, param({1})}, {online, online}, 0.5));
  CHECK(distance(target, {1, 6}) == 0);
  optim::ema_update_({target}, {online}, 0);
  CHECK(distance(target, {4, 0}) == 0);
}

TEST_CASE("EvalWeightsGuard shows the other weights, forbids training, and puts the bits back") {
  const xg::Tensor w = param({1}, {0.1});
  optim::Lookahead opt(optim::SGD({w}, {.lr = 1}));
  optim::WeightAverage average({w});
  opt.step();
  average.update();
  opt.step();
  const xg::Tensor trained = w.detach().clone();
  const xg::State state = opt.state_dict();
  const auto check_guarded = [&](const auto& owner) {
    {
      const optim::EvalWeightsGuard guard(owner);
      CHECK(w.item<double>() == 0.9);
      CHECK_ERROR("EvalWeightsGuard", opt.step());
      CHECK_ERROR("EvalWeightsGuard", opt.state_dict());
      CHECK_ERROR("EvalWeightsGuard", opt.load_state_dict(state));
      CHECK_ERROR("EvalWeightsGuard", average.update());
      CHECK_ERROR("EvalWeightsGuard", w.detach().zero_());
      CHECK_ERROR("EvalWeightsGuard", const optim::EvalWeightsGuard nested(opt));
    }
    CHECK(test::same_bits(w, trained));
    CHECK(test::same_state(opt.state_dict(), state));
  };
  check_guarded(opt);
  check_guarded(average);

  auto moved = std::make_unique<optim::Lookahead>(std::move(opt));
  {
    const optim::EvalWeightsGuard outliving(*moved);
    moved.reset();
  }
  CHECK(test::same_bits(w, trained));
}
