#include <xgrad/nn/nn.hpp>

#include "problem.hpp"

using test::distance;
using test::param;
using test::same_bits;
using xg::Tensor;

namespace {

/// A closure that does not clear the gradients itself.
optim::Optimizer::Closure descend(const std::function<Tensor()>& loss_of) {
  return [loss_of] {
    Tensor loss = loss_of();
    loss.backward();
    return loss;
  };
}

}  // namespace

TEST_CASE("SAM follows NumPy, with one norm over all groups") {
  // With T = abs(w) if adaptive, else 1: m = 0.9 * m + G(w + rho * T * T * G(w) / norm(T * G(w))); w -= 0.01 * m.
  const bool adaptive = GENERATE(false, true);
  const bool maximize = GENERATE(false, true);
  const Tensor a = param({1, -2}, {});
  const Tensor b = param({0.5}, {});
  const Tensor unused = param({7}, {});
  optim::SAM sam(optim::SGD({{a, unused}, {b}}, {.lr = 0.01, .momentum = 0.9, .maximize = maximize}),
                 {.rho = adaptive ? 0.5 : 0.05, .adaptive = adaptive});
  const double sign = maximize ? -1 : 1;
  for (int i = 0; i < 3; ++i) {
    sam.zero_grad();
    const Tensor loss = sam.step(descend([&] { return sign * (a.pow(4).sum() + (a.sum() * b + b * b).sum()); }));
    if (i == 0) CHECK(loss.item<double>() == sign * 16.75);
  }
  const std::vector<double> plain = {0.7641196213593604, -0.6454524844555513, 0.4892574309467185};
  const std::vector<double> scaled = {0.6015696488509131, 1.0150961890847954, 0.4775796270011387};
  CHECK(distance(xg::cat({a, b}), adaptive ? scaled : plain) < 1e-12);
  CHECK(unused.item<double>() == 7);
}

TEST_CASE("SAM restores every bit if the second pass throws") {
  const xg::DType dtype = GENERATE(xg::float64, xg::float32, xg::bfloat16);
  const Tensor w = param({0.1, -0.0, 1e-9, 3}, {}, dtype);
  const Tensor before = w.detach().clone();
  optim::SAM sam(optim::Adam({w}), {.rho = 0.5});
  int calls = 0;
  const auto closure = descend([&] {
    if (++calls == 1) return w.sum();
    CHECK(!same_bits(w, before));
    return w.view({3});
  });
  CHECK_ERROR("view", sam.step(closure));
  CHECK(same_bits(w, before));
  CHECK(sam.state_dict()["state"].size() == 0);
}

TEST_CASE("SAM with rho 0 is its inner optimizer, master weights included") {
  const Tensor wrapped = param({1, -2}, {}, xg::bfloat16);
  const Tensor alone = param({1, -2}, {}, xg::bfloat16);
  optim::SAM sam(optim::Lookahead(optim::SGD({wrapped}, {.lr = 1e-3, .master_weights = true})), {.rho = 0});
  optim::Lookahead plain(optim::SGD({alone}, {.lr = 1e-3, .master_weights = true}));
  for (int i = 0; i < 20; ++i) {
    sam.zero_grad();
    plain.zero_grad();
    sam.step(descend([&] { return wrapped.sum(); }));
    plain.step(descend([&] { return alone.sum(); }));
  }
  CHECK(same_bits(wrapped, alone));
  CHECK(wrapped[0].item<double>() < 1);
}

TEST_CASE("SAM stays put on a gradient that is zero, or skipped for not being finite") {
  const double slope = GENERATE(0.0, double{INFINITY}, double{NAN});
  const Tensor w = param({1, 2}, {});
  optim::SAM sam(optim::SGD({w}, {.lr = 0.1, .skip_nonfinite = true}));
  sam.step(descend([&] { return w.sum() * slope; }));
  CHECK(distance(w, {1, 2}) == 0);
  CHECK(sam.skipped_steps() == (slope == 0 ? 0 : 1));
}

TEST_CASE("batch norm counts a batch once under SAM") {
  xg::nn::BatchNorm1d norm(1);
  optim::SAM sam(optim::SGD(norm.parameters()));
  const Tensor x = xg::tensor({{1.0}, {3.0}});
  sam.step(descend([&] { return norm(x).square().sum(); }));
  CHECK(distance(xg::cat({norm.running_mean, norm.running_var}), {0.2, 1.1}) < 1e-6);
  CHECK(norm.num_batches_tracked.item<int>() == 1);
  norm(x);
  CHECK(norm.num_batches_tracked.item<int>() == 2);
}

TEST_CASE("SAM checks its arguments, and saves its options") {
  const Tensor w = param({1}, {1});
  CHECK_ERROR("rho", optim::SAM(optim::SGD({w}), {.rho = -1}));
  CHECK_ERROR("rho", optim::SAM(optim::SGD({w}), {.rho = NAN}));
  optim::SAM sam(optim::SGD({w}));
  CHECK_ERROR("SAM: step needs a closure", sam.step());

  xg::State state = optim::SAM(optim::SGD({w}, {.lr = 0.5}), {.rho = 2, .adaptive = true}).state_dict();
  sam.load_state_dict(state);
  CHECK((sam.options().rho == 2 && sam.options().adaptive && sam.param_groups()[0].lr() == 0.5));
  state["rho"] = -1.0;
  CHECK_ERROR("rho", sam.load_state_dict(state));
  CHECK(sam.options().rho == 2);

  optim::Lookahead outer(std::move(sam));
  outer.load_state_dict(outer.state_dict());
  CHECK_THAT(outer.repr(), ContainsSubstring("rho: 2"));
}
