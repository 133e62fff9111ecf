#pragma once

#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/functional/size2.hpp>
#include <xgrad/tensor/kernels/windows.hpp>

// The checks that convolution and pooling share.

namespace xgrad::detail {

inline Shape sizes_of(std::int64_t size) { return {size}; }
inline Shape sizes_of(nn::Size2 size) { return {size.height, size.width}; }
inline Shape sizes_of(nn::Size3 size) { return {size.depth, size.height, size.width}; }
inline nn::Size2 plane_of(nn::Size3 size) { return {size.height, size.width}; }

/// `x` is an image with channels and `spatial` further dimensions, or a batch of them.
inline void check_image(const char* op, const Tensor& x, std::int64_t spatial) {
  if (const std::int64_t rank = array(op, x).dim(); rank != spatial + 1 && rank != spatial + 2) {
    fail("{}: the input has shape {}, not [N, C, {}] or the same without N", op, x.shape(),
         std::array{"L", "H, W", "D, H, W"}.at(spatial - 1));
  }
}

inline void check_slide_options(const char* op, std::int64_t taps, std::int64_t stride, std::int64_t padding,
                                std::int64_t dilation) {
  // The bound keeps every product of sizes from overflowing.
  const auto check = [op](const char* name, std::int64_t value, std::int64_t least) {
    constexpr std::int64_t most = 1 << 24;
    if (value < least || value > most) fail("{}: {} {} is out of range [{}, {}]", op, name, value, least, most);
  };
  check("kernel size", taps, 1);
  check("stride", stride, 1);
  check("padding", padding, 0);
  check("dilation", dilation, 1);
}

/// A window's slide over `size` elements and their padding. With `overhangs`, the padding grows to hold a last window
/// that starts inside the input.
inline Slide make_slide(const char* op, std::int64_t size, std::int64_t taps, std::int64_t stride, std::int64_t padding,
                        std::int64_t dilation, bool overhangs = false) {
  check_slide_options(op, taps, stride, padding, dilation);
  Slide slide{size + 2 * padding, taps, stride, dilation, padding};
  if (const std::int64_t room = slide.size - slide.extent(); overhangs && room > -stride) {
    const std::int64_t last_start = (room + stride - 1) / stride * stride;
    if (last_start < size + padding) slide.size = last_start + slide.extent();
  }
  if (size < 1 || slide.size < slide.extent()) {
    fail("{}: a window of {} does not fit an input size of {} with padding {}", op, slide.extent(), size, padding);
  }
  return slide;
}

/// A view of the windows along a dimension that is padded already. Their taps are a new last dimension.
inline Tensor windows_along(const Tensor& x, std::int64_t dim, const Slide& slide) {
  return x.unfold(dim, slide.extent(), slide.stride)[{ellipsis, Slice({}, {}, slide.dilation)}];
}

}  // namespace xgrad::detail
