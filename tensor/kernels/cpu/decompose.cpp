#include <algorithm>
#include <cassert>
#include <climits>
#include <cmath>
#include <complex>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/kernels/cpu/blas.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/linalg.hpp>
#include <xgrad/tensor/kernels/product.hpp>
#include <xgrad/tensor/threads.hpp>

// xtensor-blas's own level, without its array front end, which has no batches and hides which matrix failed.
#define WITH_OPENBLAS
#include <xtensor-blas/xblas_config.hpp>
// clang-format off
#include <xflens/cxxblas/cxxblas.cxx>      // NOLINT(bugprone-suspicious-include)
#include <xflens/cxxlapack/cxxlapack.cxx>  // NOLINT(bugprone-suspicious-include)
// clang-format on

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

Array transposed(const Array& x) {
  Shape shape = x.shape, strides = x.strides;
  std::swap(shape[-1], shape[-2]);
  std::swap(strides[-1], strides[-2]);
  return {x, shape, strides};
}

/// New matrices as LAPACK takes them, column after column, in the batch and the dtype of `like`.
Array by_columns(const Array& like, Size rows, Size columns) {
  Shape shape = like.shape;
  shape[-2] = columns;
  shape[-1] = rows;
  return transposed(Array(shape, like.dtype));
}
Array copy_by_columns(const Array& a) { return transposed(copy_of(transposed(a), a.dtype)); }

int rows_of(const Array& a) { return static_cast<int>(a.shape[-2]); }
int columns_of(const Array& a) { return static_cast<int>(a.shape[-1]); }

/// Matrix `i` of a batch that has no gaps.
template <class T>
T* matrix(const Array& batch, Size i) {
  return batch.as<T>() + i * batch.shape[-2] * batch.shape[-1];
}

/// The scratch memory of a LAPACK routine, which says how much it wants when called with a size of -1.
template <class T>
class Workspace {
 public:
  int run(const auto& routine) {
    if (memory_.empty()) {
      T wanted = 0;
      routine(&wanted, -1);
      // A large size may have been rounded down to a float.
      memory_.resize(static_cast<std::size_t>(wanted * 1.000001) + 1);
    }
    return routine(memory_.data(), static_cast<int>(memory_.size()));
  }

 private:
  std::vector<T> memory_;
};

/// A status beside LAPACK's own, which are positive.
constexpr int not_finite = -1;
template <class T>
bool all_finite(const T* values, Size count) {
  return std::all_of(values, values + count, [](T value) { return std::isfinite(value); });
}

/// Calls `body(i)` for each matrix of `a`. Each thread has its own copy of `body`, and so of the memory that it
/// captures. The first status that is not 0 is an error, which `fault` describes.
template <class Body>
void for_matrices(const char* op, const Array& a, const char* fault, const Body& body) {
  if (a.numel == 0) return;
  const Size m = a.shape[-2], n = a.shape[-1];
  // The SVD's workspace is a few times the matrix.
  if (m * n > INT_MAX / 5) fail("{}: a matrix of {} by {} is more than LAPACK can index", op, m, n);
  PoolVector<int> statuses(a.numel / (m * n));
  parallel_for(std::ssize(statuses), grain_for_products(4 * m * n * std::min(m, n) + 4096), [&](Size begin, Size end) {
    Body own = body;
    const BlasGuard guard;
    for (Size i = begin; i < end; ++i) statuses[i] = own(i);
  });
  const auto failed = std::ranges::find_if(statuses, [](int status) { return status != 0; });
  if (failed == statuses.end()) return;
  fail("{}: {} of shape {} {}", op, a.dim() > 2 ? message("batch element {}", failed - statuses.begin()) : "the matrix",
       a.shape, message(*failed == not_finite ? "has non-finite values (NaN or infinity)" : fault, *failed));
}

void run_cholesky(Output lower, const Array& a, const char* op) {
  copy(lower, a);
  const int n = rows_of(a);
  visit_real(a.dtype, [&]<class T>() {
    for_matrices(op, a, "is not positive-definite: its leading minor of order {} is not positive", [&](Size i) {
      // To LAPACK our lower triangle is the upper one.
      T* factor = matrix<T>(lower, i);
      const int status = cxxlapack::potrf<int>('U', n, factor, n);
      // OpenBLAS lets a NaN pass, which then reaches the last element.
      return std::isnan(factor[n * n - 1]) ? not_finite : status;
    });
  });
  kernels::keep_triangle(lower, 0, /*lower=*/true);
}

