#pragma once

namespace xgrad {

namespace detail {

struct ThreadMode {
  bool grad = true;
  bool anomaly = false;
};
inline thread_local constinit ThreadMode thread_mode;

/// Sets one flag of this thread's mode for a scope.
class ModeGuard {
 public:
  ModeGuard(bool& flag, bool value) : flag_(flag), previous_(flag) { flag = value; }
  ModeGuard(const ModeGuard&) = delete;
  ModeGuard& operator=(const ModeGuard&) = delete;
  ~ModeGuard() { flag_ = previous_; }

 private:
  bool& flag_;
  bool previous_;
};

}  // namespace detail

/// Whether ops on this thread are recorded.
inline bool is_grad_enabled() { return detail::thread_mode.grad; }

/// While it lives, ops on this thread are not recorded.
class NoGradGuard : detail::ModeGuard {
 public:
  [[nodiscard]] NoGradGuard() : ModeGuard(detail::thread_mode.grad, false) {}
};

/// While it lives, ops on this thread are recorded, or not if `enabled` is false.
class EnableGradGuard : detail::ModeGuard {
 public:
  [[nodiscard]] explicit EnableGradGuard(bool enabled = true) : ModeGuard(detail::thread_mode.grad, enabled) {}
};

/// While it lives, the first op on this thread to make a NaN, forward or backward, throws an error that names it.
class DetectAnomalyGuard : detail::ModeGuard {
 public:
  [[nodiscard]] explicit DetectAnomalyGuard(bool enabled = true) : ModeGuard(detail::thread_mode.anomaly, enabled) {}
};

}  // namespace xgrad
