#include <algorithm>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// The slices that a vector names along one dimension. A scalar tensor counts as a vector of one.
Slices slices_along(const char* op, const Array& whole, std::int64_t dim, const Tensor& index) {
  const Array& given = array(op, index);
  if (given.dim() > 1) fail("{}: the index must be a vector, but has shape {}", op, given.shape);
  dim = wrap_dim(op, dim, whole.dim());
  if (whole.dim() > 0) {
    return {{dim, dim + 1}, reshaped(checked_positions({op, whole.shape[dim]}, index), {given.numel})};
  }
  if (given.numel != 1) fail("{}: a scalar takes one index, but got {}", op, given.numel);
  return {{}, reshaped(checked_positions({op, 1}, index), {})};
}

/// The single elements that `gather` and `scatter` visit.
Slices elements_along(const char* op, const Array& whole, std::int64_t dim, const Tensor& index) {
  const Shape& shape = array(op, index).shape;
  dim = wrap_dim(op, dim, whole.dim());
  bool fits = shape.size() == whole.dim();
  for (std::int64_t d = 0; fits && d < whole.dim(); ++d) fits = d == dim || shape[d] <= whole.shape[d];
  if (!fits) {
    fail("{}: the index {} must have the rank of the input {}, and be no larger outside dimension {}", op, shape,
         whole.shape, dim);
  }
  Shape strides = contiguous_strides(whole.shape);
  const std::int64_t step = whole.dim() > 0 ? std::exchange(strides[dim], 0) : 0;
  return {{0, whole.dim()}, checked_positions({op, SplitShape(whole.shape, dim).length}, index, step, strides)};
}

void check_same_dtype(const char* op, const Tensor& x, const Tensor& source) {
  if (array(op, source).dtype != x.dtype()) {
    fail("{}: the source must be {} like the input, but is {}", op, x.dtype(), source.dtype());
  }
}

/// The corner of `source` that an index of this shape reads.
Tensor scattered_part(const char* op, const Tensor& x, Tensor source, const Shape& shape) {
  check_same_dtype(op, x, source);
  if (source.dim() != shape.size() || !std::ranges::equal(shape, source.shape(), std::less_equal())) {
    fail("{}: the index {} must have the rank of the source {}, and be no larger", op, shape, source.shape());
  }
  for (std::int64_t d = 0; d < shape.size(); ++d) {
    if (source.size(d) != shape[d]) source = source.narrow(d, 0, shape[d]);
  }
  return source;
}

}  // namespace

Tensor index_select(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return take("index_select", x, slices_along("index_select", array("index_select", x), dim, index));
}

Tensor index_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source) {
  const Slices slices = slices_along("index_add", array("index_add", x), dim, index);
  check_same_dtype("index_add", x, source);
  if (source.shape() != slices.chosen_shape(x.shape())) {
    fail("index_add: {} slices along dimension {} of {} need a source of shape {}, but got {}", index.numel(), dim,
         x.shape(), slices.chosen_shape(x.shape()), source.shape());
  }
  return put_sum("index_add", x, slices, source);
}

Tensor gather(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return take("gather", x, elements_along("gather", array("gather", x), dim, index));
}

Tensor scatter(const Tensor& x, std::int64_t dim, const Tensor& index, Operand source) {
  const Slices slices = elements_along("scatter", array("scatter", x), dim, index);
  return put("scatter", x, slices,
             source.tensor() != nullptr ? scattered_part("scatter", x, *source.tensor(), index.shape())
                                        : full(index.shape(), source.number(), {.dtype = x.dtype()}));
}

Tensor scatter_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source) {
  const Slices slices = elements_along("scatter_add", array("scatter_add", x), dim, index);
  return put_sum("scatter_add", x, slices, scattered_part("scatter_add", x, source, index.shape()));
}

Tensor masked_select(const Tensor& x, const Tensor& mask) {
  const char* op = "masked_select";
  if (array(op, mask).dtype != boolean) fail("{}: the mask must be boolean, but is {}", op, mask.dtype());
  const Shape shape = broadcast_shapes(op, array(op, x).shape, mask.shape());
  const Tensor marked = nonzero(mask.expand(shape).reshape({shape.numel()})).flatten();
  return take(op, shape == x.shape() ? x : x.expand(shape), {{0, shape.size()}, array(marked)});
}

Tensor nonzero(const Tensor& x) {
  const OpScope scope("nonzero, masked_select or indexing with a mask");
  const Tensor marks = make_tensor(dense(array("nonzero", x), boolean));
  Tensor y = make_tensor(Shape{marks.sum().item<std::int64_t>(), marks.dim()}, int64);
  kernels::find_nonzero(array(y), array(marks));
  return y;
}

Tensor one_hot(const Tensor& classes, std::int64_t num_classes) {
  Shape shape = array("one_hot", classes).shape;
  if (num_classes < -1) fail("one_hot: num_classes must be -1 or more, but is {}", num_classes);
  if (num_classes == -1) {
    if (classes.numel() == 0) fail("one_hot: an empty tensor needs num_classes");
    const OpScope scope("one_hot without num_classes");
    const Tensor valid = make_tensor(checked_positions({"one_hot", INT64_MAX}, classes));
    num_classes = valid.max().item<std::int64_t>() + 1;
  }
  const Tensor positions = make_tensor(checked_positions({"one_hot", num_classes}, classes));
  shape.push_back(num_classes);
  Tensor y = zeros(shape, {.dtype = int64});
  const Slices ones = elements_along("one_hot", array(y), -1, positions.unsqueeze(-1));
  kernels::put(array(y), array(ones_like(positions)), ones.dims, ones.positions);
  return y;
}

}  // namespace xgrad
