// What a compiled function does when a replay might be wrong: each case works, or is an error that names the cause.

#include <sstream>
#include <thread>
#include <xgrad/xgrad.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using test::distance;
using xg::Tensor;
using Tensors = std::vector<Tensor>;

Tensor pair_of(double a, double b) { return xg::tensor({a, b}); }

nn::Sequential seeded_network() {
  xg::manual_seed(1);
  return {nn::Linear(4, 8), nn::BatchNorm1d(8), nn::Tanh(), nn::Dropout(0.25), nn::Linear(8, 3)};
}

}  // namespace

TEST_CASE("compile: a model trains as it does plainly, from one recording") {
  const auto train = [](bool compiles) {
    nn::Sequential model = seeded_network();
    xg::optim::AdamW optimizer(model.parameters(), {.lr = 0.01});
    const auto passes = [&](const Tensor& x, const Tensor& y) {
      Tensor loss = nn::cross_entropy(model(x), y);
      loss.backward();
      return loss;
    };
    const auto step = xg::compile(passes);
    Tensors seen;
    for (int i = 0; i < 8; ++i) {
      const Tensor x = xg::randn({16, 4}), y = xg::randint(3, {16});
      if (i % 2 == 0) optimizer.zero_grad(/*set_to_none=*/i % 4 == 0);
      seen.push_back(compiles ? step(x, y) : passes(x, y));
      if (i % 2 == 1) optimizer.step();
    }
    CHECK(step.recordings() == (compiles ? 1 : 0));
    CHECK(seen[0].requires_grad() == !compiles);
    for (const Tensors& some : {model.parameters(), model.buffers()}) seen.insert(seen.end(), some.begin(), some.end());
    return seen;
  };
  const Tensors expected = train(false), actual = train(true);
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK(distance(actual[i], expected[i]) < 1e-6);
}

TEST_CASE("compile: takes any number of tensors, and returns nothing, one or several") {
  const Tensor count = xg::zeros({});
  const auto tick = xg::compile([&] { count.add_(1); });
  const auto total = xg::compile([](const Tensors& all) { return xg::stack(all).sum(); });
  const auto both = xg::compile([](const auto& x, const auto& optional) { return Tensors{x, optional, x * 2, x * 2}; });
  for (int i = 1; i <= 3; ++i) {
    tick();
    CHECK(total({count, count * 2}).item<double>() == 3 * i);
    const Tensors results = both(count, Tensor());
    CHECK(!results[1].defined());
    results[0].zero_();
    results[2].zero_();
    CHECK(results[3].item<double>() == 2 * i);
  }
  CHECK((tick.replays() == 2 && total.replays() == 2 && both.replays() == 2));
  CHECK_ERROR("max_recordings is 0", xg::compile([] {}, {.max_recordings = 0}));
}

TEST_CASE("compile: reading values on the host is an error that names the op, and changes no gradient") {
  const Tensor w = pair_of(1, 2).requires_grad_();
  const auto error = [&](const std::function<void(const Tensor&)>& misuse) {
    const auto step = xg::compile([&](const Tensor& x) {
      (x * w).sum().backward();
      misuse(x * 2);
    });
    CHECK_THROWS_AS(step(pair_of(0, 1)), xg::CompileError);
    return test::error_of([&] { step(pair_of(0, 1)); });
  };
  xg::optim::SGD optimizer({pair_of(1, 2).requires_grad_()}, {.lr = 0.1});
  std::ostringstream text;
  float number = 0;
  const std::vector<std::pair<const char*, std::function<void(const Tensor&)>>> cases{
      {"item reads", [](const Tensor& x) { x.sum().item<float>(); }},
      {"item reads", [&](const Tensor& /*x*/) { w[0].item<float>(); }},
      {"to_vector reads", [](const Tensor& x) { x.to_vector<float>(); }},
      {"reads the values", [&](const Tensor& x) { text << x; }},
      {"data_ptr", [](const Tensor& x) { x.data_ptr<float>(); }},
      {"from_blob", [&](const Tensor& /*x*/) { xg::from_blob(&number, {1}); }},
      {"nonzero", [](const Tensor& x) { x.nonzero(); }},
      {"masked_select", [](const Tensor& x) { x[x > 0]; }},
      {"one_hot without num_classes", [](const Tensor& x) { xg::one_hot(x.to(xg::int64)); }},
      {"repeat_interleave", [](const Tensor& x) { x.repeat_interleave(x.to(xg::int64)); }},
      {"indexing with a scalar tensor", [](const Tensor& x) { x[x.argmax()]; }},
      {"an optimizer's step", [&](const Tensor& /*x*/) { optimizer.step(); }},
      {"clip_grad_norm_", [&](const Tensor& /*x*/) { xg::optim::clip_grad_norm_({w}, 1); }},
      {"create_graph", [&](const Tensor& x) { (x * w).sum().backward({.create_graph = true}); }},
  };
  for (const auto& [name, misuse] : cases) CHECK_THAT(error(misuse), ContainsSubstring(name));
  CHECK(!w.grad().defined());
}

