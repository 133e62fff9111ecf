#include <climits>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/kernels/cpu/blas.hpp>
#include <xgrad/tensor/kernels/product.hpp>
#include <xgrad/tensor/xtensor_headers.hpp>

#define WITH_OPENBLAS
#include <xtensor-blas/xlinalg.hpp>

namespace xgrad::detail {
namespace {

void run_orthonormalize(Output result, const Array& matrix) {
  if (matrix.numel > INT_MAX) fail("qr: a matrix of {} has more elements than LAPACK can index", matrix.shape);
  const Array values = dense(matrix, float64);
  const std::array<std::size_t, 2> shape{static_cast<std::size_t>(matrix.shape[0]),
                                         static_cast<std::size_t>(matrix.shape[1])};
  const BlasGuard guard;
  const auto [q, r] = xt::linalg::qr(xt::adapt(values.as<double>(), values.numel, xt::no_ownership(), shape));
  double* out = result->as<double>();
  for (std::size_t i = 0; i < shape[0]; ++i) {
    for (std::size_t j = 0; j < shape[1]; ++j) *out++ = r(j, j) < 0 ? -q(i, j) : q(i, j);
  }
}

}  // namespace

constinit decltype(kernels::orthonormalize) kernels::orthonormalize{"orthonormalize", run_orthonormalize};

}  // namespace xgrad::detail
