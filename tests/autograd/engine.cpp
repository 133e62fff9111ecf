// The backward pass: what it accumulates, what it refuses, and what users can hook into it.

#include <atomic>
#include <cmath>
#include <thread>

#include "support/check.hpp"

namespace {

using test::distance;
using xg::Tensor;

Tensor variable(const xg::detail::Literal& values) {
  return xg::tensor(values, {.dtype = xg::float64, .requires_grad = true});
}

/// A copy of `x` whose backward formula is the given one.
template <class Formula>
Tensor custom(const Tensor& x, Formula formula) {
  Tensor y = x.detach().clone();
  xg::record("custom", y, {x}, {x}, std::move(formula));
  return y;
}

}  // namespace

TEST_CASE("gradients accumulate in leaves only") {
  const Tensor w = variable({1, 2});
  const Tensor constant = xg::ones({2});
  const Tensor h = w * w * constant;
  CHECK((w.is_leaf() && !h.is_leaf() && h.requires_grad() && !w.grad().defined()));
  (h + w).sum().backward();
  (3 * w).backward(xg::tensor({1.0, 10.0}, {.dtype = xg::float64}));
  CHECK(distance(w.grad(), {6, 35}) == 0);
  CHECK((!h.grad().defined() && !constant.grad().defined() && !w.grad().requires_grad()));
  w.set_grad({});
  w[0].backward();
  CHECK(distance(w.grad(), {1, 0}) == 0);
}

TEST_CASE("a gradient has its tensor's dtype") {
  const Tensor narrow = xg::ones({2}, {.dtype = xg::bfloat16, .requires_grad = true});
  const Tensor single = xg::ones({1}, {.requires_grad = true});
  (xg::cat({narrow, single}) * variable({1, 2, 3}) + single).sum().backward();
  CHECK(test::same_bits(narrow.grad(), xg::tensor({1, 2}, {.dtype = xg::bfloat16})));
  CHECK(test::same_bits(single.grad(), xg::tensor({6.0})));
}

TEST_CASE("gradients share no memory with each other or with the seed") {
  const Tensor a = variable({1, 2});
  const Tensor b = variable({3, 4});
  const Tensor seed = xg::ones_like(a);
  SECTION("from a sum") { (a + b).sum().backward(); }
  SECTION("from a seed") { (a + b).backward(seed); }
  SECTION("through views") { (a.view({2, 1}) + b.view({2, 1})).mul(1).sum().backward(); }
  a.grad().zero_();
  CHECK(distance(b.grad(), {1, 1}) == 0);
  b.sum().backward();
  CHECK(distance(seed, {1, 1}) == 0);
  CHECK(distance(a.grad(), {0, 0}) == 0);
}

TEST_CASE("nothing is recorded under NoGradGuard or after detach") {
  const Tensor w = variable({1, 2});
  {
    const xg::NoGradGuard no_grad;
    CHECK_FALSE((w * 2).requires_grad());
    const xg::EnableGradGuard again;
    CHECK((w * 2).requires_grad());
  }
  (w * w.detach()).sum().backward();
  CHECK(distance(w.grad(), {1, 2}) == 0);
  CHECK_FALSE((w > 0).requires_grad());
  CHECK_FALSE(xg::stack({w.argmax(), w.to(xg::int64)[0]}).requires_grad());
}

TEST_CASE("a second pass needs retain_graph") {
  const Tensor w = variable({3});
  const Tensor y = w * w;
  y.backward({.retain_graph = true});
  y.backward();
  CHECK_ERROR("retain_graph", y.backward());
  CHECK(distance(w.grad(), {12}) == 0);
}

TEST_CASE("create_graph gives derivatives of any order") {
  const Tensor x = variable({0.5});
  Tensor y = (2 * x).sin();
  for (int order = 0; order < 4; ++order) y = xg::grad(y, {x}, {.create_graph = true})[0];
  CHECK(distance(y, {16 * std::sin(1.0)}) < 1e-14);

  x.pow(3).backward({.create_graph = true});
  CHECK(distance(xg::grad(x.grad(), {x})[0], {3}) < 1e-14);
  x.set_grad({});
}

