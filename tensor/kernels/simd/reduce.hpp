#pragma once

#include <xgrad/tensor/kernels/functions.hpp>
#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

/// Reductions of contiguous rows, none of them empty. A sum's error does not grow with the count.
template <class T>
struct ReduceLoops {
  using Size = std::int64_t;
  struct OfReducer {
    /// One number from each of `rows` rows of `length`.
    void (*rows)(T* out, const T* x, Size rows, Size length);
    /// One row from `rows` rows of `columns`, which lie `step` apart.
    void (*columns)(T* out, const T* x, Size rows, Size columns, Size step);
  };
  std::array<OfReducer, 5> reducers;

  const OfReducer& operator[](Reducer reducer) const { return reducers[static_cast<std::size_t>(reducer)]; }
};

extern const SimdFamily<ReduceLoops> reduce_loops;

}  // namespace xgrad::detail
