#pragma once

namespace xgrad::detail {

/// Every call into OpenBLAS is made under one of these. The rule: OpenBLAS runs on the calling thread alone, since its
/// own threads would fight ours for the cores, and afterwards the host finds its settings as it left them.
class BlasGuard {
 public:
  BlasGuard();
  BlasGuard(const BlasGuard&) = delete;
  BlasGuard& operator=(const BlasGuard&) = delete;
  ~BlasGuard();

  /// False for OpenBLAS's serial build, which has no locks. Then guards wait for one another.
  static bool is_concurrent();

 private:
  int openmp_threads_ = 0;
};

/// The name of the kernels that OpenBLAS has chosen.
const char* blas_kernel_name();

}  // namespace xgrad::detail
