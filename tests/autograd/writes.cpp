// A gradient is right or backward throws, whatever has been written, through whatever view, on whatever thread.

#include <thread>

#include "support/check.hpp"

namespace {

using test::distance;
using xg::Tensor;

Tensor weights() { return xg::ones({2}, {.requires_grad = true}); }

/// A user's op that returns its input's own memory.
Tensor reverse_gradient(const Tensor& x) {
  Tensor y = x.detach();
  xg::record("reverse", y, {x}, {}, [](xg::Backward& pass) { pass.give(0, -pass.grad()); });
  return y;
}

void on_two_threads(const std::function<void(int)>& work) {
  std::thread other(work, 1);
  work(0);
  other.join();
}

}  // namespace

TEST_CASE("a view made without gradients joins the graph when its base does") {
  const Tensor w = weights();
  const Tensor buffer = xg::zeros({2});
  Tensor view;
  {
    const xg::NoGradGuard no_grad;
    view = buffer[0];
  }
  const Tensor view_of_view = view.unsqueeze(0);
  buffer += w;
  SECTION("written") {
    view *= 5;
    buffer.sum().backward();
    CHECK(distance(w.grad(), {5, 1}) == 0);
  }
  SECTION("read") {
    (view * 2 + view_of_view + w[1]).sum().backward();
    CHECK(distance(w.grad(), {3, 1}) == 0);
  }
}

TEST_CASE("a view that the graph cannot follow makes backward throw") {
  const Tensor w = weights();
  const Tensor h = w * 1;
  SECTION("from a custom op") {
    const Tensor y = reverse_gradient(h);
    const Tensor part = y[0];
    const Tensor before = y.sum();
    h *= 5;
    CHECK_ERROR("clone() it before the write", y.sum().backward());
    CHECK_ERROR("clone() it before the write", part.backward());
    CHECK_FALSE(w.grad().defined());
    before.backward();
    CHECK(distance(w.grad(), {-1, -1}) == 0);
  }
  SECTION("but not if nothing else sees the memory") {
    const Tensor y = reverse_gradient(w * 2);
    y *= 3;
    y.sum().backward();
    CHECK(distance(w.grad(), {-6, -6}) == 0);
  }
  SECTION("that has been a leaf") {
    const Tensor buffer = xg::zeros({2});
    const Tensor view = buffer[0].requires_grad_().requires_grad_(false);
    buffer += w;
    CHECK_ERROR("cannot follow", view *= 5);
    CHECK_ERROR("clone() it before the write", (view + w[1]).backward());
  }
}

TEST_CASE("checkpoint notices a change in anything that its function reads") {
  const Tensor x = xg::ones({1}, {.requires_grad = true});
  Tensor s = xg::full({1}, 3.0);
  const Tensor index = xg::zeros({1}, {.dtype = xg::int64});
  const std::vector<std::function<Tensor(const Tensor&)>> functions{
      [&](const Tensor& a) { return (a + s).square(); }, [&](const Tensor& a) { return (a + s[0] * 1).square(); },
      [&](const Tensor& a) { return (a + (s > 0) * 3).square(); },
      [&](const Tensor& a) { return (a + s.item<double>()).square(); },
      [&](const Tensor& a) { return xg::checkpoint([&](const Tensor& b) { return b + s[index]; }, a).square(); }};
  for (const auto& function : functions) {
    CHECK(xg::grad(xg::checkpoint(function, x), {x})[0].item<double>() == 8);
    Tensor y = xg::checkpoint(function, x);
    s.fill_(-5);  // which leaves the square as it was
    CHECK_ERROR("checkpoint", y.backward());
    s = xg::full({1}, 3.0);
    y = xg::checkpoint(function, x);
    s = xg::full({1}, 7.0);
    CHECK_ERROR("checkpoint", y.backward());
    s = xg::full({1}, 3.0);
  }
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("threads may add to the gradient of one leaf") {
  const Tensor w = weights();
  constexpr int passes = 5000;
  on_two_threads([&](int) {
    for (int i = 0; i < passes; ++i) w.view({2, 1}).sum().backward();
  });
  CHECK(distance(w.grad(), {2 * passes, 2 * passes}) == 0);
}

TEST_CASE("of two threads that go back through one op, each succeeds or is told that the other has freed it") {
  const Tensor w = weights();
  std::atomic<int> successes = 0;
  for (int i = 0; i < 100; ++i) {
    const Tensor y = (w * w).sum();
    on_two_threads([&](int) { successes += test::error_of([&] { y.backward(); }) == "no error" ? 1 : 0; });
  }
  CHECK(successes >= 100);
  CHECK(distance(w.grad(), {2.0 * successes, 2.0 * successes}) == 0);
}

TEST_CASE("threads may record writes to different elements of one tensor") {
  constexpr int count = 400;
  const Tensor w = xg::ones({count}, {.requires_grad = true});
  const Tensor buffer = xg::zeros({count});
  on_two_threads([&](int first) {
    for (int i = first; i < count; i += 2) {
      if (i % 3 == 0) buffer[i] = w[i] * 3;
      if (i % 3 == 1) buffer[i] += w[i] * 3;
      if (i % 3 == 2) buffer[xg::tensor({i})] = w[i] * 3;
    }
  });
  buffer.sum().backward();
  CHECK(distance(w.grad(), xg::full({count}, 3.0)) == 0);
}

TEST_CASE("a view in a chain of views has its whole gradient when that is asked for") {
  const Tensor w = xg::ones({5}, {.requires_grad = true});
  const Tensor middle = (w * 2).narrow(0, 1, 4);
  const Tensor loss = middle.narrow(0, 1, 3)[1] * 3 + middle[0];
  CHECK(distance(xg::grad(loss, {middle}, {.retain_graph = true})[0], {1, 0, 3, 0}) == 0);
  loss.backward({.retain_graph = true});
  CHECK(distance(w.grad(), {0, 2, 0, 6, 0}) == 0);
  middle.register_hook([](const Tensor& g) { return g * 10; });
  loss.backward();
  CHECK(distance(w.grad(), {0, 22, 0, 66, 0}) == 0);
}
