// Running products, differences and integrals along one dimension.

#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// All but the last slice, and all but the first.
std::pair<Tensor, Tensor> neighbours(const Tensor& x, std::int64_t dim) {
  const std::int64_t count = std::max<std::int64_t>(x.size(dim) - 1, 0);
  return {x.narrow(dim, 0, count), x.narrow(dim, x.size(dim) - count, count)};
}

/// `kernels::scan`. Its derivatives are scans too, with no division, so a factor of 0 is no special case.
Tensor scan(const Tensor& factors, const Tensor& terms, std::int64_t dim, bool reverse) {
  Tensor y = make_tensor(factors.shape(), factors.dtype());
  kernels::scan(array(y), array(factors), array_or_none(terms), dim, reverse);
  record("cumprod", y, {factors, terms}, {factors, y}, [=, start = terms.defined() ? 0 : 1](Backward& pass) {
    const Tensor d_terms = scan(pass.saved(0), pass.grad(), dim, !reverse);
    pass.give(1, d_terms);
    if (!pass.needs(0)) return;
    std::vector<std::int64_t> shift(2 * (d_terms.dim() - dim - 1));
    shift.insert(shift.end(), {1, -1});
    const Tensor earlier = reverse ? d_terms : pass.saved(1), later = reverse ? pass.saved(1) : d_terms;
    pass.give(0, later.numel() > 0 ? later * pad(earlier, shift, {.value = 1.0 * start}) : later);
  });
  return y;
}

/// The dimension to integrate along, counted from the end.
std::int64_t integrated_dim(const char* op, const Tensor& y, std::int64_t dim) {
  if (array(op, y).dim() == 0 || y.dtype() == boolean) fail("{}: cannot integrate {} {}", op, y.dtype(), y.shape());
  return wrap_dim(op, dim, y.dim()) - y.dim();
}

/// Twice the area of each trapezoid.
Tensor doubled_areas(const char* op, const Tensor& y, const Tensor& x, std::int64_t dim) {
  Tensor points = x;
  for (std::int64_t d = -1; d > dim && array(op, x).dim() == 1; --d) points = points.unsqueeze(-1);
  if (array(op, points).dim() < -dim || points.size(dim) != y.size(dim)) {
    fail("{}: x must have a point for each of dimension {} of {}, but is {}", op, dim, y.shape(), x.shape());
  }
  const auto [left, right] = neighbours(y, dim);
  return (left + right) * diff(points, {.dim = dim});
}

}  // namespace

Tensor cumprod(const Tensor& x, std::int64_t dim) {
  const OpScope scope("cumprod");
  dim = wrap_dim("cumprod", dim, array("cumprod", x).dim());
  if (x.dim() == 0) return cumprod(x.unsqueeze(0), 0).squeeze(0);
  const Tensor y = scan(x.to(wide_type(x.dtype())), {}, dim, /*reverse=*/false);
  return x.is_floating_point() ? y.to(x.dtype()) : y;
}

Tensor diff(const Tensor& x, const DiffOptions& options) {
  if (array("diff", x).dim() == 0 || options.n < 0)
    fail("diff: cannot take {} differences of {}", options.n, x.shape());
  const std::int64_t dim = wrap_dim("diff", options.dim, x.dim());
  Tensor y = options.n == 0 || x.size(dim) == 0 ? x.clone() : x;
  for (std::int64_t i = 0; i < options.n && y.size(dim) > 0; ++i) {
    const auto [left, right] = neighbours(y, dim);
    y = x.dtype() == boolean ? right ^ left : right - left;
  }
  return y;
}

Tensor trapezoid(const Tensor& y, const TrapezoidOptions& options) {
  const std::int64_t dim = integrated_dim("trapezoid", y, options.dim);
  return (y.size(dim) > 0 ? y.sum(dim) - (y.select(dim, 0) + y.select(dim, -1)) / 2 : y.sum(dim)) * options.dx;
}

Tensor trapezoid(const Tensor& y, const Tensor& x, const TrapezoidOptions& options) {
  const std::int64_t dim = integrated_dim("trapezoid", y, options.dim);
  return doubled_areas("trapezoid", y, x, dim).sum(dim) / 2;
}

Tensor cumulative_trapezoid(const Tensor& y, const TrapezoidOptions& options) {
  const auto [left, right] = neighbours(y, integrated_dim("cumulative_trapezoid", y, options.dim));
  return (left + right).cumsum(options.dim) * (options.dx / 2);
}

Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, const TrapezoidOptions& options) {
  const std::int64_t dim = integrated_dim("cumulative_trapezoid", y, options.dim);
  return doubled_areas("cumulative_trapezoid", y, x, dim).cumsum(dim) / 2;
}

}  // namespace xgrad
