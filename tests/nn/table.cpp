#include "nn/table.hpp"

namespace test {
namespace {

using namespace xg::nn;

Tensors listed(const xg::Tensor& y) { return {y}; }
Tensors listed(const Tensors& ys) { return ys; }
Tensors listed(const LSTMOutput& y) { return {y.output, y.h_n, y.c_n}; }
Tensors listed(const LSTMState& y) { return {y.h, y.c}; }
Tensors listed(const GRUOutput& y) { return {y.output, y.h_n}; }
Tensors listed(const MultiheadAttentionOutput& y) { return {y.output, y.weights}; }
Tensors listed(const BasicRNNOutput<PackedSequence>& y) { return {pad_packed_sequence(y.output).output, y.h_n}; }
Tensors listed(const BasicLSTMOutput<PackedSequence>& y) {
  return {pad_packed_sequence(y.output).output, y.h_n, y.c_n};
}

template <class Net>
Subject subject(Net net, Tensors (*call)(Module&, const Tensors&)) {
  const std::shared_ptr<Module> module = std::make_shared<Net>(std::move(net));
  return {module, std::bind_front(call, std::ref(*module))};
}

template <class Net>
Net evaluating(Net net) {
  net.eval();
  return net;
}

xg::Tensor attend(const Tensors& x, const AttentionOptions& options = {}) {
  return scaled_dot_product_attention(x[0], x[1], x[2], options);
}

PackedSequence unsorted(const xg::Tensor& x) {
  return pack_padded_sequence(x, {2, 4, 1, 4}, {.enforce_sorted = false});
}
std::vector<std::int64_t> rising(const xg::Tensor& batch) {
  std::vector<std::int64_t> lengths(batch.size(0));
  for (std::int64_t i = 0; i < batch.size(0); ++i) lengths[i] = i % batch.size(1) + 1;
  return lengths;
}
xg::Tensor angle(const xg::Tensor& a, const xg::Tensor& b) { return 1 - cosine_similarity(a, b, {.dim = -1}); }

// `made` is an expression for a module, and `call` one for its results, given it as `net` and the inputs as `x`.
#define MODULE(name, made, call)                                              \
  LayerRow {                                                                  \
    name, [] {                                                                \
      auto built = (made);                                                    \
      using Net = decltype(built);                                            \
      return subject(std::move(built), [](Module& module, const Tensors& x) { \
        [[maybe_unused]] auto& net = static_cast<Net&>(module);               \
        return listed(call);                                                  \
      });                                                                     \
    }                                                                         \
  }
#define LAYER(name, ...) MODULE(name, (__VA_ARGS__), net(x[0]))
#define LOSS(name, ...) MODULE(name, (__VA_ARGS__), net(x[0], x[1]))
#define FUNCTION(name, ...) MODULE(name, Identity(), (__VA_ARGS__))

std::vector<LayerRow> linear_rows() {
  return {
      LAYER("Linear", Linear(3, 2)),
      LAYER("Linear wide", Linear(67, 131)),
      LAYER("Linear without bias", Linear(5, 1, {.bias = false})),
      FUNCTION("linear", linear(x[0], x[1], x[2])),
      LAYER("Embedding", Embedding(4, 3)),
      LAYER("Embedding wide", Embedding(50, 67)),
      LAYER("Embedding with padding", Embedding(30, 9, {.padding_idx = -1})),
      FUNCTION("embedding", embedding(x[0], x[1])),
      LAYER("Identity", Identity()),
      LAYER("Flatten", Flatten()),
      LAYER("Unflatten", Unflatten(1, {2, -1})),
      LAYER("Dropout in evaluation", evaluating(Dropout(0.3))),
      LAYER("Sequential", Sequential{Linear(3, 4), Tanh(), Sequential{Linear(4, 2)}}),
  };
}

std::vector<LayerRow> activation_rows() {
  return {
      LAYER("ReLU", ReLU()),
      LAYER("Tanh", Tanh()),
      LAYER("Sigmoid", Sigmoid()),
      LAYER("SiLU", SiLU()),
      LAYER("GELU", GELU()),
      LAYER("GELU tanh", GELU({.approximate = "tanh"})),
      LAYER("LeakyReLU", LeakyReLU(0.2)),
      LAYER("ELU", ELU(0.7)),
      LAYER("Softplus", Softplus()),
      LAYER("Softplus with threshold", Softplus({.beta = 2.5, .threshold = 3})),
      LAYER("Softmax", Softmax(1)),
      LAYER("LogSoftmax", LogSoftmax(-1)),
      FUNCTION("far gelu", Tensors{gelu(x[0] * 64), gelu(x[0] * 64, {.approximate = "tanh"})}),
      FUNCTION("hardswish", hardswish(x[0] * 4)),
      FUNCTION("far silu, elu, softplus", Tensors{silu(x[0] * 64), elu(x[0] * 64), softplus(x[0] * 64)}),
      LAYER("LogSigmoid", LogSigmoid()),
      LAYER("Mish", Mish()),
      LAYER("SELU", SELU()),
      LAYER("Softsign", Softsign()),
      LAYER("Tanhshrink", Tanhshrink()),
      MODULE("ReLU6", ReLU6(), net(x[0] * 4)),
      MODULE("Hardswish", Hardswish(), net(x[0] * 4)),
      MODULE("Hardsigmoid", Hardsigmoid(), net(x[0] * 4)),
      LAYER("Hardtanh", Hardtanh(-0.7, 1.1)),
      LAYER("CELU", CELU(0.5)),
      LAYER("GLU", GLU()),
      LAYER("GLU of channels", GLU(1)),
      LAYER("PReLU", PReLU()),
      LAYER("PReLU of channels", PReLU(3, {.init = 0.1})),
      FUNCTION("prelu", prelu(x[0], x[1])),
      FUNCTION("hardshrink", hardshrink(x[0])),
      FUNCTION("softshrink", softshrink(x[0], 0.7)),
      FUNCTION("threshold", threshold(x[0], 0.3, -2)),
      FUNCTION("far mish, logsigmoid", Tensors{mish(x[0] * 64), logsigmoid(x[0] * 64)}),
  };
}

std::vector<LayerRow> conv_rows() {
  return {
      LAYER("Conv1d", Conv1d(2, 3, 3)),
      LAYER("Conv1d all options",
            Conv1d(4, 6, 2, {.stride = 2, .padding = 3, .dilation = 3, .groups = 2, .bias = false})),
      LAYER("Conv1d same", Conv1d(2, 2, 4, {.padding = "same"})),
      LAYER("Conv1d circular", Conv1d(2, 2, 3, {.padding = 2, .padding_mode = "circular"})),
      LAYER("Conv2d", Conv2d(2, 2, 3, {.padding = 1})),
      LAYER("Conv2d first", Conv2d(1, 16, 3, {.padding = 1})),
      LAYER("Conv2d wide", Conv2d(17, 35, 3, {.padding = 1})),
      LAYER("Conv2d deep", Conv2d(131, 113, 3)),
      LAYER("Conv2d 1x1", Conv2d(5, 19, 1, {.padding = "valid"})),
      LAYER("Conv2d 1x1 strided", Conv2d(3, 5, 1, {.stride = 2, .padding = 1})),
      LAYER("Conv2d 5x5 strided", Conv2d(3, 9, 5, {.stride = 2, .padding = 2})),
      LAYER("Conv2d padded past the kernel", Conv2d(1, 2, 2, {.padding = 3})),
      LAYER("Conv2d depthwise", Conv2d(3, 6, 3, {.groups = 3})),
      LAYER(
          "Conv2d all options",
          Conv2d(4, 2, {2, 3}, {.stride = {2, 1}, .padding = {1, 2}, .dilation = {1, 2}, .groups = 2, .bias = false})),
      LAYER("Conv2d same", Conv2d(1, 2, {2, 3}, {.padding = "same", .dilation = {3, 2}})),
      LAYER("Conv2d reflect", Conv2d(1, 2, 3, {.padding = {1, 2}, .padding_mode = "reflect"})),
      LAYER("Conv2d replicate", Conv2d(1, 2, 3, {.padding = "same", .padding_mode = "replicate"})),
      LAYER("ConvTranspose2d", ConvTranspose2d(2, 3, 2)),
      LAYER("ConvTranspose2d wide", ConvTranspose2d(17, 9, 4, {.stride = 2, .padding = 1})),
      LAYER("ConvTranspose2d dilated", ConvTranspose2d(1, 2, 2, {.output_padding = 1, .dilation = 2})),
      LAYER("ConvTranspose2d all options", ConvTranspose2d(4, 2, {2, 3}, {{3, 2}, {1, 2}, {2, 1}, 2, false, {1, 2}})),
      FUNCTION("conv1d", conv1d(x[0], x[1], x[2])),
      FUNCTION("conv2d", conv2d(x[0], x[1], x[2])),
      FUNCTION("conv_transpose2d", conv_transpose2d(x[0], x[1], x[2])),
      LAYER("Conv3d", Conv3d(2, 2, 2)),
      LAYER("Conv3d all options", Conv3d(4, 2, {3, 1, 2}, {{2, 1, 3}, {2, 0, 1}, {2, 1, 1}, 2, false})),
      LAYER("Conv3d same", Conv3d(1, 2, {2, 3, 2}, {.padding = "same", .padding_mode = "replicate"})),
      LAYER("ConvTranspose1d", ConvTranspose1d(2, 3, 3)),
      LAYER("ConvTranspose1d all options", ConvTranspose1d(4, 6, 3, {3, 2, 1, 2, false, 2})),
      LAYER("ConvTranspose3d", ConvTranspose3d(2, 2, 2)),
      LAYER("ConvTranspose3d all options",
            ConvTranspose3d(4, 6, {3, 1, 2}, {{2, 1, 3}, {1, 0, 1}, {2, 0, 1}, 2, false, {3, 1, 1}})),
      FUNCTION("conv3d", conv3d(x[0], x[1], x[2], {.padding = 1})),
      FUNCTION("conv_transpose1d", conv_transpose1d(x[0], x[1], x[2], {.stride = 2, .padding = 1})),
      FUNCTION("conv_transpose3d", conv_transpose3d(x[0], x[1], x[2], {.stride = 2})),
  };
}

std::vector<LayerRow> pool_rows() {
  return {
      LAYER("MaxPool1d", MaxPool1d(2)),
      LAYER("MaxPool1d all options", MaxPool1d(3, {.stride = 2, .padding = 1, .dilation = 2, .ceil_mode = true})),
      LAYER("MaxPool2d", MaxPool2d(2)),
      LAYER("MaxPool2d overlapping", MaxPool2d(3, {.stride = 2, .padding = 1})),
      LAYER("MaxPool2d ceil", MaxPool2d(2, {.padding = 1, .ceil_mode = true})),
      LAYER("MaxPool2d all options", MaxPool2d({2, 3}, {{1, 2}, {1, 0}, {2, 1}, true})),
      LAYER("AvgPool1d", AvgPool1d(2)),
      LAYER("AvgPool1d all options",
            AvgPool1d(3, {.stride = 2, .padding = 1, .ceil_mode = true, .count_include_pad = false})),
      LAYER("AvgPool2d", AvgPool2d(2)),
      LAYER("AvgPool2d ceil", AvgPool2d(3, {.stride = 2, .padding = 1, .ceil_mode = true})),
      LAYER("AvgPool2d all options", AvgPool2d({2, 3}, {{1, 2}, {0, 1}, true, false})),
      LAYER("AdaptiveAvgPool1d", AdaptiveAvgPool1d(4)),
      LAYER("AdaptiveAvgPool2d", AdaptiveAvgPool2d({3, 7})),
      LAYER("AdaptiveAvgPool2d global", AdaptiveAvgPool2d(1)),
      LAYER("Upsample", Upsample({.scale_factor = 2})),
      LAYER("Upsample to a size", Upsample({.size = {7, 3}})),
      LAYER("Upsample by a fraction", Upsample({.scale_factor = 1.7})),
      LAYER("Upsample linear", Upsample({.scale_factor = 2.3, .mode = "linear"})),
      LAYER("Upsample bilinear", Upsample({.size = {3, 11}, .mode = "bilinear"})),
      LAYER("Upsample trilinear", Upsample({.scale_factor = {1.2, 0.7, 2}, .mode = "trilinear"})),
      LAYER("Upsample with aligned corners", Upsample({.size = {9, 1}, .mode = "bilinear", .align_corners = true})),
      LAYER("MaxPool3d", MaxPool3d(2)),
      LAYER("MaxPool3d all options", MaxPool3d({2, 3, 2}, {{1, 2, 2}, {1, 1, 0}, {2, 1, 1}, true})),
      LAYER("AvgPool3d", AvgPool3d(2)),
      LAYER("AvgPool3d all options", AvgPool3d({3, 2, 3}, {{2, 1, 2}, {1, 0, 1}, true, false})),
      LAYER("AdaptiveAvgPool3d", AdaptiveAvgPool3d({2, 1, 5})),
      LAYER("AdaptiveMaxPool1d", AdaptiveMaxPool1d(4)),
      LAYER("AdaptiveMaxPool2d", AdaptiveMaxPool2d({3, 7})),
      LAYER("AdaptiveMaxPool2d global", AdaptiveMaxPool2d(1)),
      LAYER("AdaptiveMaxPool3d", AdaptiveMaxPool3d({2, 1, 5})),
      LAYER("Upsample nearest-exact", Upsample({.size = {7, 5}, .mode = "nearest-exact"})),
      LAYER("Upsample area", Upsample({.size = {3, 11}, .mode = "area"})),
      LAYER("Upsample bicubic", Upsample({.scale_factor = {1.7, 0.8}, .mode = "bicubic"})),
      LAYER("Upsample bicubic with aligned corners",
            Upsample({.size = {9, 5}, .mode = "bicubic", .align_corners = true})),
      LAYER("Upsample by a recomputed factor",
            Upsample({.scale_factor = 1.7, .mode = "bilinear", .recompute_scale_factor = true})),
      FUNCTION("interpolate bilinear with antialias",
               interpolate(x[0], {.size = {5, 2}, .mode = "bilinear", .antialias = true})),
      FUNCTION("interpolate bicubic with antialias",
               interpolate(x[0], {.size = {5, 2}, .mode = "bicubic", .antialias = true})),
  };
}

std::vector<LayerRow> norm_rows() {
  return {
      LAYER("BatchNorm1d", BatchNorm1d(3)),
      LAYER("BatchNorm1d wide", BatchNorm1d(131)),
      LAYER("BatchNorm1d in evaluation", evaluating(BatchNorm1d(3))),
      LAYER("BatchNorm1d cumulative", BatchNorm1d(3, {.eps = 0.01, .momentum = std::nullopt, .affine = false})),
      LAYER("BatchNorm1d untracked", evaluating(BatchNorm1d(3, {.track_running_stats = false}))),
      LAYER("BatchNorm2d", BatchNorm2d(5, {.momentum = 0.3})),
      LAYER("BatchNorm2d in evaluation", evaluating(BatchNorm2d(2, {.bias = false}))),
      FUNCTION("batch_norm", batch_norm(x[0], {}, {}, {.weight = x[1], .bias = x[2], .training = true})),
      LAYER("LayerNorm", LayerNorm(4)),
      LAYER("LayerNorm wide", LayerNorm({131})),
      LAYER("LayerNorm of planes", LayerNorm({2, 3}, {.eps = 0.01, .bias = false})),
      LAYER("LayerNorm plain", LayerNorm(19, {.elementwise_affine = false})),
      FUNCTION("layer_norm with only a bias", layer_norm(x[0], {4}, {.bias = x[1]})),
      LAYER("RMSNorm", RMSNorm(4)),
      LAYER("RMSNorm wide", RMSNorm(131, {.eps = 0.01})),
      LAYER("RMSNorm plain", RMSNorm({2, 3}, {.elementwise_affine = false})),
      LAYER("GroupNorm", GroupNorm(2, 6)),
      LAYER("GroupNorm plain", GroupNorm(3, 3, {.eps = 0.01, .affine = false})),
      LAYER("BatchNorm3d", BatchNorm3d(2)),
      LAYER("InstanceNorm1d", InstanceNorm1d(3)),
      LAYER("InstanceNorm2d", InstanceNorm2d(3)),
      LAYER("InstanceNorm2d tracking", InstanceNorm2d(2, {0.01, 0.3, true, true})),
      LAYER("InstanceNorm3d in evaluation",
            evaluating(InstanceNorm3d(2, {.affine = true, .track_running_stats = true}))),
      FUNCTION("normalize", normalize(x[0])),
      FUNCTION("normalize by sums", normalize(x[0], {.p = 1, .dim = -1, .eps = 2})),
  };
}

std::vector<LayerRow> attention_rows() {
  return {
      FUNCTION("attention", attend(x)),
      FUNCTION("attention causal", attend(x, {.is_causal = true, .scale = 0.3})),
      FUNCTION("attention with a float mask", attend(x, {.attn_mask = x[3]})),
      FUNCTION("attention with a boolean mask", attend(x, {.attn_mask = x[3]})),
      FUNCTION("attention grouped", attend(x, {.is_causal = true, .enable_gqa = true})),
      MODULE("MultiheadAttention", MultiheadAttention(4, 2), net(x[0], x[0], x[0])),
      MODULE("MultiheadAttention fused", MultiheadAttention(4, 2, {.batch_first = true}),
             net(x[0], x[1], x[2], {.key_padding_mask = x[4], .need_weights = false, .attn_mask = x[3]}).output),
      MODULE("MultiheadAttention all options", MultiheadAttention(4, 2, {.bias = false, .kdim = 3, .vdim = 2}),
             net(x[0], x[1], x[2], {.key_padding_mask = x[4], .attn_mask = x[3], .average_attn_weights = false})),
      MODULE("MultiheadAttention causal", MultiheadAttention(4, 1), net(x[0], x[0], x[0], {.is_causal = true})),
      LAYER("TransformerEncoderLayer", TransformerEncoderLayer(4, 2, {.dim_feedforward = 3, .dropout = 0})),
      MODULE("TransformerEncoderLayer all options",
             evaluating(TransformerEncoderLayer(4, 2, {3, 0.2, "gelu", 0.01, true, true, false})),
             net(x[0], {.src_mask = x[1], .src_key_padding_mask = x[2]})),
      MODULE("TransformerDecoderLayer", TransformerDecoderLayer(4, 2, {.dim_feedforward = 3, .dropout = 0}),
             net(x[0], x[1])),
      MODULE("TransformerDecoderLayer all options",
             evaluating(TransformerDecoderLayer(4, 2, {3, 0.2, "gelu", 0.01, true, true, false})),
             net(x[0], x[1], {x[2], x[3], x[4], x[5]})),
      MODULE("TransformerEncoder",
             TransformerEncoder(TransformerEncoderLayer(4, 2, {3, 0, "gelu", 0.01, true, true}), 2, RMSNorm(4)),
             net(x[0], {.mask = x[1], .src_key_padding_mask = x[2]})),
      MODULE("TransformerDecoder", TransformerDecoder(TransformerDecoderLayer(4, 2, {3, 0}), 2),
             net(x[0], x[1], {.tgt_is_causal = true})),
      MODULE("Transformer", Transformer({8, 2, 2, 1, 5, 0, "gelu"}),
             net(x[0], x[1], {x[2], Transformer::generate_square_subsequent_mask(3), x[3], x[4], x[5], x[6]})),
  };
}

std::vector<LayerRow> recurrent_rows() {
  return {
      LAYER("LSTM", LSTM(2, 2)),
      LAYER("LSTM wide", LSTM(7, 37, {.batch_first = true})),
      MODULE("LSTM all options", evaluating(LSTM(2, 1, {2, false, true, 0.5, true})), net(x[0], x[1], x[2])),
      FUNCTION("lstm_cell", lstm_cell(x[0], x[1], x[2], x[3], x[4], x[5], x[6])),
      FUNCTION("gru_cell", gru_cell(x[0], x[1], x[2], x[3], x[4], x[5])),
      LAYER("LSTMCell", LSTMCell(3, 2)),
      MODULE("LSTMCell with a state", LSTMCell(3, 2, {.bias = false}), net(x[0], x[1], x[2])),
      LAYER("GRUCell", GRUCell(3, 2, {.bias = false})),
      MODULE("GRUCell with a state", GRUCell(3, 2), net(x[0], x[1])),
      LAYER("LSTM deep", LSTM(9, 70, {.num_layers = 2, .bidirectional = true})),
      LAYER("GRU", GRU(2, 2)),
      LAYER("GRU wide", GRU(7, 37, {.num_layers = 2, .bidirectional = true})),
      MODULE("GRU all options", evaluating(GRU(2, 1, {2, false, true, 0.5, true})), net(x[0], x[1])),
      MODULE("RNN", RNN(2, 3), net(x[0])),
      MODULE("RNN all options", evaluating(RNN(2, 3, {2, "relu", false, true, 0.5, true})), net(x[0], x[1])),
      LAYER("RNNCell", RNNCell(3, 2)),
      MODULE("RNNCell with a state", RNNCell(3, 2, {false, "relu"}), net(x[0], x[1])),
      MODULE("LSTM packed", LSTM(2, 2, {.bidirectional = true}), net(unsorted(x[0]), x[1], x[2])),
      MODULE("GRU packed", GRU(2, 19, {.num_layers = 2, .bidirectional = true}), net(unsorted(x[0]))),
      MODULE("RNN packed", RNN(2, 3, {.bidirectional = true}), net(pack_sequence({x[0], x[1], x[2]}), x[3])),
      FUNCTION("pad_packed_sequence", pad_packed_sequence(pack_padded_sequence(x[0], rising(x[0]), {true, false}),
                                                          {true, -1, x[0].size(1) + 1})
                                          .output),
      FUNCTION("pad_sequence", pad_sequence({x[0], x[1]}, {.batch_first = true, .padding_value = 2})),
  };
}

std::vector<LayerRow> loss_rows() {
  return {
      LOSS("MSELoss", MSELoss()),
      LOSS("MSELoss sum", MSELoss({.reduction = "sum"})),
      LOSS("L1Loss", L1Loss()),
      LOSS("L1Loss none", L1Loss({.reduction = "none"})),
      LOSS("HuberLoss", HuberLoss()),
      LOSS("HuberLoss none", HuberLoss({.reduction = "none", .delta = 0.6})),
      LOSS("SmoothL1Loss", SmoothL1Loss({.beta = 1.5})),
      LOSS("SmoothL1Loss at 0", SmoothL1Loss({.reduction = "sum", .beta = 0})),
      LOSS("CrossEntropyLoss", CrossEntropyLoss()),
      LOSS("CrossEntropyLoss smoothed", CrossEntropyLoss({.reduction = "sum", .label_smoothing = 0.2})),
      LOSS("CrossEntropyLoss weighted", CrossEntropyLoss({.weight = xg::ones({3}), .label_smoothing = 0.1})),
      LOSS("CrossEntropyLoss ignoring",
           CrossEntropyLoss({.weight = xg::ones({3}), .ignore_index = 1, .label_smoothing = 0.1})),
      LOSS("CrossEntropyLoss none", CrossEntropyLoss({xg::ones({3}), 1, "none", 0.1})),
      LOSS("NLLLoss", NLLLoss()),
      LOSS("NLLLoss weighted", NLLLoss({.weight = xg::ones({3}), .ignore_index = 1})),
      LOSS("NLLLoss none", NLLLoss({.weight = xg::ones({3}), .ignore_index = 1, .reduction = "none"})),
      LOSS("BCELoss", BCELoss()),
      LOSS("BCELoss weighted", BCELoss({.weight = xg::ones({3}), .reduction = "none"})),
      LOSS("BCEWithLogitsLoss", BCEWithLogitsLoss()),
      LOSS("BCEWithLogitsLoss weighted",
           BCEWithLogitsLoss({.weight = xg::ones({3}), .reduction = "sum", .pos_weight = xg::ones({3})})),
      FUNCTION("far bce with logits", binary_cross_entropy_with_logits(x[0] * 64, x[1])),
      LOSS("KLDivLoss", KLDivLoss()),
      LOSS("KLDivLoss batchmean", KLDivLoss({.reduction = "batchmean"})),
      LOSS("KLDivLoss of logarithms", KLDivLoss({.reduction = "none", .log_target = true})),
  };
}

std::vector<LayerRow> patch_rows() {
  return {
      FUNCTION("grid_sample", grid_sample(x[0], x[1], {"bilinear", "zeros", false})),
      FUNCTION("grid_sample border", grid_sample(x[0], x[1], {"bilinear", "border", true})),
      FUNCTION("grid_sample reflection", grid_sample(x[0], x[1], {"bilinear", "reflection", false})),
      FUNCTION("grid_sample nearest", grid_sample(x[0], x[1], {"nearest", "zeros", false})),
      FUNCTION("grid_sample nearest reflection", grid_sample(x[0], x[1], {"nearest", "reflection", true})),
      FUNCTION("grid_sample bicubic", grid_sample(x[0], x[1], {"bicubic", "zeros", true})),
      FUNCTION("grid_sample bicubic reflection", grid_sample(x[0], x[1], {"bicubic", "reflection", false})),
      FUNCTION("affine_grid", affine_grid(x[0], {x[0].size(0), 1, 9, 14})),
      FUNCTION("affine_grid of a volume", affine_grid(x[0], {x[0].size(0), 1, 2, 1, 3}, {.align_corners = true})),
      LAYER("Unfold", Unfold(3, {.padding = 1})),
      LAYER("Unfold all options", Unfold({2, 3}, {{2, 1}, {0, 2}, {1, 2}})),
      LAYER("Fold", Fold({9, 14}, 3, {.padding = 1})),
      LAYER("Fold all options", Fold({4, 3}, {2, 3}, {{2, 1}, {0, 2}, {1, 2}})),
      LAYER("PixelShuffle", PixelShuffle(2)),
      LAYER("PixelUnshuffle", PixelUnshuffle(3)),
      LAYER("Dropout2d in evaluation", evaluating(Dropout2d(0.3))),
  };
}

std::vector<LayerRow> bag_rows() {
  return {
      LAYER("EmbeddingBag", EmbeddingBag(5, 3)),
      MODULE("EmbeddingBag sum with offsets", EmbeddingBag(4, 3, {.mode = "sum", .padding_idx = -1}),
             net(x[0], xg::tensor({0, 1, 1, 6, 11}))),
      FUNCTION("embedding_bag sum", embedding_bag(x[0], x[1], {.mode = "sum"})),
      MODULE("EmbeddingBag mean with offsets", EmbeddingBag(4, 3, {.mode = "mean", .padding_idx = -1}),
             net(x[0], xg::tensor({0, 1, 1, 6, 11}))),
      FUNCTION("embedding_bag mean", embedding_bag(x[0], x[1], {.mode = "mean"})),
      MODULE("EmbeddingBag max with offsets", EmbeddingBag(4, 3, {.mode = "max", .padding_idx = -1}),
             net(x[0], xg::tensor({0, 1, 1, 6, 11}))),
      FUNCTION("embedding_bag max", embedding_bag(x[0], x[1], {.mode = "max"})),
      MODULE("EmbeddingBag weighted", EmbeddingBag(4, 3, {.mode = "sum", .include_last_offset = true}),
             net(x[0], xg::tensor({0, 2, 7}), x[1])),
  };
}

std::vector<LayerRow> other_loss_rows() {
  return {
      LOSS("PoissonNLLLoss", PoissonNLLLoss()),
      MODULE("PoissonNLLLoss full", PoissonNLLLoss({false, true, 0.1, "none"}), net(x[0], x[1].type_as(x[0]))),
      MODULE("GaussianNLLLoss", GaussianNLLLoss(), net(x[0], x[1], x[2])),
      MODULE("GaussianNLLLoss full", GaussianNLLLoss({true, 0.5, "sum"}), net(x[0], x[1], x[2])),
      MODULE("SoftMarginLoss", SoftMarginLoss(), net(x[0], x[1] * 2 - 1)),
      MODULE("HingeEmbeddingLoss", HingeEmbeddingLoss({0.7, "none"}), net(x[0], x[1] * 2 - 1)),
      MODULE("MarginRankingLoss", MarginRankingLoss({.margin = 0.3}), net(x[0], x[1], x[2] * 2 - 1)),
      MODULE("CosineEmbeddingLoss", CosineEmbeddingLoss({.margin = -0.1}), net(x[0], x[1], x[2] * 2 - 1)),
      LOSS("MultiLabelSoftMarginLoss", MultiLabelSoftMarginLoss()),
      LOSS("MultiLabelSoftMarginLoss weighted", MultiLabelSoftMarginLoss({xg::ones({3}), "none"})),
      MODULE("TripletMarginLoss", TripletMarginLoss(), net(x[0], x[1], x[2])),
      MODULE("TripletMarginLoss all options", TripletMarginLoss({0.7, 1, 0.01, true, "sum"}), net(x[0], x[1], x[2])),
      MODULE("TripletMarginWithDistanceLoss",
             TripletMarginWithDistanceLoss({.distance_function = angle, .margin = 0.4}), net(x[0], x[1], x[2])),
      LOSS("MultiMarginLoss", MultiMarginLoss()),
      LOSS("MultiMarginLoss all options", MultiMarginLoss({2, 0.7, xg::ones({3}), "none"})),
      MODULE("MultiLabelMarginLoss", MultiLabelMarginLoss(), net(x[0], x[1] - 1)),
      MODULE("CTCLoss", CTCLoss(), net(x[0].transpose(0, 1).log_softmax(2), x[1] + 1, x[0].size(1) - x[2], x[3])),
      MODULE("CTCLoss all options", CTCLoss({2, "none", true}),
             net(x[0].log_softmax(2), x[1], xg::tensor({5, 2, 4, 0}), xg::tensor({2, 3, 0, 1}))),
      MODULE("CTCLoss of one sequence", CTCLoss({.blank = 3, .reduction = "sum"}),
             net(x[0].log_softmax(1), x[1], xg::tensor(6), xg::tensor(3))),
      LOSS("CosineSimilarity", CosineSimilarity()),
      LOSS("PairwiseDistance", PairwiseDistance()),
      LOSS("PairwiseDistance all options", PairwiseDistance({3, 0.1, true})),
  };
}

}  // namespace

std::vector<LayerRow> layer_table() {
  std::vector<LayerRow> all;
  for (const auto& rows : {linear_rows(), activation_rows(), conv_rows(), pool_rows(), norm_rows(), attention_rows(),
                           recurrent_rows(), loss_rows(), patch_rows(), bag_rows(), other_loss_rows()}) {
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return all;
}

}  // namespace test