TEST_CASE("compile: what cannot change may be read, and constants are kept") {
  const auto f = xg::compile([](const Tensor& x) {
    const std::vector<float> local{10, 20};
    return (x + xg::from_vector(local, {2})).repeat_interleave(2) * xg::arange(3).sum().item<double>();
  });
  f(pair_of(0, 0));
  CHECK(distance(f(pair_of(1, 2)), {33, 33, 66, 66}) == 0);
  CHECK(f.replays() == 1);
}

TEST_CASE("compile: indices and other values are checked at each replay, before anything is written") {
  const Tensor table = xg::arange(6.0).requires_grad_(), calls = xg::zeros({});
  const auto f = xg::compile([&](const Tensor& index, const Tensor& p) {
    table.index_select(0, index).sum().backward();
    xg::bernoulli(p);
    calls.add_(1);
  });
  f(xg::tensor({1}), xg::tensor(0.5));
  CHECK_ERROR("index_select", f(xg::tensor({6}), xg::tensor(0.5)));
  CHECK_ERROR("the probability 1.5", f(xg::tensor({2}), xg::tensor(1.5)));
  f(xg::tensor({5}), xg::tensor(0.5));
  CHECK(distance(table.grad(), {0, 1, 0, 0, 0, 1}) == 0);
  CHECK((calls.item<double>() == 2 && f.recordings() == 1));
}

TEST_CASE("compile: an argument is told from a capture of the same tensor, and from another argument") {
  const Tensor w = pair_of(1, 2);
  const auto f = xg::compile([&](const Tensor& a, const Tensor& b) { return a + 10 * b + 100 * w; });
  CHECK(distance(f(w, w), {111, 222}) == 0);
  CHECK(distance(f(pair_of(3, 4), pair_of(5, 6)), {153, 264}) == 0);
  CHECK(f.replays() == 1);
}

TEST_CASE("compile: arguments that share written memory give the plain result") {
  const Tensor memory = xg::arange(5.0), twin = xg::arange(5.0);
  const auto shift = [](const Tensor& held) {
    return [&held](const Tensor& to, const Tensor& from) {
      const Tensor before = from * 2;
      to.add_(from);
      return before + from * 2 + held[0];
    };
  };
  const auto f = xg::compile(shift(memory));
  for (const std::int64_t start : {1, -1, -1, 0, 1, -1}) {
    const auto call = [start](const auto& function, const Tensor& x) {
      return start < 0 ? function(xg::ones({4}), xg::ones({4})) : function(x.narrow(0, start, 4), x.narrow(0, 0, 4));
    };
    CHECK(distance(call(f, memory), call(shift(twin), twin)) == 0);
    CHECK(distance(memory, twin) == 0);
  }
  CHECK(f.replays() == 2);
  const std::array<float, 4> fixed{};
  CHECK_ERROR("read-only", f(xg::from_blob(fixed.data(), {4}), xg::ones({4})));
}

