#pragma once

// What guards such as `NoGradGuard` are made of. Their rule: a mode has the value of the newest guard that lives, in
// whatever order and on whatever thread guards are destroyed.

#include <array>
#include <atomic>
#include <cstdint>
#include <memory>

namespace xgrad::detail {

/// The settings that each thread has for itself.
enum class Mode : std::uint8_t { grad, anomaly, thread_limit, generator, profiler, observer };

/// The value that one guard gives a mode: a number or an object.
struct ModeValue {
  int number;
  std::shared_ptr<void> object;
  ModeValue* older;
  /// Its guard was destroyed by another thread, which must not touch this thread's list.
  std::atomic<bool> has_ended{false};
};

/// For each mode, this thread's values from the newest on. It is defined in the library: a variable defined here
/// would be a separate one in every program that is built with -fvisibility=hidden.
extern thread_local constinit std::array<ModeValue*, 6> mode_values;

const ModeValue* drop_ended_values(Mode mode);

/// The value of the newest guard that lives, or null if there is none.
inline const ModeValue* mode_value(Mode mode) {
  const ModeValue* newest = mode_values[static_cast<std::size_t>(mode)];
  return newest != nullptr && newest->has_ended.load(std::memory_order_acquire) ? drop_ended_values(mode) : newest;
}

inline int mode_number(Mode mode, int otherwise) {
  const ModeValue* value = mode_value(mode);
  return value != nullptr ? value->number : otherwise;
}

/// Gives a mode of this thread a value while it lives.
class ModeGuard {
 public:
  ModeGuard(Mode mode, int number, std::shared_ptr<void> object = nullptr);
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard();

 private:
  Mode mode_;
  ModeValue* value_;
};

}  // namespace xgrad::detail
