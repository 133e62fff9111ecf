#pragma once

#include <string_view>
#include <xgrad/autograd/tensor.hpp>

// What several functions and layers are built on. Their callers check the shapes.

namespace xgrad::detail {

enum class Reduction : std::uint8_t { none, mean, sum };
/// "none", "mean" or "sum". Any other name is an error.
Reduction reduction_named(const char* op, std::string_view name);

inline Tensor reduced(const Tensor& losses, Reduction reduction) {
  return reduction == Reduction::none ? losses : reduction == Reduction::mean ? losses.mean() : losses.sum();
}

/// A vector as a view that broadcasts along dimension `dim` of a tensor with `rank` dimensions.
inline Tensor along_dim(Tensor vector, std::int64_t dim, std::int64_t rank) {
  while (vector.dim() < rank - dim) vector = vector.unsqueeze(-1);
  return vector;
}

/// `max(x, least)` with the gradient of `x` itself, as PyTorch keeps a divisor away from 0.
inline Tensor raised_to(const Tensor& x, double least) {
  Tensor y = x.clone();
  y.detach().clamp_(least);
  return y;
}

/// The cross-entropy of logits [N, C] with int64 or int32 class indices [N], whose range it checks. `weight` is [C]
/// in the logits' dtype, or undefined.
Tensor class_cross_entropy(const char* op, const Tensor& logits, const Tensor& target, const Tensor& weight,
                           std::int64_t ignore_index, double label_smoothing, Reduction reduction);

/// Checks the probability, and unless it is 0 draws the key of a mask from the default generator.
Tensor draw_dropout_key(const char* op, double probability);
/// Dropout with the mask of a key.
Tensor apply_dropout(const Tensor& x, const Tensor& key, double probability);

/// True for "relu" and false for "tanh". Anything else is an error.
bool is_relu(const char* layer, const std::string& nonlinearity);

/// An LSTM's walk over `x` of [L, N, inputs], with L above 0, from `h` and `c` of [N, H]. The bias is the sum of the
/// layer's two, or undefined. The result is [L + 1, N, H]: the hidden state at each step, and then the last cell state.
Tensor lstm_sequence(const Tensor& x, const Tensor& h, const Tensor& c, const Tensor& w_ih, const Tensor& w_hh,
                     const Tensor& bias, bool reverse);

/// The same for a GRU, whose result is [L, N, H].
Tensor gru_sequence(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih,
                    const Tensor& b_hh, bool reverse);

}  // namespace xgrad::detail
