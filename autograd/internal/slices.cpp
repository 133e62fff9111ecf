#include <algorithm>
#include <cstring>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/autograd/record.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

/// A contiguous tensor as [outer, size, inner], and what is chosen from it as [outer, count, inner].
struct Layout {
  Layout(const Shape& whole, const Slices& slices)
      : outer(size_between(whole, 0, slices.first)),
        size(size_between(whole, slices.first, slices.last)),
        inner(size_between(whole, slices.last, whole.size())),
        count(slices.positions.numel),
        positions(slices.positions.as<std::int64_t>()) {}

  /// Calls `visit(row of the whole, row of the choice)` for the chosen rows from `begin` up to `end`, in order.
  template <class Visit>
  void for_rows(std::int64_t begin, std::int64_t end, const Visit& visit) const {
    for (std::int64_t block = begin / count; block * count < end; ++block) {
      const std::int64_t start = block * count;
      const std::int64_t stop = std::min(end, start + count);
      for (std::int64_t row = std::max(begin, start); row < stop; ++row) {
        visit(block * size + positions[row - start], row);
      }
    }
  }

  std::int64_t outer, size, inner, count;
  const std::int64_t* positions;
};

/// Calls `body` with the bytes in a row, as a constant for single elements so that their `memcpy` is one move.
template <class Body>
void with_row_bytes(std::int64_t bytes, const Body& body) {
  if (bytes == 4) return body(std::integral_constant<std::int64_t, 4>());
  if (bytes == 8) return body(std::integral_constant<std::int64_t, 8>());
  body(bytes);
}

/// Calls `visit(slice of whole, slice of chosen)` for each position, with views that suit any strides of `whole`.
template <class Visit>
void for_views(const Array& whole, const Slices& slices, const Array& chosen, const Visit& visit) {
  const Layout layout(whole.shape, slices);
  Shape shape = whole.shape;
  for (std::int64_t d = slices.first; d < slices.last; ++d) shape[d] = 1;
  Shape steps = contiguous_strides(shape);
  for (std::int64_t d = 0; d < slices.first; ++d) steps[d] *= layout.count;
  for (std::int64_t i = 0; i < layout.count; ++i) {
    std::int64_t offset = 0;
    for (std::int64_t d = slices.last - 1, rest = layout.positions[i]; d >= slices.first; rest /= whole.shape[d--]) {
      offset += rest % whole.shape[d] * whole.strides[d];
    }
    visit(Array(whole, shape, whole.strides, offset), Array(chosen, shape, steps, i * layout.inner));
  }
}

/// Going slice by slice pays only where it spares a copy of a much larger tensor.
bool few_of_strided(const Array& whole, const Slices& slices) {
  constexpr std::int64_t elements_per_view = 64;
  return !whole.contiguous && slices.positions.numel * elements_per_view < whole.numel;
}

void take_into(const Array& chosen, const Array& whole, const Slices& slices) {
  if (chosen.numel == 0) return;
  if (few_of_strided(whole, slices)) {
    return for_views(whole, slices, chosen, [](const Array& from, const Array& to) { copy(to, from); });
  }
  const Array source = dense(whole, whole.dtype);
  const Layout layout(whole.shape, slices);
  with_row_bytes(layout.inner * element_size(whole.dtype), [&](auto bytes) {
    parallel_for(layout.outer * layout.count, grain_for(layout.inner), [&](std::int64_t begin, std::int64_t end) {
      layout.for_rows(begin, end, [to = chosen.data, from = source.data, bytes](std::int64_t place, std::int64_t row) {
        std::memcpy(to + row * bytes, from + place * bytes, bytes);
      });
    });
  });
}

/// Threads share out the outer blocks or the columns, never the positions, so each sum has one order.
template <class T>
void add_rows(T* whole, const Layout& layout, const T* chosen) {
  const auto add = [&](std::int64_t first_block, std::int64_t last_block, std::int64_t left, std::int64_t right) {
    layout.for_rows(first_block * layout.count, last_block * layout.count, [&](std::int64_t place, std::int64_t row) {
      T* to = whole + place * layout.inner;
      const T* from = chosen + row * layout.inner;
      for (std::int64_t i = left; i < right; ++i) to[i] += from[i];
    });
  };
  if (layout.outer > 1) {
    parallel_for(layout.outer, grain_for(layout.count * layout.inner),
                 [&](std::int64_t begin, std::int64_t end) { add(begin, end, 0, layout.inner); });
  } else {
    constexpr std::int64_t fewest_columns = 64;
    parallel_for(layout.inner, std::max(fewest_columns, grain_for(layout.count)),
                 [&](std::int64_t begin, std::int64_t end) { add(0, 1, begin, end); });
  }
}

DType sum_type(DType dtype) { return is_floating_point(dtype) ? compute_type(dtype) : int64; }

/// `whole` is contiguous, and of a `sum_type`.
void add_into(const Array& whole, const Slices& slices, const Array& values) {
  if (values.numel == 0) return;
  const Array chosen = dense(values, whole.dtype);
  const Layout layout(whole.shape, slices);
  switch (whole.dtype) {
    case float32: return add_rows(whole.as<float>(), layout, chosen.as<float>());
    case float64: return add_rows(whole.as<double>(), layout, chosen.as<double>());
    default: return add_rows(whole.as<std::uint64_t>(), layout, chosen.as<std::uint64_t>());
  }
}

