#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Elementwise functions of one tensor. Those down to `relu` keep an integer dtype; the rest give floats.

namespace xgrad {

Tensor neg(const Tensor& x);
Tensor abs(const Tensor& x);
/// -1, 0 or 1.
Tensor sign(const Tensor& x);
Tensor floor(const Tensor& x);
Tensor ceil(const Tensor& x);
/// The nearest integer; halves go to the even one.
Tensor round(const Tensor& x);
Tensor square(const Tensor& x);
/// `max(x, 0)`.
Tensor relu(const Tensor& x);

/// `1 / x`.
Tensor reciprocal(const Tensor& x);
Tensor sqrt(const Tensor& x);
/// `1 / sqrt(x)`.
Tensor rsqrt(const Tensor& x);
Tensor exp(const Tensor& x);
/// `exp(x) - 1`, accurate near 0.
Tensor expm1(const Tensor& x);
Tensor log(const Tensor& x);
/// `log(1 + x)`, accurate near 0.
Tensor log1p(const Tensor& x);
Tensor log2(const Tensor& x);
Tensor log10(const Tensor& x);
Tensor sin(const Tensor& x);
Tensor cos(const Tensor& x);
Tensor tan(const Tensor& x);
Tensor asin(const Tensor& x);
Tensor acos(const Tensor& x);
Tensor atan(const Tensor& x);
Tensor sinh(const Tensor& x);
Tensor cosh(const Tensor& x);
Tensor tanh(const Tensor& x);
/// `1 / (1 + exp(-x))`.
Tensor sigmoid(const Tensor& x);
/// The Gauss error function.
Tensor erf(const Tensor& x);

}  // namespace xgrad
