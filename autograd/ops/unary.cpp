#include <cmath>
#include <numbers>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>

namespace xgrad {

using namespace detail;

namespace {

using Int = std::int64_t;

enum class Needs : std::uint8_t { nothing, input, output };
/// The input's gradient, from the output's and from the tensor that was needed.
using Derivative = Tensor (*)(const Tensor& g, const Tensor& saved);

/// `fused` computes the derivative in one pass, where no graph of it is wanted.
Tensor unary(const Function& function, const Tensor& x, Needs needs, Derivative derivative,
             std::optional<Op> fused = {}) {
  Tensor y = compute(function, {x});
  record(function.name, y, {x},
         {needs == Needs::input    ? x
          : needs == Needs::output ? y
                                   : no_tensor},
         [=](Backward& pass) {
           const Tensor saved = needs == Needs::nothing ? Tensor() : pass.saved(0);
           pass.give(0, fused && !is_grad_enabled() ? run_backward_kernel(*fused, pass, array(saved))
                                                    : derivative(pass.grad(), saved));
         });
  return y;
}

/// A function that is flat between its steps.
Tensor stepwise(const Function& function, const Tensor& x) {
  return unary(function, x, Needs::nothing, [](auto& g, auto&) { return zeros_like(g); });
}

template <double (*function)(double)>
constexpr Function from_libm(const char* name) {
  return {name, {}, [](double x, double /*unused*/) { return function(x); }};
}

Int unchanged(Int x, Int /*unused*/) { return x; }
Int negated(Int x, Int /*unused*/) { return static_cast<Int>(-static_cast<std::uint64_t>(x)); }

}  // namespace

Tensor neg(const Tensor& x) {
  if (array("neg", x).dtype == boolean) fail("neg: booleans cannot be negated: use ~ or logical_not");
  return unary({"neg", Op::neg, nullptr, negated}, x, Needs::nothing, [](auto& g, auto&) { return -g; });
}

Tensor abs(const Tensor& x) {
  return unary({"abs", Op::abs, nullptr, [](Int v, Int) { return v < 0 ? negated(v, 0) : v; }}, x, Needs::input,
               [](auto& g, auto& in) { return g * sign(in); });
}

Tensor sign(const Tensor& x) {
  return stepwise({"sign", Op::sign, nullptr, [](Int v, Int) -> Int { return v > 0 ? 1 : v < 0 ? -1 : 0; }}, x);
}
Tensor floor(const Tensor& x) { return stepwise({"floor", Op::floor, nullptr, unchanged}, x); }
Tensor ceil(const Tensor& x) { return stepwise({"ceil", Op::ceil, nullptr, unchanged}, x); }
Tensor round(const Tensor& x) { return stepwise({"round", Op::round, nullptr, unchanged}, x); }

Tensor square(const Tensor& x) { return pow(x, 2); }

Tensor relu(const Tensor& x) {
  return unary(
      {"relu", Op::relu, nullptr, [](Int v, Int) { return v < 0 ? 0 : v; }}, x, Needs::output,
      [](auto& g, auto& y) { return g.masked_fill(y <= 0, 0); }, Op::relu_backward);
}

Tensor reciprocal(const Tensor& x) {
  return unary({"reciprocal", Op::reciprocal}, x, Needs::output, [](auto& g, auto& y) { return -g * (y * y); });
}

Tensor sqrt(const Tensor& x) {
  return unary({"sqrt", Op::sqrt}, x, Needs::output, [](auto& g, auto& y) { return g / (2 * y); });
}

Tensor rsqrt(const Tensor& x) {
  return unary({"rsqrt", Op::rsqrt}, x, Needs::output, [](auto& g, auto& y) { return -0.5 * g * y.pow(3); });
}

Tensor exp(const Tensor& x) {
  return unary(
      {"exp", Op::exp}, x, Needs::output, [](auto& g, auto& y) { return g * y; }, Op::mul);
}

Tensor expm1(const Tensor& x) {
  return unary({"expm1", Op::expm1}, x, Needs::output, [](auto& g, auto& y) { return g * (y + 1); });
}

Tensor log(const Tensor& x) {
  return unary(
      {"log", Op::log}, x, Needs::input, [](auto& g, auto& in) { return g / in; }, Op::div);
}

Tensor log1p(const Tensor& x) {
  return unary({"log1p", Op::log1p}, x, Needs::input, [](auto& g, auto& in) { return g / (in + 1); });
}

Tensor log2(const Tensor& x) {
  return unary(from_libm<::log2>("log2"), x, Needs::input,
               [](auto& g, auto& in) { return g / (in * std::numbers::ln2); });
}

Tensor log10(const Tensor& x) {
  return unary(from_libm<::log10>("log10"), x, Needs::input,
               [](auto& g, auto& in) { return g / (in * std::numbers::ln10); });
}

Tensor sin(const Tensor& x) {
  return unary({"sin", Op::sin}, x, Needs::input, [](auto& g, auto& in) { return g * cos(in); });
}

Tensor cos(const Tensor& x) {
  return unary({"cos", Op::cos}, x, Needs::input, [](auto& g, auto& in) { return g * -sin(in); });
}

Tensor tan(const Tensor& x) {
  return unary(from_libm<::tan>("tan"), x, Needs::output, [](auto& g, auto& y) { return g * (1 + y * y); });
}

Tensor asin(const Tensor& x) {
  return unary(from_libm<::asin>("asin"), x, Needs::input, [](auto& g, auto& in) { return g * rsqrt(1 - in * in); });
}

Tensor acos(const Tensor& x) {
  return unary(from_libm<::acos>("acos"), x, Needs::input, [](auto& g, auto& in) { return g * -rsqrt(1 - in * in); });
}

Tensor atan(const Tensor& x) {
  return unary(from_libm<::atan>("atan"), x, Needs::input, [](auto& g, auto& in) { return g / (1 + in * in); });
}

Tensor sinh(const Tensor& x) {
  return unary(from_libm<::sinh>("sinh"), x, Needs::input, [](auto& g, auto& in) { return g * cosh(in); });
}

Tensor cosh(const Tensor& x) {
  return unary(from_libm<::cosh>("cosh"), x, Needs::input, [](auto& g, auto& in) { return g * sinh(in); });
}

Tensor tanh(const Tensor& x) {
  return unary(
      {"tanh", Op::tanh}, x, Needs::output, [](auto& g, auto& y) { return g * (1 - y * y); }, Op::tanh_backward);
}

Tensor sigmoid(const Tensor& x) {
  return unary(
      {"sigmoid", Op::sigmoid}, x, Needs::output, [](auto& g, auto& y) { return g * (1 - y) * y; },
      Op::sigmoid_backward);
}

Tensor erf(const Tensor& x) {
  return unary({"erf", Op::erf}, x, Needs::input,
               [](auto& g, auto& in) { return g * (2 * std::numbers::inv_sqrtpi) * exp(-(in * in)); });
}

}  // namespace xgrad
