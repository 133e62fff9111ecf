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

/// `scale * a * b * c` for tensors of one shape, in one pass. Its derivatives are of the same form.
Tensor triple_product(const Tensor& a, const Tensor& b, const Tensor& c, double scale) {
  Tensor y = compute_like(a, Op::mul4, {array(a), array(b), array(c), scale});
  record("mul", y, {a, b, c}, {a, b, c}, [scale](Backward& pass) {
    for (std::size_t i = 0; i < 3; ++i) {
      if (pass.needs(i))
        pass.give(i, triple_product(pass.grad(), pass.saved((i + 1) % 3), pass.saved((i + 2) % 3), scale));
    }
  });
  return y;
}

/// `g * (1 - y^2)` as one op, since networks that solve differential equations differentiate it again and again.
Tensor tanh_backward(const Tensor& g, const Tensor& y) {
  Tensor d_x = compute_like(g, Op::tanh_backward, {array(g), array(y)});
  record("tanh_backward", d_x, {g, y}, {g, y}, [](Backward& pass) {
    if (pass.needs(0)) pass.give(0, tanh_backward(pass.grad(), pass.saved(1)));
    if (pass.needs(1)) pass.give(1, triple_product(pass.grad(), pass.saved(0), pass.saved(1), -2));
  });
  return d_x;
}

Tensor erf_slope(const Tensor& x) { return (2 * std::numbers::inv_sqrtpi) * exp(-(x * x)); }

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
Tensor trunc(const Tensor& x) { return stepwise("trunc", Op::trunc, x); }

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

Tensor tanh(const Tensor& x) { return unary({"tanh", Op::tanh, output, Op::tanh_backward}, x, tanh_backward); }

Tensor sigmoid(const Tensor& x) {
  return unary({"sigmoid", Op::sigmoid, output, Op::sigmoid_backward}, x,
               [](auto& g, auto& y) { return g * (1 - y) * y; });
}

Tensor erf(const Tensor& x) {
  return unary({"erf", Op::erf, input}, x, [](auto& g, auto& in) { return g * erf_slope(in); });
}

Tensor erfc(const Tensor& x) {
  return unary({"erfc", Op::erfc, input}, x, [](auto& g, auto& in) { return -erf_slope(in) * g; });
}

Tensor erfinv(const Tensor& x) {
  return unary({"erfinv", Op::erfinv, output}, x, [](auto& g, auto& y) { return g / erf_slope(y); });
}

Tensor asinh(const Tensor& x) {
  return unary({"asinh", Op::asinh, input}, x, [](auto& g, auto& in) { return g * rsqrt(in * in + 1); });
}

Tensor acosh(const Tensor& x) {
  return unary({"acosh", Op::acosh, input}, x, [](auto& g, auto& in) { return g * rsqrt(in * in - 1); });
}

Tensor atanh(const Tensor& x) {
  return unary({"atanh", Op::atanh, input}, x, [](auto& g, auto& in) { return g / (1 - in * in); });
}

Tensor logit(const Tensor& x, std::optional<double> eps) {
  if (eps) return logit(clamp(x, *eps, 1 - *eps));
  return unary({"logit", Op::logit, input}, x, [](auto& g, auto& in) { return g / (in * (1 - in)); });
}

Tensor lgamma(const Tensor& x) {
  return unary({"lgamma", Op::lgamma, input}, x, [](auto& g, auto& in) { return g * digamma(in); });
}

Tensor digamma(const Tensor& x) { return polygamma(0, x); }

Tensor polygamma(std::int64_t n, const Tensor& x) {
  if (n < 0 || n > 170) fail("polygamma: n must be from 0 to 170, but is {}", n);
  return unary({n == 0 ? "digamma" : "polygamma", Op::polygamma, input, {}, {static_cast<double>(n)}}, x,
               [n](auto& g, auto& in) { return g * polygamma(n + 1, in); });
}

Tensor nan_to_num(const Tensor& x, const NanToNumOptions& options) {
  const OpScope scope("nan_to_num");
  if (!is_floating_point(array("nan_to_num", x).dtype)) return x.clone();
  const double most = largest_finite(x.dtype());
  Tensor y = compute_like(x, Op::nan_to_num,
                          {array(x), options.nan, options.posinf.value_or(most), options.neginf.value_or(-most)});
  record("nan_to_num", y, {x}, {x}, [](Backward& pass) { pass.give(0, pass.grad() * pass.saved(0).isfinite()); });
  return y;
}

}  // namespace xgrad
