#pragma once

#include <array>
#include <atomic>
#include <type_traits>
#include <xgrad/tensor/simd.hpp>

// A family of kernels is two files. NAME.hpp declares a table of function pointers, and `NAME_kernels`. NAME.inl
// defines the functions on `Real` and `Pack` (see pack.inc), and fills `table`. The build compiles it for float and
// for double on every SIMD target.

namespace xgrad::detail {

/// The SIMD target in use, or -1 before the first op.
inline std::atomic<int> active_simd_target{-1};

template <template <class> class Table>
struct KernelFamily {
  // Indexed by `SimdTarget`, and null for a target that this build lacks.
  std::array<const Table<float>*, 4> floats;
  std::array<const Table<double>*, 4> doubles;

  /// The kernels for `T` on the target in use.
  template <class T>
  const Table<T>& of() const {
    int target = active_simd_target.load(std::memory_order_relaxed);
    if (target < 0) target = static_cast<int>(simd_target());
    if constexpr (std::is_same_v<T, float>) {
      return *floats[target];
    } else {
      return *doubles[target];
    }
  }
};

}  // namespace xgrad::detail
