#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// The dtype that a plain number of this kind gives a tensor.
DType dtype_for(DType kind) { return is_floating_point(kind) ? get_default_dtype() : kind; }

Tensor finish(Tensor x, bool requires_grad) {
  if (requires_grad) x.requires_grad_();
  return x;
}

Tensor filled(const char* op, const Shape& shape, DType dtype, Scalar value, bool requires_grad) {
  const OpScope scope(op);
  check_fits(op, value, dtype);
  Tensor x = make_tensor(shape, dtype);
  fill(array(x), value);
  return finish(std::move(x), requires_grad);
}

Tensor filled_like(const char* op, const Tensor& x, Scalar value, const TensorOptions& options) {
  const Array& model = array(op, x);
  return filled(op, model.shape, options.dtype.value_or(model.dtype), value, options.requires_grad);
}

void collect(const Literal& literal, const Shape& shape, std::int64_t depth, PoolVector<Scalar>& numbers) {
  if (literal.number.has_value() != (depth == shape.size())) {
    fail("tensor: numbers and lists stand side by side at depth {}", depth);
  }
  if (literal.number) {
    numbers.push_back(*literal.number);
  } else if (std::ssize(literal.items) != shape[depth]) {
    fail("tensor: the lists at depth {} must have one length, but have {} and {}", depth, shape[depth],
         literal.items.size());
  }
  for (const Literal& item : literal.items) collect(item, shape, depth + 1, numbers);
}

/// The length of an `arange`. Integers are counted exactly, as doubles skip some of them above 2^53.
double count_steps(Scalar start, Scalar end, Scalar step, bool integers) {
  if (!integers) return std::ceil((end.real() - start.real()) / step.real());
  if (start.integer() == end.integer()) return 0;
  const bool rising = step.integer() > 0;
  if (rising != (end.integer() > start.integer())) return -1;
  const auto distance = [rising](std::uint64_t from, std::uint64_t to) { return rising ? to - from : from - to; };
  const std::uint64_t whole_steps = (distance(start.integer(), end.integer()) - 1) / distance(0, step.integer());
  return static_cast<double>(whole_steps) + 1;
}

}  // namespace

Literal::Literal(std::initializer_list<Literal> list) : items(list) {}
Literal::Literal(const Literal& other) = default;
Literal::~Literal() = default;

Tensor tensor(const Literal& values, const TensorOptions& options) {
  Shape shape;
  for (const Literal* level = &values; !level->number; level = level->items.data()) {
    shape.push_back(std::ssize(level->items));
    if (level->items.empty()) break;
  }
  PoolVector<Scalar> numbers;
  collect(values, shape, 0, numbers);
  DType kind = numbers.empty() ? float64 : boolean;
  for (const Scalar& number : numbers) kind = promote_types(kind, number.dtype());
  const DType dtype = options.dtype.value_or(dtype_for(kind));
  PoolVector<std::int64_t> bits;
  for (const Scalar& number : numbers) {
    if (!is_floating_point(dtype)) check_fits("tensor", number, dtype);
    bits.push_back(kind == float64 ? std::bit_cast<std::int64_t>(number.real()) : number.integer());
  }
  return from_elements(bits.data(), kind == float64 ? float64 : int64, bits.size(), shape,
                       {dtype, options.requires_grad});
}

Tensor Tensor::new_empty(const Shape& shape) const { return empty(shape, {.dtype = dtype()}); }
Tensor Tensor::new_full(const Shape& shape, Scalar value) const { return full(shape, value, {.dtype = dtype()}); }

Tensor detail::from_elements(const void* data, DType dtype, std::size_t count, const Shape& shape,
                             const TensorOptions& options) {
  Tensor x =
      make_tensor(infer_shape("from_vector", shape, static_cast<std::int64_t>(count)), options.dtype.value_or(dtype));
  kernels::from_host(array(x), data, dtype);
  return finish(std::move(x), options.requires_grad);
}

Tensor detail::from_memory(const void* data, DType dtype, bool writable, const Shape& shape,
                           const BlobOptions& options) {
  std::int64_t numel = 1;
  for (const std::int64_t size : shape) {
    if (size < 0) fail("from_blob: the shape {} has a negative size", shape);
    if (__builtin_mul_overflow(numel, size, &numel)) fail("from_blob: the size of shape {} overflows", shape);
  }
  const Shape strides = options.strides ? *options.strides : contiguous_strides(shape);
  if (strides.size() != shape.size() || std::ranges::any_of(strides, [](std::int64_t step) { return step < 0; })) {
    fail("from_blob: the shape {} needs {} strides, none negative, but got {}", shape, shape.size(), strides);
  }
  if (data == nullptr && numel > 0) fail("from_blob: the pointer is null, but the shape is {}", shape);
  if (reinterpret_cast<std::uintptr_t>(data) % element_size(dtype) != 0) {
    fail("from_blob: the address {} is not aligned for {}", data, dtype);
  }
  replay::refuse_if_recording("from_blob", "borrows memory that may not outlive the call", "make the tensor outside");
  Array elements = Array::borrow(const_cast<void*>(data), dtype, shape, strides, options.owner);
  if (!writable) elements.storage->read_only = ReadOnly::const_pointer;
  return finish(make_tensor(std::move(elements)), options.requires_grad);
}

