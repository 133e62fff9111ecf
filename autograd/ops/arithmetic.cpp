#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// A saved tensor, or else the number that stood in its place.
Operand either(const Tensor& saved, Scalar number) { return saved.defined() ? Operand(saved) : number; }

/// The gradient times `factor`, for the last input that wants it: the result may take the gradient's place.
Tensor scaled_gradient(const Backward& pass, Operand factor) {
  return is_grad_enabled() ? pass.grad() * factor : compute_backward(Op::mul, pass, argument_of(factor));
}

/// A plain number as a scalar in the dtype that `dtype` is computed in, so that it is not rounded to 16 bits.
Tensor unrounded(Operand x, DType dtype) {
  return as_tensor(x, is_floating_point(dtype) ? compute_type(dtype) : dtype);
}

/// `compute`, but integers are first converted to their common dtype, in which -2 may be 254, as in PyTorch.
Tensor compute_promoted(const char* name, Op op, Operand a, Operand b) {
  const DType dtype = result_type(name, {a, b});
  if (is_floating_point(dtype)) return compute(name, op, {a, b});
  return compute(name, op, {as_tensor(a, dtype).to(dtype), as_tensor(b, dtype).to(dtype)});
}

/// Runs an op whose speed on numbers does not matter. `formula(pass, a, b)` gets both operands as tensors.
template <class Formula>
Tensor binary(const char* name, Op op, Operand a, Operand b, Formula formula) {
  Tensor y = compute_promoted(name, op, a, b);
  const Tensor left = unrounded(a, y.dtype());
  const Tensor right = unrounded(b, y.dtype());
  record(name, y, {left, right}, {left, right, op == Op::pow && right.requires_grad() ? y : no_tensor},
         [formula](Backward& pass) {
           const auto floating = [&](const Tensor& x) { return x.is_floating_point() ? x : x.to(pass.grad().dtype()); };
           formula(pass, floating(pass.saved(0)), floating(pass.saved(1)));
         });
  return y;
}

/// `x` to a fixed power, outside the graph. The usual powers have quicker forms.
Tensor power(const Tensor& x, Scalar exponent) {
  const double e = exponent.real();
  const Array& a = array(x);
  if (!x.is_floating_point()) {
    if (const DType dtype = result_type("pow", {x, exponent}); dtype != x.dtype()) return power(x.to(dtype), exponent);
  }
  if (e == 0) return ones_like(x);
  if (e == 1) return compute_like(x, Op::mul, {a, 1});
  if (e == 2) return compute_like(x, Op::mul, {a, a});
  if (x.is_floating_point()) {
    if (e == 3) return compute_like(x, Op::mul3, {a, a, a});
    if (e == 0.5) return compute_like(x, Op::sqrt, {a});
    if (e == -0.5) return compute_like(x, Op::rsqrt, {a});
    if (e == -1) return compute_like(x, Op::reciprocal, {a});
    if (x.dtype() >= float32 && (e == 4 || e == -2)) return power(power(x, 2), e / 2);
  } else if (e < 0) {
    fail("pow: {} integers cannot be raised to the power {}", x.dtype(), e);
  }
  return compute("pow", Op::pow, {x, exponent});
}

Tensor pow_number(const Tensor& x, Scalar exponent) {
  const OpScope scope("pow");
  array("pow", x);
  Tensor y = power(x, exponent);
  record("pow", y, {x}, {x}, [e = exponent.real()](Backward& pass) {
    if (e == 0) return pass.give(0, zeros_like(pass.saved(0)));
    if (e == 1 && !is_grad_enabled()) return pass.give(0, pass.grad());
    const Tensor lower = e == 2 ? pass.saved(0) : pow(pass.saved(0), e - 1);
    pass.give(0, is_grad_enabled() ? pass.grad() * (e * lower) : compute_backward(Op::mul3, pass, e, array(lower)));
  });
  return y;
}

Tensor extremum(const char* name, Op op, Operand first, Operand second) {
  // In one dtype, so that the backward pass finds the ties of the result.
  const DType dtype = result_type(name, {first, second});
  return binary(name, op, as_tensor(first, dtype).to(dtype), as_tensor(second, dtype).to(dtype),
                [op](Backward& pass, const Tensor& a, const Tensor& b) {
                  const Tensor shared = where(a == b, pass.grad() / 2, pass.grad());
                  if (pass.needs(0)) pass.give(0, shared.masked_fill(op == Op::maximum ? a < b : a > b, 0));
                  if (pass.needs(1)) pass.give(1, shared.masked_fill(op == Op::maximum ? a > b : a < b, 0));
                });
}