TEST_CASE("grad() follows its options and leaves grad alone") {
  const Tensor a = variable({1, 2});
  const Tensor unused = variable({5});
  const Tensor h = a * a;
  const Tensor y = (3 * h).sum();
  const std::vector<Tensor> both = xg::grad(y, {h, a, a, y}, {.retain_graph = true});
  CHECK(distance(xg::cat({both[0], both[1], both[2], both[3].view({1})}), {3, 3, 6, 12, 6, 12, 1}) == 0);
  const Tensor v = xg::tensor({1, 10}, {.dtype = xg::float64});
  CHECK(distance(xg::grad({y, h}, {a}, {.grad_outputs = {Tensor(), v}, .retain_graph = true})[0], {8, 52}) == 0);
  CHECK_ERROR("allow_unused", xg::grad(y, {a, unused}, {.retain_graph = true}));
  CHECK_FALSE(xg::grad(y, {unused}, {.retain_graph = true, .allow_unused = true})[0].defined());
  CHECK(distance(xg::grad(y, {unused, a}, {.materialize_grads = true})[0], {0}) == 0);
  CHECK_FALSE(a.grad().defined());
}

TEST_CASE("grad() runs only the ops that lead to its inputs") {
  const Tensor a = variable({1});
  const Tensor b = variable({2});
  int calls = 0;
  const Tensor y = a * custom(b, [&](xg::Backward& /*pass*/) { ++calls; });
  CHECK(distance(xg::grad(y, {a})[0], {2}) == 0);
  CHECK(calls == 0);
}

TEST_CASE("hooks see the whole gradient, in order, and can replace it") {
  const Tensor w = variable({1, 2});
  const Tensor h = 2 * w;
  std::vector<Tensor> seen;
  const xg::HookHandle scaling = h.register_hook([](const Tensor& g) { return 10 * g; });
  h.register_hook([&](const Tensor& g) { seen.push_back(g); });
  w.register_hook([](const Tensor& g) { return g + 1; });
  h.retain_grad();
  const Tensor y = (h + h * h).sum();
  y.backward({.retain_graph = true});
  CHECK(distance(h.grad(), {50, 90}) == 0);
  CHECK(distance(w.grad(), {101, 181}) == 0);
  scaling.remove();
  scaling.remove();
  y.backward();
  CHECK(distance(h.grad(), {55, 99}) == 0);
  CHECK(distance(xg::cat(seen), {50, 90, 5, 9}) == 0);
}

TEST_CASE("a hook may remove itself, or run a backward pass of its own") {
  const Tensor w = variable({2});
  const Tensor other = variable({3});
  xg::HookHandle handle;
  handle = w.register_hook([&](const Tensor& /*g*/) {
    handle.remove();
    const xg::EnableGradGuard recording;
    (other * other).backward();
  });
  for (int pass = 0; pass < 2; ++pass) (w * w).backward();
  CHECK(distance(xg::cat({w.grad(), other.grad()}), {8, 6}) == 0);
}

TEST_CASE("a failed backward pass changes no gradient") {
  const Tensor early = variable({1});
  const Tensor late = variable({2});
  (early + late).backward();
  Tensor h = late * 1;
  SECTION("a formula throws") {
    h = custom(h, [](xg::Backward& /*pass*/) { throw xg::Error("broken"); });
  }
  SECTION("a hook throws") {
    late.register_hook([](const Tensor& /*g*/) { throw xg::Error("broken"); });
  }
  SECTION("a hook gives a wrong shape") {
    h.register_hook([](const Tensor& g) { return g.repeat({3, 2}); });
  }
  SECTION("a formula gives a wrong shape") {
    h = custom(h, [](xg::Backward& pass) { pass.give(0, pass.grad().sum()); });
  }
  SECTION("a saved tensor has changed") {
    h = h.exp();
    h.detach().zero_();
  }
  const Tensor y = h + 3 * early;
  y.retain_grad();
  CHECK_THROWS_AS(y.backward(), xg::Error);
  CHECK(distance(xg::cat({early.grad(), late.grad()}), {1, 1}) == 0);
  CHECK_FALSE(y.grad().defined());
  CHECK(xg::is_grad_enabled());
}

TEST_CASE("anomaly mode names the op that first made a NaN") {
  const Tensor w = variable({0, -1});
  CHECK(w.log().isnan().any().item<bool>());
  const xg::DetectAnomalyGuard detect;
  CHECK_ERROR("log", w.log().exp());
  CHECK_ERROR("sqrt", (w[0].sqrt() * 0).backward());
  CHECK_FALSE(w.grad().defined());
  w.exp().sum().backward();
  CHECK(w.grad().defined());
}

