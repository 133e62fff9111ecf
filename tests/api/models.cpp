// The public names of nn/. See api.hpp.

#include "api.hpp"

using xg::Shape;
using xg::Tensor;

namespace {

struct Model : nn::Layer {
  nn::Linear& fc = register_module("fc", nn::Linear(2, 2));
  nn::Layer& act = register_module("act", std::make_unique<nn::Tanh>());
  Tensor& gain = register_parameter("gain", xg::ones({2}), /*requires_grad=*/true);
  Tensor& shift = register_buffer("shift", xg::zeros({2}), /*persistent=*/true);

  Tensor forward(const Tensor& x) override { return act(fc(x)) * gain + shift; }
  std::string name() const override { return "Mine"; }
  std::string extra_repr() const override { return "small"; }
};

}  // namespace

TEST_CASE("modules and containers") {
  Model made;
  Model model = std::move(made);
  nn::Module& base = model;
  EXPECT(base.parameters().size() == 3 && base.named_parameters()[0].first == "gain" && base.num_parameters(true) == 8);
  EXPECT(base.buffers().size() == 1 && base.named_buffers()[0].first == "shift");
  EXPECT(base.named_modules().size() == 3 && base.named_children().size() == 2);
  EXPECT(base.get_parameter("fc.weight").is_same(model.fc.weight));
  base.train();
  base.apply([](nn::Module& each) { each.eval(); });
  base.requires_grad_(false);
  base.zero_grad(/*set_to_none=*/false);
  base.to(xg::float64);
  const nn::IncompatibleKeys left = base.load_state_dict(base.state_dict(), {.strict = false});
  EXPECT(left.missing_keys.empty() && left.unexpected_keys.empty() && !base.is_training());
  std::ostringstream text;
  text << base;
  EXPECT(text.str() == nn::to_string(base) && model(xg::ones({2}, {.dtype = xg::float64})).numel() == 2);

  nn::Sequential chain{nn::Linear(2, 3), nn::Identity()};
  chain.push_back("twice", [](const Tensor& x) { return x * 2; });
  EXPECT(chain.size() == 3 && chain(xg::ones({2})).numel() == chain.at<nn::Linear>(0).out_features);
  nn::ModuleList<nn::Linear> list{nn::Linear(1, 2)};
  list.push_back(nn::Linear(2, 1));
  for (const nn::Linear& layer : list) EXPECT(!list.empty() && layer.in_features <= list[-1].in_features);
  nn::ModuleDict<> dict{{"a", nn::ReLU()}};
  dict.insert("b", nn::Dropout());
  for (const auto& [key, module] : dict) EXPECT(dict.contains(key) && &dict[key] == &module);
  EXPECT(dict.keys().size() == 2 && dict.size() == 2 && !dict.empty() && dict.at<nn::Dropout>("b").p == 0.5);
}

