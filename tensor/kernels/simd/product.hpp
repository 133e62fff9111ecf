#pragma once

#include <xgrad/tensor/internal/cast.hpp>
#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

/// A matrix in memory, without its sizes. A step of 0 repeats a row or a column.
template <class T>
struct Matrix {
  const T* data = nullptr;
  std::int64_t row_step = 0;
  std::int64_t column_step = 0;

  Matrix t() const { return {data, column_step, row_step}; }
  /// The part that starts at a row and a column.
  Matrix from(std::int64_t row, std::int64_t column) const {
    return {data != nullptr ? data + row * row_step + column * column_step : nullptr, row_step, column_step};
  }
};

/// `out = start + a b`, for `a` of [m, k] and `b` of [k, n].
template <class T>
struct Product {
  std::int64_t m, n, k;
  Matrix<T> a, b;
  T* out;
  std::int64_t out_step;
  /// Null for zeros, a repeated row or column for a bias, or `out` itself. Its column step is 0 or 1.
  Matrix<T> start{};

  /// The same product, added to what `out` holds if `accumulate` is true.
  Product adding(bool accumulate = true) const {
    Product result = *this;
    if (accumulate) result.start = {out, out_step, 1};
    return result;
  }
};

template <class T>
struct ProductLoops {
  /// On the calling thread, for any steps, with `m`, `n` and `k` above 0.
  void (*multiply)(const Product<T>& product);
  /// Copies a matrix into contiguous rows that lie `out_step` apart. It is fast for a transposed one too.
  void (*copy)(T* out, std::int64_t out_step, Matrix<T> from, std::int64_t rows, std::int64_t columns);
  /// For float: the same for a few contiguous rows of `a` and contiguous columns of `b`, whose elements have the 16-bit
  /// `dtype`, and are widened in registers. `product.b.data` is unused, and `k` is a multiple of 16.
  void (*multiply_narrow)(const Product<T>& product, const std::uint16_t* b, DType dtype);
  /// The columns of `b` that `multiply` takes at a time.
  std::int64_t panel_width;
};

extern const SimdFamily<ProductLoops> product_loops;

}  // namespace xgrad::detail
