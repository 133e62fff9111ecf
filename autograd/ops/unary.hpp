#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Elementwise functions of one tensor. Those down to `relu` keep an integer dtype; the rest give floats.

namespace xgrad {

/// `-x`.
Tensor neg(const Tensor& x);
/// `|x|`.
Tensor abs(const Tensor& x);
/// -1, 0 or 1.
Tensor sign(const Tensor& x);
/// The nearest integer at or below; at or above.
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// The nearest integer; halves go to the even one.
Tensor round(const Tensor& x);
/// The nearest integer towards 0.
Tensor trunc(const Tensor& x);
/// `x * x`.
Tensor square(const Tensor& x);
/// `max(x, 0)`.
Tensor relu(const Tensor& x);

/// `1 / x`.
Tensor reciprocal(const Tensor& x);
/// The square root; NaN below 0.
Tensor sqrt(const Tensor& x);
/// `1 / sqrt(x)`.
Tensor rsqrt(const Tensor& x);
/// `e^x`.
Tensor exp(const Tensor& x);
/// `exp(x) - 1`, accurate near 0.
Tensor expm1(const Tensor& x);
/// The natural logarithm.
Tensor log(const Tensor& x);
/// `log(1 + x)`, accurate near 0.
Tensor log1p(const Tensor& x);
/// The logarithms to the bases 2 and 10.
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
/// The circular functions and their inverses, in radians.
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
/// The hyperbolic functions and their inverses.
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
Tensor asinh(const Tensor& x);
Tensor acosh(const Tensor& x);
Tensor atanh(const Tensor& x);
/// `1 / (1 + exp(-x))`.
Tensor sigmoid(const Tensor& x);
/// Its inverse, `log(x / (1 - x))`. With `eps`, `x` is first held within [eps, 1 - eps].
Tensor logit(const Tensor& x, std::optional<double> eps = {});
/// The Gauss error function; `1 - erf(x)`, accurate for large `x`; and the inverse of `erf`.
Tensor erf(const Tensor& x);
Tensor erfc(const Tensor& x);
Tensor erfinv(const Tensor& x);
/// The logarithm of the gamma function's magnitude; its derivative; and the `n`-th derivative of that, up to 170.
Tensor lgamma(const Tensor& x);
Tensor digamma(const Tensor& x);
Tensor polygamma(std::int64_t n, const Tensor& x);

/// The keyword arguments of `nan_to_num`. Unset, an infinity becomes the dtype's largest or lowest number.
struct NanToNumOptions {
  double nan = 0;
  std::optional<double> posinf{};
  std::optional<double> neginf{};
};
/// A copy, in the same dtype, with numbers in place of NaN and the infinities.
Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options = {});

}  // namespace xgrad