TEST_CASE("compile: a replay's write into a saved tensor is noticed by backward") {
  const Tensor scale = pair_of(1, 2), w = pair_of(3, 4).requires_grad_();
  const auto bump = xg::compile([&] { scale.add_(1); });
  bump();
  const Tensor loss = (w * scale).sum();
  bump();
  CHECK_ERROR("modified in place", loss.backward());
}

TEST_CASE("compile: follows a capture that is written, rebound, swapped or destroyed") {
  const Tensor data = xg::arange(8.0).view({4, 2});
  Tensor batch = data[0], other = data[3];
  auto held = std::make_unique<Tensor>(xg::zeros({}));
  const auto f = xg::compile([&] { return batch + *held; });
  f();
  data.add_(10);
  CHECK(distance(f(), {10, 11}) == 0);
  CHECK(f.recordings() == 1);
  batch = data[1];
  CHECK(distance(f(), {12, 13}) == 0);
  std::swap(batch, other);
  CHECK(distance(f(), {16, 17}) == 0);
  held = std::make_unique<Tensor>(xg::ones({}));
  CHECK(distance(f(), {17, 18}) == 0);
  CHECK_THAT(f.plan(), ContainsSubstring("3 x recorded, as a captured tensor was converted, replaced or destroyed"));
}

TEST_CASE("compile: follows a model that is loaded, converted, frozen, changed or put in another mode") {
  nn::Sequential model = seeded_network();
  const auto passes = [&](const Tensor& x) {
    Tensor y = model(x.to(model.parameters()[0].dtype()));
    if (xg::is_grad_enabled()) y.square().sum().backward();
    return y;
  };
  const auto step = xg::compile(passes);
  const Tensor x = xg::randn({5, 4});
  const auto check = [&](std::int64_t recordings) {
    const auto observe = [&](const auto& function) {
      xg::manual_seed(2);
      model.zero_grad();
      Tensors seen{function(x)};
      for (const Tensor& p : model.parameters()) seen.push_back(p.grad().defined() ? p.grad() : xg::zeros({0}));
      return seen;
    };
    const Tensors expected = observe(passes);
    for (int call = 0; call < 2; ++call) {
      const Tensors actual = observe(step);
      for (std::size_t i = 0; i < expected.size(); ++i) CHECK(distance(actual[i], expected[i]) < 1e-5);
    }
    CHECK(step.recordings() == recordings);
  };
  check(1);
  model.load_state_dict(nn::Sequential{nn::Linear(4, 8)}.state_dict(), {.strict = false});
  check(1);
  model.eval();
  check(2);
  model.train();
  check(2);
  model.parameters()[0].requires_grad_(false);
  check(3);
  model.parameters()[0].requires_grad_(true);
  check(3);
  model.to(xg::float64);
  check(4);
  model.replace(2, nn::ReLU());
  check(5);
  model.push_back(nn::Sigmoid());
  check(6);
  const xg::NoGradGuard no_grad;
  check(7);
}

TEST_CASE("compile: records anew for another shape, dtype or strides, and keeps a bounded number") {
  const auto f = xg::compile([](const Tensor& x) { return x.flatten() * 2; }, {.max_recordings = 3});
  const Tensor x = xg::arange(4.0).view({2, 2});
  const Tensors inputs{x, x.t(), x.to(xg::int64), x[0]};
  for (const std::size_t i : {0, 1, 2, 0, 1, 2, 3, 1, 0}) CHECK(test::same_bits(f(inputs[i]), inputs[i].flatten() * 2));
  CHECK_THAT(f.plan(), ContainsSubstring("recordings: 5, of which 3 kept; replays: 4"));
  const std::string warning = test::warnings_of([&] {
    for (int size = 3; size < 200; ++size) CHECK(f(xg::ones({size})).sum().item<double>() == 2 * size);
  });
  CHECK_THAT(warning, ContainsSubstring("recorded anew at each call, as an argument had another shape"));
  CHECK(f.recordings() < 30);
}

