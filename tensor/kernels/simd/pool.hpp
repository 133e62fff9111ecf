#pragma once

#include <xgrad/tensor/kernels/simd/dispatch.hpp>
#include <xgrad/tensor/kernels/windows.hpp>

namespace xgrad::detail {

/// An integer as wide as `T`.
template <class T>
using Place = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

template <class T>
struct PoolLoops {
  using Size = std::int64_t;
  /// Each window's largest number in padded planes, and unless `winners` is null, where in its plane that lies.
  void (*max_pool)(T* out, Place<T>* winners, const T* planes, Size channels, const Windows& windows);
  /// Adds row `from[k]` of `x`, times `weights[k]`, to row `to[k]` of `y`, for `count` weights and rows of `width`.
  void (*blend)(T* y, const T* x, Size width, const Size* from, const Size* to, const T* weights, Size count);
  /// The dot product of row `from[k]` of `x` and row `to[k]` of `g`.
  void (*row_products)(T* out, const T* x, const T* g, Size width, const Size* from, const Size* to, Size count);
};

extern const SimdFamily<PoolLoops> pool_loops;

}  // namespace xgrad::detail
