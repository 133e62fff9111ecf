#include <cmath>
#include <numbers>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/activation.hpp>
#include <xgrad/nn/internal/cores.hpp>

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

Tensor shrink(const char* name, const Tensor& x, Op forward, double lambd) {
  return activate(name, x, forward, Op::shrink_backward, {lambd}, [=](const Tensor& v) { return ~(v.abs() <= lambd); });
}

/// `x` in the dtype to compute in, so that a formula of several ops rounds once.
Tensor widened(const char* name, const Tensor& x) { return x.to(compute_type(common_floating_dtype(name, x))); }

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

Tensor hardsigmoid(const Tensor& x) {
  return activate("hardsigmoid", x, Op::hardsigmoid, Op::hardsigmoid_backward, {},
                  [](const Tensor& v) { return (v.abs() < 3).to(v.dtype()) / 6; });
}

Tensor hardtanh(const Tensor& x, double min_val, double max_val) {
  if (!(min_val <= max_val)) fail("hardtanh: min_val {} must not be above max_val {}", min_val, max_val);
  return clamp(x, min_val, max_val);
}

Tensor relu6(const Tensor& x) { return clamp(x, 0, 6); }

Tensor mish(const Tensor& x) {
  return activate("mish", x, Op::mish, Op::mish_backward, {}, [](const Tensor& v) {
    const Tensor t = tanh(softplus(v));
    return t + v * sigmoid(v) * (1 - t.square());
  });
}

Tensor logsigmoid(const Tensor& x) {
  return activate("logsigmoid", x, Op::softplus, Op::softplus_backward, {/*beta=*/-1, /*threshold=*/INFINITY},
                  [](const Tensor& v) { return sigmoid(-v); });
}

Tensor glu(const Tensor& x, std::int64_t dim) {
  common_floating_dtype("glu", x);
  if (x.dim() == 0 || x.size(wrap_dim("glu", dim, x.dim())) % 2 != 0) {
    fail("glu: dimension {} of the input {} must have an even size", dim, x.shape());
  }
  const std::int64_t half = x.size(dim) / 2;
  return x.narrow(dim, 0, half) * sigmoid(x.narrow(dim, half, half));
}

Tensor softsign(const Tensor& x) { return x / (1 + abs(x)); }
Tensor tanhshrink(const Tensor& x) { return x - tanh(x); }
Tensor hardshrink(const Tensor& x, double lambd) { return shrink("hardshrink", x, Op::hardshrink, lambd); }

Tensor softshrink(const Tensor& x, double lambd) {
  if (!(lambd >= 0)) fail("softshrink: lambd must not be negative, but is {}", lambd);
  return shrink("softshrink", x, Op::softshrink, lambd);
}

Tensor threshold(const Tensor& x, double limit, double value) {
  return activate("threshold", x, Op::thresholded, Op::thresholded_backward, {limit, value},
                  [=](const Tensor& v) { return ~(v <= limit); });
}

Tensor prelu(const Tensor& x, const Tensor& weight) {
  common_floating_dtype("prelu", x, {weight});
  const std::int64_t channels = x.dim() > 1 ? x.size(1) : 1;
  if (array("prelu", weight).dim() > 1 || (weight.numel() != 1 && weight.numel() != channels)) {
    fail("prelu: the weight {} must hold 1 slope, or {} for the input {}", weight.shape(), channels, x.shape());
  }
  const Tensor slope = x.dim() > 1 ? along_dim(weight.flatten(), 1, x.dim()) : weight.reshape({});
  Tensor y = compute_like(x, Op::leaky_relu, {array(x), array(slope)});
  record("prelu", y, {x, slope}, {x, slope}, [](Backward& pass) {
    const Tensor in = pass.saved(0), slopes = pass.saved(1);
    if (pass.needs(1)) pass.give(1, pass.grad() * in.clamp({}, 0));
    if (is_grad_enabled()) return pass.give(0, pass.grad() * where(in > 0, 1, slopes));
    if (pass.needs(0)) pass.give(0, compute_backward(Op::leaky_relu_backward, pass, array(in), array(slopes)));
  });
  return y;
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

Tensor celu(const Tensor& x, double alpha) {
  if (!(alpha > 0)) fail("celu: alpha must be positive, but is {}", alpha);
  return alpha == 1 ? elu(x) : (alpha * elu(widened("celu", x) / alpha)).to(x.dtype());
}

Tensor selu(const Tensor& x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); }

Tensor softplus(const Tensor& x, const SoftplusOptions& options) {
  if (options.beta == 0 || !std::isfinite(options.beta))
    fail("softplus: beta is {}, and must be finite and not 0", options.beta);
  return activate("softplus", x, Op::softplus, Op::softplus_backward, {options.beta, options.threshold},
                  [options](const Tensor& v) {
                    return sigmoid(v * options.beta).masked_fill(v * options.beta > options.threshold, 1);
                  });
}

Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxOptions& options) {
  const Tensor x = widened("gumbel_softmax", logits);
  const std::int64_t dim = wrap_dim("gumbel_softmax", options.dim, x.dim());
  if (!(options.tau > 0)) fail("gumbel_softmax: tau must be positive, but is {}", options.tau);
  // A draw of 0 would give infinite noise.
  const Tensor soft = softmax((x - log(-log(rand_like(x).clamp(1e-20)))) / options.tau, dim).to(logits.dtype());
  return options.hard ? zeros_like(soft).scatter(dim, soft.argmax(dim, true), 1) + (soft - soft.detach()) : soft;
}

}  // namespace xgrad::nn