TEST_CASE("compile: gradients may be cleared, read and used inside") {
  const auto train = [](bool compiles) {
    const Tensor w = pair_of(1, 2).requires_grad_(), b = pair_of(0, 1).requires_grad_();
    xg::optim::SGD optimizer({w}, {.lr = 0});
    const auto passes = [&](const Tensor& x) {
      optimizer.zero_grad();
      x.requires_grad_();
      for (const int power : {2, 3}) (x * w + b).pow(power).sum().backward();
      const xg::NoGradGuard no_grad;
      w.sub_(0.001 * w.grad());
      return Tensors{w.grad(), b.grad()};
    };
    const auto step = xg::compile(passes);
    Tensors seen;
    for (int i = 0; i < 5; ++i) {
      const Tensor x = pair_of(i, 1);
      for (const Tensor& result : compiles ? step(x) : passes(x)) seen.push_back(compiles ? result : result.clone());
      seen.insert(seen.end(), {x.grad(), w.detach().clone(), w.grad().clone(), b.grad().clone()});
    }
    CHECK(step.replays() == (compiles ? 3 : 0));
    return seen;
  };
  const Tensors expected = train(false), actual = train(true);
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK(distance(actual[i], expected[i]) < 1e-3);
}

TEST_CASE("compile: backward may not leave the function through an argument") {
  const Tensor w = pair_of(1, 2).requires_grad_();
  CHECK_ERROR("an argument that has a graph", xg::compile([](const Tensor& x) { x.sum().backward(); })(w * 2));
  const auto slope = xg::compile([](const Tensor& x) { return xg::grad(x.square().sum(), {x})[0]; });
  for (const double factor : {1, 2}) CHECK(distance(slope(w * factor), {2 * factor, 4 * factor}) == 0);
}

TEST_CASE("compile: a leaf's hooks run at each replay, and other hooks at each call") {
  const Tensor w = pair_of(1, 2).requires_grad_();
  int calls = 0;
  const auto counting = [&](const Tensor& gradient) { return gradient * ++calls; };
  const auto step = xg::compile([&] { w.sum().backward(); });
  step();
  const xg::HookHandle handle = w.register_hook(counting);
  for (int i = 0; i < 3; ++i) step();
  handle.remove();
  step();
  CHECK(distance(w.grad(), {8, 8}) == 0);
  CHECK(step.replays() == 3);

  const auto inner = xg::compile([&] {
    const Tensor y = w * 1;
    y.register_hook(counting);
    y.sum().backward();
  });
  CHECK_THAT(test::warnings_of([&] { inner(), inner(), inner(); }), ContainsSubstring("registers a hook"));
  CHECK(distance(w.grad(), {23, 23}) == 0);
}

TEST_CASE("compile: a forward hook runs at each call for as long as it is there") {
  nn::Sequential model{nn::Identity()};
  const auto f = xg::compile([&](const Tensor& x) { return model(x) + 1; });
  f(pair_of(0, 0)), f(pair_of(0, 0));
  int calls = 0;
  const auto handle = model[0].register_forward_pre_hook([&](const Tensor& x) { return x * ++calls; });
  const std::string warning = test::warnings_of([&] {
    for (const double call : {1, 2, 3}) CHECK(distance(f(pair_of(1, 2)), {call + 1, 2 * call + 1}) == 0);
  });
  CHECK_THAT(warning, ContainsSubstring("runs a hook"));
  handle.remove();
  CHECK(distance(f(pair_of(1, 2)), {2, 3}) == 0);
}

TEST_CASE("compile: a sparse embedding gets its gradient for each call's rows") {
  nn::Embedding table(4, 1, {.sparse = true});
  const auto step = xg::compile([&](const Tensor& rows) { table(rows).sum().backward(); });
  const std::string warning = test::warnings_of([&] {
    for (const int row : {0, 2, 2}) step(xg::tensor({row}));
  });
  CHECK_THAT(warning, ContainsSubstring("sparse gradient"));
  CHECK(distance(table.weight.grad(), {1, 0, 2, 0}) == 0);
}