TEST_CASE("layers and their functions") {
  const Tensor x = xg::randn({2, 2, 4, 4});
  const Tensor line = x[0];
  SAME(nn::ReLU()(x), nn::relu(x));
  SAME(nn::Tanh()(x), nn::tanh(x));
  SAME(nn::Sigmoid()(x), nn::sigmoid(x));
  SAME(nn::SiLU()(x), nn::silu(x));
  SAME(nn::GELU()(x), nn::gelu(x, nn::GELU().options));
  SAME(nn::LeakyReLU()(x), nn::leaky_relu(x, nn::LeakyReLU().negative_slope));
  SAME(nn::ELU()(x), nn::elu(x, nn::ELU().alpha));
  SAME(nn::Softplus()(x), nn::softplus(x, nn::Softplus().options));
  SAME(nn::Softmax(1)(x), nn::softmax(x, nn::Softmax(1).dim));
  SAME(nn::LogSoftmax(1)(x), nn::log_softmax(x, nn::LogSoftmax(1).dim));
  SAME(nn::Dropout(0)(x), nn::dropout(x, 0.5, /*training=*/false));
  SAME(nn::Flatten()(x), x.flatten(nn::Flatten().start_dim, nn::Flatten(1, -1).end_dim));
  SAME(nn::Unflatten(2, {2, 2})(x), x.unflatten(2, nn::Unflatten(2, {2, 2}).unflattened_size));
  SAME(nn::Upsample({.scale_factor = 2})(x), nn::interpolate(x, {.size = nn::PerDim<std::int64_t>(Shape{8, 8})}));
  SAME(nn::MaxPool1d(2)(line), nn::max_pool1d(line, nn::MaxPool1d(2).kernel_size));
  SAME(nn::MaxPool2d(2)(x), nn::max_pool2d(x, {2, 2}, nn::MaxPool2d(2).options));
  SAME(nn::AvgPool1d(2)(line), nn::avg_pool1d(line, 2, {.stride = 2}));
  SAME(nn::AvgPool2d({2, 1}, {.ceil_mode = true})(x), nn::avg_pool2d(x, {2, 1}));
  SAME(nn::AdaptiveAvgPool1d(2)(line), nn::adaptive_avg_pool1d(line, nn::AdaptiveAvgPool1d(2).output_size));
  SAME(nn::AdaptiveAvgPool2d(3)(x), nn::adaptive_avg_pool2d(x, 3));
  const nn::Size2 size(1, 2);
  EXPECT(size.height == 1 && size.width == 2 && nn::to_string(size) == "(1, 2)" && nn::pad(x, {1, 1}).size(3) == 6);

  nn::Linear fc(4, 3);
  SAME(fc(x), nn::linear(x, fc.weight, fc.bias));
  nn::Embedding table(3, 2);
  SAME(table(xg::arange(3)), nn::embedding(xg::arange(table.num_embeddings), table.weight));
  EXPECT(!table.padding_idx && nn::one_hot(xg::arange(2)).size(1) == table.embedding_dim);
  nn::Conv1d along(4, 1, 3, {.padding = "same"});
  SAME(along(line), nn::conv1d(line, along.weight, along.bias, {.padding = 1}));
  nn::Conv2d conv(2, 3, {1, 2}, {.padding = {0, 1}});
  SAME(conv(x), nn::conv2d(x, conv.weight, conv.bias, {.padding = {0, 1}}));
  nn::ConvTranspose2d up(2, 3, 2);
  SAME(up(x), nn::conv_transpose2d(x, up.weight, up.bias));
  const auto shows_sizes = [](const auto& layer) {
    return layer.in_channels > 0 && layer.out_channels > 0 && layer.kernel_size != 0 && layer.options.groups == 1;
  };
  EXPECT(shows_sizes(along) && shows_sizes(conv) && shows_sizes(up));

  nn::BatchNorm2d batch(2);
  SAME(batch(x), nn::batch_norm(x, {}, {}, {batch.weight, batch.bias, true, *batch.options.momentum}));
  SAME(nn::BatchNorm1d(batch.num_features)(x.flatten(2)), batch(x).flatten(2));
  EXPECT(batch.running_mean.shape() == batch.running_var.shape() && batch.num_batches_tracked.item<int>() == 2);
  nn::LayerNorm layer(4);
  SAME(nn::LayerNorm({4})(x), nn::layer_norm(x, layer.normalized_shape, {layer.weight, layer.bias, layer.eps}));
  nn::RMSNorm rms(4);
  SAME(nn::RMSNorm({4})(x), nn::rms_norm(x, rms.normalized_shape, {rms.weight, rms.eps}));
  nn::GroupNorm group(1, 2);
  SAME(group(x), nn::group_norm(x, group.num_groups, {group.weight, group.bias, group.eps}));
  EXPECT(group.num_channels == 2);
}

