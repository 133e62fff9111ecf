#include <cmath>
#include <numbers>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/activation.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

/// An activation with one kernel each way. `slope(x)` is its derivative in ordinary ops, for higher derivatives.
template <class Slope>
Tensor activate(const char* name, const Tensor& x, Op forward, Op backward, std::array<double, 2> parameters,
                Slope slope) {
  common_floating_dtype(name, x);
  return unary({name, forward, Unary::Needs::input, backward, parameters}, x,
               [slope](auto& g, auto& in) { return g * slope(in); });
}

}  // namespace

Tensor gelu(const Tensor& x, const GELUOptions& options) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  if (options.approximate == "none") {
    return activate("gelu", x, Op::gelu, Op::gelu_backward, {}, [](const Tensor& v) {
      return 0.5 * (1 + erf(v / sqrt2)) + v * exp(-0.5 * v.square()) * (inv_sqrtpi / sqrt2);
    });
  }
  if (options.approximate != "tanh") fail("gelu: approximate is '{}', not 'none' or 'tanh'", options.approximate);
  return activate("gelu", x, Op::gelu_tanh, Op::gelu_tanh_backward, {}, [](const Tensor& v) {
    constexpr double factor = 2 * sqrt2 * inv_sqrtpi;
    const Tensor cubic = 0.044715 * v.pow(3);
    const Tensor s = sigmoid(factor * (v + cubic));
    return s + s * (1 - s) * factor * (v + 3 * cubic);
  });
}

Tensor silu(const Tensor& x) {
  return activate("silu", x, Op::silu, Op::silu_backward, {}, [](const Tensor& v) {
    const Tensor s = sigmoid(v);
    return s * (1 + v * (1 - s));
  });
}

Tensor hardswish(const Tensor& x) {
  common_floating_dtype("hardswish", x);
  // The flat part is masked, not multiplied by 0, so that it stops an infinite gradient too.
  return unary({"hardswish", Op::hardswish, Unary::Needs::input, Op::hardswish_backward}, x, [](auto& g, auto& in) {
    return (g * (in.clamp(-3, 3) / 3 + 0.5).masked_fill(in >= 3, 1)).masked_fill(in <= -3, 0);
  });
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return activate("leaky_relu", x, Op::leaky_relu, Op::leaky_relu_backward, {negative_slope},
                  [=](const Tensor& v) { return where(v > 0, 1, as_tensor(negative_slope, v.dtype())); });
}

Tensor elu(const Tensor& x, double alpha) {
  return activate("elu", x, Op::elu, Op::elu_backward, {alpha}, [=](const Tensor& v) {
    const Tensor positive = v > 0;
    return (alpha * exp(v.masked_fill(positive, 0))).masked_fill(positive, 1);
  });
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  if (options.beta == 0 || !std::isfinite(options.beta))
    fail("softplus: beta is {}, and must be finite and not 0", options.beta);
  return activate("softplus", x, Op::softplus, Op::softplus_backward, {options.beta, options.threshold},
                  [options](const Tensor& v) {
                    return sigmoid(v * options.beta).masked_fill(v * options.beta > options.threshold, 1);
                  });
}

}  // namespace xgrad::nn
