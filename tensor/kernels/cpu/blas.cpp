#include <cblas.h>
#include <dlfcn.h>

#include <xgrad/tensor/internal/locks.hpp>
#include <xgrad/tensor/kernels/cpu/blas.hpp>

namespace xgrad::detail {
namespace {

/// The host's count for OpenBLAS's build on pthreads, while that is set to 1. It has one count for the whole process.
int host_threads = 1;
int guards = 0;
/// Not `Shared::blas`, since a fork holds that while it waits for the guards to end.
constinit std::mutex counting;

/// A function of the OpenMP run time that OpenBLAS has brought along. We do not link to one ourselves.
template <class Function>
Function* openmp(const char* name) {
  Dl_info library{};
  dladdr(openblas_get_corename(), &library);
  void* handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<Function*>(dlsym(handle != nullptr ? handle : RTLD_DEFAULT, name));
}

/// Sets OpenMP's count for this thread, which OpenBLAS's OpenMP build follows, and returns the one before.
int exchange_openmp_threads(int count) {
  static auto* const get = openmp<int()>("omp_get_max_threads");
  static auto* const set = openmp<void(int)>("omp_set_num_threads");
  if (get == nullptr || set == nullptr) return count;
  const int before = get();
  set(count);
  return before;
}

}  // namespace

bool BlasGuard::is_concurrent() { return openblas_get_parallel() != OPENBLAS_SEQUENTIAL; }

BlasGuard::BlasGuard() {
  std::unique_lock gate(mutex_of(Shared::blas));
  ++threads_in_blas;
  if (openblas_get_parallel() == OPENBLAS_OPENMP) {
    openmp_threads_ = exchange_openmp_threads(1);
  } else if (is_concurrent()) {
    const std::lock_guard lock(counting);
    if (guards++ == 0 && (host_threads = openblas_get_num_threads()) > 1) openblas_set_num_threads(1);
  } else {
    gate.release();
  }
}

BlasGuard::~BlasGuard() {
  if (openblas_get_parallel() == OPENBLAS_OPENMP) {
    exchange_openmp_threads(openmp_threads_);
  } else if (is_concurrent()) {
    const std::lock_guard lock(counting);
    // A count other than 1 is one that the host has set meanwhile.
    if (--guards == 0 && host_threads > 1 && openblas_get_num_threads() == 1) openblas_set_num_threads(host_threads);
  } else {
    mutex_of(Shared::blas).unlock();
  }
  --threads_in_blas;
}

const char* blas_kernel_name() { return openblas_get_corename(); }

}  // namespace xgrad::detail
