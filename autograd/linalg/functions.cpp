// Functions and norms of matrices and vectors.

#include <cmath>
#include <xgrad/autograd/internal/matrices.hpp>

namespace xgrad::linalg {

using namespace detail;

namespace {

/// `reduce` of the matrices in `dims`, which it gets as the last two dimensions.
Tensor reduce_matrices(const Tensor& a, const Dims& dims, bool keepdim, const auto& reduce) {
  if (array("matrix_norm", a).dim() < 2 || dims.size() != 2 || !a.is_floating_point()) {
    fail("matrix_norm: expected two dimensions of floats, but got {} of {} {}", dims, a.dtype(), a.shape());
  }
  dim_mask("matrix_norm", dims, a.dim());
  const Tensor y = reduce(a.movedim(dims, {-2, -1}));
  Shape kept = a.shape();
  kept[dims[0]] = kept[dims[1]] = 1;
  return keepdim ? y.reshape(kept) : y;
}

}  // namespace

Tensor matrix_exp(const Tensor& a) {
  const OpScope scope("matrix_exp");
  if (element_size(array("matrix_exp", a).dtype) == 2) return matrix_exp(a.to(float32)).to(a.dtype());
  check_square("matrix_exp", a);
  Tensor y = empty_like(a);
  kernels::matrix_exp(array(y), array(a));
  record("matrix_exp", y, {a}, {a}, [](Backward& pass) {
    // The gradient is the top right block of exp([[aᵀ, g], [0, aᵀ]]) (Mathias, 1996). A large g would drown a.
    const Tensor at = pass.saved(0).mT(), scale = pass.grad().detach().abs().sum({-2, -1}, true).clamp(1);
    const std::int64_t n = at.size(-1);
    const Tensor blocks = cat({cat({at, pass.grad() / scale}, -1), pad(at, {n, 0})}, -2);
    pass.give(0, matrix_exp(blocks).narrow(-2, 0, n).narrow(-1, n, n) * scale);
  });
  return y;
}

Tensor matrix_power(const Tensor& a, std::int64_t n) {
  if (array("matrix_power", a).dim() < 2 || a.size(-1) != a.size(-2)) {
    fail("matrix_power: expected square matrices, but the shape is {}", a.shape());
  }
  if (n == 0) return identities(a, a.size(-1)).clone();
  Tensor square = n < 0 ? inv(a) : a, result;
  for (std::int64_t rest = n; rest != 0; rest /= 2) {
    if (rest != n) square = matmul(square, square);
    if (rest % 2 != 0) result = result.defined() ? matmul(result, square) : square;
  }
  return n == 1 ? a.clone() : result;
}

Tensor vector_norm(const Tensor& x, double ord, const Dims& dims, bool keepdim) {
  return xgrad::norm(x, ord, dims, keepdim);
}

Tensor matrix_norm(const Tensor& a, std::string_view ord, const Dims& dims, bool keepdim) {
  if (ord != "fro" && ord != "nuc") fail("matrix_norm: ord must be fro, nuc or a number, but is '{}'", ord);
  return reduce_matrices(a, dims, keepdim, [&](const Tensor& x) {
    return ord == "fro" ? x.norm(2, {-2, -1}) : svdvals(x).sum(-1);
  });
}

Tensor matrix_norm(const Tensor& a, double ord, const Dims& dims, bool keepdim) {
  const double kind = std::abs(ord);
  if (kind != 1 && kind != 2 && !std::isinf(ord))
    fail("matrix_norm: |ord| must be 1, 2 or infinite, but ord is {}", ord);
  return reduce_matrices(a, dims, keepdim, [&](const Tensor& x) {
    const Tensor sizes = kind == 2 ? svdvals(x) : x.abs().sum(kind == 1 ? -2 : -1);
    if (ord < 0) return sizes.amin(-1);
    return sizes.size(-1) > 0 ? sizes.amax(-1) : sizes.sum(-1);
  });
}

Tensor norm(const Tensor& x, std::optional<double> ord, const Dims& dims, bool keepdim) {
  const std::int64_t count = dims.empty() ? array("norm", x).dim() : dims.size();
  if (!ord || count < 2) return vector_norm(x, ord.value_or(2), dims, keepdim);
  if (count > 2) fail("norm: with an ord it reduces 1 or 2 dimensions, but got {} of {}", count, x.shape());
  return matrix_norm(x, *ord, dims.empty() ? Dims{0, 1} : dims, keepdim);
}

Tensor cond(const Tensor& a) {
  check_matrices("cond", a);
  const Tensor s = svdvals(a);
  return s.size(-1) > 0 ? s.select(-1, 0) / s.select(-1, -1) : s.sum(-1);
}

Tensor cross(const Tensor& a, const Tensor& b, std::int64_t dim) {
  const OpScope scope("cross");
  dim = wrap_dim("cross", dim, array("cross", a).dim());
  if (array("cross", b).dim() != a.dim() || a.dim() == 0 || a.size(dim) != 3 || b.size(dim) != 3) {
    fail("cross: expected equal ranks, and size 3 in dimension {}, but got {} and {}", dim, a.shape(), b.shape());
  }
  const auto part = [dim](const Tensor& x, std::int64_t i) { return x.detach().select(dim, i).contiguous(); };
  const std::array<Tensor, 3> p{part(a, 0), part(a, 1), part(a, 2)}, q{part(b, 0), part(b, 1), part(b, 2)};
  Tensor y = stack({p[1] * q[2] - p[2] * q[1], p[2] * q[0] - p[0] * q[2], p[0] * q[1] - p[1] * q[0]}, dim);
  record("cross", y, {a, b}, {a, b}, [dim](Backward& pass) {
    if (pass.needs(0)) pass.give(0, cross(pass.saved(1), pass.grad(), dim));
    if (pass.needs(1)) pass.give(1, cross(pass.grad(), pass.saved(0), dim));
  });
  return y;
}

}  // namespace xgrad::linalg
