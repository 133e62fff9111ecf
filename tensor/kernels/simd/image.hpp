#pragma once

#include <xgrad/tensor/kernels/simd/dispatch.hpp>
#include <xgrad/tensor/kernels/windows.hpp>

namespace xgrad::detail {

/// An integer as wide as `T`.
template <class T>
using Place = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// Kernels that slide a window over contiguous planes. A window's place is its number in row-major order.
template <class T>
struct ImageLoops {
  using Size = std::int64_t;
  /// `im2col` and `col2im` work in whole packs: they may touch this many numbers past the planes, and past each row.
  static constexpr Size slack = 32;

  /// Writes a row, `step` from the last, for each plane and tap: what that tap sees at places [first, first + count).
  void (*im2col)(T* rows, Size step, const T* planes, Size channels, const Windows& windows, Size first, Size count);
  /// The transpose of `im2col`: adds the rows into the planes.
  void (*col2im)(T* planes, const T* rows, Size step, Size channels, const Windows& windows, Size first, Size count);
  /// Each window's largest number, and unless `winners` is null, where in its plane that lies.
  void (*max_pool)(T* out, Place<T>* winners, const T* planes, Size channels, const Windows& windows);
};

extern const SimdFamily<ImageLoops> image_loops;

}  // namespace xgrad::detail
