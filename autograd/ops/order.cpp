#include <algorithm>
#include <bit>
#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/autograd/record.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// The lines of a tensor along one dimension. A scalar is one line of one element.
struct Lines {
  Lines(const char* op, const Tensor& x, std::int64_t along)
      : shape(array(op, x).dim() > 0 ? x.shape() : Shape{1}),
        dim(wrap_dim(op, along, shape.size())),
        length(shape[dim]),
        step(size_between(shape, dim + 1, shape.size())),
        count(size_between(shape, 0, dim) * step) {}

  /// Where a line starts in a contiguous tensor whose lines have `size` elements.
  std::int64_t start(std::int64_t line, std::int64_t size) const {
    return step == 1 ? line * size : line / step * size * step + line % step;
  }

  /// A tensor for `size` positions from each line of `x`.
  Tensor make_indices(const Tensor& x, std::int64_t size) const {
    Shape sizes = shape;
    sizes[dim] = size;
    return make_tensor(x.dim() == 0 && size == 1 ? Shape() : sizes, int64);
  }

  Shape shape;
  std::int64_t dim, length, step, count;
};

/// Calls `body` with a pointer to the elements, contiguous and widened to float, double or int64.
template <class Body>
void with_wide_elements(const Tensor& x, const Body& body) {
  const Array wide = dense(array(x), x.is_floating_point() ? compute_type(x.dtype()) : int64);
  if (wide.dtype == float32) return body(wide.as<const float>());
  if (wide.dtype == float64) return body(wide.as<const double>());
  body(wide.as<const std::int64_t>());
}

template <class T, class Beats>
std::int64_t find_best(const T* line, std::int64_t length, std::int64_t step, Beats beats) {
  std::int64_t place = 0;
  T best = line[0];
  for (std::int64_t i = 0; i < length; ++i) {
    const T value = line[i * step];
    if (std::floating_point<T> && std::isnan(value)) return i;
    place = beats(value, best) ? i : place;
    best = beats(value, best) ? value : best;
  }
  return place;
}

/// The position of each line's extreme, with the dimension kept.
Tensor find_extremes(const char* op, const Tensor& x, const Lines& lines, bool largest) {
  if (lines.length == 0) fail("{}: dimension {} of {} is empty", op, lines.dim, x.shape());
  Tensor indices = lines.make_indices(x, 1);
  auto* out = array(indices).as<std::int64_t>();
  with_wide_elements(x, [&](const auto* elements) {
    parallel_for(lines.count, grain_for(lines.length), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const auto* line = elements + lines.start(i, lines.length);
        out[i] = largest ? find_best(line, lines.length, lines.step, std::greater())
                         : find_best(line, lines.length, lines.step, std::less());
      }
    });
  });
  return indices;
}

/// An integer that orders as the number does, with both zeros equal and NaN on top.
template <class T>
std::int64_t sort_key(T value) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(value)) return INT64_MAX;
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -magnitude : magnitude;
  } else {
    return value;
  }
}

/// The positions of the first `k` elements of each line in sorted order.
Tensor find_order(const Tensor& x, const Lines& lines, std::int64_t k, bool descending) {
  Tensor indices = lines.make_indices(x, k);
  if (indices.numel() == 0) return indices;
  auto* out = array(indices).as<std::int64_t>();
  with_wide_elements(x, [&](const auto* elements) {
    parallel_for(lines.count, grain_for(8 * lines.length), [&](std::int64_t begin, std::int64_t end) {
      // The position breaks ties, which makes any sort stable.
      PoolVector<std::pair<std::int64_t, std::int64_t>> ranked(lines.length);
      for (std::int64_t line = begin; line < end; ++line) {
        const auto* from = elements + lines.start(line, lines.length);
        for (std::int64_t i = 0; i < lines.length; ++i) {
          const std::int64_t key = sort_key(from[i * lines.step]);
          ranked[i] = {descending ? ~key : key, i};
        }
        std::nth_element(ranked.begin(), ranked.begin() + k, ranked.end());
        std::sort(ranked.begin(), ranked.begin() + k);
        std::int64_t* to = out + lines.start(line, k);
        for (std::int64_t i = 0; i < k; ++i) to[i * lines.step] = ranked[i].second;
      }
    });
  });
  return indices;
}

/// The same elements under another shape, and no view as far as gradients go.
Tensor reshaped(const Tensor& fresh, const Shape& shape) {
  return make_tensor(array(fresh), shape, contiguous_strides(shape));
}

Shape reduced_shape(const Tensor& kept, std::int64_t dim, bool keepdim) {
  Shape shape = kept.shape();
  if (!keepdim && !shape.empty()) shape.erase(dim);
  return shape;
}

