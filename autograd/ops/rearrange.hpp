#pragma once

#include <string>
#include <xgrad/autograd/ops/arguments.hpp>

// Ops that copy elements into a new, contiguous tensor.

namespace xgrad {

/// A copy, through which gradients flow.
Tensor clone(const Tensor& x);
/// `x` itself if it is contiguous, or else a copy.
Tensor contiguous(const Tensor& x);
/// `x` itself if it has the dtype, or else a converted copy.
Tensor to(const Tensor& x, DType dtype);

/// Joins tensors along an existing dimension.
Tensor cat(TensorList tensors, std::int64_t dim = 0);
/// Joins tensors of one shape along a new dimension.
Tensor stack(TensorList tensors, std::int64_t dim = 0);
/// Tiles the whole tensor `repeats[i]` times along each dimension.
Tensor repeat(const Tensor& x, const Shape& repeats);
/// Repeats each slice along `dim`, or each element, a number of times or as often as a vector of counts says.
Tensor repeat_interleave(const Tensor& x, Operand repeats, std::optional<std::int64_t> dim = {});
/// Reverses the order along `dims`.
Tensor flip(const Tensor& x, const Dims& dims);
/// Moves elements `shift` places along `dim`, wrapping around.
Tensor roll(const Tensor& x, std::int64_t shift, std::int64_t dim);
/// The last two dimensions with zeros above the `diagonal`-th diagonal.
Tensor tril(const Tensor& x, std::int64_t diagonal = 0);
/// The last two dimensions with zeros below the `diagonal`-th diagonal.
Tensor triu(const Tensor& x, std::int64_t diagonal = 0);
/// Zeros, with the last dimension of `x` on a diagonal of two new dimensions: the reverse of `diagonal`.
Tensor diag_embed(const Tensor& x, std::int64_t offset = 0, std::int64_t dim1 = -2, std::int64_t dim2 = -1);
/// The matrix with a vector on a diagonal, or that diagonal of a matrix.
Tensor diag(const Tensor& x, std::int64_t diagonal = 0);

/// The keyword arguments of `pad`.
struct PadOptions {
  /// "constant", "reflect", "replicate" or "circular".
  std::string mode = "constant";
  double value = 0;
};
/// Pads by (before, after) pairs, starting from the last dimension. A negative amount crops.
Tensor pad(const Tensor& x, const std::vector<std::int64_t>& amounts, const PadOptions& options = {});

}  // namespace xgrad
