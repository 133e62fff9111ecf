// Inputs at the edge of what layers and losses accept, and beyond it.

#include <cmath>
#include <xgrad/autograd/gradcheck.hpp>
#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using xg::ones;
using xg::Tensor;
using xg::tensor;

constexpr double infinity = INFINITY;
const xg::TensorOptions tracked{.requires_grad = true};

/// Runs `body` on every SIMD target, with the fused backward pass and with the recorded one.
void on_every_path(const std::function<void(const xg::GradOptions&)>& body) {
  test::on_every_simd_target([&] {
    for (const bool create_graph : {false, true}) {
      INFO("create_graph " << create_graph);
      body({.create_graph = create_graph});
    }
  });
}

}  // namespace

TEST_CASE("an embedding row that is used twice gets both gradients") {
  for (const int threads : {1, 2, 5}) {
    test::with_threads(threads, [] {
      for (const int repeats : {1, 5000}) {
        nn::Embedding table(3, 33);
        table(tensor({0, 0, 1}, {.dtype = xg::int32}).repeat({repeats})).sum().backward();
        CHECK(table.weight.grad().equal(tensor({{2.0}, {1.0}, {0.0}}).expand({3, 33}) * repeats));
      }
    });
  }
}

TEST_CASE("an index out of range is an error with the index and the range") {
  nn::Embedding table(7, 2);
  for (const int index : {7, -1, 12345}) {
    const Tensor indices = tensor({0, index});
    for (const std::string& error : {test::error_of([&] { table(indices); }), test::error_of([&] {
                                       nn::cross_entropy(ones({2, 7}), indices);
                                     }),
                                     test::error_of([&] {
                                       nn::nll_loss(ones({2, 7}), indices);
                                     })}) {
      CHECK_THAT(error, ContainsSubstring(" " + std::to_string(index) + " is out of range [0, 6]"));
    }
  }
}

TEST_CASE("cross-entropy takes huge and masked logits") {
  on_every_path([](const xg::GradOptions& options) {
    const Tensor logits = tensor({{1e4, 0.0, -infinity}}, tracked);
    for (const Tensor& target : {tensor({1}), tensor({1}, {.dtype = xg::uint8}), tensor({{0.0, 1.0, 0.0}})}) {
      const Tensor loss = nn::cross_entropy(logits, target);
      CHECK(loss.item<double>() == 10000);
      CHECK(test::distance(xg::grad(loss, {logits}, options)[0], {1, -1, 0}) == 0);
    }
    CHECK(nn::cross_entropy(logits, tensor({2})).item<double>() == infinity);
    CHECK(std::isnan(nn::cross_entropy(tensor({{0.0, std::nan("")}}), tensor({0})).item<double>()));
  });
}

TEST_CASE("ignored targets add nothing, whatever their logits") {
  on_every_path([](const xg::GradOptions& options) {
    const Tensor logits = tensor({{0.0, 0.0}, {-infinity, -infinity}}, tracked);
    const Tensor nobody = tensor({-100, -100});
    for (const Tensor& loss : {nn::cross_entropy(logits, nobody), nn::nll_loss(logits, nobody),
                               nn::cross_entropy(logits, nobody, {.weight = ones({2}), .label_smoothing = 0.1})}) {
      CHECK(loss.item<double>() == 0);
      CHECK(test::distance(xg::grad(loss, {logits}, options)[0], {0, 0, 0, 0}) == 0);
    }
    const Tensor loss = nn::cross_entropy(logits, tensor({0, -100}));
    CHECK(loss.item<double>() == Approx(std::log(2)));
    CHECK(test::distance(xg::grad(loss, {logits}, options)[0], {-0.5, 0.5, 0, 0}) < 1e-7);
  });
}