TEST_CASE("compile: a function that keeps tensors, seeds or catches runs plainly, and says so") {
  Tensor state = xg::zeros({}), previous;
  Tensors log;
  const Tensor table = pair_of(5, 6);
  const std::vector<std::pair<const char*, std::function<Tensor(const Tensor&)>>> cases{
      {"keeps a tensor", [&](const Tensor& x) { return state = state + x; }},
      {"keeps a tensor", [&](const Tensor& x) { return log.push_back(x * 2), log.back() + log.front(); }},
      {"keeps an argument", [&](const Tensor& x) { return x + std::exchange(previous, x.detach()); }},
      {"seeds a generator", [](const Tensor& x) { return x + xg::rand({}, {.generator = xg::Generator(3)}); }},
      {"catches an error",
       [&](const Tensor& x) {
         try {
           return table.index_select(0, x.to(xg::int64).view({1}) - 2)[0] + 0;
         } catch (const xg::Error&) {
           return x + 0;
         }
       }},
  };
  for (const auto& [reason, function] : cases) {
    INFO(reason);
    const auto compiled = xg::compile(function);
    const auto run = [&](const auto& f) {
      const Tensor inputs = xg::arange(4.0);
      state = xg::zeros({}), previous = inputs[3], log = {};
      return xg::stack({f(inputs[0]), f(inputs[1]), f(inputs[2]), f(inputs[3])});
    };
    Tensor actual;
    CHECK_THAT(test::warnings_of([&] { actual = run(compiled); }), ContainsSubstring(reason));
    CHECK(distance(actual, run(function)) == 0);
  }
}

TEST_CASE("compile: warns that no gradient flows back through a result") {
  const Tensor w = xg::ones({2}, {.requires_grad = true});
  const auto square = xg::compile([](const Tensor& x) { return x.square().sum(); });
  CHECK_THAT(test::warnings_of([&] { square(w); }), ContainsSubstring("call backward inside"));
  const auto loss = xg::compile([](const Tensor& x) {
    Tensor y = x.square().sum();
    y.backward();
    return y;
  });
  CHECK(test::warnings_of([&] { loss(w); }).empty());
}

TEST_CASE("compile: refuses schedulers and loaders, and follows an optimizer's groups and weights") {
  const Tensor a = xg::ones({1}, {.requires_grad = true}), b = xg::ones({1}, {.requires_grad = true});
  xg::optim::SGD opt({a}, {.lr = 1});
  xg::schedule::Scheduler scheduler(opt, xg::schedule::ExponentialLR{.gamma = 0.5});
  CHECK_ERROR("a scheduler's step", xg::compile([&] { scheduler.step(); })());
  CHECK(scheduler.last_epoch() == 0);
  xg::train::DataLoader loader(xg::train::TensorDataset(xg::arange(4.0)), {.batch_size = 2});
  CHECK_ERROR("pass the batch as an argument", xg::compile([&] { loader.next(); })());

  const auto step = xg::compile([&] { opt.zero_grad(), (a * b).sum().backward(); });
  step();
  opt.add_param_group({{b}});
  step(), step();
  CHECK(b.grad().item<double>() == 1);

  xg::optim::Lookahead slow(xg::optim::SGD({b}, {.lr = 0.25}));
  const auto evaluate = xg::compile([&] {
    const xg::optim::EvalWeightsGuard weights(slow);
    return b.detach() + 0;
  });
  evaluate();
  slow.step(), slow.step();
  test::warnings_of([&] { CHECK(evaluate().item<double>() == 0.75); });
}

