// Making tensors, drawing them and printing them, against reference/values.py.

#include <cmath>
#include <sstream>

#include "support/check.hpp"

using xg::Tensor;
using xg::tensor;
using xg::distributions::Categorical;
using xg::distributions::Normal;

TEST_CASE("factories, random draws and distributions match PyTorch from a seed") {
  const xg::State recorded = test::read_json("autograd/reference/values.json");
  const Tensor weights = tensor({{0.1, 0.0, 2.0, 0.7}, {3.0, 1.0, 1.0, 0.5}});
  const Normal normal(tensor({{0.5}, {-1.0}}), tensor({0.3, 1.0, 2.0}));
  const Categorical by_probs({.probs = weights});
  const Categorical by_logits({.logits = tensor({{0.5, -INFINITY, 2.0, -1.0}, {0.0, 1.0, 3.0, -2.0}})});
  const auto then = [](const Tensor& first, std::int64_t more) {
    return xg::cat({first, xg::randn({more}, {.dtype = first.dtype()})});
  };

  // Each check leaves the generator freshly seeded for the next.
  const auto check = [&](const char* name, const Tensor& x) {
    INFO(name << ": " << x);
    const xg::State& expected = recorded[name];
    CHECK(to_string(x.dtype()) == expected["dtype"].string());
    CHECK(std::vector<double>(x.shape().begin(), x.shape().end()) == test::numbers(expected["shape"]));
    CHECK(test::distance(x, test::numbers(expected["values"])) <= (x.dtype() == xg::float32 ? 4e-6 : 1e-14));
    CHECK(xg::rand({}).item<double>() == expected["next"].real());
    xg::manual_seed(7);
  };
  test::on_every_simd_target([&] {
    xg::manual_seed(7);
    check("rand", xg::rand({2, 3}));
    check("rand float64", xg::rand({5}, {.dtype = xg::float64}));
    check("rand float16", xg::rand({5}, {.dtype = xg::float16}));
    check("rand bfloat16", xg::rand({5}, {.dtype = xg::bfloat16}));
    check("rand long", xg::rand({2000}).narrow(0, -4, 4));
    check("rand_like", xg::rand_like(weights));
    check("randn short", then(xg::randn({3}), 4));
    check("randn 16", xg::randn({16}));
    check("randn 37", xg::randn({37}));
    check("randn float64", then(xg::randn({3}, {.dtype = xg::float64}), 19));
    check("randn_like", xg::randn_like(weights));
    check("randint", xg::randint(-3, 10, {2, 4}));
    check("randint wide", xg::randint(std::int64_t{1} << 40, {4}));
    check("randint 2^30", xg::randint(1 << 30, {4}, {.dtype = xg::int32}));
    check("randperm", xg::randperm(12));
    check("uniform_", xg::empty({2, 3}).uniform_(-2, 5));
    check("uniform_ strided", xg::empty({2, 3}).t().uniform_());
    check("normal_", xg::empty({20}).normal_(1, 3));
    check("bernoulli", xg::bernoulli(xg::linspace(0, 1, 20)));
    check("multinomial", xg::multinomial(weights, 3));
    check("multinomial one", xg::multinomial(weights[1], 1, {.replacement = true}));
    check("multinomial replacement", xg::multinomial(weights, 9, {.replacement = true}));
    check("own generator", xg::rand({3}, {.generator = xg::Generator(5)}));
    check("Normal sample", normal.sample({3}));
    check("Normal rsample", normal.rsample());
    check("Normal of numbers", Normal(1, 2).sample({4}));
    check("Normal log_prob", normal.log_prob(tensor({0.1, -2.0, 3.0})));
    check("Normal cdf", normal.cdf(tensor(0.25)));
    check("Normal entropy", normal.entropy());
    check("Normal kl", kl_divergence(normal, Normal(0.0, 1.5)));
    check("Categorical sample", by_probs.sample());
    check("Categorical samples", by_logits.sample({2, 4}));
    check("Categorical log_prob", by_probs.log_prob(tensor({{1}, {2}})));
    check("Categorical log_prob of logits", by_logits.log_prob(tensor({1, 2})));
    check("Categorical entropy", xg::stack({by_probs.entropy(), by_logits.entropy()}));
    check("Categorical kl", kl_divergence(by_probs, by_logits));
    check("Categorical kl infinite", kl_divergence(Categorical({.probs = weights + 1}), by_logits));
    check("arange", xg::arange(5));
    check("arange down", xg::arange(7, -4, -3));
    check("arange floats", xg::arange(0, 1, 0.15));
    check("arange empty", xg::arange(3, 3));
    check("linspace", xg::linspace(-1, 2, 8));
    check("linspace one", xg::linspace(3, 9, 1));
    check("linspace integers", xg::linspace(0, 10, 4, {.dtype = xg::int64}));
    check("eye", xg::eye(2, 3));
    check("full", xg::full({2}, 7));
    check("full_like", xg::full_like(weights, 7));
    check("tensor mixed", tensor({{1, 2.5}, {true, 4}}));
    check("tensor booleans", tensor({true, false}));
  });
}

