#pragma once

// Kernels that read or write at positions. Positions are contiguous int64, and all in range.

#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::detail {

/// The dimensions from `first` up to `last`, which count as one, in row-major order. A position names a slice of them.
struct DimRange {
  std::int64_t first = 0;
  std::int64_t last = 0;
};

/// The values that an index may have: [0, size), or with `from_end` [-size, size).
struct IndexRange {
  /// Starts the error message.
  const char* op;
  std::int64_t size;
  bool from_end = false;
  /// The message names the last row of a table, and not the size.
  bool names_last = false;
};

namespace kernels {

/// Checks an int64 or int32 index, and turns it into positions: each entry times `step`, plus its own coordinates
/// times `strides`, which may be empty.
extern const Kernel<void(Output positions, const Array& index, IndexRange range, std::int64_t step,
                         const Shape& strides)>
    locate;
/// Each position `i` as often as `counts[i]` says.
extern const Kernel<void(Output positions, const Array& counts)> repeat_positions;
/// The coordinates of a contiguous boolean array's true elements, one row each. There must be room for all.
extern const Kernel<void(Output coordinates, const Array& marks)> find_nonzero;
/// Marks each of the positions, which are below `size`, that does not come again later.
extern const Kernel<void(Output marks, const Array& positions, std::int64_t size)> mark_last;

/// Copies the slices at `positions` into the contiguous `chosen`.
extern const Kernel<void(Output chosen, const Array& whole, DimRange dims, const Array& positions)> take;
/// The reverse, in order. The two must not overlap.
extern const Kernel<void(Output whole, const Array& chosen, DimRange dims, const Array& positions)> put;
/// Adds to the slices, in order. `whole` is contiguous, and float32, float64 or int64.
extern const Kernel<void(Output whole, const Array& chosen, DimRange dims, const Array& positions)> put_sum;
/// The same for single elements, with a product, a maximum or a minimum.
extern const Kernel<void(Reducer reducer, Output whole, const Array& chosen, const Array& positions)> put_reduce;

}  // namespace kernels

}  // namespace xgrad::detail
