#include <algorithm>
#include <cassert>
#include <climits>
#include <complex>
#include <optional>
#include <xgrad/tensor/kernels/cpu/blas.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/threads.hpp>

// xtensor-blas's own level, without its array front end, which allocates and cannot accumulate.
#define WITH_OPENBLAS
#include <xtensor-blas/xblas_config.hpp>
// clang-format off
#include <xflens/cxxblas/cxxblas.cxx>  // NOLINT(bugprone-suspicious-include)
// clang-format on

namespace xgrad::detail {
namespace {

struct BlasLayout {
  cxxblas::Transpose transpose;
  int step;
};

/// How BLAS can read the matrix in place, if it can.
template <class T>
std::optional<BlasLayout> blas_layout(const Matrix<T>& x, std::int64_t rows, std::int64_t columns) {
  if (std::max({rows, columns, x.row_step, x.column_step}) > INT_MAX) return {};
  if (x.column_step == 1 && x.row_step >= columns) return {{cxxblas::NoTrans, static_cast<int>(x.row_step)}};
  if (x.row_step == 1 && x.column_step >= rows) return {{cxxblas::Trans, static_cast<int>(x.column_step)}};
  return {};
}

template <class T>
void write_start(const Product<T>& p) {
  if (p.start.data == p.out) return;
  for (std::int64_t row = 0; row < p.m; ++row) {
    const T* start = p.start.from(row, 0).data;
    if (start != nullptr && p.start.column_step == 1) {
      std::copy_n(start, p.n, p.out + row * p.out_step);
    } else {
      std::fill_n(p.out + row * p.out_step, p.n, start != nullptr ? *start : T{0});
    }
  }
}

template <class T>
bool multiply_with_blas(const Product<T>& p) {
  const auto a = blas_layout(p.a, p.m, p.k);
  const auto b = blas_layout(p.b, p.k, p.n);
  if (!a || !b || p.out_step > INT_MAX) return false;
  const BlasGuard guard;
  const bool has_start = p.start.data != nullptr;
  if (has_start) write_start(p);
  // Unless both factors have exactly the type T, this call falls back to xtensor-blas's slow loops.
  cxxblas::gemm<int>(cxxblas::RowMajor, a->transpose, b->transpose, static_cast<int>(p.m), static_cast<int>(p.n),
                     static_cast<int>(p.k), T{1}, p.a.data, a->step, p.b.data, b->step, has_start ? T{1} : T{0}, p.out,
                     static_cast<int>(p.out_step));
  return true;
}

/// BLAS copies both matrices first, which pays once each number is used often and the product outgrows the cache.
template <class T>
bool suits_blas(const Product<T>& p) {
  const std::int64_t least = std::min({p.m, p.n, p.k});
  if (least < 8 || !BlasGuard::is_concurrent()) return false;
  if (simd_target() == SimdTarget::portable) return true;
  return least >= (simd_target() == SimdTarget::avx2 ? 512 : 192) && p.m * p.n * p.k >= (std::int64_t{1} << 26);
}

template <class T>
void multiply_here(const Product<T>& p) {
  if (!suits_blas(p) || !multiply_with_blas(p)) product_loops.of<T>().multiply(p);
}

/// The grain for strips of one product's result, each `width` by `length`. They share their inputs, which must travel
/// between the cores, so they need four times the work of separate products to pay. A thin product waits for memory,
/// and costs as much as one of 16 rows.
std::int64_t grain_for_strips(std::int64_t width, std::int64_t length, std::int64_t k) {
  return grain_for_products(width / 4 * std::max<std::int64_t>(length, 16) * k);
}

}  // namespace

template <class T>
void multiply(const Product<T>& product) {
  const Product<T>& p = product;
  if (p.m == 0 || p.n == 0) return;
  if (p.k == 0) return write_start(p);
  // A column that is no run of long dot products fills the registers better as a row.
  if (p.n == 1 && p.m >= 16 && p.out_step == 1 && (p.k < 16 || p.a.column_step != 1) && p.start.row_step <= 1) {
    return multiply<T>({1, p.m, p.k, p.b.t(), p.a.t(), p.out, p.m, p.start.t()});
  }
  const bool by_rows = p.m >= p.n;
  const std::int64_t length = by_rows ? p.m : p.n;
  const std::int64_t unit = by_rows ? 4 : 16;
  const std::int64_t grain = grain_for_strips(unit, by_rows ? p.n : p.m, p.k);
  parallel_for((length + unit - 1) / unit, grain, [&](std::int64_t begin, std::int64_t end) {
    const std::int64_t row = by_rows ? begin * unit : 0;
    const std::int64_t column = by_rows ? 0 : begin * unit;
    const std::int64_t size = std::min(end * unit, length) - begin * unit;
    multiply_here<T>({by_rows ? size : p.m, by_rows ? p.n : size, p.k, p.a.from(row, 0), p.b.from(0, column),
                      p.out + row * p.out_step + column, p.out_step, p.start.from(row, column)});
  });
}

template <class T>
RightFactor<T>::RightFactor(Matrix<T> b, std::int64_t k, std::int64_t n, std::int64_t rows) : b_(b), k_(k), n_(n) {
  if (rows < 32 || k == 0 || simd_target() == SimdTarget::portable) return;
  const std::int64_t width = product_loops.of<T>().panel_width;
  strips_ = Array({(n + width - 1) / width, k, width}, dtype_of<T>);
  for (std::int64_t column = 0; column < n; column += width) {
    product_loops.of<T>().copy(strips_.as<T>() + column * k, width, b.from(0, column), k, std::min(width, n - column));
  }
}

template <class T>
void RightFactor<T>::multiply(std::int64_t m, Matrix<T> a, T* out, Matrix<T> start) const {
  if (!strips_.storage) return detail::multiply<T>({m, n_, k_, a, b_, out, n_, start});
  const std::int64_t width = strips_.shape[2];
  const std::int64_t grain = grain_for_strips(width, m, k_);
  parallel_for(m > 0 ? strips_.shape[0] : 0, grain, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t column = begin * width; column < end * width; column += width) {
      const Matrix<T> strip{strips_.as<T>() + column * k_, width, 1};
      product_loops.of<T>().multiply(
          {m, std::min(width, n_ - column), k_, a, strip, out + column, n_, start.from(0, column)});
    }
  });
}

template class RightFactor<float>;
template class RightFactor<double>;
template void multiply(const Product<float>& product);
template void multiply(const Product<double>& product);

}  // namespace xgrad::detail
