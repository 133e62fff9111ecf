#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

/// The keyword arguments of `scaled_dot_product_attention`.
struct AttentionOptions {
  /// Broadcast to [..., L, S]. A boolean mask is true where a query may attend; a float one is added to the scores.
  Tensor attn_mask{};
  double dropout_p = 0;
  /// Query `i` attends to keys 0 to `i` only. With a mask, both apply.
  bool is_causal = false;
  /// Unset, it is `1 / sqrt(E)`.
  std::optional<double> scale{};
  /// Lets the keys and values have fewer heads (dimension -3), each shared by a run of query heads.
  bool enable_gqa = false;
};
/// `softmax(query @ key^T * scale + mask) @ value`, from [..., L, E], [..., S, E] and [..., S, V] to [..., L, V].
/// A fully masked row is 0, and so are its gradients.
Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options = {});

}  // namespace xgrad::nn