/// The elements at `indices` and those indices, both in `shape`, recorded as one op.
ValuesAndIndices pick(const char* op, const Tensor& x, const Lines& lines, const Tensor& indices, const Shape& shape) {
  const Shape whole = indices.dim() == x.dim() ? x.shape() : lines.shape;
  Tensor values = reshaped(x.detach().reshape(whole).gather(lines.dim, indices), shape);
  record(op, values, {x}, {indices}, [whole, dim = lines.dim](Backward& pass) {
    const Tensor places = pass.saved(0);
    const Tensor grad = pass.grad().reshape(places.shape());
    pass.give(0, zeros(whole, {.dtype = grad.dtype()}).scatter_add(dim, places, grad));
  });
  return {values, reshaped(indices, shape)};
}

const Tensor& not_empty(const char* op, const Tensor& x) {
  if (array(op, x).numel == 0) fail("{}: the tensor of shape {} is empty", op, x.shape());
  return x;
}

Tensor arg_extreme(const char* op, const Tensor& x, std::optional<std::int64_t> dim, bool keepdim, bool largest) {
  const OpScope scope(op);
  if (dim) {
    const Lines lines(op, x, *dim);
    const Tensor indices = find_extremes(op, x, lines, largest);
    return reshaped(indices, reduced_shape(indices, lines.dim, keepdim));
  }
  const Tensor flat = not_empty(op, x).detach().flatten();
  Shape shape = keepdim ? x.shape() : Shape();
  std::ranges::fill(shape, 1);
  return reshaped(find_extremes(op, flat, Lines(op, flat, 0), largest), shape);
}

ValuesAndIndices extreme(const char* op, const Tensor& x, std::int64_t dim, bool keepdim, bool largest) {
  const OpScope scope(op);
  const Lines lines(op, x, dim);
  const Tensor indices = find_extremes(op, x, lines, largest);
  return pick(op, x, lines, indices, reduced_shape(indices, lines.dim, keepdim));
}

}  // namespace

Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim, bool keepdim) {
  return arg_extreme("argmax", x, dim, keepdim, /*largest=*/true);
}

Tensor argmin(const Tensor& x, std::optional<std::int64_t> dim, bool keepdim) {
  return arg_extreme("argmin", x, dim, keepdim, /*largest=*/false);
}

Tensor max(const Tensor& x) { return amax(not_empty("max", x)); }
Tensor min(const Tensor& x) { return amin(not_empty("min", x)); }

Tensor max(const Tensor& a, const Tensor& b) { return maximum(a, b); }
Tensor min(const Tensor& a, const Tensor& b) { return minimum(a, b); }

ValuesAndIndices max(const Tensor& x, std::int64_t dim, bool keepdim) {
  return extreme("max", x, dim, keepdim, /*largest=*/true);
}

ValuesAndIndices min(const Tensor& x, std::int64_t dim, bool keepdim) {
  return extreme("min", x, dim, keepdim, /*largest=*/false);
}

ValuesAndIndices sort(const Tensor& x, const SortOptions& options) {
  const OpScope scope("sort");
  const Lines lines("sort", x, options.dim);
  return pick("sort", x, lines, find_order(x, lines, lines.length, options.descending), x.shape());
}

Tensor argsort(const Tensor& x, const SortOptions& options) {
  const OpScope scope("argsort");
  const Lines lines("argsort", x, options.dim);
  return find_order(x, lines, lines.length, options.descending);
}

ValuesAndIndices topk(const Tensor& x, std::int64_t k, const TopkOptions& options) {
  const OpScope scope("topk");
  const Lines lines("topk", x, options.dim);
  if (k < 0 || k > lines.length) {
    fail("topk: k must be from 0 to {} for dimension {} of {}, but is {}", lines.length, lines.dim, x.shape(), k);
  }
  const Tensor indices = find_order(x, lines, k, options.largest);
  return pick("topk", x, lines, indices, indices.shape());
}

ValuesAndIndices Tensor::max(std::int64_t dim, bool keepdim) const { return xgrad::max(*this, dim, keepdim); }
ValuesAndIndices Tensor::min(std::int64_t dim, bool keepdim) const { return xgrad::min(*this, dim, keepdim); }
ValuesAndIndices Tensor::sort(const SortOptions& options) const { return xgrad::sort(*this, options); }
ValuesAndIndices Tensor::topk(std::int64_t k, const TopkOptions& options) const {
  return xgrad::topk(*this, k, options);
}

}  // namespace xgrad
