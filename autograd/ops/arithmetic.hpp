#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Elementwise ops of two or three operands. They broadcast and promote dtypes as PyTorch does.

namespace xgrad {

/// `a + b`, `a - b` and `a * b`.
Tensor add(Operand a, Operand b);
Tensor sub(Operand a, Operand b);
Tensor mul(Operand a, Operand b);
/// True division: integers give floats.
Tensor div(Operand a, Operand b);
/// The quotient, rounded down.
Tensor floor_divide(Operand a, Operand b);
/// What `floor_divide` leaves; it has the sign of `b`.
Tensor remainder(Operand a, Operand b);
/// `base` to the power of `exponent`.
Tensor pow(Operand base, Operand exponent);
/// The angle of the point (x, y).
Tensor atan2(Operand y, Operand x);
/// The larger of each pair; NaN wins. Equal elements share the gradient.
Tensor maximum(Operand a, Operand b);
/// The smaller of each pair; NaN wins. Equal elements share the gradient.
Tensor minimum(Operand a, Operand b);
/// `x` held within [min, max]. Either bound may be `{}`.
Tensor clamp(const Tensor& x, std::optional<Operand> min, std::optional<Operand> max = {});
/// `start + weight * (end - start)`.
Tensor lerp(const Tensor& start, const Tensor& end, Operand weight);
/// `x * log(y)`, and 0 where `x` is 0.
Tensor xlogy(const Tensor& x, const Tensor& y);
/// `sqrt(a^2 + b^2)` and `log(exp(a) + exp(b))`, without overflow.
Tensor hypot(const Tensor& a, const Tensor& b);
Tensor logaddexp(const Tensor& a, const Tensor& b);

/// The keyword argument of `addcmul` and `addcdiv`.
struct AddcOptions {
  Scalar value = 1;
};
/// `x + value * a * b` and `x + value * a / b`.
Tensor addcmul(const Tensor& x, const Tensor& a, const Tensor& b, const AddcOptions& options = {});
Tensor addcdiv(const Tensor& x, const Tensor& a, const Tensor& b, const AddcOptions& options = {});

}  // namespace xgrad