TEST_CASE("a chain of a million ops needs no deep stack and is freed") {
  const Tensor w = variable({1});
  const auto token = std::make_shared<int>();
  Tensor y = custom(w, [token](xg::Backward& pass) { pass.give(0, pass.grad()); });
  SECTION("run backward") {
    for (int i = 0; i < 1000000; ++i) y = y + 1;
    y.backward();
    CHECK(distance(w.grad(), {1}) == 0);
  }
  SECTION("dropped, with saved tensors and views") {
    for (int i = 0; i < 250000; ++i) y = (y * w).tanh().view({1}).clone();
  }
  y = Tensor();
  CHECK(token.use_count() == 1);
}

TEST_CASE("a backward pass frees the saved tensors") {
  const Tensor w = xg::ones({1 << 16}, {.requires_grad = true});
  w.sum().backward();
  const std::int64_t before = xg::memory_stats().allocated;
  const Tensor y = w.exp().sin().sum();
  CHECK(xg::memory_stats().allocated > before);
  y.backward();
  CHECK(xg::memory_stats().allocated == before);
}

TEST_CASE("assigning to a temporary writes, and to a name rebinds") {
  const Tensor buffer = xg::zeros({3, 2});
  const Tensor row = xg::tensor({1.0, 2.0});
  buffer[2] = row;
  buffer[0] = buffer[2];
  buffer[0][1] = 7;
  Tensor named = buffer[1];
  named = row;
  auto chosen = buffer[buffer > 0];
  chosen += 100;
  CHECK(distance(buffer, {1, 7, 0, 0, 1, 2}) == 0);
  CHECK_THROWS_AS(buffer.clone() = 1, xg::Error);
}

TEST_CASE("a write may overlap its source") {
  const Tensor x = xg::arange(4.0);
  x.narrow(0, 1, 3) = x.narrow(0, 0, 3);
  CHECK(distance(x, {0, 0, 1, 2}) == 0);
  x[xg::tensor({3, 2, 1, 0})] = x;
  CHECK(distance(x, {2, 1, 0, 0}) == 0);
  x.view({2, 2}) += x.view({2, 2}).t();
  CHECK(distance(x, {4, 1, 1, 0}) == 0);
  x -= x[1];
  CHECK(distance(x, {3, 0, 0, -1}) == 0);
}

TEST_CASE("a few slices of a large strided tensor are read and written in place") {
  const Tensor whole = xg::arange(3 * 50 * 41).view({3, 50, 41});
  const Tensor x = whole[{{}, {}, {1, {}, 2}}];
  const Tensor rows = xg::tensor({49, 3});
  const Tensor expected = whole.clone();
  CHECK(x.index_select(1, rows).equal(x.clone().index_select(1, rows)));
  CHECK(x[{{}, rows, rows % 20}].equal(x.clone()[{{}, rows, rows % 20}]));
  x[{{}, rows}] = -x[{{}, rows}];
  for (const int row : {49, 3}) expected[{{}, row, {1, {}, 2}}] *= -1;
  CHECK(whole.equal(expected));
}

TEST_CASE("a change to a saved tensor is an error, by whatever way it came") {
  const Tensor w = variable({1, 2});
  const Tensor y = (w * w).sum();
  {
    const xg::NoGradGuard no_grad;
    SECTION("a step") { w -= 0.1; }
    SECTION("a view") { w[0] = 5; }
    SECTION("a mask") { w[w > 1] = 5; }
    SECTION("a detached handle") { w.detach().zero_(); }
    SECTION("random numbers") { w.normal_(); }
  }
  CHECK_ERROR("mul", y.backward());
}

TEST_CASE("a change to an index tensor cannot make a gradient wrong") {
  const Tensor w = variable({1, 2, 3});
  const Tensor index = xg::tensor({0});
  const Tensor y = w.index_select(0, index) + w[index] + w.gather(0, index);
  index.fill_(2);
  y.backward();
  CHECK(distance(w.grad(), {3, 0, 0}) == 0);

  const xg::ValuesAndIndices largest = w.max(0);
  largest.indices.zero_();
  CHECK_ERROR("max", largest.values.backward());
}

TEST_CASE("writes that gradients cannot follow are errors") {
  const Tensor w = variable({1, 2});
  CHECK_ERROR("leaf", w += 1);
  CHECK_ERROR("leaf", w[0] = 1);
  CHECK_ERROR("leaf", w[w > 0] = 1);
  const Tensor h = w * 1;
  const Tensor hidden = [&] {
    const xg::NoGradGuard no_grad;
    return h.view({2});
  }();
  CHECK_THROWS_AS(hidden.mul_(2), xg::Error);
  CHECK_THROWS_AS(hidden[hidden > 0] = 2, xg::Error);
  CHECK_THROWS_AS(h.expand({2, 2}).add_(1), xg::Error);
  CHECK_THROWS_AS(h.expand({2, 2})[xg::tensor({0})] = 1, xg::Error);
  CHECK(distance(xg::cat({w, h}), {1, 2, 1, 2}) == 0);
}

