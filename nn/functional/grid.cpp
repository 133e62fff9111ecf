#include <algorithm>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/interpolate.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/nn/internal/resample.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

/// Places along a dimension of `size`, brought inside it by "border" or "reflection".
Tensor brought_inside(Tensor places, std::int64_t size, const GridSampleOptions& options) {
  if (options.padding_mode == "zeros") return places;
  if (options.padding_mode == "reflection" && size > 1) {
    const double low = options.align_corners ? 0 : -0.5;
    const double span = static_cast<double>(size - 1) - 2 * low;
    places = span + low - ((places - low) % (2 * span) - span).abs();
  }
  return places.clamp(0, size - 1);
}

/// The taps along one dimension of the input, for a vector of coordinates.
Taps taps_at(const Tensor& coordinates, std::int64_t size, const GridSampleOptions& options) {
  const bool cubic = options.mode == "bicubic";
  const auto last = static_cast<double>(size - 1);
  Tensor places = options.align_corners ? (coordinates + 1) * (last / 2) : (coordinates + 1) * ((last + 1) / 2) - 0.5;
  if (!cubic) places = brought_inside(places, size, options);
  // The nearest element's weight is made from the place, so that the grid gets a gradient, of 0.
  auto [positions, weights] = options.mode == "nearest"
                                  ? Taps{places.detach().round().unsqueeze(0), (places * 0 + 1).unsqueeze(0)}
                                  : taps_around(places, cubic);
  if (cubic) positions = brought_inside(positions, size, options);
  const Tensor inside = positions.clamp(0, last);
  // The second clamp is for a coordinate that is NaN.
  return {inside.to(int64).clamp(0, size - 1), weights.masked_fill(inside != positions, 0)};
}

}  // namespace

Tensor grid_sample(const Tensor& x, const Tensor& grid, const GridSampleOptions& options) {
  const OpScope scope("grid_sample");
  const auto& [mode, padding, align_corners] = options;
  const DType wide = compute_type(common_floating_dtype("grid_sample", x, {grid}));
  const std::int64_t rank = x.dim() - 2;
  if ((rank != 2 && rank != 3) || array("grid_sample", grid).dim() != x.dim() || grid.size(0) != x.size(0) ||
      grid.size(-1) != rank || size_between(x.shape(), 2, x.dim()) == 0) {
    fail(
        "grid_sample: the input {} and the grid {} are not [N, C, H, W] and [N, H', W', 2], or [N, C, D, H, W] and "
        "[N, D', H', W', 3], with D, H and W above 0",
        x.shape(), grid.shape());
  }
  if (mode != "bilinear" && mode != "nearest" && (mode != "bicubic" || rank == 3)) {
    fail("grid_sample: mode must be 'bilinear', 'nearest' or in two dimensions 'bicubic', but is '{}'", mode);
  }
  if (padding != "zeros" && padding != "border" && padding != "reflection") {
    fail("grid_sample: padding_mode must be 'zeros', 'border' or 'reflection', but is '{}'", padding);
  }

  // The input becomes a table with a row of channels for each element. A point's taps start as its sample alone, and
  // each dimension multiplies them by its own.
  const std::int64_t points = size_between(grid.shape(), 1, rank + 1);
  const Tensor coordinates = grid.to(wide).flatten(0, -2).t().contiguous();
  Taps taps{arange(x.size(0)).unsqueeze(1).expand({-1, points}).flatten().unsqueeze(0), {}};
  for (std::int64_t dim = 2; dim < x.dim(); ++dim) {
    const Taps own = taps_at(coordinates[x.dim() - 1 - dim], x.size(dim), options);
    taps = {((taps.positions * x.size(dim)).unsqueeze(1) + own.positions).flatten(0, 1),
            dim == 2 ? own.weights : (taps.weights.unsqueeze(1) * own.weights).flatten(0, 1)};
  }
  const Tensor rows = resample(x.to(wide).flatten(2).transpose(1, 2).contiguous().flatten(0, 1), 0, taps);
  Shape shape = grid.shape();
  shape.erase(rank + 1);
  shape.insert(1, x.size(1));
  return rows.view({x.size(0), points, x.size(1)}).transpose(1, 2).contiguous().view(shape).to(x.dtype());
}

Tensor affine_grid(const Tensor& theta, const Shape& size, const AffineGridOptions& options) {
  const DType wide = compute_type(common_floating_dtype("affine_grid", theta));
  const std::int64_t rank = size.size() - 2;
  if ((rank != 2 && rank != 3) || std::ranges::min(size) < 1 || theta.shape() != Shape{size[0], rank, rank + 1}) {
    fail(
        "affine_grid: theta {} and the size {} are not [N, 2, 3] and [N, C, H, W], or [N, 3, 4] and [N, C, D, H, W], "
        "with sizes above 0",
        theta.shape(), size);
  }
  Shape shape(std::vector(size.begin() + 2, size.end()));
  std::vector<Tensor> regular;  // x, y, perhaps z, and 1
  for (std::int64_t dim = rank - 1; dim >= 0; --dim) {
    const double end = options.align_corners && shape[dim] > 1 ? 1 : 1 - 1 / static_cast<double>(shape[dim]);
    regular.push_back(along_dim(linspace(-end, end, shape[dim], {.dtype = wide}), dim, rank).expand(shape));
  }
  regular.push_back(ones_like(regular[0]));
  const Tensor points = matmul(theta.to(wide), stack(regular).flatten(1));
  return points.transpose(1, 2).contiguous().unflatten(1, shape).to(theta.dtype());
}

}  // namespace xgrad::nn
