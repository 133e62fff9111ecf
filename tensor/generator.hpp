#pragma once

#include <cstdint>
#include <memory>
#include <vector>
#include <xgrad/tensor/thread_mode.hpp>

namespace xgrad {

namespace detail {
class Twister;
}

/// A stream of random numbers, the same as that of PyTorch's CPU generator. A handle: copies share the stream.
/// Threads may share one.
class Generator {
 public:
  /// PyTorch's default seed.
  static constexpr std::uint64_t default_seed = 67280421310721;

  Generator() : Generator(default_seed) {}
  explicit Generator(std::uint64_t seed);

  /// Restarts the stream.
  Generator manual_seed(std::uint64_t seed) const;
  /// The seed that the stream started from.
  std::uint64_t initial_seed() const;
  /// The position in the stream, in the layout of `torch.get_rng_state()`.
  std::vector<std::uint8_t> get_state() const;
  /// Returns to a position from `get_state()`.
  void set_state(const std::vector<std::uint8_t>& state) const;

 private:
  friend class detail::Twister;
  std::shared_ptr<detail::Twister> twister_;
};

/// The generator of ops and layers that are given none: the innermost `GeneratorGuard`'s, or else the process's.
const Generator& default_generator();
/// Seeds the default generator.
void manual_seed(std::uint64_t seed);

/// While it lives, `generator` is this thread's default generator.
class GeneratorGuard : detail::ModeGuard {
 public:
  explicit GeneratorGuard(Generator generator);
};

}  // namespace xgrad
