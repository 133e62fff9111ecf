// Layer norm and RMS norm: each row has its own statistics, and each column its own weight.

#include <algorithm>
#include <limits>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/norm.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

/// The inputs are the tensor, the weight and the bias.
struct RowNorm : NormOptions {
  static bool has_kernel(TensorList in) { return in[0].numel() > 0; }

  FusedResult forward(TensorList in) const {
    Tensor y = make_tensor(in[0].shape(), in[0].dtype());
    Tensor moments = make_tensor(Shape{y.numel() / in[1].numel(), 2}, y.dtype());
    kernels::row_norm(array(y), array(moments), array(in[0]), array(in[1]), array(in[2]), *this);
    return {std::move(y), {std::move(moments)}};
  }

  void backward(Backward& pass) const {
    const Tensor weight = pass.saved(1);
    Tensor d_x = reusable_gradient(pass);
    const Tensor totals = make_tensor(Shape{1, 2, weight.numel()}, d_x.dtype());
    kernels::row_norm_backward(array(d_x), array(totals), array(pass.grad()), array(pass.saved(0)), array(weight),
                               array(pass.saved(3)), *this);
    for (const int input : {1, 2}) pass.give(input, totals.select(1, input - 1).view(weight.shape()));
    pass.give(0, std::move(d_x));
  }

  Tensor composite(TensorList in) const {
    if (in[0].numel() == 0) return in[0] * in[1] + in[2];
    Dims dims;
    for (std::int64_t dim = -in[1].dim(); dim < 0; ++dim) dims.push_back(dim);
    const Tensor x = centred ? in[0] - in[0].mean(dims, true) : in[0];
    return x * rsqrt(x.square().mean(dims, true) + eps) * in[1] + in[2];
  }
};

Tensor normalise_rows(const char* op, const Tensor& input, const Shape& shape, const Tensor& weight, const Tensor& bias,
                      NormOptions norm) {
  const OpScope scope(op);
  const DType dtype = common_floating_dtype(op, input);
  const DType wide = compute_type(dtype);
  if (shape.empty() || shape.size() > input.dim() ||
      !std::equal(shape.begin(), shape.end(), input.shape().end() - shape.size())) {
    fail("{}: the input has shape {}, which does not end in normalized_shape {}", op, input.shape(), shape);
  }
  if (!(norm.eps >= 0)) fail("{}: eps {} is out of range [0, inf)", op, norm.eps);
  const auto parameter = [&](const char* name, const Tensor& given, int otherwise) {
    if (!given.defined()) return full(shape, otherwise, {.dtype = wide});
    if (given.shape() != shape)
      fail("{}: the {} has shape {}, not normalized_shape {}", op, name, given.shape(), shape);
    if (given.dtype() != wide) common_floating_dtype(op, input, {given});
    return given;
  };
  return fused(op, RowNorm{norm}, {input, parameter("weight", weight, 1), parameter("bias", bias, 0)});
}

}  // namespace

Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const NormFuncOptions& options) {
  return normalise_rows("layer_norm", x, normalized_shape, options.weight, options.bias, {options.eps, true});
}

Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const RMSNormFuncOptions& options) {
  const double epsilon = array("rms_norm", x).dtype == float64 ? std::numeric_limits<double>::epsilon()
                                                               : std::numeric_limits<float>::epsilon();
  return normalise_rows("rms_norm", x, normalized_shape, options.weight, {}, {options.eps.value_or(epsilon), false});
}

}  // namespace xgrad::nn