TEST_CASE("a fully masked row of attention is 0, and so are its gradients") {
  const Tensor allowed = tensor({{true, false, true}, {false, false, false}});
  const Tensor added = xg::zeros({2, 3}).masked_fill(~allowed, -infinity);
  on_every_path([&](const xg::GradOptions& options) {
    const Tensor q = xg::randn({2, 4}).requires_grad_();
    const Tensor k = xg::randn({3, 4}).requires_grad_();
    nn::MultiheadAttention heads(4, 2);
    for (const Tensor& y : {nn::scaled_dot_product_attention(q, k, k, {.attn_mask = allowed}),
                            nn::scaled_dot_product_attention(q, k, k, {.attn_mask = added}),
                            heads(q, k, k, {.attn_mask = ~allowed}).output,
                            heads(q, k, k, {.need_weights = false, .attn_mask = added}).output}) {
      CHECK(y[0].abs().sum().item<double>() > 0);
      CHECK(y[1].equal(xg::zeros({4})));
      const std::vector<Tensor> gradients = xg::grad(y[1].sum(), {q, k}, options);
      CHECK(gradients[0].equal(xg::zeros({2, 4})));
      CHECK(gradients[1].equal(xg::zeros({3, 4})));
    }
  });
}

TEST_CASE("a causal flag and a mask both apply") {
  const Tensor x = xg::randn({5, 4});
  const Tensor padding = tensor({false, true, false, false, true});
  const Tensor future = ones({5, 5}, {.dtype = xg::boolean}).triu(1);
  nn::MultiheadAttention heads(4, 2);
  const Tensor expected = heads(x, x, x, {.attn_mask = future | padding}).output;
  for (const bool need_weights : {false, true}) {
    const auto y = heads(x, x, x, {.key_padding_mask = padding, .need_weights = need_weights, .is_causal = true});
    CHECK(test::distance(y.output, expected) < 1e-6);
    CHECK(y.weights.defined() == need_weights);
  }
}

TEST_CASE("batch norm leaves its statistics alone on an empty batch, and on an error") {
  nn::BatchNorm2d norm(3);
  const Tensor y = norm(xg::empty({0, 3, 2, 2}, tracked));
  CHECK(y.shape() == xg::Shape{0, 3, 2, 2});
  y.sum().backward();
  CHECK(norm.weight.grad().equal(xg::zeros({3})));
  CHECK_ERROR("[1, 3, 1, 1]", norm(ones({1, 3, 1, 1})));
  CHECK_ERROR("expected 3 channels, but the input is [2, 4, 1, 1]", norm(ones({2, 4, 1, 1})));
  CHECK_ERROR("[N, C, H, W], but is [2, 3]", norm(ones({2, 3})));
  CHECK_ERROR("[N, C] or [N, C, L], but is [3]", nn::BatchNorm1d(3)(ones({3})));
  CHECK(norm.running_mean.equal(xg::zeros({3})));
  CHECK(norm.running_var.equal(ones({3})));
  CHECK(norm.num_batches_tracked.item<int>() == 0);
}

TEST_CASE("batch norm may run twice before one backward pass") {
  nn::BatchNorm1d norm(2, {.momentum = std::nullopt});
  const Tensor x = tensor({{1.0, 2.0}, {3.0, 6.0}});
  const Tensor first = norm(x);
  (first + norm(x * 3)).sum().backward();
  CHECK(norm.bias.grad().equal(xg::full({2}, 4.0)));
  CHECK(test::distance(norm.running_mean, {4, 8}) < 1e-6);
  CHECK(test::distance(norm.running_var, {10, 40}) < 1e-5);
}

TEST_CASE("the norms keep their accuracy far from 0") {
  test::on_every_simd_target([] {
    const Tensor x = (xg::arange(4099) % 2 * 2 - 1).to(xg::float32).narrow(0, 0, 4098);
    const Tensor far = x + 1e4;
    CHECK(test::distance(nn::layer_norm(far, {4098}), x) < 2e-3);
    CHECK(test::distance(nn::group_norm(far.view({1, 2, -1}), 1).flatten(), x) < 2e-3);
    CHECK(test::distance(nn::batch_norm(far.view({-1, 1}), {}, {}, {.training = true}).flatten(), x) < 2e-3);
    CHECK(test::distance(nn::batch_norm(far.view({3, 1, -1}), {}, {}, {.training = true}).flatten(), x) < 2e-3);
  });
}