TEST_CASE("compile: swapping captured handles inside happens at each call") {
  Tensor now = pair_of(1, 2), next = pair_of(0, 0);
  const auto advance = xg::compile([&] {
    next.copy_(now * 2);
    std::swap(now, next);
  });
  CHECK_THAT(test::warnings_of([&] { advance(), advance(), advance(); }), ContainsSubstring("captured handle"));
  CHECK(now.equal(pair_of(8, 16)));
}

TEST_CASE("compile: notices the first element of a list, and ignores a neighbour that cannot be replayed") {
  nn::ModuleList<> extras;
  nn::BatchNorm1d norm(2);
  Tensor kept;
  const auto apply = xg::compile([&](const Tensor& x) {
    Tensor y = norm(x);
    for (nn::Layer& layer : extras) y = layer(y);
    return y.detach();
  });
  const auto neighbour = xg::compile([&](const Tensor& x) { kept = norm(x).detach(); });
  const Tensor x = xg::arange(4.0).view({2, 2});
  test::warnings_of([&] { apply(x), neighbour(x), apply(x), neighbour(x), apply(x); });
  CHECK(apply.recordings() == 1);
  extras.push_back(nn::ReLU());
  CHECK(apply(x).min().item<double>() == 0);
}

TEST_CASE("compile: notices a collection's growth, whichever of its elements it has called") {
  nn::ModuleDict<> dict;
  nn::ModuleList<> list{nn::Identity(), nn::Identity()};
  const auto by_key = xg::compile([&](const Tensor& x) { return dict.contains("b") ? dict["b"](x) : x + 0; });
  const auto by_loop = xg::compile([&](const Tensor& x) {
    Tensor y = x + 0;
    for (const auto& [key, layer] : dict) y = layer(y);
    return y;
  });
  const auto by_position = xg::compile([&](const Tensor& x) { return list[-1](x) + 0; });
  const Tensor x = pair_of(-2, 2);
  CHECK(by_loop(x).equal(x));
  dict.insert("a", [](const Tensor& y) { return y * 3; });
  CHECK(by_loop(x).equal(pair_of(-6, 6)));
  CHECK(by_key(x).equal(x));
  dict.insert("b", nn::ReLU());
  CHECK(by_key(x).equal(pair_of(0, 2)));
  CHECK(by_position(x).equal(x));
  list.push_back(nn::ReLU());
  CHECK(by_position(x).equal(pair_of(0, 2)));
}

TEST_CASE("compile: the plan tells of arguments that share memory from the first call on") {
  const auto add = xg::compile([](const Tensor& to, const Tensor& from) { to.add_(from); });
  const Tensor x = pair_of(1, 2);
  add(x, x), add(x, x);
  CHECK(x.equal(pair_of(4, 8)));
  CHECK_THAT(add.plan(), ContainsSubstring("not kept, as a tensor that it writes was shared"));
}

TEST_CASE("compile: notices a new child of a module that is no layer") {
  struct Growing : nn::Module {
    void grow() { layers.push_back(&register_module(std::to_string(layers.size()), nn::Linear(2, 2))); }
    Tensor forward(Tensor x) {
      for (nn::Linear* layer : layers) x = (*layer)(x);
      return x.detach();
    }
    std::vector<nn::Linear*> layers;
  } model;
  const auto apply = xg::compile([&](const Tensor& x) { return model.forward(x); });
  for (int i = 0; i < 3; ++i) {
    model.grow();
    CHECK(xg::allclose(apply(pair_of(1, 2)), model.forward(pair_of(1, 2))));
  }
}

TEST_CASE("compile: a cache that the first call fills costs one more recording") {
  Tensor cache;
  const auto f = xg::compile([&](const Tensor& x) { return x + (cache.defined() ? cache : cache = xg::arange(2.0)); });
  CHECK(test::warnings_of([&] { f(pair_of(0, 0)), f(pair_of(0, 0)); }).empty());
  CHECK(distance(f(pair_of(5, 5)), {5, 6}) == 0);
  CHECK(f.replays() == 1);
}

