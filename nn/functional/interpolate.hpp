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
  /// "nearest"; or "linear", "bilinear" or "trilinear" for one, two or three dimensions.
  std::string mode = "nearest";
  /// For the linear modes: the centres of the corner elements stay in place, and not their outer edges.
  bool align_corners = false;
};

/// Resamples [N, C, ...] along the one to three dimensions after the channels.
Tensor interpolate(const Tensor& x, const InterpolateOptions& options);

}  // namespace xgrad::nn

namespace xgrad::detail {
/// Checks what can be checked without the input.
void check_interpolation(const char* op, const nn::InterpolateOptions& options);
}  // namespace xgrad::detail
