#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>

namespace xgrad {

using namespace detail;

namespace {

Tensor compare(const char* name, Op op, Operand a, Operand b) {
  const DType dtype = result_type(name, {a, b});
  if (dtype != float16 && dtype != bfloat16) return compute(name, op, {a, b});
  // The kernel works in float32, but 0.1 must equal the float16 that was made from it.
  return compute(name, op, {as_tensor(a, dtype).detach().to(dtype), as_tensor(b, dtype).detach().to(dtype)});
}

/// In a dtype that holds both, as a narrower one could round a number to 0.
Tensor combine(const char* name, Op op, const Tensor& a, const Tensor& b) {
  const OpScope scope(name);
  Tensor y = make_tensor(result_shape(name, {a, b}), boolean);
  kernels::apply(op, promote_types(a.dtype(), b.dtype()), array(y), {array(a), array(b)});
  return y;
}

const Tensor& expect_boolean(const char* op, const Tensor& x) {
  if (array(op, x).dtype != boolean) fail("{}: expected a bool tensor, but it is {}", op, x.dtype());
  return x;
}

Tensor choose(const char* op, const Tensor& condition, Operand a, Operand b, DType dtype) {
  const OpScope scope(op);
  Tensor y = make_tensor(result_shape(op, {expect_boolean(op, condition), a, b}), dtype);
  if (is_floating_point(dtype)) {
    kernels::apply(Op::where, dtype, array(y), {array(condition), argument_of(a), argument_of(b)});
  } else {
    kernels::apply(Op::where, dtype, array(y),
                   {array(condition), array(as_tensor(a, dtype).to(dtype)), array(as_tensor(b, dtype).to(dtype))});
  }
  record(op, y, {tensor_of(a), tensor_of(b)}, {condition}, [](Backward& pass) {
    if (pass.needs(0)) pass.give(0, where(pass.saved(0), pass.grad(), 0));
    if (pass.needs(1)) pass.give(1, where(pass.saved(0), 0, pass.grad()));
  });
  return y;
}

}  // namespace

Tensor eq(Operand a, Operand b) { return compare("eq", Op::eq, a, b); }
Tensor ne(Operand a, Operand b) { return compare("ne", Op::ne, a, b); }
Tensor lt(Operand a, Operand b) { return compare("lt", Op::lt, a, b); }
Tensor le(Operand a, Operand b) { return compare("le", Op::le, a, b); }
Tensor gt(Operand a, Operand b) { return compare("gt", Op::lt, b, a); }
Tensor ge(Operand a, Operand b) { return compare("ge", Op::le, b, a); }

Tensor logical_and(const Tensor& a, const Tensor& b) { return combine("logical_and", Op::logical_and, a, b); }
Tensor logical_or(const Tensor& a, const Tensor& b) { return combine("logical_or", Op::logical_or, a, b); }
Tensor logical_xor(const Tensor& a, const Tensor& b) { return combine("logical_xor", Op::logical_xor, a, b); }
Tensor logical_not(const Tensor& x) { return compute("logical_not", Op::eq, {x, false}); }

Tensor operator&(const Tensor& a, const Tensor& b) {
  return logical_and(expect_boolean("&", a), expect_boolean("&", b));
}
Tensor operator|(const Tensor& a, const Tensor& b) {
  return logical_or(expect_boolean("|", a), expect_boolean("|", b));
}
Tensor operator^(const Tensor& a, const Tensor& b) {
  return logical_xor(expect_boolean("^", a), expect_boolean("^", b));
}
Tensor operator~(const Tensor& x) { return logical_not(expect_boolean("~", x)); }

Tensor isnan(const Tensor& x) { return compare("isnan", Op::ne, x, x); }

Tensor isinf(const Tensor& x) {
  if (!is_floating_point(array("isinf", x).dtype)) return zeros(x.shape(), {.dtype = boolean});
  return abs(make_tensor(array(x))) == INFINITY;
}

Tensor isfinite(const Tensor& x) {
  if (!is_floating_point(array("isfinite", x).dtype)) return ones(x.shape(), {.dtype = boolean});
  return abs(make_tensor(array(x))) < INFINITY;
}

Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  if (!(options.rtol >= 0 && options.atol >= 0)) {
    fail("isclose: rtol {} and atol {} must not be negative", options.rtol, options.atol);
  }
  result_shape("isclose", {a, b});
  const NoGradGuard no_grad;
  const DetectAnomalyGuard unchecked(false);
  const DType dtype = floating_result_type("isclose", {a, b});
  const Tensor gap = abs(a.to(dtype) - b.to(dtype));
  const Tensor close = (a == b) | (isfinite(gap) & (gap <= options.atol + options.rtol * abs(b.to(dtype))));
  return options.equal_nan ? close | (isnan(a) & isnan(b)) : close;
}

bool allclose(const Tensor& a, const Tensor& b, const CloseOptions& options) {
  return isclose(a, b, options).all().item<bool>();
}

bool equal(const Tensor& a, const Tensor& b) {
  return array("equal", a).shape == array("equal", b).shape && (a == b).all().item<bool>();
}

Tensor where(const Tensor& condition, Operand a, Operand b) {
  return choose("where", condition, a, b, result_type("where", {a, b}));
}

Tensor masked_fill(const Tensor& x, const Tensor& mask, Operand value) {
  if (value.tensor() != nullptr && array("masked_fill", *value.tensor()).dim() > 0) {
    fail("masked_fill: the value must be a scalar, but has shape {}", value.tensor()->shape());
  }
  const DType dtype = array("masked_fill", x).dtype;
  if (value.tensor() == nullptr && is_floating_point(dtype)) check_fits("masked_fill", value.number(), dtype);
  return choose("masked_fill", mask, value, x, dtype);
}

}  // namespace xgrad
