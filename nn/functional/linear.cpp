#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/linear.hpp>

namespace xgrad::nn {

using namespace detail;

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  common_floating_dtype("linear", x, {weight, bias});
  const Array& w = array("linear", weight);
  const Shape& shape = x.shape();
  if (w.dim() != 2) fail("linear: the weight has shape {}, not 2 dimensions", w.shape);
  if (shape.empty() || shape[-1] != w.shape[1]) {
    fail("linear: the input has shape {}, but the weight {} takes {} features", shape, w.shape, w.shape[1]);
  }
  if (bias.defined() && (bias.dim() != 1 || bias.numel() != w.shape[0])) {
    fail("linear: the bias has shape {}, but the weight {} gives {} features", bias.shape(), w.shape, w.shape[0]);
  }
  if (bias.defined() && !bias.is_contiguous()) return linear(x, weight, bias.contiguous());
  return affine("linear", x, weight, bias);
}

}  // namespace xgrad::nn
