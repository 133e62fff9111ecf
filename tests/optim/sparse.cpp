#include <set>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/nn.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

#include "rows.hpp"

// Sparse gradients: from the embedding, through the engine and clipping, to the step.

using namespace test;
namespace nn = xg::nn;
using xg::Tensor;

namespace {

using Rows = std::vector<std::int64_t>;

Tensor look_up(const Tensor& weight, const Rows& rows, bool sparse = true) {
  return nn::embedding(xg::from_vector(rows), weight, {.sparse = sparse});
}

/// The rows that the weight's gradient lists, or nothing if it is dense.
std::optional<Rows> listed(const Tensor& weight) {
  const auto* rows = xg::detail::used_rows(xg::detail::array(weight.grad()));
  return rows != nullptr ? std::optional(Rows(rows->begin(), rows->end())) : std::nullopt;
}

}  // namespace

TEST_CASE("a sparse embedding trains as in PyTorch") {
  const xg::State reference = read_json("optim/reference/sparse.json");
  for (const xg::State& spec : reference["cases"].elements()) {
    optim::Settings settings;
    for (const auto& [key, value] : spec["options"].items()) {
      settings.push_back({key.string(), key.string() == "nesterov" ? 1.0 : value.real()});
    }
    nn::Embedding table(11, 2, {.padding_idx = 4, .dtype = xg::float64, .sparse = true});
    table.weight.detach().copy_(start({{11, 2}}, xg::float64)[0].detach());
    const auto opt = optim::make(spec["optimizer"].string(), table.parameters(), settings);
    for (std::int64_t t = 0; t < 12; ++t) {
      t % 2 == 0 ? opt->zero_grad(t % 4 == 0) : table.zero_grad(t % 4 == 1);
      const Tensor indices = xg::from_vector(Rows{t % 10, t * t % 10, 3 * t % 10});
      (table(indices).sin().sum() + 0 * table(xg::from_vector(Rows{9 - t % 3})).sum()).backward();
      REQUIRE(listed(table.weight).value().size() <= 4);
      opt->step();
    }
    INFO(*opt);
    CHECK(distance(table.weight, numbers(spec["weight"])) < 1e-12);
    CHECK_THAT(to_string(table), ContainsSubstring("11, 2, padding_idx=4, sparse=True"));
  }
}

TEST_CASE("every optimizer takes a sparse gradient as it does the dense one") {
  const xg::DType dtype = GENERATE(xg::float32, xg::bfloat16);
  for_each_row([&](const Row& row) {
    const auto run = [&](bool sparse) {
      const Tensors params = start({{12, 5}}, dtype);
      const auto opt = row.make(params, {{"skip_nonfinite", true}, {"stochastic_rounding", !row.is_quasi_newton()}});
      for (std::int64_t t = 0; t < 4; ++t) {
        opt->step([&] {
          opt->zero_grad();
          Tensor loss = (look_up(params[0], {t, 7, t + 1, 7}, sparse) - 2).square().sum();
          loss.backward();
          optim::clip_grad_value_(params, 4);
          return loss;
        });
      }
      return params[0];
    };
    CHECK(same_bits(run(true), run(false)));
  });
}

TEST_CASE("a sparse gradient adds up, is clipped and is cleared by its rows, in memory that is used again") {
  const xg::DType dtype = GENERATE(xg::float64, xg::float16);
  const Tensor weight = xg::ones({6, 1}, {.dtype = dtype, .requires_grad = true});
  look_up(weight, {4, 1, 4}).sum().backward();
  (look_up(weight, {0}) + look_up(weight, {4})).sum().backward();
  CHECK(distance(weight.grad(), {1, 1, 0, 0, 3, 0}) == 0);
  CHECK(optim::clip_grad_norm_({weight}, 2.5, {.norm_type = 1}) == 5);
  CHECK(optim::clip_grad_norm_({weight}, 10) == Approx(std::sqrt(2.75)));
  CHECK(listed(weight) == Rows{0, 1, 4});

  const Tensor kept = weight.grad();
  std::set<const void*> addresses;
  for (std::int64_t t = 0; t < 5; ++t) {
    weight.set_grad({});
    look_up(weight, {t}).sum().backward();
    look_up(weight, {}).sum().backward();
    CHECK(distance(weight.grad(), xg::eye(6).narrow(1, t, 1)) == 0);
    CHECK(listed(weight) == Rows{t});
    addresses.insert(xg::detail::array(weight.grad()).data);
  }
  CHECK(addresses.size() <= 2);
  CHECK(distance(kept, {0.5, 0.5, 0, 0, 1.5, 0}) < 1e-6);
}

