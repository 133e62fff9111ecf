#pragma once

#include <xgrad/tensor/kernels/dispatch.hpp>

namespace xgrad::detail {

/// How a window slides along one dimension of a plane that is already padded.
struct Slide {
  std::int64_t size;
  std::int64_t taps;
  std::int64_t stride;
  std::int64_t dilation;

  /// The distance from the first tap to just past the last.
  std::int64_t extent() const { return (taps - 1) * dilation + 1; }
  /// The number of places at which the window fits.
  std::int64_t places() const { return (size - extent()) / stride + 1; }
};

struct Windows {
  Slide down;
  Slide across;
};

/// An integer as wide as `T`.
template <class T>
using Place = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;

/// Kernels that slide a window over contiguous planes. A window's place is its number in row-major order.
template <class T>
struct ImageKernels {
  using Size = std::int64_t;
  /// `unfold` and `fold` work in whole packs: they may touch this many numbers past the planes, and past each row.
  static constexpr Size slack = 32;

  /// Writes a row, `step` from the last, for each plane and tap: what that tap sees at places [first, first + count).
  void (*unfold)(T* rows, Size step, const T* planes, Size channels, const Windows& windows, Size first, Size count);
  /// The transpose of `unfold`: adds the rows into the planes.
  void (*fold)(T* planes, const T* rows, Size step, Size channels, const Windows& windows, Size first, Size count);
  /// Each window's largest number, and unless `winners` is null, where in its plane that lies.
  void (*max_pool)(T* out, Place<T>* winners, const T* planes, Size channels, const Windows& windows);
};

extern const KernelFamily<ImageKernels> image_kernels;

}  // namespace xgrad::detail
