#pragma once

#include <xgrad/autograd/tensor.hpp>

// Interpolation, adaptive pooling and `grid_sample` all make each new slice of a tensor from a few old ones.

namespace xgrad::detail {

/// Which old slices each of `count` new ones is made from, and their weights. Both are [taps, count].
struct Taps {
  Tensor positions;
  Tensor weights;
};

/// The weighted sums along `dim`, in float32 or float64. The positions are int64, and in range. A tap of weight 0 is
/// not read, so an infinite element does not spread through it. Only for the rows of a matrix may the weights
/// require a gradient.
Tensor resample(const Tensor& x, std::int64_t dim, const Taps& taps);

/// The means of adaptive pooling from `size` elements. A short window repeats its last position, with weight 0.
Taps adaptive_windows(std::int64_t size, std::int64_t count, DType dtype);
/// The taps of linear or cubic interpolation at a vector of places. The positions are floats, and may be out of range.
Taps taps_around(const Tensor& places, bool cubic);

}  // namespace xgrad::detail
