#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

namespace xgrad {

/// The matrix product, [..., m, k] by [..., k, n], with the leading dimensions broadcast. A vector on the left is a
/// row and on the right a column, and that dimension leaves the result.
Tensor matmul(const Tensor& a, const Tensor& b);
/// `matmul` that takes only two matrices.
Tensor mm(const Tensor& a, const Tensor& b);
/// `matmul` that takes only two batches of as many matrices.
Tensor bmm(const Tensor& a, const Tensor& b);
/// `matmul` that takes only a matrix and a vector.
Tensor mv(const Tensor& a, const Tensor& b);
/// `matmul` that takes only two vectors.
Tensor dot(const Tensor& a, const Tensor& b);
/// The matrix `a[i] * b[j]` of two vectors.
Tensor outer(const Tensor& a, const Tensor& b);

}  // namespace xgrad
