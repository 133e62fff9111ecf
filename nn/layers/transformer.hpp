#pragma once

#include <xgrad/nn/functional/attention.hpp>
#include <xgrad/nn/layers/dropout.hpp>
#include <xgrad/nn/layers/linear.hpp>
#include <xgrad/nn/layers/norm.hpp>

// Attention layers (Vaswani et al., 2017). A sequence is [L, N, features], [N, L, features] with `batch_first`, or
// [L, features]. As in PyTorch, a boolean mask here is true where attention is *not* allowed, which is the opposite of
// `scaled_dot_product_attention`'s. A float mask is added to the scores.

namespace xgrad::nn {

/// The keyword arguments of `MultiheadAttention`.
struct MultiheadAttentionOptions {
  /// Applied to the attention weights, in training.
  double dropout = 0;
  bool bias = true;
  /// The features of keys and of values, if they are not `embed_dim`.
  std::optional<std::int64_t> kdim{};
  std::optional<std::int64_t> vdim{};
  bool batch_first = false;
  std::optional<DType> dtype{};
};

/// The keyword arguments of a call of `MultiheadAttention`.
struct MultiheadAttentionCallOptions {
  /// [N, S], for S keys.
  Tensor key_padding_mask{};
  /// Without the weights, the fused kernel does the work, which is faster.
  bool need_weights = true;
  /// [L, S] or [N * num_heads, L, S].
  Tensor attn_mask{};
  bool average_attn_weights = true;
  /// Query `i` attends to keys 0 to `i` only. It needs no mask.
  bool is_causal = false;
};

/// `auto [output, weights] = attention(query, key, value);`
struct MultiheadAttentionOutput {
  Tensor output;
  /// [N, L, S]; [N, num_heads, L, S] if not averaged; undefined if not needed.
  Tensor weights;
};

/// Projects queries, keys and values, attends in `num_heads` heads, and projects the result.
class MultiheadAttention : public Module {
 public:
  MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads, const MultiheadAttentionOptions& options = {});
  MultiheadAttentionOutput forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const MultiheadAttentionCallOptions& call = {});
  MultiheadAttentionOutput operator()(const Tensor& query, const Tensor& key, const Tensor& value,
                                      const MultiheadAttentionCallOptions& call = {}) {
    return with_hooks(query, [&](const Tensor& input) { return forward(input, key, value, call); });
  }

  std::int64_t embed_dim;
  std::int64_t num_heads;
  MultiheadAttentionOptions options;
  /// The three projections, stacked. If `kdim` or `vdim` is not `embed_dim`, the next three stand in its place.
  Tensor in_proj_weight;
  Tensor q_proj_weight;
  Tensor k_proj_weight;
  Tensor v_proj_weight;
  Tensor in_proj_bias;
  Linear out_proj;

 private:
  std::vector<Tensor> project(const Tensor& query, const Tensor& key, const Tensor& value) const;
};

/// The keyword arguments of `TransformerEncoderLayer` and `TransformerDecoderLayer`.
struct TransformerEncoderLayerOptions {
  std::int64_t dim_feedforward = 2048;
  double dropout = 0.1;
  /// "relu" or "gelu".
  std::string activation = "relu";
  double layer_norm_eps = 1e-5;
  bool batch_first = false;
  /// Normalises the input of each half, and not the sum after it.
  bool norm_first = false;
  bool bias = true;
  std::optional<DType> dtype{};
};
using TransformerDecoderLayerOptions = TransformerEncoderLayerOptions;

/// The keyword arguments of a call of `TransformerEncoderLayer`.
struct TransformerEncoderLayerCallOptions {
  Tensor src_mask{};
  Tensor src_key_padding_mask{};
  bool is_causal = false;
};

/// Self-attention and then a feed-forward network, each with a residual connection and a layer norm.
class TransformerEncoderLayer : public Layer {
 public:
  TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead, const TransformerEncoderLayerOptions& options = {});
  Tensor forward(const Tensor& x) override { return forward(x, {}); }
  Tensor forward(const Tensor& x, const TransformerEncoderLayerCallOptions& call);
  using Layer::operator();
  Tensor operator()(const Tensor& x, const TransformerEncoderLayerCallOptions& call) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, call); });
  }

  MultiheadAttention self_attn;
  Linear linear1;
  Dropout dropout;
  Linear linear2;
  LayerNorm norm1;
  LayerNorm norm2;
  Dropout dropout1;
  Dropout dropout2;
  bool norm_first;
  /// Between `linear1` and `linear2`. Any function may be put here.
  std::function<Tensor(const Tensor&)> activation;
};

/// The keyword arguments of a call of `TransformerDecoderLayer` or `TransformerDecoder`.
struct TransformerDecoderCallOptions {
  Tensor tgt_mask{};
  Tensor memory_mask{};
  Tensor tgt_key_padding_mask{};
  Tensor memory_key_padding_mask{};
  bool tgt_is_causal = false;
  bool memory_is_causal = false;
};

/// The same with a third part between the two: attention to `memory`, the encoder's output.
class TransformerDecoderLayer : public Module {
 public:
  TransformerDecoderLayer(std::int64_t d_model, std::int64_t nhead, const TransformerDecoderLayerOptions& options = {});
  Tensor forward(const Tensor& tgt, const Tensor& memory, const TransformerDecoderCallOptions& call = {});
  Tensor operator()(const Tensor& tgt, const Tensor& memory, const TransformerDecoderCallOptions& call = {}) {
    return with_hooks(tgt, [&](const Tensor& input) { return forward(input, memory, call); });
  }

  MultiheadAttention self_attn, multihead_attn;
  Linear linear1;
  Dropout dropout;
  Linear linear2;
  LayerNorm norm1, norm2, norm3;
  Dropout dropout1, dropout2, dropout3;
  bool norm_first;
  std::function<Tensor(const Tensor&)> activation;
};

}  // namespace xgrad::nn
