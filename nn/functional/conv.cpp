#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/conv.hpp>
#include <xgrad/nn/internal/slide.hpp>
#include <xgrad/tensor/kernels/product.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

// A convolution and its two transposes are each other's derivatives, to any order.

Tensor convolve(const Convolution& geometry, const Tensor& x, const Tensor& weight, const Tensor& bias);
Tensor spread_back(const Convolution& geometry, const Tensor& y, const Tensor& weight, const Shape& x_shape);
Tensor correlate(const Convolution& geometry, const Tensor& x, const Tensor& y, const Shape& weight_shape);

struct Convolve {
  Convolution geometry;

  FusedResult forward(TensorList in) const {
    const Tensor &x = in[0], &weight = in[1];
    Tensor y = make_tensor(
        Shape{x.size(0), weight.size(0), geometry.windows.down.places(), geometry.windows.across.places()}, x.dtype());
    kernels::convolve(array(y), array(x), array(weight), array_or_none(in[2]), geometry);
    return {std::move(y), {is_tracked(weight) ? x : no_tensor, is_tracked(x) ? weight : no_tensor}};
  }

  void backward(Backward& pass) const {
    if (pass.needs(2)) pass.give(2, pass.grad().sum({0, 2, 3}));
    if (pass.needs(1)) pass.give(1, correlate(geometry, pass.saved(0), pass.grad(), input_shape(pass, 1)));
    if (pass.needs(0)) pass.give(0, spread_back(geometry, pass.grad(), pass.saved(1), input_shape(pass, 0)));
  }
};

struct SpreadBack {
  Convolution geometry;
  Shape x_shape;

  FusedResult forward(TensorList in) const {
    Tensor x = make_tensor(x_shape, in[0].dtype());
    kernels::convolve_input_gradient(array(x), array(in[0]), array(in[1]), geometry);
    return {std::move(x), {in[0], in[1]}};
  }

  void backward(Backward& pass) const {
    if (pass.needs(1)) pass.give(1, correlate(geometry, pass.grad(), pass.saved(0), input_shape(pass, 1)));
    if (pass.needs(0)) pass.give(0, convolve(geometry, pass.grad(), pass.saved(1), {}));
  }
};

struct Correlate {
  Convolution geometry;
  Shape weight_shape;

  FusedResult forward(TensorList in) const {
    Tensor weight = make_tensor(weight_shape, in[0].dtype());
    kernels::convolve_weight_gradient(array(weight), array(in[0]), array(in[1]), geometry);
    return {std::move(weight), {in[0], in[1]}};
  }

  void backward(Backward& pass) const {
    if (pass.needs(0)) pass.give(0, spread_back(geometry, pass.saved(1), pass.grad(), input_shape(pass, 0)));
    if (pass.needs(1)) pass.give(1, convolve(geometry, pass.saved(0), pass.grad(), {}));
  }
};

Tensor convolve(const Convolution& geometry, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return fused("convolution", Convolve{geometry}, {x, weight, bias});
}
Tensor spread_back(const Convolution& geometry, const Tensor& y, const Tensor& weight, const Shape& x_shape) {
  return fused("conv_transpose", SpreadBack{geometry, x_shape}, {y, weight});
}
Tensor correlate(const Convolution& geometry, const Tensor& x, const Tensor& y, const Shape& weight_shape) {
  return fused("convolution_backward", Correlate{geometry, weight_shape}, {x, y});
}

/// Checks what all convolutions share, in `spatial` dimensions.
void check_convolution(const char* op, std::int64_t spatial, const Tensor& x, const Tensor& weight, const Tensor& bias,
                       std::int64_t groups, bool transposed) {
  common_floating_dtype(op, x, {weight, bias});
  check_image(op, x, spatial);
  const Shape& w = array(op, weight).shape;
  if (w.size() != spatial + 2 || weight.numel() == 0) {
    fail("{}: the weight has shape {}, but needs {} dimensions, none of them empty", op, w, spatial + 2);
  }
  if (groups < 1 || w[0] % groups != 0) fail("{}: the weight {} cannot be divided into {} groups", op, w, groups);
  const std::int64_t inputs = transposed ? w[0] : w[1] * groups;
  const std::int64_t outputs = transposed ? w[1] * groups : w[0];
  if (const std::int64_t channels = x.size(-spatial - 1); channels != inputs) {
    fail("{}: the input {} has {} channels, but the weight {} in {} groups takes {}", op, x.shape(), channels, w,
         groups, inputs);
  }
  if (bias.defined() && bias.shape() != Shape{outputs}) {
    fail("{}: the bias has shape {}, but there are {} output channels", op, bias.shape(), outputs);
  }
}

Tensor convolve_image(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                      const ConvFuncOptions<Size2>& o) {
  if (x.dim() == 3) return convolve_image(op, x.unsqueeze(0), weight, bias, o).squeeze(0);
  const Convolution geometry{
      {make_slide(op, x.size(2), weight.size(2), o.stride.height, o.padding.height, o.dilation.height),
       make_slide(op, x.size(3), weight.size(3), o.stride.width, o.padding.width, o.dilation.width)},
      o.groups};
  return convolve(geometry, x, weight, bias);
}

/// The slide of the convolution whose output has `size`.
Slide transposed_slide(const char* op, std::int64_t size, std::int64_t taps, std::int64_t stride, std::int64_t padding,
                       std::int64_t dilation, std::int64_t extra) {
  check_slide_options(op, taps, stride, padding, dilation);
  if (extra < 0 || extra >= std::max(stride, dilation)) {
    fail("{}: output_padding {} is out of range [0, {}]", op, extra, std::max(stride, dilation) - 1);
  }
  Slide slide{0, taps, stride, dilation, padding};
  slide.size = (size - 1) * stride + slide.extent() + extra;
  if (size < 1 || slide.size <= 2 * padding) {
    fail("{}: an input size of {} with padding {} leaves an output size of {}", op, size, padding,
         slide.size - 2 * padding);
  }
  return slide;
}

