#pragma once

#include <xgrad/tensor/internal/cast.hpp>
#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

/// A matrix of elements in memory, without its sizes. Steps count elements, and may be 0 or negative.
struct Grid {
  void* data;
  std::int64_t row_step;
  std::int64_t column_step;
};

/// Copies and converts a matrix. The two do not overlap.
using Mover = void (*)(const Grid& to, const Grid& from, std::int64_t rows, std::int64_t columns);

/// By the dtypes of the target and the source. The table is the same for any type of lane.
template <class>
struct MoveLoops {
  std::array<std::array<Mover, 8>, 8> movers;
};

extern const SimdFamily<MoveLoops> move_loops;

inline Mover mover(DType to, DType from) {
  return move_loops.of<float>().movers[static_cast<std::size_t>(to)][static_cast<std::size_t>(from)];
}

}  // namespace xgrad::detail