TEST_CASE("recurrent and attention layers") {
  const Tensor x = xg::randn({1, 3, 2});
  const Tensor h = xg::randn({1, 3, 4});
  nn::LSTM lstm(2, 4);
  std::vector<Tensor> w = lstm.parameters();
  const nn::LSTMOutput whole = lstm(x, h, h);
  const nn::LSTMState step = nn::lstm_cell(x[0], h[0], h[0], w[0], w[1], w[2], w[3]);
  SAME(whole.output[0] + whole.c_n[0], step.h + step.c);
  SAME(lstm.forward(x).h_n, lstm(x).output);
  nn::GRU gru(lstm.input_size, lstm.hidden_size, lstm.options);
  w = gru.parameters();
  const nn::GRUOutput gated = gru(x, h);
  SAME(gated.h_n[0], nn::gru_cell(x[0], h[0], w[0], w[1], w[2], w[3]));
  SAME(gru.forward(x).h_n, gru(x).output);

  nn::LSTMCell cell(2, 4);
  SAME(cell(x[0]).h,
       nn::lstm_cell(x[0], h[0] * 0, h[0] * 0, cell.weight_ih, cell.weight_hh, cell.bias_ih, cell.bias_hh).h);
  nn::GRUCell gate(cell.input_size, cell.hidden_size);
  SAME(gate(x[0], h[0]), gate.forward(x[0], h[0]));

  SAME(nn::scaled_dot_product_attention(h, h, h, {.is_causal = true})[0][0], h[0][0]);
  nn::TransformerEncoderLayer block(4, 2, {.dim_feedforward = 8, .dropout = 0});
  nn::MultiheadAttention& heads = block.self_attn;
  const nn::MultiheadAttentionOutput mixed = heads(h, h, h, {.need_weights = true});
  SAME(mixed.weights, heads.forward(h, h, h).weights);
  const Tensor half = block.norm1(h + block.dropout1(mixed.output));
  const Tensor rest = block.linear2(block.dropout(block.activation(block.linear1(half))));
  SAME(block(h), block.norm2(half + block.dropout2(rest)));
  SAME(block(h, {.is_causal = false}), block.forward(h, {}));
  EXPECT(!block.norm_first && heads.embed_dim == 4 && heads.num_heads == 2 && heads.options.bias);
  EXPECT(heads.in_proj_weight.size(0) == heads.in_proj_bias.size(0) && heads.out_proj.in_features == 4);
  EXPECT(!heads.q_proj_weight.defined() && !heads.k_proj_weight.defined() && !heads.v_proj_weight.defined());
}

TEST_CASE("losses and initialisers") {
  const Tensor x = xg::rand({2, 3});
  const Tensor y = xg::rand({2, 3});
  const Tensor classes = xg::arange(2);
  const nn::MSELoss summed({.reduction = "sum"});
  SAME(summed.forward(x, y), nn::mse_loss(x, y, summed.options));
  SAME(nn::L1Loss()(x, y), nn::l1_loss(x, y));
  SAME(nn::HuberLoss()(x, y), nn::huber_loss(x, y));
  SAME(nn::SmoothL1Loss()(x, y), nn::smooth_l1_loss(x, y));
  SAME(nn::CrossEntropyLoss()(x, classes), nn::cross_entropy(x, classes));
  SAME(nn::NLLLoss()(x, classes), nn::nll_loss(x, classes));
  SAME(nn::BCELoss()(x, y), nn::binary_cross_entropy(x, y));
  SAME(nn::BCEWithLogitsLoss()(x, y), nn::binary_cross_entropy_with_logits(x, y));
  SAME(nn::KLDivLoss()(x, y), nn::kl_div(x, y));

  namespace init = nn::init;
  for (const Tensor& filled :
       {init::constant_(x, 2), init::zeros_(x), init::ones_(x), init::uniform_(x, 0, 1), init::normal_(x, 0, 1),
        init::trunc_normal_(x), init::xavier_uniform_(x), init::xavier_normal_(x), init::orthogonal_(x),
        init::kaiming_uniform_(x), init::kaiming_normal_(x)}) {
    EXPECT(filled.is_same(x));
  }
  EXPECT(init::calculate_gain("leaky_relu", 1) == 1);
}