TEST_CASE("max pooling prefers NaN, and then the first of equals") {
  on_every_path([](const xg::GradOptions& options) {
    for (const int width : {2, 70}) {
      for (const double value : {1.0, -infinity}) {
        const Tensor x = xg::full({1, 2, width}, value, tracked);
        const Tensor y = nn::max_pool2d(x, 2);
        CHECK(y.equal(xg::full({1, 1, width / 2}, value)));
        CHECK(xg::grad(y.sum(), {x}, options)[0].equal(tensor({{{1.0, 0.0}, {0.0, 0.0}}}).repeat({1, 1, width / 2})));
      }
      for (int place = 0; place < 4; ++place) {
        const Tensor window = xg::where(xg::arange(4) == place, std::nan(""), xg::arange(4.0)).view({1, 2, 2});
        CHECK(nn::max_pool2d(window.repeat({1, 1, width / 2}), 2).isnan().all().item<bool>());
      }
    }
  });
}

TEST_CASE("dropout keeps the mean, follows the seed, and passes gradients where it passed values") {
  nn::Dropout layer(0.25);
  const Tensor x = ones({331, 307}, tracked);
  xg::manual_seed(3);
  const Tensor y = layer(x).detach();
  CHECK(((y == 0) | ((y - 4.0 / 3).abs() < 1e-6)).all().item<bool>());
  // Five standard deviations, for the whole and for the worst row and column.
  CHECK(y.mean().item<double>() == Approx(1).margin(0.009));
  CHECK((y.mean(0) - 1).abs().max().item<double>() < 0.16);
  CHECK((y.mean(1) - 1).abs().max().item<double>() < 0.17);
  CHECK_FALSE(layer(x).equal(y));

  on_every_path([&](const xg::GradOptions& options) {
    for (const int threads : {1, 3}) {
      test::with_threads(threads, [&] {
        xg::manual_seed(3);
        const Tensor again = layer(x);
        CHECK(again.equal(y));
        CHECK(xg::grad(again.sum(), {x}, options)[0].equal(y));
      });
    }
  });
  CHECK(nn::dropout(x, 1).equal(xg::zeros_like(x)));
  CHECK(nn::dropout(x, 0).equal(x));
  CHECK(nn::dropout(x.to(xg::bfloat16)).dtype() == xg::bfloat16);
  CHECK(nn::dropout(xg::empty({0, 2})).shape() == xg::Shape{0, 2});
}

TEST_CASE("layers with dropout use it in training, with the right gradients") {
  nn::LSTM lstm(4, 2, {.num_layers = 2, .dropout = 0.5, .dtype = xg::float64});
  nn::MultiheadAttention heads(4, 2, {.dropout = 0.5, .dtype = xg::float64});
  nn::TransformerEncoderLayer encoder(4, 2, {.dim_feedforward = 3, .dropout = 0.5, .dtype = xg::float64});
  const std::vector<std::function<Tensor(const Tensor&)>> calls{
      [&](const Tensor& x) { return lstm(x).output; }, [&](const Tensor& x) { return heads(x, x, x).output; },
      [&](const Tensor& x) { return heads(x, x, x, {.need_weights = false, .is_causal = true}).output; },
      [&](const Tensor& x) { return encoder(x); }};
  xg::manual_seed(0);
  const Tensor x = xg::randn({3, 2, 4}, {.dtype = xg::float64, .requires_grad = true});
  for (const auto& call : calls) {
    const Tensor first = call(x);
    CHECK_FALSE(call(x).equal(first));
    const auto seeded = [&](const std::vector<Tensor>& in) {
      const xg::GeneratorGuard guard(xg::Generator(1));
      return call(in[0]);
    };
    CHECK(xg::gradcheck(seeded, {x}));
    CHECK(xg::gradgradcheck(seeded, {x}));
  }
}

TEST_CASE("hardswish has PyTorch's values and gradients at its corners") {
  on_every_path([](const xg::GradOptions& path) {
    for (const xg::DType dtype : {xg::float32, xg::float64, xg::float16, xg::bfloat16}) {
      const Tensor x = tensor({-infinity, -4.0, -3.0, -1.5, 0.0, 1.5, 3.0, 4.0, infinity, std::nan("")},
                              {.dtype = dtype, .requires_grad = true});
      const Tensor y = nn::hardswish(x);
      CHECK(test::distance(y, {NAN, 0, 0, -0.375, 0, 1.125, 3, 4, infinity, NAN}) == 0);
      // At NaN, PyTorch's vector loop gives NaN and its scalar loop 1.
      const Tensor slope = xg::grad(y.sum(), {x}, path)[0];
      CHECK(test::distance(slope, {0, 0, 0, 0, 0.5, 1, 1, 1, 1, NAN}) == 0);
      if (path.create_graph) {
        CHECK(test::distance(xg::grad(slope.sum(), {x})[0] * 3, {0, 0, 0, 1, 1, 1, 0, 0, 0, 0}) < 1e-6);
      }
      CHECK(xg::grad(nn::hardswish(x)[1] * infinity, {x}, path)[0][1].item<double>() == 0);
    }
  });
  CHECK_ERROR("hardswish: expected a floating-point input", nn::hardswish(tensor({1})));
}

