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
/// `x` where it is positive, and `negative_slope * x` elsewhere.
Tensor leaky_relu(const Tensor& x, double negative_slope = 0.01);
/// `x` where it is positive, and `alpha * (exp(x) - 1)` elsewhere.
Tensor elu(const Tensor& x, double alpha = 1);

/// The keyword arguments of `softplus` and `Softplus`.
struct SoftplusOptions {
  double beta = 1;
  /// Where `beta * x` is above this, the result is `x`.
  double threshold = 20;
};
/// `log(1 + exp(beta * x)) / beta`.
Tensor softplus(const Tensor& x, const SoftplusOptions& options = {});

}  // namespace xgrad::nn
