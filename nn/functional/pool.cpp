#include <algorithm>
#include <cmath>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/conv.hpp>
#include <xgrad/nn/functional/pool.hpp>
#include <xgrad/nn/internal/slide.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

Windows pool_windows(const char* op, const Tensor& x, Size2 kernel, const MaxPoolOptions<Size2>& o) {
  const auto slide = [&](std::int64_t dim, std::int64_t Size2::*side) {
    const std::int64_t stride = o.stride.*side == 0 ? kernel.*side : o.stride.*side;
    const Slide made =
        make_slide(op, x.size(dim), kernel.*side, stride, o.padding.*side, o.dilation.*side, o.ceil_mode);
    if (o.padding.*side > made.taps / 2) {
      fail("{}: padding {} is more than half of the kernel size {}", op, o.padding.*side, made.taps);
    }
    return made;
  };
  return {slide(-2, &Size2::height), slide(-1, &Size2::width)};
}

/// `x` grown to the planes that the windows slide over, starting with `before` on the near sides.
Tensor padded_for(const Windows& windows, const Tensor& x, Size2 before, double value) {
  if (windows.down.size == x.size(-2) && windows.across.size == x.size(-1)) return x;
  return pad(x,
             {before.width, windows.across.size - x.size(-1) - before.width, before.height,
              windows.down.size - x.size(-2) - before.height},
             {.value = value});
}

/// Of planes that are padded already.
struct MaxPool {
  Windows windows;

  FusedResult forward(TensorList in) const {
    const Tensor& x = in[0];
    Shape shape = x.shape();
    shape[-2] = windows.down.places();
    shape[-1] = windows.across.places();
    Tensor y = make_tensor(shape, x.dtype());
    Tensor winners =
        is_grad_enabled() && x.requires_grad() ? make_tensor(shape, x.dtype() == float64 ? int64 : int32) : Tensor();
    kernels::max_pool(array(y), array_or_none(winners), array(x), windows);
    return {std::move(y), {std::move(winners)}};
  }

  static void backward(Backward& pass) {
    const Tensor winners = pass.saved(0);
    if (is_grad_enabled()) {
      const Tensor planes = zeros(input_shape(pass, 0), {.dtype = pass.grad().dtype()});
      return pass.give(
          0, planes.flatten(-2).scatter_add(-1, winners.flatten(-2), pass.grad().flatten(-2)).view_as(planes));
    }
    const auto [buffer, fresh] = gradient_target(pass, 0);
    kernels::max_pool_backward(array(buffer), array(pass.grad()), array(winners), !fresh);
  }
};

/// Integers have no kernel, but their windows are a view.
Tensor max_pool_integers(const Tensor& padded, const Windows& windows) {
  const Slide down = windows.down, across = windows.across;
  const Tensor rows = padded.unfold(-2, down.extent(), down.stride)[{ellipsis, Slice({}, {}, down.dilation)}].amax(-1);
  return rows.unfold(-1, across.extent(), across.stride)[{ellipsis, Slice({}, {}, across.dilation)}].amax(-1);
}

Tensor max_pool(const char* op, const Tensor& input, Size2 kernel, const MaxPoolOptions<Size2>& options) {
  const OpScope scope("max_pool");
  const DType dtype = input.dtype();
  const Windows windows = pool_windows(op, input, kernel, options);
  const double lowest = is_floating_point(dtype) ? -INFINITY : dtype == int64 ? -0x1p63 : dtype == int32 ? -0x1p31 : 0;
  const Tensor x = padded_for(windows, input, options.padding, lowest);
  if (x.size(-2) * x.size(-1) > 1 << 30) fail("{}: a plane of shape {} has more than 2^30 elements", op, x.shape());
  return is_floating_point(dtype) ? fused("max_pool", MaxPool{windows}, {x}) : max_pool_integers(x, windows);
}

