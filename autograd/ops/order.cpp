#include <algorithm>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// The lines of a tensor along one dimension. A scalar is one line of one element.
struct Lines {
  Lines(const char* op, const Tensor& x, std::int64_t along)
      : shape(array(op, x).dim() > 0 ? x.shape() : Shape{1}),
        dim(wrap_dim(op, along, shape.size())),
        length(shape[dim]) {}

  /// `count` positions from each line of `x`, which `kernel` finds.
  Tensor find(const auto& kernel, const Tensor& x, std::int64_t count, auto... largest) const {
    Shape sizes = shape;
    sizes[dim] = count;
    Tensor indices = make_tensor(x.dim() == 0 && count == 1 ? Shape() : sizes, int64);
    kernel(array(indices), array(x), dim, largest...);
    return indices;
  }

  Shape shape;
  std::int64_t dim, length;
};

/// The position of each line's extreme, with the dimension kept.
Tensor find_extremes(const char* op, const Tensor& x, const Lines& lines, bool largest) {
  if (lines.length == 0) fail("{}: dimension {} of {} is empty", op, lines.dim, x.shape());
  return lines.find(kernels::find_extremes, x, 1, largest);
}

/// The same elements under another shape, and no view as far as gradients go.
Tensor with_shape(const Tensor& fresh, const Shape& shape) { return make_tensor(reshaped(array(fresh), shape)); }

Shape reduced_shape(const Tensor& kept, std::int64_t dim, bool keepdim) {
  Shape shape = kept.shape();
  if (!keepdim && !shape.empty()) shape.erase(dim);
  return shape;
}

/// The elements at `indices` and those indices, both in `shape`, recorded as one op.
ValuesAndIndices pick(const char* op, const Tensor& x, const Lines& lines, const Tensor& indices, const Shape& shape) {
  const Shape whole = indices.dim() == x.dim() ? x.shape() : lines.shape;
  Tensor values = with_shape(x.detach().reshape(whole).gather(lines.dim, indices), shape);
  record(op, values, {x}, {indices}, [whole, dim = lines.dim](Backward& pass) {
    const Tensor places = pass.saved(0);
    const Tensor grad = pass.grad().reshape(places.shape());
    pass.give(0, zeros(whole, {.dtype = grad.dtype()}).scatter_add(dim, places, grad));
  });
  return {values, with_shape(indices, shape)};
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
    return with_shape(indices, reduced_shape(indices, lines.dim, keepdim));
  }
  const Tensor flat = not_empty(op, x).detach().flatten();
  Shape shape = keepdim ? x.shape() : Shape();
  std::ranges::fill(shape, 1);
  return with_shape(find_extremes(op, flat, Lines(op, flat, 0), largest), shape);
}

/// Unlike `amax` and `amin`, PyTorch gives the gradient of a NaN to the NaNs.
Tensor extreme_of_all(const char* op, const Tensor& x, decltype(amax) reduce) {
  const OpScope scope(op);
  Tensor y = reduce(not_empty(op, x).detach(), {}, false);
  record(op, y, {x}, {x, y}, [](Backward& pass) {
    const Tensor winners = (pass.saved(0) == pass.saved(1)) | pass.saved(0).isnan();
    pass.give(0, where(winners, pass.grad() / winners.sum(), 0));
  });
  return y;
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

Tensor max(const Tensor& x) { return extreme_of_all("max", x, amax); }
Tensor min(const Tensor& x) { return extreme_of_all("min", x, amin); }

Tensor max(const Tensor& a, const Tensor& b) { return maximum(a, b); }
Tensor min(const Tensor& a, const Tensor& b) { return minimum(a, b); }

ValuesAndIndices max(const Tensor& x, std::int64_t dim, bool keepdim) {
  return extreme("max", x, dim, keepdim, /*largest=*/true);
}

ValuesAndIndices min(const Tensor& x, std::int64_t dim, bool keepdim) {
  return extreme("min", x, dim, keepdim, /*largest=*/false);
}

Tensor median(const Tensor& x) {
  if (array("median", x).numel == 0 && x.is_floating_point()) return x.mean();  // NaN
  return extreme_of_all("median", x,
                        [](const Tensor& all, const Dims&, bool) { return median(all.flatten(), 0).values; });
}

ValuesAndIndices median(const Tensor& x, std::int64_t dim, bool keepdim) {
  const OpScope scope("median");
  const Lines lines("median", x, dim);
  if (lines.length == 0) fail("median: dimension {} of {} is empty", lines.dim, x.shape());
  const Tensor indices = lines.find(kernels::find_medians, x, 1);
  return pick("median", x, lines, indices, reduced_shape(indices, lines.dim, keepdim));
}

ValuesAndIndices sort(const Tensor& x, const SortOptions& options) {
  const OpScope scope("sort");
  const Lines lines("sort", x, options.dim);
  return pick("sort", x, lines, lines.find(kernels::find_order, x, lines.length, options.descending), x.shape());
}

Tensor argsort(const Tensor& x, const SortOptions& options) {
  const OpScope scope("argsort");
  const Lines lines("argsort", x, options.dim);
  return lines.find(kernels::find_order, x, lines.length, options.descending);
}

ValuesAndIndices topk(const Tensor& x, std::int64_t k, const TopkOptions& options) {
  const OpScope scope("topk");
  const Lines lines("topk", x, options.dim);
  if (k < 0 || k > lines.length) {
    fail("topk: k must be from 0 to {} for dimension {} of {}, but is {}", lines.length, lines.dim, x.shape(), k);
  }
  const Tensor indices = lines.find(kernels::find_order, x, k, options.largest);
  return pick("topk", x, lines, indices, indices.shape());
}

Tensor searchsorted(const Tensor& sorted, Operand values, const SearchOptions& options) {
  const OpScope scope("searchsorted");
  const DType dtype = result_type("searchsorted", {sorted, values});
  const Tensor sought = as_tensor(values, dtype);
  const Shape& shape = sorted.shape();
  if (shape.size() != 1 && (shape.empty() || sought.dim() != shape.size() ||
                            !std::equal(shape.begin(), shape.end() - 1, sought.shape().begin()))) {
    fail("searchsorted: {} must be a vector, or have the leading dimensions of the values {}", shape, sought.shape());
  }
  Tensor positions = make_tensor(sought.shape(), int64);
  kernels::search(array(positions), dense(array(sorted), wide_type(dtype)), dense(array(sought), wide_type(dtype)),
                  options.right);
  return positions;
}

Tensor bucketize(Operand values, const Tensor& boundaries, const SearchOptions& options) {
  if (array("bucketize", boundaries).dim() != 1) fail("bucketize: the boundaries {} are no vector", boundaries.shape());
  return searchsorted(boundaries, values, options);
}

ValuesAndIndices Tensor::median(std::int64_t dim, bool keepdim) const { return xgrad::median(*this, dim, keepdim); }
ValuesAndIndices Tensor::max(std::int64_t dim, bool keepdim) const { return xgrad::max(*this, dim, keepdim); }
ValuesAndIndices Tensor::min(std::int64_t dim, bool keepdim) const { return xgrad::min(*this, dim, keepdim); }
ValuesAndIndices Tensor::sort(const SortOptions& options) const { return xgrad::sort(*this, options); }
ValuesAndIndices Tensor::topk(std::int64_t k, const TopkOptions& options) const {
  return xgrad::topk(*this, k, options);
}

}  // namespace xgrad
