#include <algorithm>
#include <cmath>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/conv.hpp>
#include <xgrad/nn/functional/pool.hpp>
#include <xgrad/nn/internal/resample.hpp>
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
  return windows_along(windows_along(padded, -2, windows.down).amax(-1), -1, windows.across).amax(-1);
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

void check_adaptive(const char* op, const Tensor& x, const Shape& counts) {
  common_floating_dtype(op, x);
  check_image(op, x, counts.size());
  for (std::int64_t dim = -counts.size(); dim < 0; ++dim) {
    if (counts[dim] < 1 || counts[dim] > INT32_MAX || x.size(dim) < 1)
      fail("{}: cannot pool an input size of {} to an output size of {}", op, x.size(dim), counts[dim]);
  }
}

Tensor adaptive_avg_pool(const char* op, const Tensor& x, const Shape& counts) {
  check_adaptive(op, x, counts);
  Dims all;
  for (std::int64_t dim = -counts.size(); dim < 0; ++dim) all.push_back(dim);
  if (std::ranges::max(counts) == 1) return x.mean(all, true);
  Tensor y = x.to(compute_type(x.dtype()));
  for (const std::int64_t dim : all) y = resample(y, dim, adaptive_windows(x.size(dim), counts[dim], y.dtype()));
  return y.to(x.dtype());
}

Tensor adaptive_max_pool(const char* op, const Tensor& x, const Shape& counts) {
  check_adaptive(op, x, counts);
  const OpScope scope(op);
  const Tensor planes = x.flatten(-counts.size()).contiguous();
  Shape shape = planes.shape();
  shape[-1] = counts.numel();
  const Tensor winners = make_tensor(shape, int64);
  kernels::find_window_maxima(array(winners), reshaped(dense(array(planes), compute_type(x.dtype())), x.shape()),
                              counts);
  return planes.gather(-1, winners).unflatten(-1, counts);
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

Tensor max_pool3d(const Tensor& x, Size3 kernel_size, const MaxPoolOptions<Size3>& options) {
  constexpr const char* op = "max_pool3d";
  const auto& [stride, padding, dilation, ceil_mode] = options;
  check_image(op, x, 3);
  // The planes come before the depth, so that the first of equal elements wins.
  const Tensor y =
      max_pool(op, x, plane_of(kernel_size), {plane_of(stride), plane_of(padding), plane_of(dilation), ceil_mode});
  const MaxPoolOptions<Size2> deep{{stride.depth, 1}, {padding.depth, 0}, {dilation.depth, 1}, ceil_mode};
  return max_pool(op, y.flatten(-2), {kernel_size.depth, 1}, deep).unflatten(-1, {y.size(-2), y.size(-1)});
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

Tensor avg_pool3d(const Tensor& x, Size3 kernel_size, const AvgPoolOptions<Size3>& options) {
  constexpr const char* op = "avg_pool3d";
  const auto& [stride, padding, ceil_mode, counts_padding] = options;
  check_image(op, x, 3);
  const Tensor y =
      avg_pool(op, x, plane_of(kernel_size), {plane_of(stride), plane_of(padding), ceil_mode, counts_padding});
  const AvgPoolOptions<Size2> deep{{stride.depth, 1}, {padding.depth, 0}, ceil_mode, counts_padding};
  return avg_pool(op, y.flatten(-2), {kernel_size.depth, 1}, deep).unflatten(-1, {y.size(-2), y.size(-1)});
}

Tensor adaptive_avg_pool1d(const Tensor& x, std::int64_t output_size) {
  return adaptive_avg_pool("adaptive_avg_pool1d", x, sizes_of(output_size));
}
Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size) {
  return adaptive_avg_pool("adaptive_avg_pool2d", x, sizes_of(output_size));
}
Tensor adaptive_avg_pool3d(const Tensor& x, Size3 output_size) {
  return adaptive_avg_pool("adaptive_avg_pool3d", x, sizes_of(output_size));
}
Tensor adaptive_max_pool1d(const Tensor& x, std::int64_t output_size) {
  return adaptive_max_pool("adaptive_max_pool1d", x, sizes_of(output_size));
}
Tensor adaptive_max_pool2d(const Tensor& x, Size2 output_size) {
  return adaptive_max_pool("adaptive_max_pool2d", x, sizes_of(output_size));
}
Tensor adaptive_max_pool3d(const Tensor& x, Size3 output_size) {
  return adaptive_max_pool("adaptive_max_pool3d", x, sizes_of(output_size));
}

}  // namespace xgrad::nn