/// The sums are a convolution of each plane with ones, and the counts one of a plane of ones.
Tensor avg_pool(const char* op, const Tensor& x, Size2 kernel, const AvgPoolOptions<Size2>& o) {
  const OpScope scope("avg_pool");
  const DType wide = compute_type(common_floating_dtype(op, x));
  const Windows windows = pool_windows(op, x, kernel, {o.stride, o.padding, 1, o.ceil_mode});
  const Tensor taps = ones({1, 1, kernel.height, kernel.width}, {.dtype = wide});
  const auto sums = [&](const Tensor& planes, Size2 before) {
    return conv2d(padded_for(windows, planes, before, 0), taps, {},
                  {.stride = {windows.down.stride, windows.across.stride}});
  };
  const Size2 counted = o.count_include_pad ? o.padding : Size2(0);
  const Tensor counts =
      sums(ones({1, x.size(-2) + 2 * counted.height, x.size(-1) + 2 * counted.width}, {.dtype = wide}),
           o.count_include_pad ? Size2(0) : o.padding);
  Shape shape = x.shape();
  shape[-2] = counts.size(1);
  shape[-1] = counts.size(2);
  return (sums(x.to(wide).flatten(0, -3).unsqueeze(1), o.padding) / counts).view(shape).to(x.dtype());
}

/// Means over `count` windows along a dimension counted from the end.
Tensor adaptive_means(const char* op, const Tensor& x, std::int64_t dim, std::int64_t count) {
  const std::int64_t size = x.size(dim);
  if (count < 1 || count > INT32_MAX || size < 1)
    fail("{}: cannot pool an input size of {} to an output size of {}", op, size, count);
  if (size % count == 0) return x.unflatten(dim, {count, size / count}).mean(dim);
  std::vector<Tensor> means;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t start = i * size / count;
    means.push_back(x.narrow(dim, start, ((i + 1) * size + count - 1) / count - start).mean(dim));
  }
  return stack(means, dim);
}

}  // namespace

Tensor max_pool1d(const Tensor& x, std::int64_t kernel_size, const MaxPoolOptions<std::int64_t>& options) {
  check_image("max_pool1d", x, 1);
  const MaxPoolOptions<Size2> flat{{1, options.stride}, {0, options.padding}, {1, options.dilation}, options.ceil_mode};
  return max_pool("max_pool1d", x.unsqueeze(-2), {1, kernel_size}, flat).squeeze(-2);
}

Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPoolOptions<Size2>& options) {
  check_image("max_pool2d", x, 2);
  return max_pool("max_pool2d", x, kernel_size, options);
}

Tensor avg_pool1d(const Tensor& x, std::int64_t kernel_size, const AvgPoolOptions<std::int64_t>& options) {
  check_image("avg_pool1d", x, 1);
  const AvgPoolOptions<Size2> flat{
      {1, options.stride}, {0, options.padding}, options.ceil_mode, options.count_include_pad};
  return avg_pool("avg_pool1d", x.unsqueeze(-2), {1, kernel_size}, flat).squeeze(-2);
}

Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPoolOptions<Size2>& options) {
  check_image("avg_pool2d", x, 2);
  return avg_pool("avg_pool2d", x, kernel_size, options);
}

Tensor adaptive_avg_pool1d(const Tensor& x, std::int64_t output_size) {
  constexpr const char* op = "adaptive_avg_pool1d";
  common_floating_dtype(op, x);
  check_image(op, x, 1);
  return adaptive_means(op, x, -1, output_size);
}

Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size) {
  constexpr const char* op = "adaptive_avg_pool2d";
  const DType dtype = common_floating_dtype(op, x);
  check_image(op, x, 2);
  if (output_size.height == 1 && output_size.width == 1 && x.numel() > 0) return x.mean({-2, -1}, true);
  const Tensor rows = adaptive_means(op, x.to(compute_type(dtype)), -2, output_size.height);
  return adaptive_means(op, rows, -1, output_size.width).to(dtype);
}

}  // namespace xgrad::nn
