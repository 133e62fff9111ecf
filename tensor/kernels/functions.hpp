#pragma once

// The elementwise functions. Each has its formula, once, under the same name in simd/elementwise.inl.
// A `_backward` one takes the gradient first.

#include <cstdint>

namespace xgrad::detail {

// clang-format off
/// These give 1 or 0, for floats and for integers.
#define XGRAD_TESTS(X) X(eq) X(ne) X(lt) X(le) X(logical_and) X(logical_or) X(logical_xor)
/// These keep an integer dtype.
#define XGRAD_ARITHMETIC(X) \
  X(neg) X(abs) X(sign) X(floor) X(ceil) X(round) X(relu) X(add) X(sub) X(mul) X(maximum) X(minimum) X(clamp) \
  X(where) X(remainder) X(floor_divide) X(pow) X(trunc)
/// These are for floats alone.
#define XGRAD_REAL_FUNCTIONS(X) \
  X(reciprocal) X(sqrt) X(rsqrt) X(exp) X(expm1) X(log) X(log1p) X(log2) X(log10) X(sin) X(cos) X(tan) X(asin) \
  X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(sigmoid) X(erf) X(gelu) X(gelu_tanh) X(silu) X(leaky_relu) X(elu) \
  X(softplus) X(div) X(mul3) X(mul4) X(add_product) X(sub_product) X(lerp) X(atan2) X(xlogy) X(huber) \
  X(asinh) X(acosh) X(atanh) X(logit) X(erfc) X(erfinv) X(lgamma) X(polygamma) X(hypot) X(logaddexp) X(nan_to_num) \
  X(box_muller_cos) X(box_muller_sin) \
  X(abs_backward) X(sqrt_backward) X(sin_backward) X(cos_backward) X(div_backward) X(huber_backward) \
  X(relu_backward) X(clamp_backward) X(tanh_backward) X(sigmoid_backward) X(gelu_backward) X(gelu_tanh_backward) \
  X(silu_backward) X(leaky_relu_backward) X(elu_backward) X(softplus_backward) \
  X(hardsigmoid) X(hardsigmoid_backward) X(mish) X(mish_backward) X(thresholded) X(thresholded_backward) \
  X(hardshrink) X(softshrink) X(shrink_backward) \
  X(hardswish) X(hardswish_backward) X(bce_with_logits) X(bce_with_logits_backward)
// clang-format on

#define XGRAD_NAME(name) name,
enum class Op : std::uint8_t { XGRAD_TESTS(XGRAD_NAME) XGRAD_ARITHMETIC(XGRAD_NAME) XGRAD_REAL_FUNCTIONS(XGRAD_NAME) };
#undef XGRAD_NAME

constexpr bool is_test(Op op) { return op < Op::neg; }
constexpr bool takes_integers(Op op) { return op < Op::reciprocal; }

/// How `kernels::reduce` combines elements.
enum class Reducer : std::uint8_t { sum, sum_of_squares, prod, max, min };

}  // namespace xgrad::detail
