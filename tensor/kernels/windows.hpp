#pragma once

// The geometry of convolution and pooling.

#include <cstdint>

namespace xgrad::detail {

/// How a window slides along one dimension of a plane. Its size includes the padding on both sides.
struct Slide {
  std::int64_t size;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t dilation;
  /// How much of `size` is padding before the first element.
  std::int64_t padding = 0;

  /// The distance from the first tap to just past the last.
  std::int64_t extent() const { return (taps - 1) * dilation + 1; }
  /// The number of places at which the window fits.
  std::int64_t places() const { return (size - extent()) / stride + 1; }
};

struct Windows {
  Slide down;
  Slide across;
};

/// A 2-D convolution from [N, C, H, W] by a weight of [M, C / groups, kH, kW] to [N, M, OH, OW].
struct Convolution {
  Windows windows;
  std::int64_t groups;
};

}  // namespace xgrad::detail
