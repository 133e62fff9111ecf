#include <cmath>
#include <numbers>
#include <xgrad/nn/functional/activation.hpp>
#include <xgrad/nn/internal/fusion.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

/// An activation with one kernel each way. `slope(x)` is its derivative in ordinary ops, for higher derivatives.
template <class Slope>
Tensor activate(const char* op, const Tensor& x, Op forward, Op backward, double parameter, Slope slope) {
  const OpScope scope(op);
  common_floating_dtype(op, x);
  Tensor y = run_kernel(forward, x, {array(x), parameter});
  record(op, y, {x}, {x}, [=](Backward& pass) {
    const Tensor input = pass.saved(0);
    pass.give(0, is_grad_enabled() ? pass.grad() * slope(input)
                                   : run_backward_kernel(backward, pass, array(input), parameter));
  });
  return y;
}

}  // namespace

Tensor gelu(const Tensor& x, const GELUOptions& options) {
  using std::numbers::inv_sqrtpi;
  using std::numbers::sqrt2;
  if (options.approximate == "none") {
    return activate("gelu", x, Op::gelu, Op::gelu_backward, 0, [](const Tensor& v) {
      return 0.5 * (1 + erf(v / sqrt2)) + v * exp(-0.5 * v.square()) * (inv_sqrtpi / sqrt2);
    });
  }
  if (options.approximate != "tanh") fail("gelu: approximate is '{}', not 'none' or 'tanh'", options.approximate);
  return activate("gelu", x, Op::gelu_tanh, Op::gelu_tanh_backward, 0, [](const Tensor& v) {
    constexpr double factor = 2 * sqrt2 * inv_sqrtpi;
    const Tensor cubic = 0.044715 * v.pow(3);
    const Tensor s = sigmoid(factor * (v + cubic));
    return s + s * (1 - s) * factor * (v + 3 * cubic);
  });
}

Tensor silu(const Tensor& x) {
  return activate("silu", x, Op::silu, Op::silu_backward, 0, [](const Tensor& v) {
    const Tensor s = sigmoid(v);
    return s * (1 + v * (1 - s));
  });
}

Tensor leaky_relu(const Tensor& x, double negative_slope) {
  return activate("leaky_relu", x, Op::leaky_relu, Op::leaky_relu_backward, negative_slope,
                  [=](const Tensor& v) { return where(v > 0, 1, as_tensor(negative_slope, v.dtype())); });
}

Tensor elu(const Tensor& x, double alpha) {
  return activate("elu", x, Op::elu, Op::elu_backward, alpha, [=](const Tensor& v) {
    const Tensor positive = v > 0;
    return (alpha * exp(v.masked_fill(positive, 0))).masked_fill(positive, 1);
  });
}

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  const OpScope scope("softplus");
  common_floating_dtype("softplus", x);
  if (options.beta == 0 || !std::isfinite(options.beta))
    fail("softplus: beta is {}, and must be finite and not 0", options.beta);
  Tensor y = run_kernel(Op::softplus, x, {array(x), options.beta, options.threshold});
  record("softplus", y, {x}, {x}, [options](Backward& pass) {
    const Tensor z = options.beta == 1 ? pass.saved(0) : pass.saved(0) * options.beta;
    pass.give(0, is_grad_enabled() ? pass.grad() * sigmoid(z).masked_fill(z > options.threshold, 1)
                                   : run_backward_kernel(Op::softplus_backward, pass, array(z), options.threshold));
  });
  return y;
}

}  // namespace xgrad::nn
