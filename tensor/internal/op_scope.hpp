#pragma once

#include <utility>
#include <xgrad/tensor/profiler.hpp>

namespace xgrad::detail {

/// This thread's profiler. It is null inside an op, so that only the outermost one is counted.
inline thread_local constinit Profiler* waiting_profiler = nullptr;
/// The bytes of all arrays that this thread has made.
inline thread_local constinit std::int64_t array_bytes_made = 0;

/// The innermost op under way on this thread, for the errors of code that all ops share.
inline thread_local constinit const char* running_op = "Tensor";

/// Marks its scope as one call of an op, and counts it if a `Profiler` is on.
class OpScope {
 public:
  explicit OpScope(const char* name, const char* suffix = "")
      : profiler_(waiting_profiler), outer_op_(std::exchange(running_op, name)) {
    if (profiler_ != nullptr) start(name, suffix);
  }
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
  ~OpScope() {
    running_op = outer_op_;
    if (profiler_ != nullptr) stop();
  }

 private:
  void start(const char* name, const char* suffix);
  void stop() noexcept;

  Profiler* profiler_;
  const char* outer_op_;
  ProfileEntry* entry_ = nullptr;
  double start_ = 0;
  std::int64_t bytes_before_ = 0;
};

}  // namespace xgrad::detail
