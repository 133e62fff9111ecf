#include <algorithm>
#include <cstdlib>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/kernels/cpu/blas.hpp>
#include <xgrad/tensor/kernels/simd/product.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad {
namespace detail {
namespace {

bool cpu_has(SimdTarget target) {
#if defined(__x86_64__)
  // Asked of the compiler's run time, because loading Highway's library calibrates a timer for milliseconds.
  __builtin_cpu_init();
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
  if (target == SimdTarget::avx2) return avx2;
  if (target == SimdTarget::avx512) {
    return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
  }
#else
  // Every 64-bit ARM core has NEON. Highway would also ask for AES, which some lack and no kernel uses.
  if (target == SimdTarget::neon) return true;
#endif
  return target == SimdTarget::portable;
}

SimdTarget first_choice() {
  const std::vector<SimdTarget> targets = supported_simd_targets();
  const char* wanted = std::getenv("XGRAD_SIMD");  // NOLINT(concurrency-mt-unsafe)
  if (wanted == nullptr || *wanted == '\0') return targets.front();
  std::string known;
  for (const SimdTarget target : targets) {
    if (to_string(target) == wanted) return target;
    known += (known.empty() ? "" : ", ") + to_string(target);
  }
  fail("XGRAD_SIMD: '{}' is not a target of this machine, which has: {}", wanted, known);
}

}  // namespace

SimdTarget simd_target() {
  int target = active_simd_target.load(std::memory_order_relaxed);
  if (target < 0) active_simd_target.store(target = static_cast<int>(first_choice()), std::memory_order_relaxed);
  return static_cast<SimdTarget>(target);
}

std::vector<SimdTarget> supported_simd_targets() {
  std::vector<SimdTarget> targets;
  for (const SimdTarget target : {SimdTarget::avx512, SimdTarget::avx2, SimdTarget::neon, SimdTarget::portable}) {
    if (std::get<0>(product_loops.tables).at(static_cast<int>(target)) != nullptr && cpu_has(target))
      targets.push_back(target);
  }
  return targets;
}

void set_simd_target(SimdTarget target) {
  const std::vector<SimdTarget> targets = supported_simd_targets();
  if (std::find(targets.begin(), targets.end(), target) == targets.end()) {
    fail("set_simd_target: this machine has no {}", target);
  }
  active_simd_target.store(static_cast<int>(target), std::memory_order_relaxed);
}

std::string to_string(SimdTarget target) {
  return std::array{"portable", "neon", "avx2", "avx512"}.at(static_cast<int>(target));
}

}  // namespace detail

std::string runtime_info() {
  return detail::message("xgrad {}, SIMD target {}, OpenBLAS kernel {}, threads {}", XGRAD_VERSION,
                         detail::simd_target(), detail::blas_kernel_name(), get_num_threads());
}

}  // namespace xgrad
