#include <algorithm>
#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/interpolate.hpp>

void xgrad::detail::check_interpolation(const char* op, const nn::InterpolateOptions& options) {
  const std::string& mode = options.mode;
  if (mode != "nearest" && mode != "linear" && mode != "bilinear" && mode != "trilinear") {
    fail("{}: mode must be 'nearest', 'linear', 'bilinear' or 'trilinear', but is '{}'", op, mode);
  }
  if (mode == "nearest" && options.align_corners) fail("{}: align_corners needs a linear mode, not 'nearest'", op);
  if (options.size.empty() == options.scale_factor.empty()) {
    fail("{}: give one of .size and .scale_factor, not {}", op, options.size.empty() ? "neither" : "both");
  }
}

namespace xgrad::nn {

using namespace detail;

namespace {

constexpr const char* interpolate_op = "interpolate";

/// The nearest elements before each new one. PyTorch finds them in float32, which decides the near ties.
Tensor resample_nearest(const Tensor& x, std::int64_t dim, std::int64_t count, double step) {
  const Tensor places = arange(count, {.dtype = float32}) * static_cast<float>(step);
  return x.index_select(dim, places.to(int64).clamp({}, x.size(dim) - 1));
}

Tensor resample_linear(const Tensor& x, std::int64_t dim, std::int64_t count, double step, bool align_corners) {
  const std::int64_t last = x.size(dim) - 1;
  if (align_corners) step = count > 1 ? static_cast<double>(last) / static_cast<double>(count - 1) : 0;
  const double centre = align_corners ? 0 : 0.5;
  const Tensor places = ((arange(count, {.dtype = x.dtype()}) + centre) * step - centre).clamp(0, last);
  const Tensor before = places.to(int64);
  Shape column{count};
  while (column.size() < x.dim() - dim) column.push_back(1);
  return lerp(x.index_select(dim, before), x.index_select(dim, (before + 1).clamp({}, last)),
              (places - before).view(column));
}

}  // namespace

Tensor interpolate(const Tensor& x, const InterpolateOptions& options) {
  check_interpolation(interpolate_op, options);
  const auto& [sizes, factors, mode, align_corners] = options;
  const std::int64_t rank = array(interpolate_op, x).dim() - 2;
  if (rank < 1 || rank > 3) fail("{}: the input {} is not [N, C] and 1 to 3 more sizes", interpolate_op, x.shape());
  const char* const linear = std::array{"linear", "bilinear", "trilinear"}.at(rank - 1);
  if (mode != "nearest" && mode != linear) {
    fail("{}: for the input {}, mode must be 'nearest' or '{}', but is '{}'", interpolate_op, x.shape(), linear, mode);
  }
  const auto given = std::ssize(sizes) + std::ssize(factors);
  if (given != 1 && given != rank) {
    fail("{}: the input {} needs {} sizes or factors, or one, but got {}", interpolate_op, x.shape(), rank, given);
  }

  Tensor y = mode == linear ? x.to(compute_type(common_floating_dtype(interpolate_op, x))) : x;
  for (std::int64_t dim = x.dim() - 1; dim >= 2; --dim) {
    const auto size = static_cast<double>(x.size(dim));
    const std::int64_t at = given > 1 ? dim - 2 : 0;
    const double count = sizes.empty() ? std::floor(size * factors[at]) : static_cast<double>(sizes[at]);
    if (size < 1 || std::isnan(count) || count < 1 || count > 0x1p31) {
      fail("{}: cannot resample a size of {} to {}: both must be from 1 to 2^31", interpolate_op, size, count);
    }
    const double step = sizes.empty() ? 1 / factors[at] : size / count;
    if (count == size && (mode == linear || step == 1)) continue;
    y = mode == linear ? resample_linear(y, dim, static_cast<std::int64_t>(count), step, align_corners)
                       : resample_nearest(y, dim, static_cast<std::int64_t>(count), step);
  }
  return y.is_same(x) ? x.clone() : y.to(x.dtype());
}

}  // namespace xgrad::nn