void run_lu_factor(Output factors, Output pivots, Output sign, const Array& a, const char* op) {
  copy(factors, transposed(a));
  fill(sign, 1);
  const int n = rows_of(a);
  visit_real(a.dtype, [&]<class T>() {
    for_matrices(op != nullptr ? op : "det", a, "is singular: pivot {} of its LU factorization is 0", [&](Size i) {
      int* swaps = matrix<int>(pivots, i);
      const int status = cxxlapack::getrf<int>(n, n, matrix<T>(factors, i), n, swaps);
      for (int row = 0; row < n; ++row) sign->as<T>()[i] *= swaps[row] == row + 1 ? 1 : -1;
      return op != nullptr ? status : 0;
    });
  });
}

void run_qr(Output q, Output r, const Array& a) {
  const int m = rows_of(a), n = columns_of(a), k = std::min(m, n), q_columns = rows_of(r);
  const Array work = by_columns(a, m, std::max(n, q_columns)), scales = by_columns(a, k, 1);
  const Array factors = narrowed(work, a.dim() - 1, 0, n);
  copy(factors, a);
  visit_real(a.dtype, [&]<class T>() {
    for_matrices("qr", a, "", [&, space = Workspace<T>()](Size i) mutable {
      return space.run([&](T* memory, int size) {
        return cxxlapack::geqrf<int>(m, n, matrix<T>(work, i), m, matrix<T>(scales, i), memory, size);
      });
    });
    copy(r, narrowed(factors, a.dim() - 2, 0, q_columns));
    kernels::keep_triangle(r, 0, /*lower=*/false);
    if (!q->storage) return;
    for_matrices("qr", q, "", [&, space = Workspace<T>()](Size i) mutable {
      return space.run([&](T* memory, int size) {
        return cxxlapack::orgqr<int>(m, q_columns, k, matrix<T>(work, i), m, matrix<T>(scales, i), memory, size);
      });
    });
    copy(q, narrowed(work, a.dim() - 1, 0, q_columns));
  });
}

void run_orthonormalize(Output q, const Array& a) {
  const Size n = a.shape[1];
  const Array r({n, n}, float64), is_negative({n}, boolean), negated(q->shape, float64);
  run_qr(q, r, dense(a, float64));
  kernels::apply(Op::lt, float64, is_negative, {Array(r, {n}, {n + 1}), 0});
  kernels::apply(Op::neg, float64, negated, {*q});
  kernels::apply(Op::where, float64, q, {is_negative, negated, *q});
}

void run_eigh(Output values, Output vectors, const Array& a, const char* op) {
  const Array work = copy_by_columns(a);
  kernels::keep_triangle(transposed(work), 0, /*lower=*/false);
  const int n = rows_of(a);
  visit_real(a.dtype, [&]<class T>() {
    for_matrices(op, a, "did not converge",
                 [&, space = Workspace<T>(), ints = std::vector<int>(5 * n + 3)](Size i) mutable {
                   if (!all_finite(matrix<T>(work, i), n * n)) return not_finite;
                   return space.run([&](T* memory, int size) {
                     return cxxlapack::syevd<int>(vectors->storage ? 'V' : 'N', 'L', n, matrix<T>(work, i), n,
                                                  values->as<T>() + i * n, memory, size, ints.data(), 5 * n + 3);
                   });
                 });
  });
  if (vectors->storage) copy(vectors, work);
}

void run_svd(Output u, Output s, Output vh, const Array& a, const char* op) {
  const int m = rows_of(a), n = columns_of(a), k = std::min(m, n);
  const char job = !u->storage ? 'N' : columns_of(u) > k || rows_of(vh) > k ? 'A' : 'S';
  const Array work = copy_by_columns(a);
  const Array left = by_columns(a, m, job == 'N' ? 0 : columns_of(u)),
              right = by_columns(a, job == 'N' ? 1 : rows_of(vh), n);
  if (Size{m} * columns_of(left) > INT_MAX || Size{n} * rows_of(right) > INT_MAX) {
    fail("{}: the full matrices of {} are more than LAPACK can index", op, a.shape);
  }
  visit_real(a.dtype, [&]<class T>() {
    for_matrices(
        op, a, "did not converge", [&, space = Workspace<T>(), ints = std::vector<int>(8 * k)](Size i) mutable {
          if (!all_finite(matrix<T>(work, i), m * n)) return not_finite;
          return space.run([&](T* memory, int size) {
            return cxxlapack::gesdd<int>(job, m, n, matrix<T>(work, i), m, s->as<T>() + i * k, matrix<T>(left, i), m,
                                         matrix<T>(right, i), rows_of(right), memory, size, ints.data());
          });
        });
  });
  if (job == 'N' || a.numel == 0) return;
  copy(u, left);
  copy(vh, right);
}

