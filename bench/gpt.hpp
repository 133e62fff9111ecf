#pragma once

// The model of the gpt workload.

#include <xgrad/xgrad.hpp>

namespace bench {

namespace nn = xgrad::nn;

inline constexpr std::int64_t vocabulary = 256;
inline constexpr std::int64_t length = 64;
inline constexpr std::int64_t width = 128;
inline constexpr std::int64_t heads = 4;

struct Block : nn::Layer {
  nn::LayerNorm& norm1 = register_module("norm1", nn::LayerNorm({width}));
  nn::Linear& qkv = register_module("qkv", nn::Linear(width, 3 * width));
  nn::Linear& proj = register_module("proj", nn::Linear(width, width));
  nn::LayerNorm& norm2 = register_module("norm2", nn::LayerNorm({width}));
  nn::Linear& up = register_module("up", nn::Linear(width, 4 * width));
  nn::Linear& down = register_module("down", nn::Linear(4 * width, width));

  xgrad::Tensor forward(const xgrad::Tensor& x) override {
    const auto parts = qkv(norm1(x)).view({-1, length, 3, heads, width / heads}).permute({2, 0, 3, 1, 4}).unbind(0);
    const xgrad::Tensor mixed = nn::scaled_dot_product_attention(parts[0], parts[1], parts[2], {.is_causal = true});
    const xgrad::Tensor y = x + proj(mixed.transpose(1, 2).reshape({-1, length, width}));
    return y + down(nn::gelu(up(norm2(y))));
  }
};

struct Gpt : nn::Layer {
  nn::Embedding& tokens = register_module("tokens", nn::Embedding(vocabulary, width));
  nn::Embedding& positions = register_module("positions", nn::Embedding(length, width));
  nn::Sequential& blocks = register_module("blocks", nn::Sequential{Block(), Block(), Block(), Block()});
  nn::LayerNorm& norm = register_module("norm", nn::LayerNorm({width}));
  nn::Linear& head = register_module("head", nn::Linear(width, vocabulary));

  xgrad::Tensor forward(const xgrad::Tensor& x) override {
    return head(norm(blocks(tokens(x) + positions(xgrad::arange(length))))).view({-1, vocabulary});
  }
};

}  // namespace bench