TEST_CASE("tensors print as in PyTorch") {
  const std::vector<Tensor> printed = {
      tensor(3.5),
      tensor({1.0, -20.0, 0.0}),
      tensor({{0.5, -1.25}, {100.0, 3.0}}, {.requires_grad = true}),
      tensor({1e-5, 1.0, 0.0}),
      tensor({1.0, 2000.0}),
      tensor({NAN, INFINITY, -INFINITY, 1.5}),
      tensor({NAN, 2.0}),
      xg::zeros({2, 1, 2}),
      tensor({{1, -200}, {30, 4}}),
      tensor({true, false}),
      tensor({1, 2}, {.dtype = xg::uint8}),
      tensor({0.1, 0.2}, {.dtype = xg::bfloat16}),
      xg::zeros({0}),
      xg::zeros({2, 0}, {.dtype = xg::int64}),
      xg::arange(30) / 8,
      xg::arange(8, {.dtype = xg::float64, .requires_grad = true}) * 0.5,
      xg::ones({2}, {.requires_grad = true}).log_softmax(0),
      xg::arange(2000),
      xg::arange(2000).view({2, 10, 100}) / 4,
      xg::arange(1100).view({100, 11}) * -1e6,
  };
  const xg::State expected = test::read_json("autograd/reference/values.json")["printed"];
  REQUIRE(printed.size() == expected.size());
  for (std::size_t i = 0; i < printed.size(); ++i) CHECK(to_string(printed[i]) == expected[i].string());
  CHECK(to_string(Tensor()) == "None");
}

TEST_CASE("distributions have right gradients, also beside masked classes") {
  const xg::TensorOptions variable{.dtype = xg::float64, .requires_grad = true};
  const auto normal = [](const std::vector<Tensor>& in) {
    const Normal p(in[0], in[1]);
    const Tensor draws = p.rsample({2}, {.generator = xg::Generator(1)});
    return draws + p.log_prob(tensor(0.3)) + p.cdf(tensor(0.1)) + p.entropy() + kl_divergence(p, Normal(in[1], 2));
  };
  CHECK(xg::gradcheck(normal, {tensor({0.5, -1.0}, variable), tensor({{0.7}, {1.5}}, variable)}));

  const auto categorical = [](const std::vector<Tensor>& in) {
    const Categorical p({.logits = in[0].masked_fill(tensor({false, true, false}), -INFINITY)});
    const Categorical q({.probs = in[0].exp()});
    return p.log_prob(tensor({2, 0})) + p.entropy() + q.entropy() + kl_divergence(p, q);
  };
  CHECK(xg::gradcheck(categorical, {tensor({0.5, -1.0, 1.2}, variable)}));
  CHECK(xg::gradgradcheck(categorical, {tensor({0.5, -1.0, 1.2}, variable)}));
  CHECK_FALSE(Normal(tensor(0.0, variable), 1).sample().requires_grad());
}

TEST_CASE("the default dtype covers literals and factories") {
  xg::set_default_dtype(xg::float64);
  const std::vector<Tensor> made = {tensor({0.1}),   xg::zeros({1}),    xg::full({1}, 0.5),
                                    xg::arange(1.0), xg::eye(1),        xg::linspace(0, 1, 1),
                                    xg::rand({1}),   xg::arange(1) / 2, xg::arange(1).exp()};
  xg::set_default_dtype(xg::float32);
  for (const Tensor& x : made) CHECK(x.dtype() == xg::float64);
  CHECK(made[0].item<double>() == 0.1);
}

TEST_CASE("large integers stay exact") {
  constexpr std::int64_t big = (std::int64_t{1} << 62) + 1;
  CHECK(xg::arange(big, big + 2).to_vector<std::int64_t>() == std::vector{big, big + 1});
  CHECK(xg::full({}, big).item<std::int64_t>() == big);
  CHECK((tensor({big, big + 1}) + 1).max().item<std::int64_t>() == big + 2);
  CHECK(tensor({big, big + 1}).argmax().item<int>() == 1);
  CHECK(tensor({big + 1, big}).argsort().to_vector<int>() == std::vector{1, 0});
  CHECK_FALSE((tensor(big) == big - 1).item<bool>());
}

