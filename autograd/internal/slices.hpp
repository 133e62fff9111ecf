#pragma once

#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/tensor/kernels/index.hpp>

// Reading and writing at a list of positions: what indexing, gathering, flipping and padding all come down to.

namespace xgrad::detail {

/// A choice of slices of a tensor.
struct Slices {
  DimRange dims;
  /// Contiguous int64, all in range, and never written again.
  Array positions;

  /// The shape of what is chosen from a tensor of shape `whole`: that of `positions` replaces those dimensions.
  Shape chosen_shape(const Shape& whole) const;
};

/// The positions that an index tensor names: see `kernels::locate`.
Array checked_positions(IndexRange range, const Tensor& index, std::int64_t step = 1, const Shape& strides = {});

/// A copy of the slices.
Tensor take(const char* op, const Tensor& x, const Slices& slices);
/// A copy of `x` with `values`, of the chosen shape, written over the slices. The last write to a place wins.
Tensor put(const char* op, const Tensor& x, const Slices& slices, const Tensor& values);
/// The graph of that, from `x` and `values` to `y`.
void record_put(const char* op, Tensor& y, const Tensor& x, const Slices& slices, const Tensor& values);

/// A copy of `x` with `values`, of the chosen shape, added to the slices in their order.
Tensor put_sum(const char* op, const Tensor& x, const Slices& slices, const Tensor& values);

}  // namespace xgrad::detail
