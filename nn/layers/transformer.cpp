#include <cmath>
#include <limits>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/functional/activation.hpp>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/transformer.hpp>

namespace xgrad::nn {
namespace {

constexpr const char* attention_name = "MultiheadAttention";
constexpr double forbidden = -std::numeric_limits<double>::infinity();

// These two check the options before any member draws its weights.

const MultiheadAttentionOptions& checked(std::int64_t embed_dim, std::int64_t num_heads,
                                         const MultiheadAttentionOptions& options) {
  detail::at_least(attention_name, "embed_dim", embed_dim, 1);
  detail::at_least(attention_name, "num_heads", num_heads, 1);
  if (embed_dim % num_heads != 0) {
    detail::fail("{}: num_heads ({}) must divide embed_dim ({})", attention_name, num_heads, embed_dim);
  }
  detail::at_least(attention_name, "kdim", options.kdim.value_or(1), 1);
  detail::at_least(attention_name, "vdim", options.vdim.value_or(1), 1);
  detail::probability(attention_name, "dropout", options.dropout);
  detail::weight_dtype(attention_name, options.dtype);
  return options;
}

MultiheadAttentionOptions attention_part(const char* layer, const TransformerEncoderLayerOptions& options) {
  detail::at_least(layer, "dim_feedforward", options.dim_feedforward, 1);
  detail::epsilon(layer, options.layer_norm_eps);
  if (options.activation != "relu" && options.activation != "gelu") {
    detail::fail("{}: activation must be 'relu' or 'gelu', but is '{}'", layer, options.activation);
  }
  return {.dropout = options.dropout, .bias = options.bias, .batch_first = options.batch_first, .dtype = options.dtype};
}

std::function<Tensor(const Tensor&)> activation_named(const std::string& name) {
  return [is_gelu = name == "gelu"](const Tensor& x) { return is_gelu ? gelu(x) : relu(x); };
}

LayerNorm norm_part(std::int64_t d_model, const TransformerEncoderLayerOptions& options) {
  return LayerNorm(d_model, {.eps = options.layer_norm_eps, .bias = options.bias, .dtype = options.dtype});
}

Tensor attend(MultiheadAttention& attention, const Tensor& x, const Tensor& source, const Tensor& mask,
              const Tensor& padding, bool is_causal) {
  return attention(x, source, source,
                   {.key_padding_mask = padding, .need_weights = false, .attn_mask = mask, .is_causal = is_causal})
      .output;
}

/// `x + part(x)`, with the norm before the part or after the sum.
Tensor residual(const Tensor& x, bool norm_first, LayerNorm& norm, Dropout& dropout, const auto& part) {
  return norm_first ? x + dropout(part(norm(x))) : norm(x + dropout(part(x)));
}

/// A mask as the numbers to add to the scores.
Tensor additive(const char* name, const Tensor& mask, DType dtype) {
  if (mask.is_floating_point()) return mask.to(dtype);
  if (mask.dtype() != boolean) {
    detail::fail("{}: {} must be boolean or floating-point, but is {}", attention_name, name, mask.dtype());
  }
  return zeros_like(mask, {.dtype = dtype}).masked_fill(mask, forbidden);
}

/// The sum of both masks, which broadcasts to `scores`, [N, heads, L, S]; undefined if there is none.
Tensor merged_mask(const MultiheadAttentionCallOptions& call, const Shape& scores, bool batched, DType dtype) {
  Tensor mask;
  if (const Tensor& given = call.attn_mask; given.defined()) {
    const Shape shared{scores[2], scores[3]};
    const Shape per_head{scores[0] * scores[1], scores[2], scores[3]};
    if (given.shape() != shared && given.shape() != per_head) {
      detail::fail("{}: attn_mask must be {} or {}, but is {}", attention_name, shared, per_head, given.shape());
    }
    mask = additive("attn_mask", given, dtype).reshape(given.dim() == 2 ? shared : scores);
  }
  if (const Tensor& given = call.key_padding_mask; given.defined()) {
    const Shape expected = batched ? Shape{scores[0], scores[3]} : Shape{scores[3]};
    if (given.shape() != expected) {
      detail::fail("{}: key_padding_mask must be {}, but is {}", attention_name, expected, given.shape());
    }
    const Tensor padding = additive("key_padding_mask", given, dtype).reshape({scores[0], 1, 1, scores[3]});
    mask = mask.defined() ? mask + padding : padding;
  }
  return mask;
}

/// What the fused kernel never stores. As there, a fully masked row is 0.
Tensor attention_weights(const Tensor& q, const Tensor& k, Tensor mask, bool is_causal) {
  const Tensor scores = matmul(q / std::sqrt(static_cast<double>(q.size(-1))), k.transpose(-2, -1));
  if (is_causal) {
    const Tensor future = full({q.size(-2), k.size(-2)}, forbidden, {.dtype = q.dtype()}).triu(1);
    mask = mask.defined() ? mask + future : future;
  }
  if (!mask.defined()) return scores.softmax(-1);
  const Tensor blind = (mask == forbidden).all(-1, /*keepdim=*/true);
  return (scores + mask.masked_fill(blind, 0)).softmax(-1).masked_fill(blind, 0);
}

}  // namespace

MultiheadAttention::MultiheadAttention(std::int64_t embed_dim, std::int64_t num_heads,
                                       const MultiheadAttentionOptions& options)
    : embed_dim(embed_dim),
      num_heads(num_heads),
      options(checked(embed_dim, num_heads, options)),
      out_proj(embed_dim, embed_dim, {.bias = options.bias, .dtype = options.dtype}) {
  const TensorOptions like_output{.dtype = out_proj.weight.dtype()};
  const auto drawn = [&](std::int64_t rows, std::int64_t columns) {
    return init::xavier_uniform_(empty({rows, columns}, like_output));
  };
  const std::int64_t kdim = options.kdim.value_or(embed_dim);
  const std::int64_t vdim = options.vdim.value_or(embed_dim);
  if (kdim == embed_dim && vdim == embed_dim) {
    in_proj_weight = drawn(3 * embed_dim, embed_dim);
  } else {
    q_proj_weight = drawn(embed_dim, embed_dim);
    k_proj_weight = drawn(embed_dim, kdim);
    v_proj_weight = drawn(embed_dim, vdim);
  }
  if (options.bias) {
    in_proj_bias = zeros({3 * embed_dim}, like_output);
    init::zeros_(out_proj.bias);
  }
  detail::ModuleTree::add_member(*this, "in_proj_weight", in_proj_weight);
  detail::ModuleTree::add_member(*this, "q_proj_weight", q_proj_weight);
  detail::ModuleTree::add_member(*this, "k_proj_weight", k_proj_weight);
  detail::ModuleTree::add_member(*this, "v_proj_weight", v_proj_weight);
  detail::ModuleTree::add_member(*this, "in_proj_bias", in_proj_bias);
  detail::ModuleTree::add_member(*this, "out_proj", out_proj);
}

std::vector<Tensor> MultiheadAttention::project(const Tensor& query, const Tensor& key, const Tensor& value) const {
  const bool stacked = in_proj_weight.defined();
  if (stacked && query.is_same(key) && key.is_same(value))
    return linear(query, in_proj_weight, in_proj_bias).chunk(3, -1);
  const auto weights = stacked ? in_proj_weight.chunk(3) : std::vector{q_proj_weight, k_proj_weight, v_proj_weight};
  const auto biases = in_proj_bias.defined() ? in_proj_bias.chunk(3) : std::vector<Tensor>(3);
  return {linear(query, weights[0], biases[0]), linear(key, weights[1], biases[1]),
          linear(value, weights[2], biases[2])};
}

MultiheadAttentionOutput MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                     const MultiheadAttentionCallOptions& call) {
  const detail::Call mark(*this);
  const Shape& queries = detail::array(attention_name, query).shape;
  const Shape& keys = detail::array(attention_name, key).shape;
  const Shape& values = detail::array(attention_name, value).shape;
  const std::int64_t rank = queries.size();
  const std::int64_t batch = options.batch_first ? 0 : 1;
  const std::int64_t kdim = options.kdim.value_or(embed_dim);
  const std::int64_t vdim = options.vdim.value_or(embed_dim);
  const bool fits = (rank == 2 || rank == 3) && keys.size() == rank && values.size() == rank &&
                    queries[-1] == embed_dim && keys[-1] == kdim && values[-1] == vdim && keys[0] == values[0] &&
                    (rank == 2 || (keys[1] == values[1] && queries[batch] == keys[batch]));
  if (!fits) {
    const char* const source = options.batch_first ? "N, S" : "S, N";
    detail::fail(
        "{}: query, key and value must be [{}, {}], [{}, {}] and [{}, {}], or all lack N, but are {}, {} and {}",
        attention_name, options.batch_first ? "N, L" : "L, N", embed_dim, source, kdim, source, vdim, queries, keys,
        values);
  }

  // Between the caller's layout and [N, L, features]; the same swap leads back.
  const auto swapped = [&](const Tensor& x) { return rank == 3 && !options.batch_first ? x.transpose(0, 1) : x; };
  std::vector<Tensor> heads = project(query, key, value);
  for (Tensor& x : heads) {
    x = (rank == 2 ? x.unsqueeze(0) : swapped(x)).unflatten(-1, {num_heads, embed_dim / num_heads}).transpose(1, 2);
  }
  const Tensor& q = heads[0];
  const Tensor& k = heads[1];
  const Tensor& v = heads[2];
  const Tensor mask = merged_mask(call, {q.size(0), num_heads, q.size(2), k.size(2)}, rank == 3, q.dtype());
  const double p = is_training() ? options.dropout : 0;

  Tensor weights;
  Tensor mixed;
  if (call.need_weights) {
    weights = nn::dropout(attention_weights(q, k, mask, call.is_causal), p);
    mixed = matmul(weights, v);
    if (call.average_attn_weights) weights = weights.mean(1);
    if (rank == 2) weights = weights[0];
  } else {
    mixed = scaled_dot_product_attention(q, k, v, {.attn_mask = mask, .dropout_p = p, .is_causal = call.is_causal});
  }
  return {out_proj(swapped(mixed.transpose(1, 2)).reshape(queries)), weights};
}

