#pragma once

#include <cstdint>

namespace xgrad::detail {

/// The rule for the floating-point unit: kernels round to nearest and never trap, whatever the host has set with
/// `feenableexcept` or `fesetround`, since they compute lanes and branches that they then drop. A host's choice to
/// flush denormals holds, on the workers too. This class puts the unit in that mode while it lives.
class FloatModeGuard {
 public:
  /// `control` is the unit's control register on the thread that asked for the work.
  explicit FloatModeGuard(std::uint64_t control) : host_(read()), own_((control & ~cleared) | set) {
    if (own_ != host_) write(own_);
  }
  FloatModeGuard() : host_(read()), own_((host_ & ~cleared) | set) {
    if (own_ != host_) write(own_);
  }
  FloatModeGuard(const FloatModeGuard&) = delete;
  FloatModeGuard& operator=(const FloatModeGuard&) = delete;
  ~FloatModeGuard() {
    if (own_ != host_) write(host_);
  }

#if defined(__x86_64__)
  /// Without the flags of exceptions that have occurred.
  static std::uint64_t read() { return __builtin_ia32_stmxcsr() & ~0x3FU; }

 private:
  static void write(std::uint64_t control) { __builtin_ia32_ldmxcsr(control | (__builtin_ia32_stmxcsr() & 0x3FU)); }
  static constexpr std::uint64_t cleared = 0x6000, set = 0x1F80;  // the rounding mode; the masks of the traps
#elif defined(__aarch64__)
  static std::uint64_t read() {
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    return control;
  }

 private:
  static void write(std::uint64_t control) { asm volatile("msr fpcr, %0" : : "r"(control) : "memory"); }
  static constexpr std::uint64_t cleared = 0xC09F00, set = 0;  // the rounding mode and the traps
#else
  static std::uint64_t read() { return 0; }

 private:
  static void write(std::uint64_t /*control*/) {}
  static constexpr std::uint64_t cleared = 0, set = 0;
#endif

  std::uint64_t host_;
  std::uint64_t own_;
};

}  // namespace xgrad::detail