Tensor spread_image(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias,
                    const ConvTransposeFuncOptions& o) {
  const OpScope scope("conv_transpose");
  if (x.dim() == 3) return spread_image(op, x.unsqueeze(0), weight, bias, o).squeeze(0);
  const Slide down = transposed_slide(op, x.size(2), weight.size(2), o.stride.height, o.padding.height,
                                      o.dilation.height, o.output_padding.height);
  const Slide across = transposed_slide(op, x.size(3), weight.size(3), o.stride.width, o.padding.width,
                                        o.dilation.width, o.output_padding.width);
  Tensor input = x.to(compute_type(x.dtype()));  // so that adding the bias rounds once
  // An output padding of a whole stride makes room for more windows, which hold zeros.
  if (down.places() > x.size(2) || across.places() > x.size(3)) {
    input = pad(input, {0, across.places() - x.size(3), 0, down.places() - x.size(2)});
  }
  const Shape shape{x.size(0), weight.size(1) * o.groups, down.size - 2 * o.padding.height,
                    across.size - 2 * o.padding.width};
  const Tensor y = spread_back({{down, across}, o.groups}, input, weight, shape);
  return (bias.defined() ? y + bias.reshape({-1, 1, 1}) : y).to(x.dtype());
}

}  // namespace

Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvFuncOptions<std::int64_t>& options) {
  check_convolution("conv1d", 1, x, weight, bias, options.groups, false);
  const ConvFuncOptions<Size2> flat{{1, options.stride}, {0, options.padding}, {1, options.dilation}, options.groups};
  return convolve_image("conv1d", x.unsqueeze(-2), weight.unsqueeze(-2), bias, flat).squeeze(-2);
}

Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvFuncOptions<Size2>& options) {
  check_convolution("conv2d", 2, x, weight, bias, options.groups, false);
  return convolve_image("conv2d", x, weight, bias, options);
}

Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias, const ConvFuncOptions<Size3>& options) {
  const auto& [stride, padding, dilation, groups] = options;
  check_convolution("conv3d", 3, x, weight, bias, groups, false);
  if (x.dim() == 4) return conv3d(x.unsqueeze(0), weight, bias, options).squeeze(0);
  const Slide deep = make_slide("conv3d", x.size(2), weight.size(2), stride.depth, padding.depth, dilation.depth);
  const Tensor padded = deep.padding == 0 ? x : pad(x, {0, 0, 0, 0, deep.padding, deep.padding});
  // Each plane of the output is a 2-D convolution, whose channels are the planes under the kernel: [N D', C kD, H, W].
  const Tensor images = windows_along(padded, 2, deep).permute({0, 2, 1, 5, 3, 4}).contiguous().flatten(2, 3);
  const Tensor y = convolve_image("conv3d", images.flatten(0, 1), weight.flatten(1, 2), bias,
                                  {plane_of(stride), plane_of(padding), plane_of(dilation), groups});
  return y.unflatten(0, {x.size(0), deep.places()}).transpose(1, 2).contiguous();
}

Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const BasicConvTransposeFuncOptions<std::int64_t>& options) {
  const auto& [stride, padding, output_padding, groups, dilation] = options;
  check_convolution("conv_transpose1d", 1, x, weight, bias, groups, true);
  const ConvTransposeFuncOptions flat{{1, stride}, {0, padding}, {0, output_padding}, groups, {1, dilation}};
  return spread_image("conv_transpose1d", x.unsqueeze(-2), weight.unsqueeze(-2), bias, flat).squeeze(-2);
}

Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const ConvTransposeFuncOptions& options) {
  check_convolution("conv_transpose2d", 2, x, weight, bias, options.groups, true);
  return spread_image("conv_transpose2d", x, weight, bias, options);
}

Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias,
                        const BasicConvTransposeFuncOptions<Size3>& options) {
  constexpr const char* op = "conv_transpose3d";
  const auto& [stride, padding, extra, groups, dilation] = options;
  check_convolution(op, 3, x, weight, bias, groups, true);
  if (x.dim() == 4) return conv_transpose3d(x.unsqueeze(0), weight, bias, options).squeeze(0);
  const std::int64_t batch = x.size(0), depth = x.size(2), taps = weight.size(2), channels = weight.size(1) * groups;
  const Slide deep = transposed_slide(op, depth, taps, stride.depth, padding.depth, dilation.depth, extra.depth);
  // Each plane of the input gives one plane for each tap in depth, and those are added in their places.
  const Tensor images = x.to(compute_type(x.dtype())).transpose(1, 2).flatten(0, 1);
  const Tensor parts = spread_image(op, images, weight.flatten(1, 2), {},
                                    {plane_of(stride), plane_of(padding), plane_of(extra), groups, plane_of(dilation)});
  const Shape shape{batch * channels, deep.size, parts.size(2), parts.size(3)};
  const Tensor places = windows_along(arange(deep.size), 0, deep).narrow(0, 0, depth).flatten();
  const Tensor planes = parts.view({batch, depth, channels, taps, shape[2], shape[3]}).transpose(1, 2).flatten(2, 3);
  const Tensor sums = zeros(shape, {.dtype = parts.dtype()}).index_add(1, places, planes.flatten(0, 1));
  const Tensor y = sums.narrow(1, deep.padding, deep.size - 2 * deep.padding).unflatten(0, {batch, channels});
  return (bias.defined() ? y + bias.reshape({-1, 1, 1, 1}) : y.contiguous()).to(x.dtype());
}

}  // namespace xgrad::nn
