#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Comparisons and logic, which give boolean tensors, and the ops that choose by one.

namespace xgrad {

/// `==`, `!=`, `<`, `<=`, `>` and `>=`.
Tensor eq(Operand a, Operand b);
Tensor ne(Operand a, Operand b);
Tensor lt(Operand a, Operand b);
Tensor le(Operand a, Operand b);
Tensor gt(Operand a, Operand b);
Tensor ge(Operand a, Operand b);

/// Logic on any dtype, in which all but 0 is true.
Tensor logical_and(const Tensor& a, const Tensor& b);
Tensor logical_or(const Tensor& a, const Tensor& b);
Tensor logical_xor(const Tensor& a, const Tensor& b);
Tensor logical_not(const Tensor& x);

/// Where an element is NaN; is infinite; is neither.
Tensor isnan(const Tensor& x);
Tensor isinf(const Tensor& x);
Tensor isfinite(const Tensor& x);

/// The keyword arguments of `isclose` and `allclose`.
struct CloseOptions {
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};
/// Where `|a - b| <= atol + rtol * |b|`.
Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// Whether `isclose` holds everywhere.
bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// Whether the shapes and all elements are equal.
bool equal(const Tensor& a, const Tensor& b);

/// `a` where the boolean `condition` holds, and `b` elsewhere.
Tensor where(const Tensor& condition, Operand a, Operand b);
/// `x` with `value` wherever the boolean `mask`, broadcast, holds.
Tensor masked_fill(const Tensor& x, const Tensor& mask, Operand value);

}  // namespace xgrad