TransformerEncoderLayer::TransformerEncoderLayer(std::int64_t d_model, std::int64_t nhead,
                                                 const TransformerEncoderLayerOptions& options)
    : self_attn(d_model, nhead, attention_part("TransformerEncoderLayer", options)),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias, .dtype = options.dtype}),
      dropout(options.dropout),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias, .dtype = options.dtype}),
      norm1(norm_part(d_model, options)),
      norm2(norm_part(d_model, options)),
      dropout1(options.dropout),
      dropout2(options.dropout),
      norm_first(options.norm_first),
      activation(activation_named(options.activation)) {
  detail::add_members(*this, {{"self_attn", self_attn},
                              {"linear1", linear1},
                              {"dropout", dropout},
                              {"linear2", linear2},
                              {"norm1", norm1},
                              {"norm2", norm2},
                              {"dropout1", dropout1},
                              {"dropout2", dropout2}});
}

Tensor TransformerEncoderLayer::forward(const Tensor& x, const TransformerEncoderLayerCallOptions& call) {
  const Tensor y = residual(x, norm_first, norm1, dropout1, [&](const Tensor& in) {
    return attend(self_attn, in, in, call.src_mask, call.src_key_padding_mask, call.is_causal);
  });
  return residual(y, norm_first, norm2, dropout2,
                  [&](const Tensor& in) { return linear2(dropout(activation(linear1(in)))); });
}

