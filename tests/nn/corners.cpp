// What the table's random inputs cannot show of resampling, bags, packed sequences, stacks and the rarer losses.

#include <cmath>
#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace {

namespace nn = xg::nn;
using test::distance;
using xg::ones;
using xg::Tensor;
using xg::tensor;

const xg::TensorOptions with_grad{.requires_grad = true};

}  // namespace

TEST_CASE("the piecewise activations have PyTorch's slopes at their kinks") {
  for (const bool create_graph : {false, true}) {
    const auto slopes = [&](const auto& function, const Tensor& x) {
      return xg::grad(function(x).sum(), {x}, {.create_graph = create_graph})[0];
    };
    CHECK(distance(slopes(nn::relu6, tensor({0.0, 3.0, 6.0}, with_grad)), {0, 1, 0}) == 0);
    CHECK(distance(slopes(nn::hardsigmoid, tensor({-3.0, 0.0, 3.0}, with_grad)), {0, 1.0 / 6, 0}) < 1e-7);
    CHECK(distance(slopes(nn::logsigmoid, tensor({-1e30, 0.0, 1e30}, with_grad)), {1, 0.5, 0}) == 0);
    CHECK(distance(slopes(nn::mish, tensor({-1e30, 0.0, 1e30}, with_grad)), {0, 0.6, 1}) < 1e-6);
    nn::PReLU prelu;
    CHECK(distance(slopes([&](const Tensor& x) { return prelu(x); }, tensor({0.0, 1.0}, with_grad)), {0.25, 1}) == 0);
  }
}

TEST_CASE("channel dropout keeps or drops each channel whole") {
  xg::manual_seed(0);
  const Tensor y = nn::Dropout2d(0.25)(ones({40, 50, 2, 3})).flatten(2);
  CHECK(y.amax(2).equal(y.amin(2)));
  CHECK(std::abs((y == 0).to(xg::float32).mean().item<double>() - 0.25) < 0.04);
  CHECK(distance(y.amax(), {4.0 / 3}) < 1e-6);
  for (const Tensor& unbatched : {nn::Dropout1d()(ones({50, 6})), nn::Dropout3d()(ones({50, 2, 1, 3})).flatten(1)}) {
    CHECK(unbatched.amax(1).equal(unbatched.amin(1)));
    CHECK(unbatched.var().item<double>() > 0.5);
  }
}

TEST_CASE("a hard Gumbel softmax draws each class with its probability, and has a gradient") {
  xg::manual_seed(0);
  const Tensor logits = tensor({0.1, 0.2, 0.7}).log().requires_grad_();
  const Tensor draws = nn::gumbel_softmax(logits.expand({4000, 3}), {.tau = 0.5, .hard = true});
  CHECK(((draws == 0) | (draws == 1)).all().item<bool>());
  CHECK(distance(draws.mean(0), {0.1, 0.2, 0.7}) < 0.03);
  CHECK(xg::grad(draws.mean(0)[0], {logits})[0][0].item<double>() > 0.05);
}

TEST_CASE("a cumulative batch norm has the mean of all its batches") {
  nn::BatchNorm1d norm(1, {.momentum = std::nullopt});
  for (const double half : {1.0, 2.0, 6.0}) norm(tensor({{0.0}, {2 * half}}));
  CHECK(distance(norm.running_mean, {3}) < 1e-6);
  CHECK(distance(norm.running_var, {(2 + 8 + 72) / 3.0}) < 1e-5);
}

TEST_CASE("the first of equal maxima gets the gradient of a volume's pool") {
  const Tensor x = tensor({{{{0.0, 0.0}, {0.0, 1.0}}, {{1.0, 0.0}, {0.0, 0.0}}}}, with_grad);
  CHECK(distance(xg::grad(nn::adaptive_max_pool3d(x, 1).sum(), {x})[0], {0, 0, 0, 1, 0, 0, 0, 0}) == 0);
}

TEST_CASE("an infinite element stays within its own windows") {
  const Tensor y = nn::adaptive_avg_pool1d(tensor({{1.0, INFINITY, 3.0, 4.0, 5.0}}), 3);
  CHECK(distance(y, {INFINITY, INFINITY, 4.5}) == 0);
}

TEST_CASE("grid_sample takes points on the elements, far outside and NaN") {
  const Tensor image = tensor({{{{1.0, 2.0, 4.0}}}});
  const Tensor grid = tensor({{{{0.0, 0.0}, {1e30, 0.0}, {-1e30, 0.0}}}}, with_grad);
  const Tensor y = nn::grid_sample(image, grid, {.align_corners = true});
  CHECK(distance(y, {2, 0, 0}) == 0);
  // On an element the slope is that to the next one, so a transformer that starts as the identity can learn.
  CHECK(distance(xg::grad(y.sum(), {grid})[0], {2, 0, 0, 0, 0, 0}) == 0);
  CHECK(distance(nn::grid_sample(image, grid, {.padding_mode = "border"}), {2, 4, 1}) == 0);
  for (const char* mode : {"bilinear", "nearest", "bicubic"}) {
    CHECK(nn::grid_sample(image, grid * NAN, {.mode = mode}).shape() == y.shape());
  }
}

