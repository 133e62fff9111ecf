#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace xgrad {

/// The version, the SIMD target, the BLAS kernel and the thread count in use, on one line, for logs and reports.
std::string runtime_info();

namespace detail {

/// The instruction sets that kernels are compiled for.
enum class SimdTarget : std::uint8_t { portable, neon, avx2, avx512 };

/// The target in use: the best that the CPU has, unless the variable `XGRAD_SIMD` names another.
SimdTarget simd_target();
/// The targets that this build and this CPU share, best first.
std::vector<SimdTarget> supported_simd_targets();
/// Switches the whole process to a supported target. No op may be running.
void set_simd_target(SimdTarget target);
std::string to_string(SimdTarget target);

}  // namespace detail
}  // namespace xgrad