TEST_CASE("the loss on logits equals its formula in softplus, for every input that needs a gradient") {
  const xg::TensorOptions wide{.dtype = xg::float64, .requires_grad = true};
  const Tensor t = tensor({{0.0, 1.0, 0.3}, {1.0, 0.0, 0.9}}, wide);
  const Tensor w = tensor({{2.0}, {0.5}}, wide);
  const Tensor p = tensor({3.0, 0.25, 1.5}, wide);
  const auto loss = [](const std::vector<Tensor>& in) {
    return nn::binary_cross_entropy_with_logits(in[0], in[1], {in[2], "none", in[3]});
  };
  const Tensor mild = tensor({{0.0, -2.0, 0.7}, {5.0, 1.0, -0.1}}, wide);
  CHECK(xg::gradcheck(loss, {mild, t, w, p}));
  CHECK(xg::gradgradcheck(loss, {mild, t, w, p}));
  on_every_path([&](const xg::GradOptions& path) {
    for (const Tensor& x : {mild, tensor({{infinity, infinity, 50.0}, {-infinity, -infinity, -800.0}}, wide),
                            tensor({{-infinity, -infinity, std::nan("")}, {infinity, infinity, infinity}}, wide)}) {
      const Tensor fused = loss({x, t, w, p});
      const Tensor formula = (t * nn::softplus(-x, {1, 40}) * p + (1 - t) * nn::softplus(x, {1, 40})) * w;
      CHECK(test::distance(fused, formula) < 1e-12);
      const std::vector<Tensor> found = xg::grad(fused.sum(), {x, t, w, p}, path);
      const std::vector<Tensor> expected = xg::grad(formula.sum(), {x, t, w, p});
      for (std::size_t i = 0; i < found.size(); ++i) CHECK(test::distance(found[i], expected[i]) < 1e-12);
    }
  });
}

TEST_CASE("the losses are right at their corners") {
  const auto slope = [](const Tensor& loss, const Tensor& x) { return xg::grad(loss, {x}, {.create_graph = true})[0]; };
  const Tensor p = tensor({0.0, 1.0, 0.0, 1.0}, tracked);
  const Tensor bce = nn::binary_cross_entropy(p, tensor({0, 1, 1, 0}), {.reduction = "none"});
  CHECK(test::distance(bce, {0, 0, 100, 100}) == 0);
  CHECK(test::distance(slope(bce.sum(), p) / 1e12, {0, 0, -1, 1}) < 1e-6);

  const Tensor logits = tensor({0.0, 1e4, -1e4, 30.0}, tracked);
  const Tensor stable = nn::binary_cross_entropy_with_logits(logits, ones({4}), {.reduction = "none"});
  CHECK(test::distance(stable, {std::log(2), 0, 1e4, 0}) < 1e-7);
  CHECK(stable[3].item<double>() / std::exp(-30) == Approx(1));
  CHECK(test::distance(slope(stable.sum(), logits), {-0.5, 0, -1, 0}) < 1e-7);

  const Tensor x = tensor({0.0, 1.0, -3.0, infinity}, tracked);
  const Tensor huber = nn::huber_loss(x, xg::zeros({4}), {.reduction = "none"});
  CHECK(test::distance(huber, {0, 0.5, 2.5, infinity}) == 0);
  CHECK(test::distance(slope(huber.sum(), x), {0, 1, -1, 1}) == 0);
  CHECK(slope(slope(huber[0], x)[0], x)[0].item<double>() == 1);

  CHECK(nn::kl_div(tensor({-2.0, -1.0}), tensor({0.0, 1.0}), {.reduction = "sum"}).item<double>() == 1);
  // One square is past float16's range, but the mean is not.
  const Tensor half = tensor({256.0, 0.0}, {.dtype = xg::float16});
  CHECK(nn::mse_loss(half, xg::zeros_like(half)).item<double>() == 32768);
}