TEST_CASE("writes through views give the right gradient") {
  using Inputs = const std::vector<Tensor>&;
  const std::vector<xg::TensorFunction> programs = {
      [](Inputs in) {  // a buffer that starts outside the graph
        Tensor buffer = xg::zeros({3, 2}, {.dtype = xg::float64});
        for (int t = 0; t < 2; ++t) buffer[t + 1] = (buffer[t] + in[0][t]).tanh() * in[1];
        return buffer;
      },
      [](Inputs in) {  // a view made before its base is written
        const Tensor base = xg::zeros({2, 2}, {.dtype = xg::float64});
        const Tensor column = base.t()[1];
        base.copy_(in[0]);
        base[0] = in[1].square();
        return column.sin();
      },
      [](Inputs in) {  // a use before the write, and one after
        const Tensor h = in[0] * 2;
        const Tensor before = h.sum(0);
        h.t().narrow(0, 1, 1).mul_(in[1]);
        return h * before;
      },
      [](Inputs in) {  // an operand that is the target
        Tensor h = in[0] + in[1];
        h *= h;
        h[0] += h[1];
        return h;
      },
      [](Inputs in) {  // repeated positions, where only the last write lasts
        const Tensor h = in[0].clone();
        h[xg::tensor({1, 1})] = in[0].exp();
        return h + in[0].scatter(0, xg::tensor({{0, 1}, {0, 1}}), in[1].repeat({3, 2}));
      },
      [](Inputs in) {  // pieces of one tensor
        const std::vector<Tensor> rows = in[0].clone().unbind();
        rows[0].add_(in[1]);
        rows[1].uniform_(1, 1);
        return rows[0] * rows[1];
      },
  };
  for (std::size_t i = 0; i < programs.size(); ++i) {
    INFO("program " << i);
    const std::vector<Tensor> inputs = {variable({{0.3, -0.8}, {1.1, 0.4}}), variable({0.7, -1.2})};
    CHECK_NOTHROW(xg::gradcheck(programs[i], inputs));
    CHECK_NOTHROW(xg::gradgradcheck(programs[i], inputs));
  }
}

TEST_CASE("repeated indices all count, in one order on any number of threads") {
  const xg::Generator generator(3);
  const Tensor table = xg::zeros({2, 20000}, {.requires_grad = true});
  const Tensor seed = xg::randn({3, 20000}, {.generator = generator});
  const Tensor many = xg::randn({500, 300}, {.generator = generator});
  const Tensor index = xg::randint(4, {500}, {.generator = generator});
  const Tensor expected = xg::zeros({4, 300});
  for (int i = 0; i < 500; ++i) expected[index[i]] += many[i];
  for (const int threads : {1, 2, 5}) {
    test::with_threads(threads, [&] {
      const Tensor grad = xg::grad(table.index_select(0, xg::tensor({0, 0, 1})), {table}, {.grad_outputs = {seed}})[0];
      CHECK(test::same_bits(grad, xg::stack({seed[0] + seed[1], seed[2]})));
      CHECK(test::same_bits(xg::zeros({4, 300}).index_add(0, index, many), expected));
      CHECK(test::same_bits(xg::zeros({300, 4}).index_add(1, index, many.t()), expected.t()));
    });
  }
}

TEST_CASE("gradients at singular points are finite") {
  const Tensor zero = variable({0, 0});
  const Tensor constant = variable({0.1, 0.1, 0.1});
  const Tensor one = variable({1, 1});
  (zero.norm() + zero.norm(3) + constant.std()).backward();
  CHECK(distance(xg::cat({zero.grad(), constant.grad()}), {0, 0, 0, 0, 0}) == 0);
  CHECK(distance(xg::cat(xg::grad(zero.pow(one).sum(), {zero, one})), {1, 1, 0, 0}) == 0);
}

TEST_CASE("a long float32 sum stays accurate") {
  const Tensor tenths = xg::full({1 << 25}, 0.1);
  CHECK(distance(tenths.sum(), {3355443}) < 10);
  CHECK(distance(tenths.view({-1, 2}).sum(0).sum(), {3355443}) < 10);
  CHECK(distance(xg::tensor(0.1).expand({1 << 25}).sum(), {3355443}) < 10);
}

