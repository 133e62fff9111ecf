#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <vector>
#include <xgrad/tensor/thread_mode.hpp>

namespace xgrad {

namespace detail {
struct Profile;
}

/// What one op has cost. Its backward formula is another entry, such as "linear backward".
struct ProfileEntry {
  std::string name;
  std::int64_t calls = 0;
  /// By the clock, the op's workers and the ops that it calls included.
  double seconds = 0;
  /// The size of the tensors that it made, temporary ones included.
  std::int64_t bytes = 0;
};

/// While it lives, it measures the ops and optimizer steps that this thread runs. Views cost too little to be listed.
///
///     Profiler profiler;
///     train_one_step();
///     std::cout << profiler;
class Profiler {
 public:
  [[nodiscard]] Profiler();

  /// The costliest first.
  std::vector<ProfileEntry> entries() const;
  /// The same for the kernels under the ops, such as "product" or "copy". Their bytes are those read and written.
  std::vector<ProfileEntry> kernels() const;
  /// The time since it was made.
  double seconds() const;

 private:
  std::shared_ptr<detail::Profile> profile_;
  detail::ModeGuard for_ops_;
  detail::ModeGuard for_kernels_;
};

/// A table of the entries, and of the time spent outside ops.
std::ostream& operator<<(std::ostream& out, const Profiler& profiler);

}  // namespace xgrad
