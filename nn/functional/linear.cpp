#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/tensor/kernels/product.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

/// The inputs are the tensor, the weight and the bias.
struct LinearOp {
  static constexpr bool takes_strides = true;

  static FusedResult forward(TensorList in) {
    const Tensor &x = in[0], &weight = in[1], &bias = in[2];
    Shape shape = x.shape();
    shape[-1] = weight.shape()[0];
    Tensor y = make_tensor(shape, x.dtype());
    kernels::product(array(y), array(x), array(weight), array_or_none(bias), {.transpose_b = true});
    return {std::move(y), {is_tracked(weight) ? x : no_tensor, is_tracked(x) ? weight : no_tensor}};
  }

  static void backward(Backward& pass) {
    if (pass.grad().dim() != 2) make_gradient_contiguous(pass);
    if (pass.needs(1)) give_product(pass, 1, pass.grad(), pass.saved(0), /*transpose_a=*/true);
    pass.give(2, pass.grad());
    // Last, so that the next op finds this gradient in the cache.
    if (pass.needs(0)) give_product(pass, 0, pass.grad(), pass.saved(1), /*transpose_a=*/false);
  }
};

}  // namespace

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
  return fused("linear", LinearOp(), {x, weight, bias});
}

}  // namespace xgrad::nn