TEST_CASE("a recurrent network goes on from its state, also over no steps") {
  nn::LSTM lstm(3, 4, {.num_layers = 2});
  const Tensor x = xg::randn({6, 2, 3});
  const nn::LSTMOutput whole = lstm(x);
  const nn::LSTMOutput start = lstm(x.narrow(0, 0, 4));
  const nn::LSTMOutput pause = lstm(x.narrow(0, 4, 0), start.h_n, start.c_n);
  const nn::LSTMOutput end = lstm(x.narrow(0, 4, 2), pause.h_n, pause.c_n);
  CHECK(test::distance(xg::cat({start.output, pause.output, end.output}), whole.output) < 1e-6);
  CHECK(test::distance(end.c_n, whole.c_n) < 1e-6);
}

TEST_CASE("a loss refuses what does not fit") {
  const Tensor column = ones({3, 1});
  const Tensor row = ones({3});
  CHECK_ERROR("mse_loss: the input [3, 1] and the target [3]", nn::mse_loss(column, row));
  CHECK_ERROR("l1_loss: the input [3, 1] and the target [3]", nn::l1_loss(column, row));
  CHECK_ERROR("[3, 1] and the target [3]", nn::huber_loss(column, row));
  CHECK_ERROR("[3, 1] and the target [3]", nn::binary_cross_entropy(column, row));
  CHECK_ERROR("[3, 1] and the target [3]", nn::binary_cross_entropy_with_logits(column, row));
  CHECK_ERROR("[3, 1] and the target [3]", nn::kl_div(column, row));
  CHECK_ERROR("pos_weight [3] cannot be broadcast to the input [3, 1]",
              nn::binary_cross_entropy_with_logits(column, column, {.pos_weight = row}));
  CHECK_ERROR("but is 'avg'", nn::mse_loss(row, row, {.reduction = "avg"}));
  CHECK_ERROR("'batchmean', 'mean'", nn::kl_div(row, row, {.reduction = "avg"}));
  CHECK_ERROR("floating-point dtype, but is int64", nn::mse_loss(xg::arange(3), row));
  CHECK_ERROR("mse_loss", nn::mse_loss(row, {}));
  CHECK_ERROR("delta must be positive, but is 0", nn::huber_loss(row, row, {.delta = 0}));
  CHECK_ERROR("beta must not be negative, but is -1", nn::smooth_l1_loss(row, row, {.beta = -1}));
  CHECK_ERROR("input must lie in [0, 1], but holds 2", nn::binary_cross_entropy(row * 2, row));
  CHECK_ERROR("target must lie in [0, 1], but holds nan", nn::binary_cross_entropy(row, row * std::nan("")));

  const Tensor logits = ones({3, 4});
  const Tensor classes = xg::arange(3);
  CHECK_ERROR("class indices of shape [3], but the target is [3, 1]", nn::cross_entropy(logits, classes.view({3, 1})));
  CHECK_ERROR("must be integers, but the target [3] for the input [3, 4] is float32", nn::cross_entropy(logits, row));
  CHECK_ERROR("each of 4 classes, but has shape [3]", nn::nll_loss(logits, classes, {.weight = row}));
  CHECK_ERROR("label_smoothing must lie in [0, 1], but is 2",
              nn::cross_entropy(logits, classes, {.label_smoothing = 2}));
  CHECK_ERROR("ignore_index 0", nn::cross_entropy(logits, logits, {.ignore_index = 0}));
  CHECK_ERROR("is a scalar", nn::cross_entropy(tensor(1.0), tensor(0)));
}

