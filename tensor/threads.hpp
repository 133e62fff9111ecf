#pragma once

#include <cstdint>
#include <xgrad/tensor/thread_mode.hpp>

namespace xgrad {

/// Sets how many threads an op may use, the caller included, for the whole process.
void set_num_threads(int count);
/// How many threads an op called from this thread may use. The default is `XGRAD_NUM_THREADS` or `OMP_NUM_THREADS`
/// if set, or else the CPUs that the process's affinity and container limit allow.
int get_num_threads();

/// While it lives, ops called from this thread use at most `count` threads.
class ThreadLimitGuard : detail::ModeGuard {
 public:
  explicit ThreadLimitGuard(int count);
};

namespace detail {

using RangeTask = void (*)(const void* body, std::int64_t begin, std::int64_t end);
void run_parallel(std::int64_t count, std::int64_t grain, RangeTask task, const void* body);

/// Calls `body(begin, end)` on ranges that cover [0, count), one range per thread, each of at least `grain` items.
/// The ranges depend on the thread count, so a sum that must not depend on it fixes its own blocks. Nested calls,
/// and calls made while another host thread has the workers, run on the caller. An exception reaches the caller.
template <class Body>
void parallel_for(std::int64_t count, std::int64_t grain, const Body& body) {
  if (count < 2 * grain) {
    if (count > 0) body(std::int64_t{0}, count);
    return;
  }
  const RangeTask task = [](const void* erased, std::int64_t begin, std::int64_t end) {
    (*static_cast<const Body*>(erased))(begin, end);
  };
  run_parallel(count, grain, task, &body);
}

/// The grain for items that each touch `elements` elements: below it, a second thread costs more than it gives.
constexpr std::int64_t grain_for(std::int64_t elements) {
  constexpr std::int64_t worth_a_thread = 16384;
  return elements >= worth_a_thread ? 1 : worth_a_thread / (elements > 0 ? elements : 1);
}

}  // namespace detail
}  // namespace xgrad