TEST_CASE("any other write makes a sparse gradient dense, and leaves nothing behind in the next one") {
  const Tensor weight = xg::zeros({4, 1}, {.requires_grad = true});
  const auto backward = [&] { look_up(weight, {1}).sum().backward(); };
  const std::vector<std::function<void()>> ways = {
      [&] { backward(), weight.grad()[3] += 1; },
      [&] { backward(), weight.grad().data_ptr<float>()[3] = 1; },
      [&] { backward(), weight[3].sum().backward(); },
      [&] { weight[3].sum().backward(), backward(); },
      [&] { (weight[3] + look_up(weight, {1})).sum().backward(); },
      [&] {
        look_up(weight * 1, {1, 3}).sum().backward();
      },
      [&] {
        weight.set_grad(xg::grad(look_up(weight, {1, 3}).sum(), {weight}, {.create_graph = true})[0]);
      },
      [&] {
        const xg::HookHandle hook = weight.register_hook([](const Tensor& g) { g[3].fill_(1); });
        backward();
        hook.remove();
      }};
  optim::SGD opt({weight}, {.lr = 1});
  for (std::size_t way = 0; way < ways.size(); ++way) {
    CAPTURE(way);
    weight.detach().zero_();
    opt.zero_grad();
    ways[way]();
    opt.step();
    opt.zero_grad();
    backward();
    CHECK(distance(weight.grad(), {0, 1, 0, 0}) == 0);
    CHECK(distance(weight, {0, -1, 0, -1}) == 0);
  }
}

TEST_CASE("a sparse lookup has second derivatives, and follows its table into another dtype") {
  const Tensor weight = start({{4, 2}}, xg::float64)[0];
  const auto slope = [](const Tensor& w) {
    return xg::grad(look_up(w, {2, 0, 2}).sin().sum(), {w}, {.create_graph = true})[0];
  };
  CHECK(distance(xg::grad(slope(weight).sum(), {weight})[0], -weight.sin() * xg::tensor({{1}, {0}, {2}, {0}})) < 1e-15);

  nn::Embedding table(3, 1, {.sparse = true});
  for (const xg::DType dtype : {xg::float64, xg::bfloat16, xg::float32}) {
    const Tensor loss = table(xg::tensor({2})).sum();
    table.to(dtype);
    loss.backward();
    table(xg::tensor({0})).sum().backward();
    CHECK(same_bits(table.weight.grad(), xg::tensor({{1}, {0}, {1}}).to(dtype)));
    table.zero_grad();
  }
}

TEST_CASE("threads divide the rows of a sparse step, in a table of any strides") {
  const Tensor initial = start({{3000, 37}}, xg::float32)[0].detach();
  const Tensor rows = xg::randint(3000, {2500}, {.generator = xg::Generator(1)});
  const auto run = [&](const Tensor& weight, bool sparse) {
    optim::Adagrad opt({weight.requires_grad_()}, {.initial_accumulator_value = 1, .max_grad_norm = 10});
    nn::embedding(rows, weight, {.sparse = sparse}).sin().sum().backward();
    opt.step();
    return weight;
  };
  with_threads(2, [&] {
    const Tensor expected = run(initial.clone(), false);
    CHECK(distance(run(initial.clone(), true), expected) < 1e-7);
    CHECK(distance(run(initial.t().contiguous().t().detach(), true), expected) < 1e-7);
  });
}