std::shared_ptr<void> detail::lend_memory(const char* op, const Tensor& x, DType dtype, bool writable) {
  const Array& elements = array(op, x);
  if (dtype != elements.dtype) fail("{}: the tensor is {}, not {}: convert it with to()", op, elements.dtype, dtype);
  replay::refuse_if_recording(op, "reads or writes elements on the host", "keep it out of the function");
  if (writable) {
    if (is_grad_enabled() && (x.requires_grad() || base_of(impl(x)).tracked())) {
      fail("{}: writes to a tensor that requires a gradient would not be recorded; use NoGradGuard or detach()", op);
    }
    check_writable(op, elements);
    const Output counted(elements);
  }
  return {elements.data, [elements, writable](void* /*memory*/) {
            if (writable) const Output counted(elements);
          }};
}

Tensor empty(const Shape& shape, const TensorOptions& options) {
  const OpScope scope("empty");
  return finish(make_tensor(shape, options.dtype.value_or(get_default_dtype())), options.requires_grad);
}

Tensor zeros(const Shape& shape, const TensorOptions& options) {
  return filled("zeros", shape, options.dtype.value_or(get_default_dtype()), 0, options.requires_grad);
}

Tensor ones(const Shape& shape, const TensorOptions& options) {
  return filled("ones", shape, options.dtype.value_or(get_default_dtype()), 1, options.requires_grad);
}

Tensor full(const Shape& shape, Scalar value, const TensorOptions& options) {
  return filled("full", shape, options.dtype.value_or(dtype_for(value.dtype())), value, options.requires_grad);
}

Tensor empty_like(const Tensor& x, const TensorOptions& options) {
  const Array& model = array("empty_like", x);
  return finish(make_tensor(model.shape, options.dtype.value_or(model.dtype)), options.requires_grad);
}

Tensor zeros_like(const Tensor& x, const TensorOptions& options) { return filled_like("zeros_like", x, 0, options); }
Tensor ones_like(const Tensor& x, const TensorOptions& options) { return filled_like("ones_like", x, 1, options); }

Tensor full_like(const Tensor& x, Scalar value, const TensorOptions& options) {
  return filled_like("full_like", x, value, options);
}

Tensor arange(Scalar start, Scalar end, Scalar step, const TensorOptions& options) {
  const bool integers = start.dtype() != float64 && end.dtype() != float64 && step.dtype() != float64;
  const double steps = step.real() == 0 ? -1 : count_steps(start, end, step, integers);
  const bool possible = (steps > 0 && steps < 0x1p63) || (steps == 0 && start.real() == end.real());
  if (!possible) fail("arange: cannot go from {} to {} in steps of {}", start.real(), end.real(), step.real());
  const Shape shape{static_cast<std::int64_t>(steps)};
  const DType dtype = options.dtype.value_or(integers ? int64 : get_default_dtype());
  const auto real = [&](std::int64_t i) { return start.real() + static_cast<double>(i) * step.real(); };
  const auto integer = [&](std::uint64_t i) { return static_cast<std::int64_t>(start.integer() + i * step.integer()); };
  if (steps > 0) {
    check_fits("arange", start, dtype);
    check_fits("arange", integers ? Scalar(integer(shape[0] - 1)) : Scalar(real(shape[0] - 1)), dtype);
  }
  Tensor x = make_tensor(shape, dtype);
  kernels::ramp(array(x), integers ? start : start.real(), step, 0);
  return finish(std::move(x), options.requires_grad);
}

Tensor arange(Scalar start, Scalar end, const TensorOptions& options) { return arange(start, end, 1, options); }
Tensor arange(Scalar end, const TensorOptions& options) { return arange(0, end, 1, options); }

Tensor linspace(double start, double end, std::int64_t steps, const TensorOptions& options) {
  if (steps < 0) fail("linspace: the number of steps must not be negative, but is {}", steps);
  const DType dtype = options.dtype.value_or(get_default_dtype());
  check_fits("linspace", start, dtype);
  check_fits("linspace", end, dtype);
  const double step = steps > 1 ? (end - start) / static_cast<double>(steps - 1) : 0;
  // Each half counts from its own end, so that both ends are exact.
  Tensor x = make_tensor(Shape{steps}, dtype);
  const std::int64_t half = steps == 1 ? 1 : steps / 2;
  kernels::ramp(narrowed(array(x), 0, 0, half), start, step, 0);
  kernels::ramp(narrowed(array(x), 0, half, steps - half), end, step, half - (steps - 1));
  return finish(std::move(x), options.requires_grad);
}

Tensor eye(std::int64_t rows, const TensorOptions& options) { return eye(rows, rows, options); }

Tensor eye(std::int64_t rows, std::int64_t columns, const TensorOptions& options) {
  Tensor x = zeros({rows, columns}, options);
  if (x.numel() > 0) fill(Array(array(x), {std::min(rows, columns)}, {columns + 1}), 1);
  return x;
}

}  // namespace xgrad
