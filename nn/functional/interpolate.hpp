#pragma once

#include <string>
#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

/// The keyword arguments of `interpolate` and `Upsample`. Give either `size` or `scale_factor`.
struct InterpolateOptions {
  /// One for each dimension after the channels, or one for all.
  Dims size{};
  /// Each size becomes `floor(size * scale_factor)`.
  std::optional<double> scale_factor{};
  /// "nearest"; or "linear", "bilinear" or "trilinear" for one, two or three dimensions.
  std::string mode = "nearest";
  /// For the linear modes: the centres of the corner elements stay in place, and not their outer edges.
  bool align_corners = false;
};

/// Resamples [N, C, ...] along the one to three dimensions after the channels.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace xgrad::nn
