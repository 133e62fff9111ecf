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
/// The keyword arguments of `addmm` and `baddbmm`.
struct AddmmOptions {
  Scalar beta = 1;
  Scalar alpha = 1;
};
/// `beta * x + alpha * mm(a, b)`, and the same with `bmm`. If `beta` is 0, a NaN in `x` does not count.
Tensor addmm(const Tensor& x, const Tensor& a, const Tensor& b, const AddmmOptions& options = {});
Tensor baddbmm(const Tensor& x, const Tensor& a, const Tensor& b, const AddmmOptions& options = {});
/// `matmul` that takes only a matrix and a vector.
Tensor mv(const Tensor& a, const Tensor& b);
/// `matmul` that takes only two vectors.
Tensor dot(const Tensor& a, const Tensor& b);
/// The matrix `a[i] * b[j]` of two vectors.
Tensor outer(const Tensor& a, const Tensor& b);
/// The Kronecker product: a block `a[i][j] * b` for each element of `a`, in up to 4 dimensions.
Tensor kron(const Tensor& a, const Tensor& b);
/// The sum of a matrix's diagonal.
Tensor trace(const Tensor& x);

/// Sums of products in Einstein's notation, such as "bij,bjk->bik". "..." stands for dimensions that broadcast. Without
/// "->" the result has those, and then the letters that appear once, in alphabetical order.
Tensor einsum(std::string_view equation, TensorList operands);
/// Sums the products over the last `dims` dimensions of `a` and the first of `b`, or over those that are listed.
Tensor tensordot(const Tensor& a, const Tensor& b, std::int64_t dims = 2);
Tensor tensordot(const Tensor& a, const Tensor& b, const Dims& dims_a, const Dims& dims_b);

}  // namespace xgrad
