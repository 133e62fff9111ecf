#include <algorithm>
#include <cmath>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/attention.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

using Size = std::int64_t;

/// A tensor like `x` with rows of `width`. If the heads of `x` lie side by side in its rows, so do these, and joining
/// them again needs no copy.
Tensor laid_out_like(const Tensor& x, Size width) {
  Shape shape = x.shape();
  shape[-1] = width;
  if (x.dim() < 3 || x.strides()[-3] == 0 || x.strides()[-3] >= x.strides()[-2]) return make_tensor(shape, x.dtype());
  std::swap(shape[-2], shape[-3]);
  return make_tensor(shape, x.dtype()).transpose(-2, -3).detach();
}

/// The inputs are the query, the key, the value and an additive mask or none, all with one batch shape.
struct AttentionOp {
  static constexpr bool takes_strides = true;
  AttentionParameters parameters;
  Tensor dropout_key;

  static bool has_kernel(TensorList in) { return in[0].numel() > 0 && in[2].numel() > 0 && !is_tracked(in[3]); }

  FusedResult forward(TensorList in) const {
    Tensor y = laid_out_like(in[0], in[2].size(-1));
    kernels::attention(array(y), array(in[0]), array(in[1]), array(in[2]), array_or_none(in[3]),
                       array_or_none(dropout_key), parameters);
    return {std::move(y)};
  }

  void backward(Backward& pass) const {
    const std::array in{pass.saved(0), pass.saved(1), pass.saved(2)};
    std::array<Tensor, 3> d;
    for (std::size_t i = 0; i < d.size(); ++i) d[i] = laid_out_like(in[i], in[i].size(-1));
    kernels::attention_backward(array(d[0]), array(d[1]), array(d[2]), array(pass.grad()), array(in[0]), array(in[1]),
                                array(in[2]), array_or_none(pass.saved(3)), array_or_none(dropout_key), parameters);
    for (std::size_t i = 0; i < d.size(); ++i) pass.give(i, std::move(d[i]));
  }

  Tensor composite(TensorList in) const {
    Tensor scores = matmul(in[0], in[1].transpose(-1, -2)) * parameters.scale;
    if (in[3].defined()) scores = scores + in[3];
    if (parameters.is_causal)
      scores = scores.masked_fill(ones({in[0].size(-2), in[1].size(-2)}, {.dtype = boolean}).triu(1), -INFINITY);
    const Tensor all_masked = (scores == -INFINITY).all(-1, true);
    const Tensor weights = softmax(scores.masked_fill(all_masked, 0), -1).masked_fill(all_masked, 0);
    return matmul(apply_dropout(weights, dropout_key, parameters.dropout_p), in[2]);
  }
};

constexpr const char* attention_op = "scaled_dot_product_attention";

/// `shape` with other last two sizes.
Shape with_matrix(Shape shape, Size rows, Size columns) {
  shape[-2] = rows;
  shape[-1] = columns;
  return shape;
}

Tensor additive_mask(const Tensor& mask, const Shape& scores, DType dtype) {
  if (!mask.defined()) return mask;
  if (mask.dtype() != boolean && !mask.is_floating_point()) {
    fail("{}: the mask is {}, not bool or floating-point", attention_op, mask.dtype());
  }
  if (!broadcasts_to(mask.shape(), scores)) {
    fail("{}: the mask {} does not broadcast to the scores' shape {}", attention_op, mask.shape(), scores);
  }
  return (mask.dtype() == boolean ? where(mask, 0, as_tensor(-INFINITY, dtype)) : mask.to(dtype))
      .contiguous()
      .expand(scores);
}

/// The keys or the values with one head for each of the query's.
Tensor share_heads(const Tensor& query, const Tensor& x) {
  if (query.dim() < 3 || x.dim() < 3 || x.size(-3) == 0 || query.size(-3) % x.size(-3) != 0) {
    fail("{}: with enable_gqa, the heads of {} must divide those of the query {}", attention_op, x.shape(),
         query.shape());
  }
  Shape shared = x.shape();
  shared.insert(x.dim() - 2, query.size(-3) / x.size(-3));
  return x.unsqueeze(-3).expand(shared).flatten(-4, -3);
}

/// Whether the call is a step of generation with grouped heads: one query, which attends to all keys.
bool has_one_query_for_shared_heads(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  if (!options.enable_gqa || options.is_causal || options.attn_mask.defined() || options.dropout_p != 0) return false;
  if (query.dim() < 3 || key.dim() < 3 || value.dim() < 3 || query.numel() == 0 || key.size(-3) == 0) return false;
  return query.size(-2) == 1 && key.size(-3) == value.size(-3) && query.size(-3) % key.size(-3) == 0;
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const OpScope scope("attention");
  const DType dtype = common_floating_dtype(attention_op, query, {key, value});
  if (query.dim() < 2 || array(attention_op, key).dim() < 2 || array(attention_op, value).dim() < 2 ||
      query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    fail("{}: query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]", attention_op,
         query.shape(), key.shape(), value.shape());
  }
  if (has_one_query_for_shared_heads(query, key, value, options)) {
    // The heads that share keys are taken as the rows of one head. A cache is then not copied for each of them.
    const Tensor rows = query.squeeze(-2).unflatten(-2, {key.size(-3), -1});
    return scaled_dot_product_attention(rows, key, value, {.scale = options.scale}).flatten(-3, -2).unsqueeze(-2);
  }
  const std::array inputs{query, options.enable_gqa ? share_heads(query, key) : key,
                          options.enable_gqa ? share_heads(query, value) : value};
  Shape batch;
  for (const Tensor& x : inputs) batch = broadcast_shapes(attention_op, batch, with_matrix(x.shape(), 1, 1));
  const auto prepared = [&](const Tensor& x) {
    const Shape shape = with_matrix(batch, x.size(-2), x.size(-1));
    return shape == x.shape() ? x : x.expand(shape);
  };
  const Tensor mask =
      additive_mask(options.attn_mask, with_matrix(batch, query.size(-2), key.size(-2)), compute_type(dtype));
  const double scale = options.scale.value_or(1 / std::sqrt(std::max<double>(static_cast<double>(query.size(-1)), 1)));
  const AttentionOp op{{scale, options.is_causal, options.dropout_p},
                       draw_dropout_key(attention_op, options.dropout_p)};
  return fused("attention", op, {prepared(inputs[0]), prepared(inputs[1]), prepared(inputs[2]), mask});
}

}  // namespace xgrad::nn
