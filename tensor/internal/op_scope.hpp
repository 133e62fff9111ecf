#pragma once

#include <utility>
#include <xgrad/tensor/profiler.hpp>

namespace xgrad::detail {

/// The bytes of all arrays that this thread has made.
inline thread_local constinit std::int64_t array_bytes_made = 0;

/// The innermost op under way on this thread, for the errors of code that all ops share.
inline constexpr char no_op[] = "Tensor";
inline thread_local constinit const char* running_op = no_op;

/// Marks its scope as one call of an op, and counts it if a `Profiler` is on.
class OpScope {
 public:
  explicit OpScope(const char* name, const char* suffix = "") : outer_op_(std::exchange(running_op, name)) {
    if (mode_value(Mode::profiler) != nullptr) start(name, suffix);
  }
  OpScope(const OpScope&) = delete;
  OpScope& operator=(const OpScope&) = delete;
  ~OpScope() {
    running_op = outer_op_;
    if (profile_) stop();
  }

 private:
  void start(const char* name, const char* suffix);
  void stop() noexcept;

  const char* outer_op_;
  /// Shared, as a hook inside the op may destroy the profiler.
  std::shared_ptr<Profile> profile_;
};

}  // namespace xgrad::detail