TEST_CASE("host threads train their own models, share one, and free each other's tensors") {
  const Tensor shared = xg::randn({64, 64}, {.generator = xg::Generator(1), .requires_grad = true});
  const auto train = [&](int seed) {
    const xg::GeneratorGuard own(xg::Generator(static_cast<std::uint64_t>(seed)));
    const xg::ThreadLimitGuard limit(1 + seed % 2);
    Tensor w = xg::zeros({64, 64}, {.requires_grad = true});
    for (int step = 0; step < 20; ++step) {
      const Tensor x = xg::randn({600, 64});
      const Tensor gradient = xg::grad((x.matmul(w) - x.matmul(shared.t()).tanh()).square().mean(), {w})[0];
      const xg::NoGradGuard no_grad;
      w -= 10 * gradient;
    }
    return w;
  };
  std::vector<Tensor> results(4);
  std::vector<std::thread> threads;
  {
    const xg::NoGradGuard only_on_this_thread;
    for (int i = 0; i < 4; ++i) {
      results[i] = xg::ones({i + 1}, {.requires_grad = true});
      threads.emplace_back([&, i] { results[i] = train(i); });
    }
    for (std::thread& thread : threads) thread.join();
  }
  for (int i = 0; i < 4; ++i) CHECK(distance(results[i], train(i)) < 1e-6);
}

TEST_CASE("gradcheck finds a wrong formula and says where") {
  const Tensor x = variable({{1, 2, 3}});
  const auto wrong = [](const std::vector<Tensor>& in) {
    return custom(in[1], [](xg::Backward& pass) { pass.give(0, pass.grad() * xg::tensor({1, 1, 2})); });
  };
  CHECK_ERROR("output element [0, 2] by element [0, 2] of input 1 is 2", xg::gradcheck(wrong, {xg::ones({1}), x}));
  CHECK_FALSE(xg::gradcheck(wrong, {x, x}, {.raise_exception = false}));

  const auto first_order_only = [](const std::vector<Tensor>& in) {
    return custom(in[0], [](xg::Backward& pass) { pass.give(0, pass.grad().detach()); });
  };
  CHECK(xg::gradcheck(first_order_only, {x}));
  CHECK_ERROR("gradgradcheck", xg::gradgradcheck(first_order_only, {x}));
  CHECK_ERROR("finite differences give", xg::gradcheck([](const auto& in) { return in[0].detach(); }, {x}));
  CHECK_ERROR("input 0 is float32", xg::gradcheck(wrong, {x.to(xg::float32)}));
  CHECK(distance(x, {1, 2, 3}) == 0);
  CHECK_FALSE(x.grad().defined());
}

TEST_CASE("jacobian, hessian, vjp and hvp match closed forms") {
  const Tensor x = variable({2, 3});
  const auto map = [](const Tensor& p) { return xg::stack({p[0] * p[1], p[0].pow(3), p[1]}); };
  const auto cost = [](const Tensor& p) { return p[0].square() * p[1].pow(3); };
  const auto linear = [](const Tensor& p) { return p.sum(); };
  {
    const xg::NoGradGuard no_grad;
    CHECK(distance(xg::jacobian(map, x), xg::tensor({{3, 2}, {12, 0}, {0, 1}})) == 0);
  }
  CHECK(distance(xg::hessian(cost, x), xg::tensor({{54, 108}, {108, 72}})) == 0);
  CHECK(distance(xg::hessian(linear, x), xg::zeros({2, 2})) == 0);
  CHECK(distance(xg::jacobian([&](const Tensor& p) { return p * x; }, x, {.create_graph = true}), {2, 0, 0, 3}) == 0);
  CHECK(distance(xg::vjp(map, x, xg::tensor({1, 10, 100})).product, {123, 102}) == 0);
  const auto [value, product] = xg::hvp(cost, x, xg::tensor({1, -1}));
  CHECK(distance(xg::cat({value.view({1}), product}), {108, -54, 36}) == 0);
  CHECK((!value.requires_grad() && !product.requires_grad() && !x.grad().defined()));
  CHECK(xg::gradcheck([&](const auto& in) { return xg::hessian(cost, in[0], {.create_graph = true}); }, {x}));
  CHECK_ERROR("hessian: the output must have one element, but has shape [3]", xg::hessian(map, x));
  CHECK_ERROR("vjp: v must have shape [3], but has [2]", xg::vjp(map, x, x));
}