TEST_CASE("a layer refuses bad settings before it draws any weight") {
  const auto untouched = xg::default_generator().get_state();
  CHECK_ERROR("Linear: in_features must be at least 0, but is -1", nn::Linear(-1, 2));
  CHECK_ERROR("floating-point one, but is int64", nn::Linear(1, 2, {.dtype = xg::int64}));
  CHECK_THROWS_AS(nn::Linear(1LL << 40, 1LL << 40), xg::Error);
  CHECK_THROWS_AS(nn::LSTM(1, 1LL << 62), xg::Error);
  CHECK_ERROR("padding_idx 3 is out of range for 3", nn::Embedding(3, 2, {.padding_idx = 3}));
  CHECK_ERROR("groups (2) must divide in_channels (3)", nn::Conv2d(3, 4, 3, {.groups = 2}));
  CHECK_ERROR("kernel_size must be at least 1, but is 0", nn::Conv2d(1, 1, {3, 0}));
  CHECK_ERROR("stride must be at least 1, but is 0", nn::Conv1d(1, 1, 1, {.stride = 0}));
  CHECK_ERROR("'same' needs a stride of 1, but it is (2, 2)", nn::Conv2d(1, 1, 3, {.stride = 2, .padding = "same"}));
  CHECK_ERROR("but is 'full'", nn::Conv2d(1, 1, 3, {.padding = "full"}));
  CHECK_ERROR("but is 'wrap'", nn::Conv2d(1, 1, 3, {.padding_mode = "wrap"}));
  CHECK_ERROR("padding must be at least 0, but is -1", nn::ConvTranspose2d(1, 1, 3, {.padding = -1}));
  CHECK_ERROR("momentum must lie in [0, 1], but is nan", nn::BatchNorm1d(2, {.momentum = std::nan("")}));
  CHECK_ERROR("eps must be finite and not negative, but is -1", nn::LayerNorm(2, {.eps = -1}));
  CHECK_ERROR("at least one size", nn::RMSNorm(xg::Shape{}));
  CHECK_ERROR("num_groups (2) must divide num_channels (5)", nn::GroupNorm(2, 5));
  CHECK_ERROR("p must lie in [0, 1], but is 1.5", nn::Dropout(1.5));
  CHECK_ERROR("but is 'fast'", nn::GELU({.approximate = "fast"}));
  CHECK_ERROR("num_layers must be at least 1, but is 0", nn::GRU(1, 1, {.num_layers = 0}));
  CHECK_ERROR("num_heads (3) must divide embed_dim (8)", nn::MultiheadAttention(8, 3));
  CHECK_ERROR("but is 'swish'", nn::TransformerEncoderLayer(8, 2, {.activation = "swish"}));
  CHECK(xg::default_generator().get_state() == untouched);
}