Array copy_of(const Array& source, DType dtype) {
  Array result(source.shape, dtype);
  copy(result, source);
  return result;
}

/// Marks the writes that no later one covers, in a shape that broadcasts to the chosen one.
Tensor lasting_writes(const Shape& whole, const Slices& slices) {
  const Layout layout(whole, slices);
  Shape shape = slices.positions.shape;
  for (std::int64_t d = slices.last; d < whole.size(); ++d) shape.push_back(1);
  Tensor lasting = make_tensor(shape, boolean);
  std::vector<bool> written(layout.size);
  for (std::int64_t i = layout.count - 1; i >= 0; --i) {
    array(lasting).as<bool>()[i] = !written[layout.positions[i]];
    written[layout.positions[i]] = true;
  }
  return lasting;
}

}  // namespace

Shape Slices::chosen_shape(const Shape& whole) const {
  Shape shape;
  for (std::int64_t d = 0; d < first; ++d) shape.push_back(whole[d]);
  for (const std::int64_t size : positions.shape) shape.push_back(size);
  for (std::int64_t d = last; d < whole.size(); ++d) shape.push_back(whole[d]);
  return shape;
}

Array checked_positions(const char* op, const Tensor& index, std::int64_t size, bool from_end) {
  const Array& given = array(op, index);
  if (given.dtype != int64 && given.dtype != int32) {
    fail("{}: an index must be int64 or int32, but is {}", op, given.dtype);
  }
  Array positions = copy_of(given, int64);
  const std::int64_t lowest = from_end ? -size : 0;
  for (std::int64_t i = 0; i < positions.numel; ++i) {
    std::int64_t& position = positions.as<std::int64_t>()[i];
    if (position < lowest || position >= size) {
      fail("{}: index {} is out of range [{}, {})", op, position, lowest, size);
    }
    if (position < 0) position += size;
  }
  return positions;
}

Tensor take(const char* op, const Tensor& x, const Slices& slices) {
  const OpScope scope(op);
  const Array& whole = array(op, x);
  Tensor y = make_tensor(slices.chosen_shape(whole.shape), whole.dtype);
  take_into(array(y), whole, slices);
  record(op, y, {x}, {}, [op, slices, shape = whole.shape](Backward& pass) {
    const DType dtype = pass.grad().dtype();
    if (is_grad_enabled() || dtype != sum_type(dtype)) {
      pass.give(0, put_sum(op, zeros(shape, {.dtype = dtype}), slices, pass.grad()));
    } else {
      add_into(array(gradient_buffer(pass, 0)), slices, array(pass.grad()));
    }
  });
  return y;
}

void put_into(const Array& whole, const Slices& slices, const Array& values) {
  if (values.numel == 0) return;
  const Array chosen = dense(values, whole.dtype);
  if (few_of_strided(whole, slices)) {
    return for_views(whole, slices, chosen, [](const Array& to, const Array& from) { copy(to, from); });
  }
  const Array target = dense(whole, whole.dtype);
  const Layout layout(whole.shape, slices);
  with_row_bytes(layout.inner * element_size(whole.dtype), [&](auto bytes) {
    layout.for_rows(0, layout.outer * layout.count, [&](std::int64_t place, std::int64_t row) {
      std::memcpy(target.data + place * bytes, chosen.data + row * bytes, bytes);
    });
  });
  if (!whole.contiguous) copy(whole, target);
}

Tensor put(const char* op, const Tensor& x, const Slices& slices, const Tensor& values) {
  const OpScope scope(op);
  Tensor y = make_tensor(copy_of(array(op, x), x.dtype()));
  put_into(array(y), slices, array(op, values));
  record_put(op, y, x, slices, values);
  return y;
}

void record_put(const char* op, Tensor& y, const Tensor& x, const Slices& slices, const Tensor& values) {
  record(op, y, {x, values}, {}, [op, slices](Backward& pass) {
    const Tensor& grad = pass.grad();
    if (pass.needs(0)) {
      pass.give(0, put(op, grad, slices, zeros(slices.chosen_shape(grad.shape()), {.dtype = grad.dtype()})));
    }
    if (pass.needs(1)) pass.give(1, where(lasting_writes(grad.shape(), slices), take(op, grad, slices), 0));
  });
}

Tensor put_sum(const char* op, const Tensor& x, const Slices& slices, const Tensor& values) {
  const OpScope scope(op);
  const Array sums = copy_of(array(op, x), sum_type(x.dtype()));
  add_into(sums, slices, array(op, values));
  Tensor y = make_tensor(dense(sums, x.dtype()));
  record(op, y, {x, values}, {}, [op, slices](Backward& pass) {
    if (pass.needs(0)) pass.give(0, pass.grad());
    if (pass.needs(1)) pass.give(1, take(op, pass.grad(), slices));
  });
  return y;
}

}  // namespace xgrad::detail
