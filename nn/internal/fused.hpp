#pragma once

#include <string_view>
#include <xgrad/autograd/tensor.hpp>

// The fused cores of functions that are otherwise made of ordinary ops. Their callers check the shapes.

namespace xgrad::detail {

enum class Reduction : std::uint8_t { none, mean, sum };
/// "none", "mean" or "sum". Any other name is an error.
Reduction reduction_named(const char* op, std::string_view name);

/// The cross-entropy of logits [N, C] with int64 or int32 class indices [N], whose range it checks. `weight` is [C]
/// in the logits' dtype, or undefined.
Tensor class_cross_entropy(const char* op, const Tensor& logits, const Tensor& target, const Tensor& weight,
                           std::int64_t ignore_index, double label_smoothing, Reduction reduction);

/// One LSTM step, from the gates i, f, g, o before their activations, [B, 4H], and the cell state [B, H]. The result
/// is [2, B, H]: the next hidden state and the next cell state.
Tensor lstm_cell(const Tensor& gates, const Tensor& c);

}  // namespace xgrad::detail
