#pragma once

// Decompositions and solutions for batches of matrices, by LAPACK and BLAS. All arrays share float32 or float64 unless
// it says so. Inputs have any strides, and outputs are contiguous. Any thread may call them, a worker too.
//
// `op` is a string literal that starts the error about a matrix's values, which names its index in the batch.
// To `eigh`, `svd` and `lstsq`, an element that is not finite is such an error.

#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::detail {

/// The part of a square matrix that is read.
struct Triangle {
  bool upper = false;
  /// The diagonal counts as ones.
  bool unit = false;
};

namespace kernels {

/// The Cholesky factor, from the lower triangle. A matrix that is not positive definite is an error.
extern const Kernel<void(Output lower, const Array& a, const char* op)> cholesky;
/// `P a = L U`. `factors` gets the transpose of both triangles, `pivots` [..., 1, n] LAPACK's int32 row swaps, and
/// `sign` the determinant of P. A singular matrix is an error unless `op` is null.
extern const Kernel<void(Output factors, Output pivots, Output sign, const Array& a, const char* op)> lu_factor;
/// `a = Q R`, reduced or complete as the shapes say. `q` may be `no_array`.
extern const Kernel<void(Output q, Output r, const Array& a)> qr;
/// The ascending eigenvalues of symmetric matrices, from the lower triangle. `vectors` gets columns, or is `no_array`.
extern const Kernel<void(Output values, Output vectors, const Array& a, const char* op)> eigh;
/// `a = U diag(s) Vh`, reduced or full as the shapes say. `u` and `vh` may both be `no_array`.
extern const Kernel<void(Output u, Output s, Output vh, const Array& a, const char* op)> svd;
/// The shortest least-squares solution of `a x = b` and the int64 rank, by a QR with pivoting. The batches are equal.
extern const Kernel<void(Output x, Output rank, const Array& a, const Array& b, double rcond, const char* op)> lstsq;

/// The `x` of `a x = b`. The batches broadcast to that of `x`.
extern const Kernel<void(Output x, const Array& a, const Array& b, Triangle triangle)> solve_triangular;
/// The same from the results of `lu_factor`, for `a` or its transpose.
extern const Kernel<void(Output x, const Array& factors, const Array& pivots, const Array& b, bool transposed)>
    lu_solve;
/// The matrix exponential. That of a matrix that is not finite is all NaN.
extern const Kernel<void(Output y, const Array& a)> matrix_exp;

}  // namespace kernels

}  // namespace xgrad::detail