/// As in PyTorch, an element on a bound that is a number has no gradient.
Tensor clamp_by_numbers(const Tensor& x, std::optional<Operand> min, std::optional<Operand> max, DType dtype) {
  Tensor y = compute("clamp", Op::clamp, {x, min.value_or(-INFINITY), max.value_or(INFINITY)});
  // The bounds as the dtype rounds them, and NaN for one that is absent.
  const auto bound = [dtype](std::optional<Operand> given) -> double {
    const double value = given ? given->number().real() : NAN;
    return dtype == float16 ? double{Half(value)} : dtype == bfloat16 ? double{BFloat16(value)} : value;
  };
  record("clamp", y, {x}, {x}, [low = bound(min), high = bound(max)](Backward& pass) {
    const Tensor value = pass.saved(0);
    pass.give(0, is_grad_enabled() ? pass.grad().masked_fill((value <= low) | (value >= high) | value.isnan(), 0)
                                   : compute_backward(Op::clamp_backward, pass, array(value), low, high));
  });
  return y;
}

}  // namespace

Tensor add(Operand a, Operand b) {
  Tensor y = compute("add", Op::add, {a, b});
  record("add", y, {tensor_of(a), tensor_of(b)}, {}, [](Backward& pass) {
    pass.give(0, pass.grad());
    pass.give(1, pass.grad());
  });
  return y;
}

Tensor sub(Operand a, Operand b) {
  Tensor y = compute("sub", Op::sub, {a, b});
  if (y.dtype() == boolean) fail("sub: booleans cannot be subtracted: use ^ or logical_not");
  record("sub", y, {tensor_of(a), tensor_of(b)}, {}, [](Backward& pass) {
    pass.give(0, pass.grad());
    if (!pass.needs(1)) return;
    const Shape& shape = input_shape(pass, 1);
    pass.give(1, shape == pass.grad().shape() ? scaled_gradient(pass, -1) : -pass.grad().sum_to_size(shape));
  });
  return y;
}

Tensor mul(Operand a, Operand b) {
  Tensor y = compute("mul", Op::mul, {a, b});
  const Tensor& left = tensor_of(a);
  const Tensor& right = tensor_of(b);
  record("mul", y, {left, right}, {is_tracked(right) ? left : no_tensor, is_tracked(left) ? right : no_tensor},
         [a = a.number(), b = b.number()](Backward& pass) {
           if (!pass.needs(1)) return pass.give(0, scaled_gradient(pass, either(pass.saved(1), b)));
           if (pass.needs(0)) pass.give(0, pass.grad() * pass.saved(1));
           pass.give(1, scaled_gradient(pass, either(pass.saved(0), a)));
         });
  return y;
}

Tensor div(Operand a, Operand b) {
  Tensor y = compute("div", Op::div, {a, b});
  const Tensor& top = tensor_of(a);
  const Tensor& bottom = tensor_of(b);
  record("div", y, {top, bottom}, {is_tracked(bottom) ? top : no_tensor, bottom},
         [a = a.number(), b = b.number()](Backward& pass) {
           const Tensor divisor = pass.saved(1);
           if (pass.needs(0)) pass.give(0, pass.grad() / either(divisor, b));
           if (!pass.needs(1)) return;
           const Tensor dividend = pass.saved(0);
           pass.give(1, is_grad_enabled() ? -pass.grad() * (either(dividend, a) / divisor / divisor)
                                          : compute_backward(Op::div_backward, pass, argument_of(either(dividend, a)),
                                                             array(divisor)));
         });
  return y;
}

Tensor floor_divide(Operand a, Operand b) {
  Tensor y = compute_promoted("floor_divide", Op::floor_divide, a, b);
  record("floor_divide", y, {tensor_of(a), tensor_of(b)}, {}, [](Backward& pass) {
    for (const std::size_t input : {0, 1}) pass.give(input, zeros_like(pass.grad()));
  });
  return y;
}

Tensor remainder(Operand a, Operand b) {
  return binary("remainder", Op::remainder, a, b, [](Backward& pass, const Tensor& top, const Tensor& bottom) {
    pass.give(0, pass.grad());
    if (pass.needs(1)) pass.give(1, -pass.grad() * floor_divide(top, bottom));
  });
}

Tensor pow(Operand base, Operand exponent) {
  if (base.tensor() != nullptr && exponent.tensor() == nullptr) return pow_number(*base.tensor(), exponent.number());
  return binary("pow", Op::pow, base, exponent, [](Backward& pass, const Tensor& x, const Tensor& e) {
    // Each formula would give 0 * inf at a base of 0, so there it sees a base of 1.
    if (pass.needs(0)) pass.give(0, pass.grad() * e * pow(where(((x == 0) | isnan(x)) & (e == 0), 1, x), e - 1));
    if (pass.needs(1)) pass.give(1, pass.grad() * pass.saved(2) * log(x + ((x == 0) & (e >= 0))));
  });
}

Tensor atan2(Operand y, Operand x) {
  return binary("atan2", Op::atan2, y, x, [](Backward& pass, const Tensor& rise, const Tensor& run) {
    // In float16 the squares would overflow from 256 on.
    const Tensor a = rise.to(compute_type(pass.grad().dtype()));
    const Tensor b = run.to(a.dtype());
    const Tensor squares = a * a + b * b;
    const Tensor scaled = pass.grad() / where(squares == 0, 1, squares);
    if (pass.needs(0)) pass.give(0, scaled * b);
    if (pass.needs(1)) pass.give(1, -scaled * a);
  });
}

