#pragma once

// The innermost loops come in families of two files. NAME.hpp declares a table of function pointers, and `NAME_loops`.
// NAME.inl defines the functions on `Lane` and `Pack` (see pack.inc), and fills `table`. The build compiles it for each
// type of lane on every SIMD target.

#include <array>
#include <atomic>
#include <tuple>
#include <xgrad/tensor/simd.hpp>

namespace xgrad::detail {

/// The SIMD target in use, or -1 before the first op.
inline std::atomic<int> active_simd_target{-1};

template <template <class> class Table>
struct SimdFamily {
  /// Indexed by `SimdTarget`, and null for a target that this build lacks, or a type that the family lacks.
  template <class T>
  using Tables = std::array<const Table<T>*, 4>;
  std::tuple<Tables<float>, Tables<double>, Tables<std::int64_t>, Tables<std::uint8_t>> tables;

  /// The loops for `T` on the target in use.
  template <class T>
  const Table<T>& of() const {
    int target = active_simd_target.load(std::memory_order_relaxed);
    if (target < 0) target = static_cast<int>(simd_target());
    return *std::get<Tables<T>>(tables)[target];
  }
};

}  // namespace xgrad::detail
