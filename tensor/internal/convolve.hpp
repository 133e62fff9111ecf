#pragma once

#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/kernels/image.hpp>

namespace xgrad::detail {

/// A 2-D convolution from [N, C, H, W] by a weight of [M, C / groups, kH, kW] to [N, M, OH, OW], and its two
/// transposes. All arrays are contiguous and share float32 or float64.
struct Convolution {
  /// Their sizes include the padding on both sides.
  Windows windows;
  std::int64_t top_padding;
  std::int64_t left_padding;
  std::int64_t groups;

  /// `bias` is [M] or null.
  void forward(const Array& y, const Array& x, const Array& weight, const Array* bias) const;
  void input_gradient(const Array& d_x, const Array& d_y, const Array& weight) const;
  void weight_gradient(const Array& d_weight, const Array& x, const Array& d_y) const;
};

}  // namespace xgrad::detail