TransformerDecoderLayer::TransformerDecoderLayer(std::int64_t d_model, std::int64_t nhead,
                                                 const TransformerDecoderLayerOptions& options)
    : self_attn(d_model, nhead, attention_part("TransformerDecoderLayer", options)),
      multihead_attn(d_model, nhead, self_attn.options),
      linear1(d_model, options.dim_feedforward, {.bias = options.bias, .dtype = options.dtype}),
      dropout(options.dropout),
      linear2(options.dim_feedforward, d_model, {.bias = options.bias, .dtype = options.dtype}),
      norm1(norm_part(d_model, options)),
      norm2(norm_part(d_model, options)),
      norm3(norm_part(d_model, options)),
      dropout1(options.dropout),
      dropout2(options.dropout),
      dropout3(options.dropout),
      norm_first(options.norm_first),
      activation(activation_named(options.activation)) {
  detail::add_members(*this, {{"self_attn", self_attn},
                              {"multihead_attn", multihead_attn},
                              {"linear1", linear1},
                              {"dropout", dropout},
                              {"linear2", linear2},
                              {"norm1", norm1},
                              {"norm2", norm2},
                              {"norm3", norm3},
                              {"dropout1", dropout1},
                              {"dropout2", dropout2},
                              {"dropout3", dropout3}});
}

Tensor TransformerDecoderLayer::forward(const Tensor& tgt, const Tensor& memory,
                                        const TransformerDecoderCallOptions& call) {
  Tensor y = residual(tgt, norm_first, norm1, dropout1, [&](const Tensor& in) {
    return attend(self_attn, in, in, call.tgt_mask, call.tgt_key_padding_mask, call.tgt_is_causal);
  });
  y = residual(y, norm_first, norm2, dropout2, [&](const Tensor& in) {
    return attend(multihead_attn, in, memory, call.memory_mask, call.memory_key_padding_mask, call.memory_is_causal);
  });
  return residual(y, norm_first, norm3, dropout3,
                  [&](const Tensor& in) { return linear2(dropout(activation(linear1(in)))); });
}

}  // namespace xgrad::nn
