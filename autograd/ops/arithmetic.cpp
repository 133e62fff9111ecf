#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/copy.hpp>

namespace xgrad {

using namespace detail;

namespace {

using Int = std::int64_t;

// Integers wrap around on overflow.
Int wrapping_add(Int a, Int b) { return static_cast<Int>(static_cast<std::uint64_t>(a) + b); }
Int wrapping_sub(Int a, Int b) { return static_cast<Int>(static_cast<std::uint64_t>(a) - b); }
Int wrapping_mul(Int a, Int b) { return static_cast<Int>(static_cast<std::uint64_t>(a) * b); }

Int integer_remainder(Int a, Int b) {
  if (b == 0) fail("{}: integer division of {} by zero", running_op, a);
  const Int rest = b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

Int integer_floor_divide(Int a, Int b) {
  if (integer_remainder(a, b) == 0) return b == -1 ? wrapping_sub(0, a) : a / b;
  return a / b - ((a < 0) != (b < 0) ? 1 : 0);
}

double real_remainder(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double real_floor_divide(double a, double b) {
  if (b == 0) return a / b;
  const double rest = std::fmod(a, b);
  return std::round((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0) ? 1 : 0);
}

Int integer_pow(Int base, Int exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 == 0 ? 1 : base) : 0;
  Int result = 1;
  for (; exponent > 0; exponent /= 2, base = wrapping_mul(base, base)) {
    if (exponent % 2 == 1) result = wrapping_mul(result, base);
  }
  return result;
}

constexpr Function real_pow{"pow", {}, [](double a, double b) { return std::pow(a, b); }, integer_pow};

/// A saved tensor, or else the number that stood in its place.
Operand either(const Tensor& saved, Scalar number) { return saved.defined() ? Operand(saved) : number; }

/// Both operands as tensors of their common dtype, for the ops whose speed on numbers does not matter.
std::pair<Tensor, Tensor> promoted(const char* op, Operand a, Operand b) {
  const DType dtype = result_type(op, {a, b});
  return {as_tensor(a, dtype).to(dtype), as_tensor(b, dtype).to(dtype)};
}

/// `x` to a fixed power, outside the graph. The usual powers avoid `std::pow`.
Tensor power(const Tensor& x, Scalar exponent) {
  const double e = exponent.real();
  if (!x.is_floating_point()) {
    if (exponent.dtype() == int64 && e < 0) fail("pow: {} integers cannot be raised to the power {}", x.dtype(), e);
    return compute(real_pow, {x, exponent});
  }
  const Array& a = array(x);
  if (e == 2) return run_kernel(Op::mul, x, {a, a});
  if (e == 0.5) return run_kernel(Op::sqrt, x, {a});
  if (e == -0.5) return run_kernel(Op::rsqrt, x, {a});
  if (e == -1) return run_kernel(Op::reciprocal, x, {a});
  if (e == 1) return run_kernel(Op::mul, x, {a, 1});
  if (x.dtype() < float32 || (e != 3 && e != 4 && e != -2)) return compute(real_pow, {x, exponent});
  Tensor y = run_kernel(Op::mul, x, {a, a});
  apply(e == -2 ? Op::reciprocal : Op::mul, a.dtype, array(y), {array(y), e == 3 ? a : array(y)});
  return y;
}

Tensor pow_number(const Tensor& x, Scalar exponent) {
  const OpScope scope("pow");
  array("pow", x);
  Tensor y = power(x, exponent);
  record("pow", y, {x}, {x}, [e = exponent.real()](Backward& pass) {
    const Tensor base = pass.saved(0);
    pass.give(0, e == 0 ? zeros_like(base) : pass.grad() * (e * (e == 2 ? base : pow(base, e - 1))));
  });
  return y;
}

Tensor extremum(const Function& function, Operand first, Operand second) {
  const auto [a, b] = promoted(function.name, first, second);
  Tensor y = compute(function, {a, b});
  record(function.name, y, {a, b}, {a, b}, [larger = function.kernel == Op::maximum](Backward& pass) {
    const Tensor left = pass.saved(0);
    const Tensor right = pass.saved(1);
    const Tensor shared = where(left == right, pass.grad() / 2, pass.grad());
    if (pass.needs(0)) pass.give(0, shared.masked_fill(larger ? left < right : left > right, 0));
    if (pass.needs(1)) pass.give(1, shared.masked_fill(larger ? left > right : left < right, 0));
  });
  return y;
}

}  // namespace

Tensor add(Operand a, Operand b) {
  Tensor y = compute({"add", Op::add, nullptr, wrapping_add}, {a, b});
  record("add", y, {tensor_of(a), tensor_of(b)}, {}, [](Backward& pass) {
    pass.give(0, pass.grad());
    pass.give(1, pass.grad());
  });
  return y;
}

Tensor sub(Operand a, Operand b) {
  Tensor y = compute({"sub", Op::sub, nullptr, wrapping_sub}, {a, b});
  if (y.dtype() == boolean) fail("sub: booleans cannot be subtracted: use ^ or logical_not");
  record("sub", y, {tensor_of(a), tensor_of(b)}, {}, [](Backward& pass) {
    pass.give(0, pass.grad());
    if (pass.needs(1)) pass.give(1, -pass.grad());
  });
  return y;
}

Tensor mul(Operand a, Operand b) {
  Tensor y = compute({"mul", Op::mul, nullptr, wrapping_mul}, {a, b});
  const Tensor& left = tensor_of(a);
  const Tensor& right = tensor_of(b);
  record("mul", y, {left, right}, {is_tracked(right) ? left : no_tensor, is_tracked(left) ? right : no_tensor},
         [a = a.number(), b = b.number()](Backward& pass) {
           if (pass.needs(0)) pass.give(0, pass.grad() * either(pass.saved(1), b));
           if (pass.needs(1)) pass.give(1, pass.grad() * either(pass.saved(0), a));
         });
  return y;
}

Tensor div(Operand a, Operand b) {
  Tensor y = compute({"div", Op::div}, {a, b});
  const Tensor& top = tensor_of(a);
  const Tensor& bottom = tensor_of(b);
  record("div", y, {top, bottom}, {is_tracked(bottom) ? top : no_tensor, bottom},
         [a = a.number(), b = b.number()](Backward& pass) {
           const Tensor divisor = pass.saved(1);
           if (pass.needs(0)) pass.give(0, pass.grad() / either(divisor, b));
           if (pass.needs(1)) pass.give(1, -pass.grad() * (either(pass.saved(0), a) / divisor / divisor));
         });
  return y;
}

Tensor floor_divide(Operand a, Operand b) {
  const auto [top, bottom] = promoted("floor_divide", a, b);
  Tensor y = compute({"floor_divide", {}, real_floor_divide, integer_floor_divide}, {top, bottom});
  record("floor_divide", y, {top, bottom}, {}, [](Backward& pass) {
    for (const std::size_t input : {0, 1}) pass.give(input, zeros_like(pass.grad()));
  });
  return y;
}

Tensor remainder(Operand a, Operand b) {
  const auto [top, bottom] = promoted("remainder", a, b);
  Tensor y = compute({"remainder", {}, real_remainder, integer_remainder}, {top, bottom});
  record("remainder", y, {top, bottom}, {top, bottom}, [](Backward& pass) {
    pass.give(0, pass.grad());
    if (pass.needs(1)) pass.give(1, -pass.grad() * floor_divide(pass.saved(0), pass.saved(1)));
  });
  return y;
}

Tensor pow(Operand base, Operand exponent) {
  if (base.tensor() != nullptr && exponent.tensor() == nullptr) return pow_number(*base.tensor(), exponent.number());
  const auto [a, b] = promoted("pow", base, exponent);
  Tensor y = compute(real_pow, {a, b});
  record("pow", y, {a, b}, {a, b, y}, [](Backward& pass) {
    const Tensor x = pass.saved(0);
    const Tensor e = pass.saved(1);
    // Each formula would give 0 * inf at a base of 0, so there it sees a base of 1.
    if (pass.needs(0)) pass.give(0, pass.grad() * e * pow(where(((x == 0) | isnan(x)) & (e == 0), 1, x), e - 1));
    if (pass.needs(1)) pass.give(1, pass.grad() * pass.saved(2) * log(where((x == 0) & (e >= 0), 1, x)));
  });
  return y;
}

Tensor atan2(Operand y, Operand x) {
  const auto [rise, run] = promoted("atan2", y, x);
  Tensor angle = compute({"atan2", {}, [](double a, double b) { return std::atan2(a, b); }}, {rise, run});
  record("atan2", angle, {rise, run}, {rise, run}, [](Backward& pass) {
    const Tensor a = pass.saved(0);
    const Tensor b = pass.saved(1);
    const Tensor squares = a * a + b * b;
    const Tensor scaled = pass.grad() / where(squares == 0, 1, squares);
    if (pass.needs(0)) pass.give(0, scaled * b);
    if (pass.needs(1)) pass.give(1, -scaled * a);
  });
  return angle;
}

Tensor maximum(Operand a, Operand b) {
  return extremum({"maximum", Op::maximum, nullptr, [](Int x, Int y) { return x > y ? x : y; }}, a, b);
}

Tensor minimum(Operand a, Operand b) {
  return extremum({"minimum", Op::minimum, nullptr, [](Int x, Int y) { return x < y ? x : y; }}, a, b);
}

Tensor clamp(const Tensor& x, std::optional<Operand> min, std::optional<Operand> max) {
  const OpScope scope("clamp");
  if (!min && !max) fail("clamp: at least one of min and max is needed");
  const DType dtype = result_type("clamp", {x, min.value_or(false), max.value_or(false)});
  if (!is_floating_point(dtype)) {
    const Tensor raised = min ? maximum(x, *min) : x;
    return max ? minimum(raised, *max) : raised;
  }
  const Tensor low = as_tensor(min.value_or(-INFINITY), dtype);
  const Tensor high = as_tensor(max.value_or(INFINITY), dtype);
  Tensor y = make_tensor(result_shape("clamp", {x, low, high}), dtype);
  apply(Op::clamp, dtype, array(y), {array(x), array(low), array(high)});
  const bool are_numbers = min.value_or(0).tensor() == nullptr && max.value_or(0).tensor() == nullptr;
  // As in PyTorch, an element on a bound has no gradient if the bounds are numbers, and shares it if they are tensors.
  record(
      "clamp", y, {x, low, high}, {x, low, high},
      [are_numbers, has_min = min.has_value(), has_max = max.has_value()](Backward& pass) {
        const Tensor value = pass.saved(0);
        const Tensor lower = pass.saved(1);
        const Tensor upper = pass.saved(2);
        if (are_numbers) {
          const Tensor inside = !has_max ? value > lower : !has_min ? value < upper : (value > lower) & (value < upper);
          return pass.give(0, where(inside, pass.grad(), 0));
        }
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
  apply(Op::lerp, dtype, array(y), {array(start), array(end), input_of(weight)});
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
  const auto function = [](double a, double b) { return a == 0 && !std::isnan(b) ? 0 : a * std::log(b); };
  Tensor result = compute({"xlogy", {}, function}, {x, y});
  record("xlogy", result, {x, y}, {x, y}, [](Backward& pass) {
    const Tensor a = pass.saved(0);
    const Tensor b = pass.saved(1);
    if (pass.needs(0)) pass.give(0, pass.grad() * log(where((a == 0) & (b <= 0), 1, b)));
    if (pass.needs(1)) pass.give(1, pass.grad() * a / b);
  });
  return result;
}

}  // namespace xgrad
