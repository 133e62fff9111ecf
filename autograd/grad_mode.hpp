#pragma once

#include <xgrad/tensor/thread_mode.hpp>

namespace xgrad {

/// Whether ops on this thread are recorded.
inline bool is_grad_enabled() { return detail::mode_number(detail::Mode::grad, 1) != 0; }

/// While it lives, ops on this thread are not recorded.
class NoGradGuard : detail::ModeGuard {
 public:
  [[nodiscard]] NoGradGuard() : ModeGuard(detail::Mode::grad, 0) {}
};

/// While it lives, ops on this thread are recorded, or not if `enabled` is false.
class EnableGradGuard : detail::ModeGuard {
 public:
  [[nodiscard]] explicit EnableGradGuard(bool enabled = true) : ModeGuard(detail::Mode::grad, enabled ? 1 : 0) {}
};

/// While it lives, the first op on this thread to make a NaN, forward or backward, throws an error that names it.
class DetectAnomalyGuard : detail::ModeGuard {
 public:
  [[nodiscard]] explicit DetectAnomalyGuard(bool enabled = true) : ModeGuard(detail::Mode::anomaly, enabled ? 1 : 0) {}
};

}  // namespace xgrad
