#pragma once

#include <xgrad/tensor/array.hpp>

// The rules for dimensions, broadcasting and reshaping. `op` names the caller in errors.

namespace xgrad::detail {

[[noreturn]] void fail_dim(const char* op, std::int64_t dim, std::int64_t rank);

/// `dim` counted from the front. As in PyTorch, a scalar accepts 0 and -1.
inline std::int64_t wrap_dim(const char* op, std::int64_t dim, std::int64_t rank) {
  const std::int64_t extent = rank > 0 ? rank : 1;
  if (dim < -extent || dim >= extent) fail_dim(op, dim, rank);
  return dim < 0 ? dim + extent : dim;
}

/// One bit for each of `dims`, or for every dimension if there are none. A repeated one is an error.
unsigned dim_mask(const char* op, const Shape& dims, std::int64_t rank);

/// The shape that both broadcast to.
Shape broadcast_shapes(const char* op, const Shape& a, const Shape& b);
/// Whether `from` broadcasts to exactly `to`.
bool broadcasts_to(const Shape& from, const Shape& to);
/// A view in a shape that `source` broadcasts to.
Array broadcast_to(const Array& source, const Shape& shape);

/// `wanted` with its -1 filled in. It must hold `numel` elements.
Shape infer_shape(const char* op, const Shape& wanted, std::int64_t numel);

/// `length` slices along `dim`, from `start`.
Array narrowed(const Array& source, std::int64_t dim, std::int64_t start, std::int64_t length);
/// The dimensions from the largest stride to the smallest. Those that repeat an element keep their places.
Shape memory_order(const Array& x);
/// A view whose dimension `i` is `order[i]` of `source`.
Array permuted(const Array& source, const Shape& order);
/// A contiguous array in another shape of as many elements.
inline Array reshaped(const Array& source, const Shape& shape) { return {source, shape, contiguous_strides(shape)}; }

/// The product of the sizes from `first` up to `last`.
inline std::int64_t size_between(const Shape& shape, std::int64_t first, std::int64_t last) {
  std::int64_t size = 1;
  for (std::int64_t dim = first; dim < last; ++dim) size *= shape[dim];
  return size;
}

/// A shape seen as three dimensions around `dim`: all before it, itself, and all after it. A scalar is [1, 1, 1].
struct SplitShape {
  SplitShape(const Shape& shape, std::int64_t dim)
      : outer(size_between(shape, 0, dim)),
        length(shape.empty() ? 1 : shape[dim]),
        inner(size_between(shape, dim + 1, shape.size())) {}
  std::int64_t outer, length, inner;
};

/// Whether two elements of the array may share an address.
bool overlaps_itself(const Array& x);
/// Whether the two may share memory.
bool overlap(const Array& a, const Array& b);
/// Whether the two are the same elements in the same order.
bool same_elements(const Array& a, const Array& b);
/// The distance in elements from the first of `base` to the first of a view of it.
inline std::int64_t offset_in(const Array& base, const Array& view) {
  return (view.data - base.data) / element_size(base.dtype);
}
/// The number of elements from the first to the last, gaps included.
std::int64_t span(const Shape& shape, const Shape& strides);

}  // namespace xgrad::detail
