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

/// A shape seen as three dimensions: those before one, that one, and those after it.
struct Around {
  Around(const Shape& shape, std::int64_t dim);
  std::int64_t outer = 1;
  std::int64_t length = 1;
  std::int64_t inner = 1;
};

/// Whether two elements of the array may share an address.
bool overlaps_itself(const Array& x);
/// Whether the two may share memory.
bool overlap(const Array& a, const Array& b);
/// The number of elements from the first to the last, gaps included.
std::int64_t span(const Shape& shape, const Shape& strides);

}  // namespace xgrad::detail
