#include <algorithm>
#include <cmath>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/linalg.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// Scaling and squaring: `exp(a) = exp(a / 2^s)^(2^s)`, where Taylor's series to degree 16 is exact for `a / 2^s`. The
/// series is a polynomial in `a^4` (Paterson and Stockmeyer), so it takes six products. `memory` holds five matrices.
template <class T>
void exponentiate(T* y, const T* a, Size n, T* memory) {
  const Size size = n * n;
  const auto product = [n](T* out, const T* left, const T* right, bool adds) {
    multiply(Product<T>{n, n, n, {left, n, 1}, {right, n, 1}, out, n}.adding(adds));
  };
  double norm = 0;
  for (Size row = 0; row < n; ++row) {
    double sum = 0;
    for (Size i = 0; i < n; ++i) sum += std::abs(a[row * n + i]);
    if (!std::isfinite(sum)) return static_cast<void>(std::fill_n(y, size, NAN));
    norm = std::max(norm, sum);
  }
  const double largest_exact_norm = std::same_as<T, float> ? 2 : 0.75;
  const int squarings = norm > largest_exact_norm ? std::ilogb(norm / 2 / largest_exact_norm) + 2 : 0;
  T *a1 = memory, *a2 = a1 + size, *a3 = a2 + size, *a4 = a3 + size, *result = y, *next = a4 + size;
  std::transform(a, a + size, a1, [scale = std::ldexp(1.0, -squarings)](T x) { return static_cast<T>(x * scale); });
  product(a2, a1, a1, false);
  product(a3, a2, a1, false);
  product(a4, a2, a2, false);
  double coefficient = 1 / 20922789888000.0;  // 1 / 16!
  for (int degree = 16; degree > 0; degree -= 4) {
    const T c4 = degree == 16 ? coefficient : 0;
    const T c3 = coefficient *= degree, c2 = coefficient *= degree - 1, c1 = coefficient *= degree - 2;
    coefficient *= degree - 3;
    for (Size i = 0; i < size; ++i) next[i] = c4 * a4[i] + c3 * a3[i] + c2 * a2[i] + c1 * a1[i];
    if (degree < 16) product(next, result, a4, true);
    for (Size i = 0; i < n; ++i) next[i * n + i] += degree > 4 ? coefficient : 1;
    std::swap(result, next);
  }
  for (int i = 0; i < squarings; ++i, std::swap(result, next)) product(next, result, result, false);
  if (result != y) std::copy_n(result, size, y);
}

void run_matrix_exp(Output y, const Array& a) {
  if (a.numel == 0) return;
  const Array source = dense(a, a.dtype);
  const Size n = a.shape[-1];
  visit_real(a.dtype, [&]<class T>() {
    parallel_for(a.numel / (n * n), grain_for_products(8 * n * n * n + 4096), [&](Size begin, Size end) {
      const Array memory({5, n, n}, a.dtype);
      for (Size i = begin; i < end; ++i)
        exponentiate(y->as<T>() + i * n * n, source.as<T>() + i * n * n, n, memory.as<T>());
    });
  });
}

}  // namespace

constinit decltype(kernels::matrix_exp) kernels::matrix_exp{"matrix_exp", run_matrix_exp};

}  // namespace xgrad::detail
