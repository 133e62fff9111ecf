#include <algorithm>
#include <cmath>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/autograd/internal/view.hpp>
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

/// What an op writes into a tensor, and where.
struct Write {
  const char* op;
  Slices slices;
  Tensor values;
  bool adds;

  /// A copy of `x` with the write made.
  Tensor on_copy_of(const Tensor& x) const { return (adds ? put_sum : put)(op, x, slices, values); }

  /// Outside the graph it touches only the places that it names.
  Tensor in_place(const Tensor& x) const {
    const OpScope scope(op);
    check_writable(op, array(x));
    const bool suits_kernel = !adds || (x.is_contiguous() && x.dtype() == wide_type(x.dtype()));
    if (must_record_write(op, x, values.requires_grad()) || overlap(array(x), array(values)) || !suits_kernel) {
      return x.copy_(on_copy_of(x));
    }
    (adds ? kernels::put_sum : kernels::put)(array(x), array(values), slices.dims, slices.positions);
    return x;
  }
};

Write of_slices(const char* op, const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source,
                bool adds) {
  const Slices slices = slices_along(op, array(op, x), dim, index);
  check_same_dtype(op, x, source);
  if (source.shape() != slices.chosen_shape(x.shape())) {
    fail("{}: {} slices along dimension {} of {} need a source of shape {}, but got {}", op, index.numel(), dim,
         x.shape(), slices.chosen_shape(x.shape()), source.shape());
  }
  return {op, slices, source, adds};
}

Write of_elements(const char* op, const Tensor& x, std::int64_t dim, const Tensor& index, Operand source, bool adds) {
  return {op, elements_along(op, array(op, x), dim, index),
          source.tensor() != nullptr ? scattered_part(op, x, *source.tensor(), index.shape())
                                     : x.new_full(index.shape(), source.number()),
          adds};
}

/// `x` and the values combined by a product of factors that are not 0, or by an extreme, whose ties share the gradient.
Tensor put_reduce(Reducer reducer, const Tensor& x, const Slices& slices, const Tensor& values) {
  const char* op = "scatter_reduce";
  Tensor y = x.detach().clone();
  kernels::put_reduce(reducer, array(y), array(values), slices.positions);
  record(op, y, {x, values}, {x, values, y}, [=](Backward& pass) {
    const Tensor &g = pass.grad(), result = pass.saved(2);
    if (reducer == Reducer::prod) {
      pass.give(0, g * result / pass.saved(0));
      return pass.give(1, take(op, g * result, slices) / pass.saved(1));
    }
    const Tensor own = (pass.saved(0) == result).to(g.dtype());
    const Tensor others = (pass.saved(1) == take(op, result.detach(), slices)).to(g.dtype());
    const Tensor share = g / put_sum(op, own, slices, others);
    if (pass.needs(0)) pass.give(0, share * own);
    if (pass.needs(1)) pass.give(1, take(op, share, slices) * others);
  });
  return y;
}

/// The product with the zeros set aside. Where there is just one, it is multiplied in again, and so gets its gradient.
Tensor put_product(const Tensor& x, const Slices& slices, const Tensor& values) {
  if (!x.requires_grad() && !values.requires_grad()) return put_reduce(Reducer::prod, x, slices, values);
  const auto summed = [&](const auto& f) { return put_sum("scatter_reduce", f(x), slices, f(values)); };
  const Tensor count = summed([](const Tensor& of) { return (of == 0).to(int64); });
  const Tensor zero = summed([](const Tensor& of) { return where(of == 0, of, 0); });
  const Tensor rest = put_reduce(Reducer::prod, x + (x == 0), slices, values + (values == 0));
  return rest * where(count == 1, zero, count == 0);
}

}  // namespace

Tensor index_select(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return take("index_select", x, slices_along("index_select", array("index_select", x), dim, index));
}

Tensor gather(const Tensor& x, std::int64_t dim, const Tensor& index) {
  return take("gather", x, elements_along("gather", array("gather", x), dim, index));
}

Tensor index_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source) {
  return of_slices("index_add", x, dim, index, source, /*adds=*/true).on_copy_of(x);
}
Tensor Tensor::index_add_(std::int64_t dim, const Tensor& index, const Tensor& source) const {
  return of_slices("index_add_", *this, dim, index, source, /*adds=*/true).in_place(*this);
}

Tensor index_copy(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source) {
  return of_slices("index_copy", x, dim, index, source, /*adds=*/false).on_copy_of(x);
}
Tensor Tensor::index_copy_(std::int64_t dim, const Tensor& index, const Tensor& source) const {
  return of_slices("index_copy_", *this, dim, index, source, /*adds=*/false).in_place(*this);
}

Tensor scatter(const Tensor& x, std::int64_t dim, const Tensor& index, Operand source) {
  return of_elements("scatter", x, dim, index, source, /*adds=*/false).on_copy_of(x);
}
Tensor Tensor::scatter_(std::int64_t dim, const Tensor& index, Operand source) const {
  return of_elements("scatter_", *this, dim, index, source, /*adds=*/false).in_place(*this);
}

Tensor scatter_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source) {
  return of_elements("scatter_add", x, dim, index, source, /*adds=*/true).on_copy_of(x);
}
Tensor Tensor::scatter_add_(std::int64_t dim, const Tensor& index, const Tensor& source) const {
  return of_elements("scatter_add_", *this, dim, index, source, /*adds=*/true).in_place(*this);
}

Tensor scatter_reduce(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source,
                      std::string_view reduce, const ScatterReduceOptions& options) {
  const char* op = "scatter_reduce";
  const OpScope scope(op);
  const bool is_extreme = reduce == "amax" || reduce == "amin";
  if (!is_extreme && reduce != "sum" && reduce != "mean" && reduce != "prod") {
    fail("{}: reduce must be sum, prod, mean, amax or amin, but is '{}'", op, reduce);
  }
  const Write write = of_elements(op, x, dim, index, source, /*adds=*/true);
  const Slices& slices = write.slices;
  const Tensor values = write.values.to(wide_type(x.dtype()));
  Tensor y = x.to(values.dtype());
  const auto everywhere = [&](Scalar value) { return y.new_full({}, value).expand(index.shape()); };
  if (!options.include_self) {
    const Scalar lowest = x.is_floating_point() ? Scalar(-INFINITY) : INT64_MIN;
    const Scalar highest = x.is_floating_point() ? Scalar(INFINITY) : INT64_MAX;
    y = put(op, y, slices, everywhere(!is_extreme ? Scalar(reduce == "prod") : reduce == "amax" ? lowest : highest));
  }
  if (is_extreme) return put_reduce(reduce == "amax" ? Reducer::max : Reducer::min, y, slices, values).to(x.dtype());
  if (reduce == "prod") return put_product(y, slices, values).to(x.dtype());
  y = put_sum(op, y, slices, values);
  if (reduce == "sum") return y.to(x.dtype());
  const Tensor counts = put_sum(op, y.new_full(y.shape(), options.include_self), slices, everywhere(1)).clamp(1);
  return (x.is_floating_point() ? y / counts : floor_divide(y, counts)).to(x.dtype());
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
