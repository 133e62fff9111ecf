#pragma once

#include <xgrad/autograd/internal/access.hpp>

// Reading and writing at a list of positions: what indexing, gathering, flipping and padding all come down to.

namespace xgrad::detail {

/// A choice of slices of a tensor. Its dimensions from `first` up to `last` count as one, in row-major order.
struct Slices {
  std::int64_t first = 0;
  std::int64_t last = 0;
  /// Contiguous int64, all in range, and never written again.
  Array positions;

  /// The shape of what is chosen from a tensor of shape `whole`: that of `positions` replaces those dimensions.
  Shape chosen_shape(const Shape& whole) const;
};

/// A contiguous int64 copy of an index tensor whose entries must lie in [0, size). With `from_end`, negative ones count
/// from the end.
Array checked_positions(const char* op, const Tensor& index, std::int64_t size, bool from_end = false);

/// A copy of the slices.
Tensor take(const char* op, const Tensor& x, const Slices& slices);
/// A copy of `x` with `values`, of the chosen shape, written over the slices. The last write to a place wins.
Tensor put(const char* op, const Tensor& x, const Slices& slices, const Tensor& values);
/// The graph of that, from `x` and `values` to `y`.
void record_put(const char* op, Tensor& y, const Tensor& x, const Slices& slices, const Tensor& values);
/// The same in place and outside the graph. The two must not overlap.
void put_into(const Array& whole, const Slices& slices, const Array& values);
/// A copy of `x` with `values`, of the chosen shape, added to the slices in their order.
Tensor put_sum(const char* op, const Tensor& x, const Slices& slices, const Tensor& values);

/// The product of the sizes from `first` up to `last`.
inline std::int64_t size_between(const Shape& shape, std::int64_t first, std::int64_t last) {
  std::int64_t size = 1;
  for (std::int64_t d = first; d < last; ++d) size *= shape[d];
  return size;
}

}  // namespace xgrad::detail