TEST_CASE("ctc_loss sums over all alignments") {
  // Of the 8 paths of 3 steps through a blank and one class, 6 spell the class once and 1 spells it twice.
  const Tensor logits = xg::zeros({3, 3, 2}, with_grad);
  const auto loss = [&](bool zero_infinity) {
    return nn::ctc_loss(logits.log_softmax(2), ones({3, 3}, {.dtype = xg::int32}), tensor({3, 3, 3}), tensor({1, 2, 3}),
                        {.reduction = "none", .zero_infinity = zero_infinity});
  };
  CHECK(distance(loss(false), {std::log(8.0 / 6), std::log(8.0), INFINITY}) < 1e-6);
  const Tensor slopes = xg::grad(loss(true).sum(), {logits}, {.create_graph = true})[0];
  CHECK(distance(slopes.select(1, 1), {0.5, -0.5, -0.5, 0.5, 0.5, -0.5}) < 1e-6);
  CHECK(!slopes.select(1, 2).any().item<bool>());
  CHECK_ERROR("ctc_loss: there is no second derivative", slopes.square().sum().backward());

  // The one path has a chance of exp(-50000).
  const Tensor unlikely = xg::full({1000, 3}, -50.0);
  const Tensor labels = xg::arange(1000) % 2 + 1;
  CHECK(distance(nn::ctc_loss(unlikely, labels, tensor(1000), tensor(1000)), {50}) == 0);
}

TEST_CASE("each packed sequence gives what it gives alone") {
  xg::manual_seed(0);
  nn::LSTM lstm(3, 5, {.num_layers = 2, .batch_first = true, .bidirectional = true});
  const Tensor x = xg::randn({4, 6, 3});
  const Tensor lengths = tensor({2, 6, 1, 2});
  const auto [packed, h_n, c_n] =
      lstm(nn::pack_padded_sequence(x, lengths, {.batch_first = true, .enforce_sorted = false}));
  CHECK(packed.batch_sizes == std::vector<std::int64_t>{4, 3, 1, 1, 1, 1});
  const auto [output, same_lengths] = nn::pad_packed_sequence(packed, {.batch_first = true});
  CHECK(same_lengths.equal(lengths));
  for (std::int64_t i = 0; i < 4; ++i) {
    const auto length = lengths[i].item<std::int64_t>();
    const nn::LSTMOutput alone = lstm(x[i].narrow(0, 0, length));
    CHECK(distance(output[i], xg::pad(alone.output, {0, 0, 0, 6 - length})) < 1e-6);
    CHECK(distance(c_n.select(1, i), alone.c_n) < 1e-6);
  }
}

TEST_CASE("a stack's layers are copies that draw nothing, and survive a move") {
  nn::TransformerEncoderLayer layer(4, 2, {.dim_feedforward = 3, .dropout = 0});
  layer.activation = nn::mish;
  layer.linear1.requires_grad_(false);
  const auto untouched = xg::default_generator().get_state();
  nn::Sequential model{nn::TransformerEncoder(layer, 2, nn::Tanh())};
  CHECK(xg::default_generator().get_state() == untouched);
  CHECK(model.num_parameters() == 2 * layer.num_parameters());
  CHECK(model.num_parameters(true) == 2 * layer.num_parameters(true));
  const Tensor x = xg::arange(12.0).view({3, 4});
  CHECK(distance(model(x), layer(layer(x)).tanh()) == 0);
}