void run_lstsq(Output x, Output rank, const Array& a, const Array& b, double rcond, const char* op) {
  const int m = rows_of(a), n = columns_of(a), k = columns_of(b);
  // The solutions take the place of the right sides. Without any, LAPACK would not find the rank.
  const Array work = copy_by_columns(a), sides = by_columns(b, std::max(m, n), std::max(k, 1));
  const Array given = narrowed(sides, b.dim() - 1, 0, k);
  fill(rank, 0);
  fill(sides, 0);
  copy(narrowed(given, b.dim() - 2, 0, m), b);
  visit_real(a.dtype, [&]<class T>() {
    for_matrices(op, a, "", [&, space = Workspace<T>(), order = std::vector<int>()](Size i) mutable {
      if (!all_finite(matrix<T>(work, i), m * n)) return not_finite;
      order.assign(n, 0);
      return space.run([&](T* memory, int size) {
        int found = 0;
        cxxlapack::gelsy<int>(m, n, columns_of(sides), matrix<T>(work, i), m, matrix<T>(sides, i), rows_of(sides),
                              order.data(), static_cast<T>(rcond), found, memory, size);
        rank->as<Size>()[i] = found;
        return 0;
      });
    });
  });
  copy(x, narrowed(given, b.dim() - 2, 0, n));
}

/// Calls `solve(i, first column, columns)` until all of `x` is covered. Threads share the batch, or else the columns.
void for_right_sides(const Array& x, const auto& solve) {
  if (x.numel == 0) return;
  const Size n = x.shape[-2], k = x.shape[-1], count = x.numel / (n * k);
  if (n * k > INT_MAX) fail("solve: a matrix of {} by {} is more than LAPACK can index", n, k);
  const Size strips = std::clamp<Size>(get_num_threads() / count, 1, (k + 31) / 32);
  parallel_for(count * strips, grain_for_products(n * n * k / strips + 4096), [&](Size begin, Size end) {
    const BlasGuard guard;
    for (Size item = begin; item < end; ++item) {
      const Size first = item % strips * k / strips, last = (item % strips + 1) * k / strips;
      solve(item / strips, first, static_cast<int>(last - first));
    }
  });
}

void run_solve_triangular(Output x, const Array& a, const Array& b, Triangle triangle) {
  copy(x, b);
  const int n = rows_of(x), k = columns_of(x);
  const bool is_transposed = transposed(a).contiguous;
  const Array stored = is_transposed ? transposed(a) : dense(a, a.dtype);
  const auto part = triangle.upper != is_transposed ? cxxblas::Upper : cxxblas::Lower;
  const auto transpose = is_transposed ? cxxblas::Trans : cxxblas::NoTrans;
  const auto diagonal = triangle.unit ? cxxblas::Unit : cxxblas::NonUnit;
  visit_real(a.dtype, [&]<class T>() {
    for_right_sides(x, [&](Size i, Size first, int columns) {
      const T* left = batch_matrix<T>(stored, x->shape, i).data;
      T* right = matrix<T>(x, i) + first;
      if (k == 1) return cxxblas::trsv<int>(cxxblas::RowMajor, part, transpose, diagonal, n, left, n, right, 1);
      cxxblas::trsm<int>(cxxblas::RowMajor, cxxblas::Left, part, transpose, diagonal, n, columns, T{1}, left, n, right,
                         k);
    });
  });
}

void run_lu_solve(Output x, const Array& factors, const Array& pivots, const Array& b, bool transpose) {
  const int n = rows_of(x);
  const Array work = by_columns(x, n, columns_of(x));
  copy(work, b);
  visit_real(b.dtype, [&]<class T>() {
    for_right_sides(x, [&](Size i, Size first, int columns) {
      cxxlapack::getrs<int>(transpose ? 'T' : 'N', n, columns, batch_matrix<T>(factors, x->shape, i).data, n,
                            batch_matrix<int>(pivots, x->shape, i).data, matrix<T>(work, i) + first * n, n);
    });
  });
  copy(x, work);
}

}  // namespace

constinit decltype(kernels::cholesky) kernels::cholesky{"cholesky", run_cholesky};
constinit decltype(kernels::lu_factor) kernels::lu_factor{"lu_factor", run_lu_factor};
constinit decltype(kernels::qr) kernels::qr{"qr", run_qr};
constinit decltype(kernels::orthonormalize) kernels::orthonormalize{"orthonormalize", run_orthonormalize};
constinit decltype(kernels::eigh) kernels::eigh{"eigh", run_eigh};
constinit decltype(kernels::svd) kernels::svd{"svd", run_svd};
constinit decltype(kernels::lstsq) kernels::lstsq{"lstsq", run_lstsq};
constinit decltype(kernels::solve_triangular) kernels::solve_triangular{"solve_triangular", run_solve_triangular};
constinit decltype(kernels::lu_solve) kernels::lu_solve{"lu_solve", run_lu_solve};

}  // namespace xgrad::detail