TEST_CASE("checkpoint gives the same gradients and draws, and keeps no activations") {
  const Tensor x = xg::randn({128, 128}, {.requires_grad = true});
  const Tensor w = xg::randn({128, 128}, {.requires_grad = true});
  const auto block = [&](const Tensor& h) { return (h.matmul(w).tanh() * xg::rand_like(h)).sin(); };
  const auto twice = [&](const Tensor& h) { return xg::checkpoint(block, xg::checkpoint(block, h)); };
  const auto gradients = [&](const Tensor& y) {
    const Tensor before = xg::rand({1});
    const std::vector<Tensor> both = xg::grad(y.sum(), {x, w});
    return xg::cat({both[0].flatten(), both[1].flatten(), before, xg::rand({1})});
  };
  xg::manual_seed(1);
  const Tensor expected = gradients(block(block(block(x))));

  xg::manual_seed(1);
  const std::int64_t before = xg::memory_stats().allocated;
  const Tensor y = xg::checkpoint(block, twice(x));
  CHECK(xg::memory_stats().allocated - before < 4 * x.numel() * 4);
  CHECK(test::same_bits(gradients(y), expected));
  xg::manual_seed(1);
  CHECK(test::same_bits(gradients(xg::checkpoint(twice, block(x))), expected));
}

TEST_CASE("checkpoint has higher derivatives, and reaches what the function captures") {
  const auto program = [](const std::vector<Tensor>& in) {
    const Tensor captured = in[1].exp();
    const auto segment = [captured](const Tensor& a, const Tensor& b) { return (a * captured).tanh() * b; };
    Tensor y = xg::checkpoint(segment, in[0].sin(), xg::tensor(2.0));
    y *= xg::checkpoint([w = in[1]] { return w.cos(); });
    return y + xg::checkpoint([](const Tensor& a) { return a; }, in[0]);
  };
  CHECK(xg::gradcheck(program, {variable({0.3, -0.8}), variable({0.5, 0.1})}));
  CHECK(xg::gradgradcheck(program, {variable({0.3, -0.8}), variable({0.5, 0.1})}));
}

TEST_CASE("checkpoint refuses a function that would not run the same again") {
  const Tensor x = variable({1});
  const Tensor bias = variable({2});
  bool other_path = false;
  const Tensor y = xg::checkpoint([&](const Tensor& h) { return other_path ? (h + bias).cos() : (h + bias).sin(); }, x);
  SECTION("another path") { other_path = true; }
  SECTION("a changed input") { x.detach().zero_(); }
  SECTION("a changed parameter") { bias.detach().zero_(); }
  CHECK_ERROR("checkpoint", y.backward());
  CHECK_ERROR("wrote into an input", xg::checkpoint([](const Tensor& h) { return h.mul_(2); }, x * 1));
}

TEST_CASE("a retained gradient follows its tensor through a write") {
  const Tensor w = variable({1.0, 2.0});
  const Tensor h = w * 3;
  h.retain_grad();
  h.mul_(2);
  h.square().sum().backward();
  CHECK(distance(h.grad(), {12, 24}) == 0);
  CHECK(distance(w.grad(), {72, 144}) == 0);
}

TEST_CASE("a temporary selection writes through, and a named one is a tensor of its own") {
  const Tensor x = xg::tensor({8.0, 4.0, 2.0});
  x[x > 3] -= 2;
  x[x > 3] /= 3;
  CHECK(distance(x, {2, 2, 2}) == 0);

  auto chosen = x[x > 0];
  chosen -= 1;
  chosen *= 6;
  chosen /= 2;
  CHECK(distance(chosen, {3, 3, 3}) == 0);
  chosen = x[xg::tensor({0})];
  std::move(chosen) += 1;
  CHECK(distance(x, {2, 2, 2}) == 0);
}

TEST_CASE("a formula that names what its op lacks is an error") {
  const Tensor w = variable({1.0});
  CHECK_ERROR("names input 1, but it has 1",
              custom(w, [](xg::Backward& pass) { pass.give(1, pass.grad()); }).backward());
  CHECK_ERROR("asks for saved tensor 5", custom(w, [](xg::Backward& pass) { pass.saved(5); }).backward());
  CHECK_ERROR("2 grad_outputs for 1 outputs", xg::grad(w * 2, {w}, {.grad_outputs = {w, w}}));
  CHECK_FALSE(w.grad().defined());
}
