#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::detail {
namespace {

/// Marks the writes that no later one covers, in a shape that broadcasts to the chosen one.
Tensor lasting_writes(const Shape& whole, const Slices& slices) {
  Shape shape = slices.positions.shape;
  for (std::int64_t d = slices.dims.last; d < whole.size(); ++d) shape.push_back(1);
  Tensor lasting = make_tensor(shape, boolean);
  kernels::mark_last(array(lasting), slices.positions, size_between(whole, slices.dims.first, slices.dims.last));
  return lasting;
}

}  // namespace

Shape Slices::chosen_shape(const Shape& whole) const {
  Shape shape;
  for (std::int64_t d = 0; d < dims.first; ++d) shape.push_back(whole[d]);
  for (const std::int64_t size : positions.shape) shape.push_back(size);
  for (std::int64_t d = dims.last; d < whole.size(); ++d) shape.push_back(whole[d]);
  return shape;
}

Array checked_positions(IndexRange range, const Tensor& index, std::int64_t step, const Shape& strides) {
  const Array& given = array(range.op, index);
  if (given.dtype != int64 && given.dtype != int32)
    fail("{}: an index must be int64 or int32, but is {}", range.op, given.dtype);
  Array positions(given.shape, int64);
  kernels::locate(positions, given, range, step, strides);
  return positions;
}

Tensor take(const char* op, const Tensor& x, const Slices& slices) {
  const OpScope scope(op);
  const Array& whole = array(op, x);
  Tensor y = make_tensor(slices.chosen_shape(whole.shape), whole.dtype);
  kernels::take(array(y), whole, slices.dims, slices.positions);
  record(op, y, {x}, {}, [op, slices](Backward& pass) {
    const DType dtype = pass.grad().dtype();
    if (is_grad_enabled() || dtype != wide_type(dtype)) {
      pass.give(0, put_sum(op, zeros(input_shape(pass, 0), {.dtype = dtype}), slices, pass.grad()));
    } else {
      kernels::put_sum(array(gradient_buffer(pass, 0)), array(pass.grad()), slices.dims, slices.positions);
    }
  });
  return y;
}

Tensor put(const char* op, const Tensor& x, const Slices& slices, const Tensor& values) {
  const OpScope scope(op);
  Tensor y = make_tensor(copy_of(array(op, x), x.dtype()));
  kernels::put(array(y), array(op, values), slices.dims, slices.positions);
  record_put(op, y, x, slices, values);
  return y;
}

void record_put(const char* op, Tensor& y, const Tensor& x, const Slices& slices, const Tensor& values) {
  record(op, y, {x, values}, {}, [op, slices](Backward& pass) {
    const Tensor& g = pass.grad();
    if (pass.needs(1)) pass.give(1, where(lasting_writes(g.shape(), slices), take(op, g, slices), 0));
    if (!pass.needs(0)) return;
    const Tensor nothing = zeros(slices.chosen_shape(g.shape()), {.dtype = g.dtype()});
    if (is_grad_enabled() || !is_exclusive(g)) return pass.give(0, put(op, g, slices, nothing));
    // In place, so that a loop of small writes takes linear time.
    kernels::put(array(g), array(nothing), slices.dims, slices.positions);
    pass.give(0, g);
  });
}

Tensor put_sum(const char* op, const Tensor& x, const Slices& slices, const Tensor& values) {
  const OpScope scope(op);
  const Array sums = copy_of(array(op, x), wide_type(x.dtype()));
  kernels::put_sum(sums, array(op, values), slices.dims, slices.positions);
  Tensor y = make_tensor(dense(sums, x.dtype()));
  record(op, y, {x, values}, {}, [op, slices](Backward& pass) {
    if (pass.needs(0)) pass.give(0, pass.grad());
    if (pass.needs(1)) pass.give(1, take(op, pass.grad(), slices));
  });
  return y;
}

}  // namespace xgrad::detail
