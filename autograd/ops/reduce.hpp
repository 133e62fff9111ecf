#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Reductions. Without `dims` they cover every element. With `keepdim`, the reduced dimensions stay, with size 1.

namespace xgrad {

/// Booleans and integers sum to int64. Floats are summed so that the error does not grow with the count.
Tensor sum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The mean, of floats only.
Tensor mean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// `sum` and `mean` of the elements that are not NaN.
Tensor nansum(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
Tensor nanmean(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The product.
Tensor prod(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The largest element. Equal ones share the gradient.
Tensor amax(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The smallest element. Equal ones share the gradient.
Tensor amin(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// Whether any element is not zero.
Tensor any(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// Whether no element is zero.
Tensor all(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// `log(sum(exp(x)))`, without overflow.
Tensor logsumexp(const Tensor& x, const Dims& dims = {}, bool keepdim = false);
/// The vector `p`-norm; `p` may be infinite. Its gradient at 0 is 0.
Tensor norm(const Tensor& x, double p = 2, const Dims& dims = {}, bool keepdim = false);

/// The keyword arguments of `var` and `std`.
struct VarianceOptions {
  /// The sum of squares is divided by the count less this.
  double correction = 1;
  bool keepdim = false;
};
/// The variance.
Tensor var(const Tensor& x, const Dims& dims = {}, const VarianceOptions& options = {});
/// The square root of `var`. Its gradient for a constant is 0.
Tensor std(const Tensor& x, const Dims& dims = {}, const VarianceOptions& options = {});

/// The running sum and the running product along `dim`.
Tensor cumsum(const Tensor& x, std::int64_t dim);
Tensor cumprod(const Tensor& x, std::int64_t dim);
/// `exp(x) / sum(exp(x))` along `dim`.
Tensor softmax(const Tensor& x, std::int64_t dim);
/// `x - logsumexp(x)` along `dim`.
Tensor log_softmax(const Tensor& x, std::int64_t dim);

/// The keyword arguments of `diff`.
struct DiffOptions {
  std::int64_t n = 1;
  std::int64_t dim = -1;
};
/// The differences of neighbours, `x[i + 1] - x[i]`, taken `n` times.
Tensor diff(const Tensor& x, const DiffOptions& options = {});

/// The keyword arguments of `trapezoid` and `cumulative_trapezoid`.
struct TrapezoidOptions {
  /// The distance between the points, if there is no `x`.
  double dx = 1;
  std::int64_t dim = -1;
};
/// The integral of `y` by the trapezoidal rule. The points `x` are a vector, or broadcast with `y`.
Tensor trapezoid(const Tensor& y, const TrapezoidOptions& options = {});
Tensor trapezoid(const Tensor& y, const Tensor& x, const TrapezoidOptions& options = {});
/// The same integral, up to each point after the first.
Tensor cumulative_trapezoid(const Tensor& y, const TrapezoidOptions& options = {});
Tensor cumulative_trapezoid(const Tensor& y, const Tensor& x, const TrapezoidOptions& options = {});

/// Sums the dimensions along which `shape` would be broadcast to `x`'s shape.
Tensor sum_to_size(const Tensor& x, const Shape& shape);

}  // namespace xgrad
