#include <algorithm>
#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/interpolate.hpp>
#include <xgrad/nn/internal/resample.hpp>

namespace xgrad::detail {
namespace {

constexpr const char* interpolate_op = "interpolate";

/// Keys's cubic kernel, whose slope at 1 is `a`, at distances from 0 to 1 and from 1 to 2.
Tensor cubic_near(const Tensor& d, double a) { return ((a + 2) * d - (a + 3)) * d.square() + 1; }
Tensor cubic_far(const Tensor& d, double a) { return a * (d - 1) * (d - 2).square(); }

/// The taps of a filter that is stretched to `step` when that is above 1, and scaled to sum to 1 inside the input.
Taps antialiased_taps(const Tensor& places, std::int64_t size, double step, bool cubic) {
  const double stretch = std::max(step, 1.0);
  const double reach = (cubic ? 2 : 1) * stretch;
  const Tensor positions = (places - reach).floor() + arange(1, std::ceil(2 * reach) + 1).unsqueeze(1);
  const Tensor d = (positions - places).abs() / stretch;
  const Tensor filter = cubic ? where(d < 1, cubic_near(d, -0.5), cubic_far(d.clamp({}, 2), -0.5)) : relu(1 - d);
  const Tensor weights = filter.masked_fill((positions < 0) | (positions >= size), 0);
  return {positions, weights / weights.sum(0)};
}

/// `count` new elements along `dim`, `step` old ones apart.
Tensor interpolate_along(const Tensor& x, std::int64_t dim, std::int64_t count, double step,
                         const nn::InterpolateOptions& options) {
  const std::int64_t last = x.size(dim) - 1;
  if (options.mode.starts_with("nearest")) {
    // PyTorch finds them in float32, which decides the near ties.
    const Tensor places = arange(count, {.dtype = float32}) + (options.mode == "nearest" ? 0 : 0.5);
    return x.index_select(dim, (places * static_cast<float>(step)).to(int64).clamp({}, last));
  }
  if (options.mode == "area") return resample(x, dim, adaptive_windows(last + 1, count, x.dtype()));
  const bool cubic = options.mode == "bicubic";
  if (options.align_corners) step = count > 1 ? static_cast<double>(last) / static_cast<double>(count - 1) : 0;
  const double centre = options.align_corners && !options.antialias ? 0 : 0.5;
  const Tensor places = (arange(count, {.dtype = x.dtype()}) + centre) * step - centre;
  const auto [positions, weights] = options.antialias ? antialiased_taps(places, last + 1, step, cubic)
                                                      : taps_around(cubic ? places : places.clamp(0, last), cubic);
  return resample(x, dim, {positions.to(int64).clamp(0, last), weights});
}

}  // namespace

Taps taps_around(const Tensor& places, bool cubic) {
  const Tensor before = places.detach().floor();
  const Tensor t = places - before;
  const Tensor positions = before + arange(cubic ? -1 : 0, cubic ? 3 : 2, {.dtype = places.dtype()}).unsqueeze(1);
  if (!cubic) return {positions, stack({1 - t, t})};
  constexpr double a = -0.75;
  return {positions, stack({cubic_far(t + 1, a), cubic_near(t, a), cubic_near(1 - t, a), cubic_far(2 - t, a)})};
}

void check_interpolation(const char* op, const nn::InterpolateOptions& options) {
  const std::string& mode = options.mode;
  const bool filters = mode == "linear" || mode == "bilinear" || mode == "trilinear" || mode == "bicubic";
  if (!filters && mode != "nearest" && mode != "nearest-exact" && mode != "area") {
    fail(
        "{}: mode must be 'nearest', 'nearest-exact', 'area', 'linear', 'bilinear', 'trilinear' or 'bicubic', but is "
        "'{}'",
        op, mode);
  }
  if (!filters && options.align_corners) fail("{}: align_corners needs a linear or cubic mode, not '{}'", op, mode);
  if (options.antialias && !mode.starts_with("bi"))
    fail("{}: antialias needs 'bilinear' or 'bicubic', not '{}'", op, mode);
  if (options.size.empty() == options.scale_factor.empty()) {
    fail("{}: give one of .size and .scale_factor, not {}", op, options.size.empty() ? "neither" : "both");
  }
}

}  // namespace xgrad::detail

xgrad::Tensor xgrad::nn::interpolate(const Tensor& x, const InterpolateOptions& options) {
  using namespace detail;
  check_interpolation(interpolate_op, options);
  const auto& [sizes, factors, mode, align_corners, recomputes, antialias] = options;
  const std::int64_t rank = array(interpolate_op, x).dim() - 2;
  if (rank < 1 || rank > 3) fail("{}: the input {} is not [N, C] and 1 to 3 more sizes", interpolate_op, x.shape());
  const char* const linear = std::array{"linear", "bilinear", "trilinear"}.at(rank - 1);
  if ((mode.ends_with("linear") && mode != linear) || (mode == "bicubic" && rank != 2)) {
    fail("{}: mode '{}' does not suit the input {}, whose linear mode is '{}'", interpolate_op, mode, x.shape(),
         linear);
  }
  const auto given = std::ssize(sizes) + std::ssize(factors);
  if (given != 1 && given != rank) {
    fail("{}: the input {} needs {} sizes or factors, or one, but got {}", interpolate_op, x.shape(), rank, given);
  }

  Tensor y = mode.starts_with("nearest") ? x : x.to(compute_type(common_floating_dtype(interpolate_op, x)));
  for (std::int64_t dim = x.dim() - 1; dim >= 2; --dim) {
    const auto size = static_cast<double>(x.size(dim));
    const std::int64_t at = given > 1 ? dim - 2 : 0;
    const double count = sizes.empty() ? std::floor(size * factors[at]) : static_cast<double>(sizes[at]);
    if (size < 1 || std::isnan(count) || count < 1 || count > 0x1p31) {
      fail("{}: cannot resample a size of {} to {}: both must be from 1 to 2^31", interpolate_op, size, count);
    }
    const double step = sizes.empty() && !recomputes ? 1 / factors[at] : size / count;
    if (count == size && (mode == linear || antialias || step == 1)) continue;
    y = interpolate_along(y, dim, static_cast<std::int64_t>(count), step, options);
  }
  return y.is_same(x) ? x.clone() : y.to(x.dtype());
}