TEST_CASE("from_blob shares memory and keeps its owner") {
  auto memory = std::make_shared<std::vector<float>>(std::vector<float>{0, 1, 2, 3, 4, 5});
  const std::weak_ptr<void> watch = memory;
  Tensor columns = xg::from_blob(memory->data(), {3, 2}, {.strides = xg::Shape{1, 3}, .owner = memory});
  CHECK(columns.data_ptr<float>() == memory->data());
  columns[1] = 9;
  CHECK(*memory == std::vector<float>{0, 9, 2, 3, 9, 5});
  CHECK_ERROR("const", xg::from_blob(std::as_const(*memory).data(), {6}).zero_());
  memory.reset();
  CHECK(columns.sum().item<float>() == 28);
  columns = Tensor();
  CHECK(watch.expired());
}

TEST_CASE("a State is a tree that can be walked and edited") {
  xg::State run = {{"model", {{"w", xg::ones({2, 3})}}}, {"epoch", 3}, {0, "zero"}, {"lr", 1.0}};
  run["betas"] = xg::State::tuple({0.9, true, {}});
  CHECK(run["epoch"].integer() == 3);
  CHECK(run["epoch"].real() == 3);
  CHECK(run["lr"].integer() == 1);
  CHECK(run["betas"][-2].boolean());
  CHECK((run.contains(0) && !run.contains("0")));
  CHECK(xg::State(tensor(4.0)).integer() == 4);

  xg::State copy = run;
  copy["model"]["b"] = copy["epoch"];
  CHECK(copy["model"]["w"].tensor().is_same(run["model"]["w"].tensor()));
  CHECK(run["model"].size() == 1);
  copy = copy["model"];
  CHECK((copy.erase("w") && !copy.erase("w") && copy.size() == 1));

  std::ostringstream text;
  text << run;
  CHECK(text.str() ==
        "{\n  'model': {\n    'w': float32 [2, 3],\n  },\n  'epoch': 3,\n  0: 'zero',\n  'lr': 1.0,\n"
        "  'betas': (0.9, True, None),\n}");

  CHECK_ERROR("expected tensor, but found integer", run["epoch"].tensor());
  CHECK_ERROR("expected integer, but found 0.9", run["betas"][0].integer());
  CHECK_ERROR("no element 3 in a tuple of 3", run["betas"][3]);
}

TEST_CASE("reading an absent key of a State is an error and leaves no trace") {
  xg::State run = {{"epoch", 3}};
  CHECK_ERROR("no key 'epoc'; the dict has 'epoch'", run["epoc"].integer());
  CHECK_ERROR("no key 'epoc'", std::as_const(run)["epoc"]);
  CHECK_ERROR("no key 'a'", run["a"]["b"] = 1);
  CHECK_ERROR("no key 'epoc'", run["other"] = run["epoc"]);
  CHECK((run.size() == 1 && run.items().size() == 1 && xg::State(run).size() == 1 && !run.contains("epoc")));
  run["next"] = 1;
  run["epoc"] = 2;
  CHECK(run.items().back().key == "epoc");
}

TEST_CASE("a snapshot is a read-only copy") {
  const Tensor w = xg::ones({2}, {.requires_grad = true});
  const Tensor frozen = xg::detail::snapshot(w);
  w.detach().zero_();
  CHECK(test::distance(frozen, {1, 1}) == 0);
  CHECK_ERROR("load_state_dict", frozen[0] = 2);
  CHECK_ERROR("load_state_dict", frozen[frozen > 0] = 2);
  CHECK_ERROR("load_state_dict", frozen.data_ptr<float>());
}

TEST_CASE("bernoulli_ draws ones at its probability, in any dtype") {
  xg::manual_seed(0);
  for (const xg::DType dtype : {xg::float32, xg::bfloat16, xg::int64, xg::boolean}) {
    const xg::Tensor x = xg::empty({100, 100}, {.dtype = dtype}).t().bernoulli_(0.3);
    CHECK(((x == 0) | (x == 1)).all().item<bool>());
    CHECK(x.to(xg::float64).mean().item<double>() == Approx(0.3).margin(0.02));
  }
  CHECK_ERROR("1.5 is out of range", xg::empty({1}).bernoulli_(1.5));
}