TEST_CASE("the rarer layers refuse what does not fit") {
  const Tensor image = ones({2, 3, 4, 5});
  CHECK_ERROR("glu: dimension -1 of the input [2, 3, 4, 5] must have an even size", nn::glu(image));
  CHECK_ERROR("prelu: the weight [2] must hold 1 slope, or 3", nn::PReLU(2)(image));
  CHECK_ERROR("min_val 1 must not be above max_val 0", nn::hardtanh(image, 1, 0));
  CHECK_ERROR("conv3d: the input has shape [3, 4, 5], not [N, C, D, H, W]", nn::Conv3d(3, 2, 1)(image[0]));
  CHECK_ERROR("conv3d: a window of 4 does not fit an input size of 3", nn::Conv3d(2, 2, 4)(image));
  CHECK_ERROR("conv_transpose1d: output_padding 1", nn::ConvTranspose1d(4, 2, 1, {.output_padding = 1})(image[0]));
  CHECK_ERROR("instance_norm: training needs more than 1 value", nn::InstanceNorm1d(3)(ones({2, 3, 1})));
  CHECK_ERROR("adaptive_max_pool2d: cannot pool an input size of 4 to an output size of 0",
              nn::AdaptiveMaxPool2d(0)(image));
  CHECK_ERROR("4 does not divide the channels of [2, 3, 4, 5]", nn::pixel_shuffle(image, 2));
  CHECK_ERROR("2 does not divide the planes of [2, 3, 4, 5]", nn::pixel_unshuffle(image, 2));
  CHECK_ERROR("must be [N, C * 4, 4], but is [3, 4, 5]", nn::fold(image[0], 3, 2));
  CHECK_ERROR("mode 'bicubic' does not suit the input [3, 4, 5]",
              nn::interpolate(image[0], {.size = 2, .mode = "bicubic"}));
  CHECK_ERROR("antialias needs 'bilinear' or 'bicubic'", nn::interpolate(image, {.size = 2, .antialias = true}));
  CHECK_ERROR("the grid [2, 3, 4, 5]", nn::grid_sample(image, image));
  CHECK_ERROR("but is 'wrap'", nn::grid_sample(image, ones({2, 1, 1, 2}), {.padding_mode = "wrap"}));
  CHECK_ERROR("theta [1, 2, 3] and the size [2, 3, 4, 5]", nn::affine_grid(ones({1, 2, 3}), image.shape()));

  nn::EmbeddingBag bag(3, 2);
  const Tensor indices = tensor({0, 1, 2});
  CHECK_ERROR("a vector with offsets, or a matrix without", bag(indices));
  CHECK_ERROR("the first offset must be 0, but is 1", bag(indices, tensor({1})));
  CHECK_ERROR("offset 1 is below the one before it", bag(indices, tensor({0, 2, 1})));
  CHECK_ERROR("offset 4 is", bag(indices, tensor({0, 4})));
  CHECK_ERROR("index 3 is out of range [0, 2]", bag(indices + 1, tensor({0})));
  CHECK_ERROR("per_sample_weights need mode 'sum'", bag(indices, tensor({0}), ones({3})));

  const Tensor x = ones({3, 2, 4});
  CHECK_ERROR("length 4 is out of range [1, 3]", nn::pack_padded_sequence(x, {4, 1}));
  CHECK_ERROR("decreasing order", nn::pack_padded_sequence(x, {1, 2}));
  CHECK_ERROR("total_length 1 is below",
              nn::pad_packed_sequence(nn::pack_padded_sequence(x, {2, 1}), {.total_length = 1}));
  CHECK_ERROR("GRU: batch_sizes must be positive, never rise", nn::GRU(4, 2)(nn::PackedSequence{ones({3, 4}), {1, 2}}));
  const auto untouched = xg::default_generator().get_state();
  CHECK_ERROR("RNN: nonlinearity must be 'tanh' or 'relu'", nn::RNN(1, 1, {.nonlinearity = "gelu"}));
  CHECK_ERROR("RNNCell: nonlinearity", nn::RNNCell(1, 1, {.nonlinearity = "gelu"}));
  CHECK(xg::default_generator().get_state() == untouched);

  const Tensor labels = tensor({{1, 2}, {3, 4}});
  CHECK_ERROR("ctc_loss: target 4 is out of range [0, 3]", nn::ctc_loss(x, labels, tensor({3, 3}), tensor({2, 2})));
  CHECK_ERROR("input length 4 is out of range [0, 3]", nn::ctc_loss(x, labels, tensor({4, 3}), tensor({1, 1})));
  CHECK_ERROR("target length 3 is out of range [0, 2]", nn::ctc_loss(x, labels, tensor({3, 3}), tensor({3, 1})));
  CHECK_ERROR("3 targets, but their lengths sum to 2", nn::ctc_loss(x, indices, tensor({3, 3}), tensor({1, 1})));
  CHECK_ERROR("input_lengths must be integers for a batch of 2", nn::ctc_loss(x, labels, indices, tensor({1, 1})));
  CHECK_ERROR("var must not be negative, but holds -1", nn::gaussian_nll_loss(x, x, -1));
  CHECK_ERROR("multi_margin_loss: index 2 is out of range [0, 1]", nn::multi_margin_loss(ones({3, 2}), indices));
  CHECK_ERROR("multilabel_margin_loss: target 2 is out of range [0, 1]",
              nn::multilabel_margin_loss(ones({2, 2}), labels));
  CHECK_ERROR("the target [3] must have an entry for each row", nn::cosine_embedding_loss(x[0], x[0], indices));
  CHECK_ERROR("margin must be positive, but is 0", nn::triplet_margin_loss(x, x, x, {.margin = 0}));
}
