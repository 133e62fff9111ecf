// Whole models and initialisers against PyTorch, from a seed alone.

#include <xgrad/autograd/gradcheck.hpp>
#include <xgrad/nn/nn.hpp>
#include <xgrad/optim/adamw.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using xg::Tensor;

nn::Sequential small_cnn() {
  return {nn::Conv2d(1, 6, 3, {.padding = 1, .bias = false}),
          nn::BatchNorm2d(6),
          nn::ReLU(),
          nn::MaxPool2d(2),
          nn::Conv2d(6, 10, 3, {.padding = 1, .bias = false}),
          nn::BatchNorm2d(10),
          nn::ReLU(),
          nn::AvgPool2d(2),
          nn::Flatten(),
          nn::Linear(90, 5)};
}

struct Tagger : nn::Layer {
  nn::Embedding& embed = register_module("embed", nn::Embedding(11, 8));
  nn::LSTM& lstm = register_module("lstm", nn::LSTM(8, 20, {.num_layers = 2, .batch_first = true}));
  nn::Linear& head = register_module("head", nn::Linear(20, 11));

  Tensor forward(const Tensor& x) override { return head(lstm(embed(x)).output).flatten(0, 1); }
};

struct TinyTransformer : nn::Layer {
  using Blocks = nn::ModuleList<nn::TransformerEncoderLayer>;
  static nn::TransformerEncoderLayer block() {
    return {
        24, 3, {.dim_feedforward = 40, .dropout = 0, .activation = "gelu", .batch_first = true, .norm_first = true}};
  }

  Tensor& position = register_parameter("position", xg::randn({9, 24}) * 0.1);
  nn::Embedding& embed = register_module("embed", nn::Embedding(11, 24));
  Blocks& blocks = register_module("blocks", Blocks{block(), block()});
  nn::LayerNorm& norm = register_module("norm", nn::LayerNorm(24));
  nn::Linear& head = register_module("head", nn::Linear(24, 11, {.bias = false}));

  TinyTransformer() { head.weight = embed.weight; }
  Tensor forward(const Tensor& tokens) override {
    Tensor x = embed(tokens) + position;
    for (auto& layer : blocks) x = layer(x, {.is_causal = true});
    return head(norm(x)).flatten(0, 1);
  }
};

std::array<Tensor, 2> image_batch() {
  const Tensor labels = xg::randint(5, {8});
  return {xg::randn({8, 1, 12, 12}) + labels.view({8, 1, 1, 1}) * 0.5, labels};
}

std::array<Tensor, 2> token_batch() {
  const Tensor x = xg::randint(11, {6, 9});
  return {x, x.roll(1, 1).flatten()};
}

/// Twenty steps of training, and then one batch in evaluation mode.
template <class Make>
void check_losses(const char* name, Make make, std::array<Tensor, 2> (*batch)()) {
  const std::vector<double> expected = test::numbers(test::read_json("nn/reference/models.json")[name]);
  test::on_every_simd_target([&] {
    xg::manual_seed(7);
    auto model = make();
    xg::optim::AdamW opt(model.parameters(), {.lr = 5e-3});
    std::vector<double> losses;
    for (int step = 0; step <= 20; ++step) {
      model.train(step < 20);
      const auto [x, y] = batch();
      opt.zero_grad();
      const Tensor loss = nn::cross_entropy(model(x), y);
      loss.backward();
      opt.step();
      losses.push_back(loss.item<double>());
    }
    CHECK(test::distance(losses, expected) < 1e-4);
  });
}

}  // namespace

TEST_CASE("a CNN with batch norm follows PyTorch's losses") { check_losses("cnn", small_cnn, image_batch); }

TEST_CASE("an LSTM follows PyTorch's losses") {
  check_losses(
      "lstm", [] { return Tagger(); }, token_batch);
}

TEST_CASE("a transformer follows PyTorch's losses, and has its keys") {
  check_losses(
      "transformer", [] { return TinyTransformer(); }, token_batch);
  const xg::State state = TinyTransformer().state_dict();
  const xg::State keys = test::read_json("nn/reference/models.json")["transformer keys"];
  REQUIRE(state.size() == keys.size());
  for (std::size_t i = 0; i < keys.size(); ++i) CHECK(state.items()[i].key.string() == keys[i].string());
}

