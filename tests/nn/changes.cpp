// A model that is changed under what refers to it: the change takes effect, or it is an error.

#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using test::distance;
using xg::Tensor;

struct Adapter : nn::Linear {
  Adapter() : Linear(4, 4) {}
  Tensor& gain = register_parameter("gain", xg::ones({4}));
  Tensor forward(const Tensor& x) override { return Linear::forward(x) * gain; }
};

struct Holder : nn::Module {
  nn::Linear& plain = register_module("plain", nn::Linear(4, 4));
  nn::Linear& adapted = register_module("adapted", Adapter());
  Tensor& buffer = register_buffer("buffer", xg::zeros({2, 3}));
};

/// Its assignment is written out, and names the base's with an argument of its own class.
struct ByHand : nn::Layer {
  explicit ByHand(double value) : gain(register_parameter("gain", xg::full({1}, value))) {}
  ByHand(ByHand&&) = default;
  ByHand& operator=(ByHand&& other) noexcept {
    Tensor taken = std::move(other.gain);
    Layer::operator=(std::move(other));
    gain = std::move(taken);
    return *this;
  }
  Tensor forward(const Tensor& x) override { return x * gain; }
  Tensor gain;
};

nn::Sequential classifier() { return {nn::Linear(4, 8), nn::ReLU(), nn::Linear(8, 1000)}; }

}  // namespace

TEST_CASE("a container's element is replaced as a whole, or not at all") {
  nn::Sequential model = classifier();
  const Tensor x = xg::ones({4});
  model[2] = nn::Linear(8, 10);
  CHECK(model(x).shape() == xg::Shape{10});
  CHECK(model.parameters()[2].is_same(model.at<nn::Linear>(2).weight));

  const Tensor before = model(x);
  CHECK_ERROR("use replace()", model[2] = nn::Identity());
  CHECK_ERROR("use replace()", model[1] = nn::GELU());
  CHECK_ERROR("out of range", model.replace(3, nn::GELU()));
  CHECK(model(x).equal(before));
  CHECK(model.parameters().size() == 4);

  model.replace(-1, nn::Identity());
  CHECK(model(x).shape() == xg::Shape{8});
  CHECK(model.parameters().size() == 2);

  nn::ModuleDict<> dict{{"a", nn::Linear(4, 2)}, {"b", nn::ReLU()}};
  dict["a"] = nn::Linear(4, 3);
  CHECK_ERROR("use replace()", dict["b"] = nn::Linear(4, 5));
  dict.replace("b", nn::Linear(4, 5));
  CHECK(dict["a"](x).numel() + dict["b"](x).numel() == 8);
  CHECK(dict.named_parameters()[2].first == "b.weight");
}

TEST_CASE("an assignment never slices a module") {
  Holder model;
  CHECK_ERROR("bound to its object", model.plain = Adapter());
  CHECK_ERROR("bound to its object", model.adapted = nn::Linear(4, 4));
  CHECK_ERROR("bound to its object", model.adapted = Adapter());
  CHECK(model.parameters().size() == 5);
  CHECK(model.adapted(xg::ones({4})).numel() == 4);

  ByHand layer(1);
  layer = ByHand(2);
  CHECK(layer(xg::ones({1})).item<double>() == 2);
  CHECK(layer.parameters()[0].is_same(layer.gain));
}

TEST_CASE("a model may be assigned a part of itself") {
  nn::Sequential model{nn::Sequential{nn::ReLU(), classifier()}, nn::Linear(1000, 2)};
  const Tensor expected = model[0](xg::ones({4}));
  CHECK_ERROR("a part of itself", model.at<nn::Sequential>(0) = std::move(model));
  model = std::move(model.at<nn::Sequential>(0).at<nn::Sequential>(1));  // NOLINT(bugprone-use-after-move)
  CHECK(model(xg::ones({4})).equal(expected));
  CHECK(model.parameters().size() == 4);
}

TEST_CASE("a layer may add to its container while it runs, but not destroy itself") {
  nn::Sequential model;
  model.push_back([&](const Tensor& x) {
    CHECK_ERROR("forward pass", model.replace(0, nn::ReLU()));
    CHECK_ERROR("forward pass", model = classifier());
    for (int i = 0; i < 9; ++i) model.push_back([](const Tensor& y) { return y + 1; });
    return x;
  });
  CHECK(model(xg::zeros({})).item<double>() == 9);
}

TEST_CASE("a model that is converted between the passes gets the right gradient, or an error") {
  const Tensor x = xg::randn({2, 6, 6});
  const Tensor ids = xg::tensor({0, 2, 2});
  const auto check = [](auto model, const auto& forward) {
    for (const bool in_hook : {false, true}) {
      for (const xg::DType dtype : {xg::bfloat16, xg::float64}) {
        model.to(xg::float32);
        model.zero_grad();
        const std::vector<Tensor> expected = xg::grad(forward(model).square().sum(), model.parameters());
        const Tensor y = forward(model);
        const xg::HookHandle hook = model.parameters().back().register_hook([&](const Tensor&) { model.to(dtype); });
        if (!in_hook) model.to(dtype);
        const std::string error = test::error_of([&] { y.square().sum().backward(); });
        for (std::size_t i = 0; i < expected.size(); ++i) {
          const Tensor p = model.parameters()[i];
          if (error == "no error") {
            CHECK(p.grad().dtype() == p.dtype());
            CHECK(distance(p.grad(), expected[i]) <= 0.01 * expected[i].abs().max().item<double>());
          } else {
            CHECK_THAT(error, ContainsSubstring("since the forward pass"));
            CHECK_FALSE(p.grad().defined());
          }
        }
        hook.remove();
      }
    }
  };
  check(nn::Linear(6, 64), [&](auto& m) { return m(x); });
  check(nn::Embedding(3, 64), [&](auto& m) { return m(ids); });
  check(nn::Embedding(3, 64), [&](auto& m) { return m.weight[1] + m.weight.t()[0].sum(); });
  check(nn::Embedding(4, 64), [&](auto& m) { return nn::max_pool2d(m.weight.unsqueeze(0), 2); });
  check(nn::Conv2d(2, 3, 3), [&](auto& m) { return m(x); });
  check(nn::LayerNorm({6}), [&](auto& m) { return m(x); });
  check(nn::LSTM(6, 5), [&](auto& m) { return m.forward(x).output; });
  check(nn::GRU(6, 5), [&](auto& m) { return m.forward(x).output; });
}

TEST_CASE("a view from before a conversion no longer reaches the model") {
  Holder model;
  const Tensor row = model.buffer[1];
  const Tensor w = xg::ones({3}, {.requires_grad = true});
  model.to(xg::float64);
  CHECK_ERROR("take the view again", row.copy_(w * 2));
  CHECK_ERROR("take the view again", row[0].add_(w[0]));
  CHECK_FALSE(model.buffer.requires_grad());
  model.buffer[1] = w * 2;
  model.buffer.sum().backward();
  CHECK(distance(w.grad(), {2, 2, 2}) == 0);
}

TEST_CASE("a backward pass that needs a converted weight says so") {
  xg::nn::Linear layer(2, 2);
  const xg::Tensor loss = layer(xg::ones({2}, {.requires_grad = true})).sum();
  layer.to(xg::float64);
  CHECK_ERROR("converted by Module::to", loss.backward());
}
