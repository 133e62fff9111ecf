#pragma once

#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/linalg.hpp>

// What the ops of `linalg` share.

namespace xgrad::detail {

/// Throws unless `a` is float32 or float64 matrices.
inline void check_matrices(const char* op, const Tensor& a) {
  if (array(op, a).dim() < 2) fail("{}: expected at least 2 dimensions, but the shape is {}", op, a.shape());
  if (a.dtype() < float32) fail("{}: expected float32 or float64, but the matrix is {}", op, a.dtype());
}

/// The same for square ones.
inline void check_square(const char* op, const Tensor& a) {
  check_matrices(op, a);
  if (a.size(-1) != a.size(-2)) fail("{}: expected square matrices, but the shape is {}", op, a.shape());
}

/// The shape of `a` with `sizes` in place of its last two dimensions.
inline Shape batch_shape(const Tensor& a, const Shape& sizes = {}) {
  Shape shape;
  for (std::int64_t dim = 0; dim < a.dim() - 2; ++dim) shape.push_back(a.size(dim));
  for (const std::int64_t size : sizes) shape.push_back(size);
  return shape;
}

/// A kernel's output of that shape, in the dtype of `a`.
inline Tensor make_batch(const Tensor& a, const Shape& sizes) { return make_tensor(batch_shape(a, sizes), a.dtype()); }

/// An identity for each matrix of `a`, as a view of one.
inline Tensor identities(const Tensor& a, std::int64_t n) {
  return eye(n, {.dtype = a.dtype()}).expand(batch_shape(a, {n, n}));
}

inline double epsilon(DType dtype) { return dtype == float64 ? 0x1p-52 : 0x1p-23; }

}  // namespace xgrad::detail