TEST_CASE("a layer refuses an input that does not fit, and gives its values") {
  const Tensor image = ones({2, 3, 4, 5});
  CHECK_ERROR("[2, 3, 4, 5]", nn::Linear(4, 2)(image));
  CHECK_ERROR("float64", nn::Linear(5, 2)(image.to(xg::float64)));
  CHECK_ERROR("linear", nn::Linear(5, 2)(Tensor{}));
  CHECK_ERROR("[3]", nn::linear(image, ones({2, 5}), ones({3})));
  CHECK_ERROR("[2, 3, 4, 5]", nn::Conv2d(2, 2, 3)(image));
  CHECK_ERROR("a window of 5 does not fit an input size of 4", nn::Conv2d(3, 2, 5)(image));
  CHECK_ERROR("[2, 3, 4, 5]", nn::Conv1d(3, 2, 1)(image));
  CHECK_ERROR("[2, 3, 4, 5]", nn::ConvTranspose2d(2, 2, 3)(image));
  CHECK_ERROR("uint8", nn::Conv2d(3, 2, 3)(image.to(xg::uint8)));
  CHECK_ERROR("[3]", nn::conv2d(image, ones({2, 3, 1, 1}), ones({3})));
  CHECK_ERROR("stride", nn::conv2d(image, ones({2, 3, 1, 1}), {}, {.stride = 0}));
  CHECK_ERROR("groups", nn::conv2d(image, ones({2, 3, 1, 1}), {}, {.groups = 0}));
  CHECK_THROWS_AS(nn::conv2d(image, ones({2, 3, 1, 1}), {}, {.padding = 1LL << 62}), xg::Error);
  CHECK_ERROR("output_padding", nn::ConvTranspose2d(3, 2, 3, {.output_padding = 1})(image));
  CHECK_ERROR("a window of 5 does not fit an input size of 4", nn::MaxPool2d(5)(image));
  CHECK_ERROR("padding", nn::MaxPool2d(2, {.padding = 2})(image));
  CHECK_ERROR("kernel", nn::AvgPool2d(0)(image));
  CHECK_ERROR("-1", nn::AdaptiveAvgPool2d(-1)(image));
  CHECK_ERROR("[2, 3, 4, 5]", nn::LayerNorm(4)(image));
  CHECK_ERROR("[2, 3, 4, 5]", nn::RMSNorm({3, 5})(image));
  CHECK_ERROR("[2, 3, 4, 5]", nn::GroupNorm(2, 4)(image));
  CHECK_ERROR("[4]", nn::layer_norm(image, {5}, {.weight = ones({4})}));
  CHECK_ERROR("running", nn::batch_norm(image, {}, {}));
  CHECK_ERROR("float32", nn::Embedding(3, 2)(image));
  CHECK_ERROR("-0.1", nn::dropout(image, -0.1));
  CHECK_ERROR("fast", nn::gelu(image, {.approximate = "fast"}));
  CHECK_ERROR("[2, 3, 4, 6]", nn::scaled_dot_product_attention(image, ones({2, 3, 4, 6}), image));
  CHECK_ERROR("[2, 3, 7, 5]", nn::scaled_dot_product_attention(image, image, ones({2, 3, 7, 5})));
  CHECK_ERROR("[4, 5]", nn::scaled_dot_product_attention(image, image, image, {.attn_mask = ones({4, 5})}));

  const Tensor x = ones({5, 2, 4});
  CHECK_ERROR("[L, N, 3] or [L, 3], but is [5, 2, 4]", nn::LSTM(3, 2)(x));
  CHECK_ERROR("LSTM: give both h_0 and c_0", nn::LSTM(4, 3)(x, ones({1, 2, 3})));
  CHECK_ERROR("LSTMCell: give both h and c", nn::LSTMCell(4, 3)(x[0], ones({2, 3})));
  CHECK_ERROR("Upsample: mode must be", nn::Upsample({.scale_factor = 2, .mode = "bilnear"}));
  CHECK_ERROR("Upsample: give one of .size and .scale_factor, not both", nn::Upsample({8, 8}));
  CHECK_ERROR("c_0 must be float32 [1, 2, 3], but is float32 [2, 3]", nn::LSTM(4, 3)(x, ones({1, 2, 3}), ones({2, 3})));
  CHECK_ERROR("the input is float64, but the weights are float32", nn::GRU(4, 3)(x.to(xg::float64)));
  nn::MultiheadAttention heads(4, 2);
  CHECK_ERROR("but are [5, 2, 4], [5, 1, 4] and [5, 1, 4]", heads(x, ones({5, 1, 4}), ones({5, 1, 4})));
  CHECK_ERROR("attn_mask must be [5, 5] or [4, 5, 5], but is [2, 5, 5]",
              heads(x, x, x, {.attn_mask = ones({2, 5, 5})}));
  CHECK_ERROR("key_padding_mask must be [2, 5], but is [5, 2]", heads(x, x, x, {.key_padding_mask = ones({5, 2})}));
  CHECK_ERROR("but is int64", heads(x, x, x, {.attn_mask = ones({5, 5}).to(xg::int64)}));
}

TEST_CASE("a recurrent layer's results may be written into") {
  nn::LSTM lstm(3, 4);
  nn::LSTMCell cell(3, 4);
  const Tensor x = xg::randn({2, 2, 3});
  const Tensor keep = xg::tensor({{0.0}, {1.0}});
  const auto gradient = [](const Tensor& y, const nn::Module& module) {
    return xg::grad(y.sum(), module.parameters())[1];
  };
  CHECK(test::distance(gradient(lstm(x).output *= keep, lstm), gradient(lstm(x).output * keep, lstm)) < 1e-6);

  const auto episode = [&](bool in_place) {
    auto [h, c] = cell(x[0]);
    const Tensor reward = h.square();
    if (in_place) c[0] = 0;
    return gradient(reward + cell(x[1], h, in_place ? c : c * keep).h, cell);
  };
  CHECK(test::distance(episode(true), episode(false)) < 1e-6);
}
