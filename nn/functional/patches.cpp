#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/patches.hpp>
#include <xgrad/nn/internal/slide.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

Windows patch_windows(const char* op, Size2 plane, Size2 kernel, const FoldOptions& o) {
  return {make_slide(op, plane.height, kernel.height, o.stride.height, o.padding.height, o.dilation.height),
          make_slide(op, plane.width, kernel.width, o.stride.width, o.padding.width, o.dilation.width)};
}

/// Where each tap of each window lies in a padded plane, in the order [kH, kW, windows down, windows across].
Tensor tap_positions(const Windows& windows) {
  const Tensor plane = arange(windows.down.size * windows.across.size).view({windows.down.size, -1});
  return windows_along(windows_along(plane, 0, windows.down), 1, windows.across).permute({2, 3, 0, 1}).flatten();
}

void check_shuffle(const char* op, const Tensor& x, std::int64_t factor) {
  if (array(op, x).dim() < 3) fail("{}: the input has shape {}, not [..., C, H, W]", op, x.shape());
  if (factor < 1 || factor > INT32_MAX) fail("{}: the factor {} is out of range [1, {}]", op, factor, INT32_MAX);
}

Shape ending_in(Shape shape, std::int64_t channels, std::int64_t height, std::int64_t width) {
  shape[-3] = channels;
  shape[-2] = height;
  shape[-1] = width;
  return shape;
}

}  // namespace

Tensor unfold(const Tensor& x, Size2 kernel_size, const FoldOptions& options) {
  check_image("unfold", x, 2);
  const Windows windows = patch_windows("unfold", {x.size(-2), x.size(-1)}, kernel_size, options);
  const auto [rows, columns] = options.padding;
  const Tensor planes = options.padding == 0 ? x : pad(x, {columns, columns, rows, rows});
  const Tensor taps = planes.flatten(-2).index_select(-1, tap_positions(windows));
  return taps.unflatten(-1, {kernel_size.height * kernel_size.width, windows.down.places() * windows.across.places()})
      .flatten(-3, -2);
}

Tensor fold(const Tensor& x, Size2 output_size, Size2 kernel_size, const FoldOptions& options) {
  const auto [down, across] = patch_windows("fold", output_size, kernel_size, options);
  const std::int64_t taps = down.taps * across.taps, count = down.places() * across.places();
  if (const std::int64_t rank = array("fold", x).dim();
      rank < 2 || rank > 3 || x.size(-2) % taps != 0 || x.size(-1) != count) {
    fail("fold: for an output of {} and a kernel of {}, the input must be [N, C * {}, {}], but is {}", output_size,
         kernel_size, taps, count, x.shape());
  }
  const Tensor parts = x.unflatten(-2, {x.size(-2) / taps, taps}).flatten(-2);
  Shape shape = parts.shape();
  shape[-1] = down.size * across.size;
  const Tensor sums = zeros(shape, {.dtype = x.dtype()}).index_add(-1, tap_positions({down, across}), parts);
  const Tensor planes = sums.unflatten(-1, {down.size, across.size});
  return options.padding == 0 ? planes : pad(planes, {-across.padding, -across.padding, -down.padding, -down.padding});
}

Tensor pixel_shuffle(const Tensor& x, std::int64_t upscale_factor) {
  const std::int64_t r = upscale_factor;
  check_shuffle("pixel_shuffle", x, r);
  if (x.size(-3) % (r * r) != 0) fail("pixel_shuffle: {} does not divide the channels of {}", r * r, x.shape());
  const Shape shape = ending_in(x.shape(), x.size(-3) / (r * r), x.size(-2) * r, x.size(-1) * r);
  const Tensor blocks = x.reshape({size_between(shape, 0, x.dim() - 2), r, r, x.size(-2), x.size(-1)});
  return blocks.permute({0, 3, 1, 4, 2}).clone().view(shape);
}

Tensor pixel_unshuffle(const Tensor& x, std::int64_t downscale_factor) {
  const std::int64_t r = downscale_factor;
  check_shuffle("pixel_unshuffle", x, r);
  if (x.size(-2) % r != 0 || x.size(-1) % r != 0)
    fail("pixel_unshuffle: {} does not divide the planes of {}", r, x.shape());
  const Shape shape = ending_in(x.shape(), x.size(-3) * r * r, x.size(-2) / r, x.size(-1) / r);
  const Tensor blocks = x.reshape({size_between(x.shape(), 0, x.dim() - 2), shape[-2], r, shape[-1], r});
  return blocks.permute({0, 2, 4, 1, 3}).clone().view(shape);
}

}  // namespace xgrad::nn
