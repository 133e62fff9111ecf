#pragma once

// The models of sequences: llama, encoder and gru.

#include "model.hpp"

namespace bench {

struct RmsNorm : nn::Layer {
  Tensor& weight;

  explicit RmsNorm(std::int64_t width) : weight(register_parameter("weight", xg::ones({width}))) {}

  Tensor forward(const Tensor& x) override { return x * (x.pow(2).mean(-1, true) + 1e-5).rsqrt() * weight; }
};

struct LlamaBlock : nn::Layer {
  static constexpr std::int64_t length = 128;
  static constexpr std::int64_t width = 192;
  static constexpr std::int64_t head_width = 32;

  Tensor angles = xg::arange(length).unsqueeze(1) * xg::pow(10000.0, xg::arange(0, head_width, 2) / -head_width);
  Tensor cos = angles.cos();
  Tensor sin = angles.sin();
  RmsNorm& norm1 = register_module("norm1", RmsNorm(width));
  nn::Linear& query = register_module("query", nn::Linear(width, 6 * head_width, {.bias = false}));
  nn::Linear& key = register_module("key", nn::Linear(width, 2 * head_width, {.bias = false}));
  nn::Linear& value = register_module("value", nn::Linear(width, 2 * head_width, {.bias = false}));
  nn::Linear& out = register_module("out", nn::Linear(width, width, {.bias = false}));
  RmsNorm& norm2 = register_module("norm2", RmsNorm(width));
  nn::Linear& gate = register_module("gate", nn::Linear(width, 512, {.bias = false}));
  nn::Linear& up = register_module("up", nn::Linear(width, 512, {.bias = false}));
  nn::Linear& down = register_module("down", nn::Linear(512, width, {.bias = false}));

  static Tensor split_heads(const Tensor& x) { return x.unflatten(2, {-1, head_width}).transpose(1, 2); }

  Tensor rotate(const Tensor& x) const {
    const auto halves = x.chunk(2, -1);
    return xg::cat({halves[0] * cos - halves[1] * sin, halves[0] * sin + halves[1] * cos}, -1);
  }

  Tensor forward(const Tensor& x) override {
    const Tensor h = norm1(x);
    const Tensor mixed =
        nn::scaled_dot_product_attention(rotate(split_heads(query(h))), rotate(split_heads(key(h))),
                                         split_heads(value(h)), {.is_causal = true, .enable_gqa = true});
    const Tensor y = x + out(mixed.transpose(1, 2).flatten(2));
    const Tensor g = norm2(y);
    return y + down(nn::silu(gate(g)) * up(g));
  }
};

struct Llama : Model {
  Tensor tokens = xg::randint(2048, {8, LlamaBlock::length});
  Tensor labels = xg::randint(2048, {8 * LlamaBlock::length});
  nn::Embedding& embedding = register_module("embedding", nn::Embedding(2048, LlamaBlock::width));
  nn::Sequential& blocks = register_module("blocks", nn::Sequential{LlamaBlock(), LlamaBlock()});
  RmsNorm& norm = register_module("norm", RmsNorm(LlamaBlock::width));
  nn::Linear& head = register_module("head", nn::Linear(LlamaBlock::width, 2048, {.bias = false}));

  Tensor loss() override { return nn::cross_entropy(head(norm(blocks(embedding(tokens)))).flatten(0, 1), labels); }
};

struct Encoder : Model {
  Tensor inputs = xg::randn({2, 1024, 128});
  Tensor targets = xg::randn({2, 1024, 128});
  nn::TransformerEncoderLayer& layer = register_module(
      "layer", nn::TransformerEncoderLayer(128, 4, {.dim_feedforward = 256, .dropout = 0, .batch_first = true}));

  Tensor loss() override { return nn::mse_loss(layer(inputs), targets); }
};

struct Gru : Model {
  Tensor inputs = xg::randn({16, 100, 32});
  Tensor labels = xg::randint(10, {16});
  nn::GRU& gru = register_module("gru", nn::GRU(32, 96, {.num_layers = 2, .batch_first = true}));
  nn::Linear& head = register_module("head", nn::Linear(96, 10));

  Tensor loss() override { return nn::cross_entropy(head(gru(inputs).output.select(1, -1)), labels); }
};

}  // namespace bench
