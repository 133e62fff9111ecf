#pragma once

#include <string>
#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

/// One number for each dimension after the channels, as in `{2, 1}`, or one for all.
template <class T>
class PerDim : public std::vector<T> {
 public:
  PerDim() = default;
  PerDim(T all) : std::vector<T>{all} {}
  PerDim(std::initializer_list<T> each) : std::vector<T>(each) {}
  PerDim(std::vector<T> each) : std::vector<T>(std::move(each)) {}
  PerDim(const Shape& each) : std::vector<T>(each.begin(), each.end()) {}
};

/// The keyword arguments of `interpolate` and `Upsample`. Give either `size` or `scale_factor`.
struct InterpolateOptions {
  PerDim<std::int64_t> size{};
  /// Each size becomes `floor(size * scale_factor)`.
  PerDim<double> scale_factor{};
  /// "nearest", "nearest-exact" or "area"; "linear", "bilinear" or "trilinear" for one, two or three dimensions; or
  /// "bicubic" for two.
  std::string mode = "nearest";
  /// For the linear and cubic modes: the centres of the corner elements stay in place, and not their outer edges.
  bool align_corners = false;
  /// Spaces the new elements by the ratio of the sizes, and not by `scale_factor`.
  bool recompute_scale_factor = false;
  /// For "bilinear" and "bicubic": widens the filter when shrinking, as Pillow does.
  bool antialias = false;
};

/// Resamples [N, C, ...] along the one to three dimensions after the channels.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

/// The keyword arguments of `grid_sample`.
struct GridSampleOptions {
  /// "bilinear", which serves three dimensions too; "nearest"; or for two dimensions "bicubic".
  std::string mode = "bilinear";
  /// What lies outside the input: "zeros", "border" or "reflection".
  std::string padding_mode = "zeros";
  /// -1 and 1 are the centres of the corner elements, and not their outer edges.
  bool align_corners = false;
};
/// Samples [N, C, H, W] at the points (x, y) of a grid [N, H', W', 2], which run from -1 to 1 across the input. The
/// result is [N, C, H', W']. A volume [N, C, D, H, W] takes a grid [N, D', H', W', 3] of points (x, y, z).
Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options = {});

/// The keyword argument of `affine_grid`.
struct AffineGridOptions {
  bool align_corners = false;
};
/// The grid for an output of `size` that matrices `theta`, [N, 2, 3] or [N, 3, 4], make from the regular one.
Tensor affine_grid(const Tensor& theta, const Shape& size, const AffineGridOptions& options = {});

}  // namespace xgrad::nn

namespace xgrad::detail {
/// Checks what can be checked without the input.
void check_interpolation(const char* op, const nn::InterpolateOptions& options);
}  // namespace xgrad::detail