TEST_CASE("third derivatives pass through Linear and the smooth activations") {
  nn::ModuleList<> activations{nn::Tanh(),
                               nn::Sigmoid(),
                               nn::SiLU(),
                               nn::GELU(),
                               nn::GELU({.approximate = "tanh"}),
                               nn::ELU(),
                               nn::Softplus({.beta = 2}),
                               nn::Softmax(1),
                               nn::LogSoftmax(1)};
  for (nn::Layer& activation : activations) {
    INFO(to_string(activation));
    xg::manual_seed(1);
    nn::Sequential net{nn::Linear(1, 3), std::ref(activation), nn::Linear(3, 2), std::ref(activation),
                       nn::Linear(2, 1)};
    net.to(xg::float64);
    std::vector<Tensor> leaves = net.parameters();
    const Tensor x = leaves.emplace_back(xg::randn({4, 1}, {.dtype = xg::float64, .requires_grad = true}));
    // The residual of u'' + u = 0: its gradient is a third derivative.
    const auto residual = [&](const std::vector<Tensor>& /*leaves*/) {
      const Tensor u = net(x);
      const Tensor slope = xg::grad(u.sum(), {x}, {.create_graph = true})[0];
      return xg::grad(slope.sum(), {x}, {.create_graph = true})[0] + u;
    };
    CHECK(xg::gradcheck(residual, leaves, {.atol = 1e-8, .rtol = 1e-6}));
  }
}

TEST_CASE("the initialisers draw PyTorch's numbers") {
  namespace init = nn::init;
  const auto weight = [] { return xg::empty({3, 2, 3}, {.requires_grad = true}); };
  xg::manual_seed(5);
  const std::vector<Tensor> drawn{init::uniform_(weight(), -1, 3),
                                  init::normal_(weight(), 1, 0.5),
                                  init::trunc_normal_(weight(), {.mean = 0.5, .a = -0.5, .b = 1}),
                                  init::trunc_normal_(weight(), {.a = 1, .b = 3}),
                                  init::xavier_uniform_(weight(), {.gain = init::calculate_gain("tanh")}),
                                  init::xavier_normal_(weight()),
                                  init::kaiming_uniform_(weight(), {.a = 0.2}),
                                  init::kaiming_normal_(weight(), {.mode = "fan_out", .nonlinearity = "relu"}),
                                  init::orthogonal_(weight(), {.gain = 2}),
                                  init::orthogonal_(xg::empty({5, 2})),
                                  init::orthogonal_(xg::empty({3, 3}))};
  const xg::State expected = test::read_json("nn/reference/models.json")["init"];
  REQUIRE(drawn.size() == expected.size());
  for (std::size_t i = 0; i < drawn.size(); ++i) {
    INFO("initialiser " << i);
    CHECK(test::distance(drawn[i], test::numbers(expected[i])) < 2e-6);
    CHECK(drawn[i].is_leaf());
  }
}

TEST_CASE("the initialisers take views, any float dtype, a generator and far bounds") {
  namespace init = nn::init;
  xg::manual_seed(0);
  const auto untouched = xg::default_generator().get_state();
  const xg::Generator own(1);
  const Tensor stacked = xg::zeros({140, 130}, {.dtype = xg::float64, .requires_grad = true});
  const Tensor q = init::orthogonal_(stacked.chunk(2)[1], {.generator = own}).detach();
  CHECK(test::distance(q.matmul(q.t()), xg::eye(70)) < 1e-13);
  CHECK(stacked.narrow(0, 0, 70).abs().sum().item<double>() == 0);
  CHECK(init::orthogonal_(xg::empty({1, 1}, {.dtype = xg::bfloat16}), {.generator = own}).abs().item<double>() == 1);

  // The mean of a standard normal beyond 6 is 6.1585.
  const Tensor tail = init::trunc_normal_(xg::empty({2000}), {.a = 6, .b = INFINITY, .generator = own});
  CHECK(tail.min().item<double>() >= 6);
  CHECK(tail.mean().item<double>() == Approx(6.1585).margin(0.015));
  // All of the mass lies at the upper bound, closer to it than the dtype can tell.
  for (const xg::DType dtype : {xg::bfloat16, xg::float32, xg::float64}) {
    for (const double deviation : {1e-4, 1e-6, 1e-30}) {
      for (const double b : {-0.2, -0.2006, -1.0}) {
        const Tensor x = xg::empty({20}, {.dtype = dtype});
        init::trunc_normal_(x, {.std = deviation, .b = b, .generator = own});
        CHECK(test::distance(x, xg::full_like(x, b)) < 2e-6);
      }
    }
  }
  CHECK(xg::default_generator().get_state() == untouched);

  CHECK(init::kaiming_normal_(xg::empty({3, 0})).numel() == 0);
  CHECK(init::orthogonal_(xg::empty({0, 3})).numel() == 0);
  CHECK_ERROR("at least 2 dimensions, but has shape [3]", init::xavier_uniform_(xg::empty({3})));
  CHECK_ERROR("but is 'fan'", init::kaiming_uniform_(xg::empty({3, 3}), {.mode = "fan"}));
  CHECK_ERROR("unknown nonlinearity 'gelu'", init::calculate_gain("gelu"));
  CHECK_ERROR("a 2 and b 1", init::trunc_normal_(xg::empty({3}), {.a = 2, .b = 1}));
  CHECK_ERROR("std 0", init::trunc_normal_(xg::empty({3}), {.std = 0}));
}
