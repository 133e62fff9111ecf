#include <cmath>
#include <numbers>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>

namespace xgrad {

using namespace detail;

namespace {

using enum Unary::Needs;

/// A function that is flat between its steps.
Tensor stepwise(const char* name, Op op, const Tensor& x) {
  return unary({name, op, nothing}, x, [](auto& g, auto&) { return zeros_like(g); });
}

}  // namespace

Tensor neg(const Tensor& x) {
  if (array("neg", x).dtype == boolean) fail("neg: booleans cannot be negated: use ~ or logical_not");
  return unary({"neg", Op::neg, nothing}, x, [](auto& g, auto&) { return -g; });
}

Tensor square(const Tensor& x) { return pow(x, 2); }

Tensor abs(const Tensor& x) {
  return unary({"abs", Op::abs, input, Op::abs_backward}, x, [](auto& g, auto& in) { return g * sign(in); });
}

Tensor sign(const Tensor& x) { return stepwise("sign", Op::sign, x); }
Tensor floor(const Tensor& x) { return stepwise("floor", Op::floor, x); }
Tensor ceil(const Tensor& x) { return stepwise("ceil", Op::ceil, x); }
Tensor round(const Tensor& x) { return stepwise("round", Op::round, x); }

Tensor relu(const Tensor& x) {
  return unary({"relu", Op::relu, output, Op::relu_backward}, x,
               [](auto& g, auto& y) { return g.masked_fill(y <= 0, 0); });
}

Tensor reciprocal(const Tensor& x) {
  return unary({"reciprocal", Op::reciprocal, output}, x, [](auto& g, auto& y) { return -g * (y * y); });
}

Tensor sqrt(const Tensor& x) {
  return unary({"sqrt", Op::sqrt, output, Op::sqrt_backward}, x, [](auto& g, auto& y) { return g / (2 * y); });
}

Tensor rsqrt(const Tensor& x) {
  return unary({"rsqrt", Op::rsqrt, output}, x, [](auto& g, auto& y) { return -0.5 * g * y.pow(3); });
}

Tensor exp(const Tensor& x) {
  return unary({"exp", Op::exp, output, Op::mul}, x, [](auto& g, auto& y) { return g * y; });
}

Tensor expm1(const Tensor& x) {
  return unary({"expm1", Op::expm1, output}, x, [](auto& g, auto& y) { return g * (y + 1); });
}

Tensor log(const Tensor& x) {
  return unary({"log", Op::log, input, Op::div}, x, [](auto& g, auto& in) { return g / in; });
}

Tensor log1p(const Tensor& x) {
  return unary({"log1p", Op::log1p, input}, x, [](auto& g, auto& in) { return g / (in + 1); });
}

Tensor log2(const Tensor& x) {
  return unary({"log2", Op::log2, input}, x, [](auto& g, auto& in) { return g / (in * std::numbers::ln2); });
}

Tensor log10(const Tensor& x) {
  return unary({"log10", Op::log10, input}, x, [](auto& g, auto& in) { return g / (in * std::numbers::ln10); });
}

Tensor sin(const Tensor& x) {
  return unary({"sin", Op::sin, input, Op::sin_backward}, x, [](auto& g, auto& in) { return g * cos(in); });
}

Tensor cos(const Tensor& x) {
  return unary({"cos", Op::cos, input, Op::cos_backward}, x, [](auto& g, auto& in) { return g * -sin(in); });
}

Tensor tan(const Tensor& x) {
  return unary({"tan", Op::tan, output}, x, [](auto& g, auto& y) { return g * (1 + y * y); });
}

Tensor asin(const Tensor& x) {
  return unary({"asin", Op::asin, input}, x, [](auto& g, auto& in) { return g * rsqrt(1 - in * in); });
}

Tensor acos(const Tensor& x) {
  return unary({"acos", Op::acos, input}, x, [](auto& g, auto& in) { return g * -rsqrt(1 - in * in); });
}

Tensor atan(const Tensor& x) {
  return unary({"atan", Op::atan, input}, x, [](auto& g, auto& in) { return g / (1 + in * in); });
}

Tensor sinh(const Tensor& x) {
  return unary({"sinh", Op::sinh, input}, x, [](auto& g, auto& in) { return g * cosh(in); });
}

Tensor cosh(const Tensor& x) {
  return unary({"cosh", Op::cosh, input}, x, [](auto& g, auto& in) { return g * sinh(in); });
}

Tensor tanh(const Tensor& x) {
  return unary({"tanh", Op::tanh, output, Op::tanh_backward}, x, [](auto& g, auto& y) { return g * (1 - y * y); });
}

Tensor sigmoid(const Tensor& x) {
  return unary({"sigmoid", Op::sigmoid, output, Op::sigmoid_backward}, x,
               [](auto& g, auto& y) { return g * (1 - y) * y; });
}

Tensor erf(const Tensor& x) {
  return unary({"erf", Op::erf, input}, x,
               [](auto& g, auto& in) { return g * (2 * std::numbers::inv_sqrtpi) * exp(-(in * in)); });
}

}  // namespace xgrad
