#pragma once

#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/kernels/simd/product.hpp>

namespace xgrad::detail {

/// Computes a product of float or double matrices, on several threads if it is large.
template <class T>
void multiply(const Product<T>& product);

/// `product` with the bfloat16 matrix `b` for its right factor, if the processor has a faster way for that than floats
/// and `product.a` holds only bfloat16 values. It says whether it did. The start's column step must be 1.
bool multiply_in_bfloat16(const Product<float>& product, const Array& b);

/// The right factor of many products. If `rows` of left factors will pass it in all, and that pays, it is copied once
/// into the strips that the kernel would otherwise make each time.
template <class T>
class RightFactor {
 public:
  RightFactor(Matrix<T> b, std::int64_t k, std::int64_t n, std::int64_t rows);
  /// `out = start + a b`, for `a` of `m` rows and contiguous rows of `out`.
  void multiply(std::int64_t m, Matrix<T> a, T* out, Matrix<T> start) const;

 private:
  Matrix<T> b_;
  std::int64_t k_, n_;
  Array strips_;
};

/// The last two dimensions of an array.
template <class T>
Matrix<T> last_matrix(const Array& x) {
  return {x.as<T>(), x.strides[-2], x.strides[-1]};
}

/// Matrix number `index` of a batch of matrices, to whose `shape` the leading dimensions of `x` broadcast.
template <class T>
Matrix<T> batch_matrix(const Array& x, const Shape& shape, std::int64_t index) {
  Matrix<T> matrix = last_matrix<T>(x);
  for (std::int64_t dim = -3; dim >= -x.dim(); index /= shape[dim--]) {
    if (x.shape[dim] != 1) matrix.data += index % shape[dim] * x.strides[dim];
  }
  return matrix;
}

/// The grain for items that each take `multiplications`.
constexpr std::int64_t grain_for_products(std::int64_t multiplications) {
  constexpr std::int64_t worth_a_thread = 1 << 18;
  return multiplications >= worth_a_thread ? 1 : worth_a_thread / (multiplications > 0 ? multiplications : 1);
}

}  // namespace xgrad::detail
