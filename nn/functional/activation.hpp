#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

// PyTorch has these in both `torch` and `torch.nn.functional`.
using xgrad::log_softmax;
using xgrad::relu;
using xgrad::sigmoid;
using xgrad::softmax;
using xgrad::tanh;

/// The keyword arguments of `gelu` and `GELU`.
struct GELUOptions {
  /// "none", or "tanh" for `x / 2 * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 x^3)))`.
  std::string approximate = "none";
};
/// `x` times the standard normal distribution function of `x`.
Tensor gelu(const Tensor& x, const GELUOptions& options = {});
/// `x * sigmoid(x)`.
Tensor silu(const Tensor& x);
/// `x * clamp(x + 3, 0, 6) / 6`, which is NaN at minus infinity. Its gradient is 0 at -3, and 1 at 3.
Tensor hardswish(const Tensor& x);
/// `clamp(x + 3, 0, 6) / 6`.
Tensor hardsigmoid(const Tensor& x);
/// `clamp(x, min_val, max_val)`; the same from 0 to 6.
Tensor hardtanh(const Tensor& x, double min_val = -1, double max_val = 1);
Tensor relu6(const Tensor& x);
/// `x * tanh(softplus(x))` (Misra, 2019).
Tensor mish(const Tensor& x);
/// `log(sigmoid(x))`, accurate for `x` of any size.
Tensor logsigmoid(const Tensor& x);
/// `a * sigmoid(b)`, where `a` and `b` are the two halves of `x` along `dim`.
Tensor glu(const Tensor& x, std::int64_t dim = -1);
/// `x / (1 + |x|)`; `x - tanh(x)`.
Tensor softsign(const Tensor& x);
Tensor tanhshrink(const Tensor& x);
/// 0 within `lambd` of 0. Elsewhere `x`; `x` moved towards 0 by `lambd`.
Tensor hardshrink(const Tensor& x, double lambd = 0.5);
Tensor softshrink(const Tensor& x, double lambd = 0.5);
/// `x` where it is above `limit`, and `value` elsewhere.
Tensor threshold(const Tensor& x, double limit, double value);
/// `leaky_relu` whose slope is a tensor: one number, or one for each channel of [N, C, ...].
Tensor prelu(const Tensor& x, const Tensor& weight);
/// `x` where it is positive, and `negative_slope * x` elsewhere.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.
Tensor elu(const Tensor& x, double alpha = 1);
/// `alpha * elu(x / alpha)`.
Tensor celu(const Tensor& x, double alpha = 1);
/// `1.0507 * elu(x, 1.6733)` (Klambauer et al., 2017).
Tensor selu(const Tensor& x);

/// The keyword arguments of `softplus` and `Softplus`.
struct SoftplusOptions {
  double beta = 1;
  /// Where `beta * x` is above this, the result is `x`.
  double threshold = 20;
};
/// `log(1 + exp(beta * x)) / beta`.
Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});

/// The keyword arguments of `gumbel_softmax`.
struct GumbelSoftmaxOptions {
  double tau = 1;
  /// The result is one-hot, but keeps the gradient of the softmax.
  bool hard = false;
  std::int64_t dim = -1;
};
/// `softmax((logits + noise) / tau)` with Gumbel noise (Jang et al., 2017), which is not drawn as PyTorch draws it.
Tensor gumbel_softmax(const Tensor& logits, const GumbelSoftmaxOptions& options = {});

}  // namespace xgrad::nn
