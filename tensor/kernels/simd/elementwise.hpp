#pragma once

#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/kernels/functions.hpp>
#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

template <class T>
struct ElementwiseLoops {
  /// Computes `count` results from a row for each argument. Where a bit of `repeated` is set, that row is one number.
  using Row = void (*)(T* out, const T* const* in, unsigned repeated, std::int64_t count);
  /// Indexed by `Op`.
  const Row* rows;

  Row operator[](Op op) const { return rows[static_cast<std::size_t>(op)]; }
};

extern const SimdFamily<ElementwiseLoops> elementwise_loops;

}  // namespace xgrad::detail