Tensor maximum(Operand a, Operand b) { return extremum("maximum", Op::maximum, a, b); }
Tensor minimum(Operand a, Operand b) { return extremum("minimum", Op::minimum, a, b); }

Tensor clamp(const Tensor& x, std::optional<Operand> min, std::optional<Operand> max) {
  const OpScope scope("clamp");
  if (!min && !max) fail("clamp: at least one of min and max is needed");
  const DType dtype = result_type("clamp", {x, min.value_or(false), max.value_or(false)});
  const bool are_numbers = min.value_or(0).tensor() == nullptr && max.value_or(0).tensor() == nullptr;
  if (are_numbers && is_floating_point(dtype)) return clamp_by_numbers(x, min, max, dtype);
  if (!max) return maximum(x, *min);
  if (!min) return minimum(x, *max);
  const Tensor low = as_tensor(*min, dtype);
  const Tensor high = as_tensor(*max, dtype);
  Tensor y = make_tensor(result_shape("clamp", {x, low, high}), dtype);
  kernels::apply(Op::clamp, dtype, array(y), {array(x), array(low), array(high)});
  // An element on a bound that is a tensor shares its gradient with it.
  record("clamp", y, {x, low, high}, {x, low, high}, [](Backward& pass) {
    const Tensor value = pass.saved(0);
    const Tensor lower = pass.saved(1);
    const Tensor upper = pass.saved(2);
    const Tensor apart = lower < upper;
    const Tensor g = where(((value == lower) | (value == upper)) & apart, pass.grad() / 2, pass.grad());
    if (pass.needs(0)) pass.give(0, where((value >= lower) & (value <= upper), g, 0));
    if (pass.needs(1)) pass.give(1, where(where(apart, value <= lower, (value < lower) & (lower == upper)), g, 0));
    if (pass.needs(2)) pass.give(2, where(where(apart, value >= upper, (value > upper) | (upper < lower)), g, 0));
  });
  return y;
}

Tensor lerp(const Tensor& start, const Tensor& end, Operand weight) {
  const OpScope scope("lerp");
  const DType dtype = floating_result_type("lerp", {start, end, weight});
  Tensor y = make_tensor(result_shape("lerp", {start, end, weight}), dtype);
  kernels::apply(Op::lerp, dtype, array(y), {array(start), array(end), argument_of(weight)});
  const Tensor& weights = tensor_of(weight);
  const bool keeps_ends = is_tracked(weights);
  record("lerp", y, {start, end, weights}, {keeps_ends ? start : no_tensor, keeps_ends ? end : no_tensor, weights},
         [number = weight.number()](Backward& pass) {
           const Tensor w = pass.saved(2);
           if (pass.needs(0)) pass.give(0, w.defined() ? pass.grad() * (1 - w) : pass.grad() * (1 - number.real()));
           if (pass.needs(1)) pass.give(1, pass.grad() * either(w, number));
           if (pass.needs(2)) pass.give(2, pass.grad() * (pass.saved(1) - pass.saved(0)));
         });
  return y;
}

Tensor xlogy(const Tensor& x, const Tensor& y) {
  return binary("xlogy", Op::xlogy, x, y, [](Backward& pass, const Tensor& a, const Tensor& b) {
    if (pass.needs(0)) pass.give(0, pass.grad() * log(where((a == 0) & (b <= 0), 1, b)));
    if (pass.needs(1)) pass.give(1, pass.grad() * a / b);
  });
}

Tensor hypot(const Tensor& a, const Tensor& b) {
  Tensor y = compute("hypot", Op::hypot, {a, b});
  record("hypot", y, {a, b}, {a, b, y}, [](Backward& pass) {
    for (const std::size_t input : {0, 1}) {
      if (pass.needs(input)) pass.give(input, pass.grad() * (pass.saved(input) / pass.saved(2)));
    }
  });
  return y;
}

Tensor logaddexp(const Tensor& a, const Tensor& b) {
  return binary("logaddexp", Op::logaddexp, a, b, [](Backward& pass, const Tensor& left, const Tensor& right) {
    if (pass.needs(0)) pass.give(0, pass.grad() * sigmoid(left - right));
    if (pass.needs(1)) pass.give(1, pass.grad() * sigmoid(right - left));
  });
}

Tensor addcmul(const Tensor& x, const Tensor& a, const Tensor& b, const AddcOptions& options) {
  return x + (options.value.real() == 1 ? a : a * options.value) * b;
}

Tensor addcdiv(const Tensor& x, const Tensor& a, const Tensor& b, const AddcOptions& options) {
  return x + (options.value.real() == 1 ? a : a * options.value) / b;
}

}  // namespace xgrad
