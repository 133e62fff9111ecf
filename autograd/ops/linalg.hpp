#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

namespace xgrad {

/// The matrix product, [..., m, k] by [..., k, n], with the leading dimensions broadcast. A vector on the left is a
/// row and on the right a column, and that dimension leaves the result. It covers `mm`, `bmm`, `mv` and `dot`.
Tensor matmul(const Tensor& a, const Tensor& b);
/// The matrix `a[i] * b[j]` of two vectors.
Tensor outer(const Tensor& a, const Tensor& b);

}  // namespace xgrad
