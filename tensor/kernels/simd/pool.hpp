#pragma once

#include <xgrad/tensor/kernels/simd/dispatch.hpp>
#include <xgrad/tensor/kernels/windows.hpp>

namespace xgrad::detail {

/// An integer as wide as `T`.
template <class T>
using Place = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// On contiguous planes that are padded already.
template <class T>
struct PoolLoops {
  using Size = std::int64_t;
  /// Each window's largest number, and unless `winners` is null, where in its plane that lies.
  void (*max_pool)(T* out, Place<T>* winners, const T* planes, Size channels, const Windows& windows);
};

extern const SimdFamily<PoolLoops> pool_loops;

}  // namespace xgrad::detail