TEST_CASE("compile: takes users' ops, checkpoints and other compiled functions") {
  const auto cube = [](const Tensor& x) {
    Tensor y = x.detach().pow(3);
    xg::record("cube", y, {x}, {x}, [](xg::Backward& pass) { pass.give(0, 3 * pass.saved(0).square() * pass.grad()); });
    return y;
  };
  const auto twice = xg::compile([](const Tensor& x) { return x * 2; });
  const auto f = xg::compile([&](const Tensor& x) { (xg::checkpoint(cube, x) * twice(x)).sum().backward(); });
  for (const double value : {1, 2, 3}) {
    twice(pair_of(0, 0));
    const Tensor x = pair_of(value, 1).requires_grad_();
    f(x);
    CHECK(distance(x.grad(), {6 * value * value * value, 6}) == 0);
  }
  CHECK(f.replays() == 2);
}

TEST_CASE("compile: draws afresh, from the generator that a plain call would use") {
  const xg::Generator own(5), guarded(6);
  const auto draw = [&] { return xg::cat({xg::rand({2}), xg::randn({2}, {.generator = own}), xg::rand({2})}); };
  const auto run = [&](const auto& f) {
    xg::manual_seed(4), own.manual_seed(5), guarded.manual_seed(6);
    const Tensor first = f(), second = f();
    const xg::GeneratorGuard guard(guarded);
    return xg::stack({first, second, f()});
  };
  CHECK(test::same_bits(run(xg::compile(draw)), run(draw)));
}

TEST_CASE("compile: verify finds a C++ value that has changed") {
  const Tensor w = pair_of(1, 2).requires_grad_(), sum = pair_of(0, 0);
  std::array<double, 3> factors{1, 1, 1};
  const auto function = [&](const Tensor& x) {
    (w * xg::rand({2}) * factors[0]).sum().backward();
    sum.add_(x * factors[1]);
    return x * factors[2];
  };
  const auto f = xg::compile(function, {.verify = true});
  for (int i = 0; i < 3; ++i) f(pair_of(1, 2));
  CHECK(distance(sum, {3, 6}) == 0);
  const std::array parts{"a gradient", "what it writes in place", "a result"};
  for (std::size_t i = 0; i < 3; ++i) {
    factors[i] = 1.001;
    CHECK_ERROR(parts[i], f(pair_of(1, 2)));
    factors[i] = 1;
  }
}

TEST_CASE("compile: two threads may call one function") {
  const Tensor w = xg::ones({5000}, {.requires_grad = true});
  const auto f = xg::compile([&](const Tensor& x) {
    Tensor y = (w * x).sum();
    y.backward();
    return y;
  });
  std::atomic<int> wrong{0};
  const auto work = [&](double value) {
    for (int i = 0; i < 200; ++i) wrong += f(xg::full({5000}, value)).item<double>() != 5000 * value ? 1 : 0;
  };
  std::thread other(work, 1);
  work(2);
  other.join();
  CHECK((wrong == 0 && f.recordings() == 1));
  CHECK(distance(w.grad(), xg::full({5000}, 600.0)) == 0);
}

TEST_CASE("compile: the plan shows what was dropped and fused, and the profiler sees replays") {
  const Tensor w = xg::randn({8, 8});
  const auto f = xg::compile([&](const Tensor& x) {
    x.exp();
    return (x.matmul(w).sin() * x.matmul(w) + 1).sum(0).cumsum(0);
  });
  f(xg::ones({1024, 8}));
  std::ostringstream text;
  text << f;
  CHECK_THAT(text.str(), ContainsSubstring("8 kernel calls, of which 5 are left"));
  CHECK_THAT(text.str(), ContainsSubstring("tiles: batched_product sin add_product sum"));
  const xg::Profiler profiler;
  f(xg::ones({1024, 8}));
  text << profiler;
  CHECK_THAT(text.str(), ContainsSubstring("\ncumsum ") && ContainsSubstring("\nfused "));
}
