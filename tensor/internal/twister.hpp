#pragma once

#include <array>
#include <mutex>
#include <optional>
#include <xgrad/tensor/generator.hpp>
#include <xgrad/tensor/internal/locks.hpp>

namespace xgrad::detail {

/// The 32-bit Mersenne Twister, and PyTorch's ways of making numbers from it. Hold `mutex()` while drawing. The
/// standard library's engine gives the same bits, but not its state in the layout that PyTorch saves.
class Twister {
 public:
  static Twister& of(const Generator& generator) { return *generator.twister_; }
  static Generator branch_off(const Generator& generator);

  std::uint32_t bits32() {
    if (--left_ == 0) twist();
    return temper(words_[next_++]);
  }
  std::uint64_t bits64() {
    const std::uint64_t high = bits32();
    return (high << 32) | bits32();
  }
  /// Uniform on [0, 1), from as many bits as `T` holds.
  template <class T>
  T uniform() {
    if constexpr (sizeof(T) == 4) {
      return fraction(bits32());
    } else {
      return static_cast<double>(bits64() & 0x1fffffffffffffU) * 0x1p-53;
    }
  }
  /// The same numbers, many at a time.
  void uniform(float* out, std::int64_t count);
  void uniform(double* out, std::int64_t count);
  /// Standard normal. They come in pairs, and the second is kept for the next call.
  double normal();

  std::recursive_mutex& mutex() const { return generator_mutex(this); }

 private:
  friend class xgrad::Generator;
  static constexpr std::uint32_t size = 624;

  static std::uint32_t temper(std::uint32_t y) {
    y ^= y >> 11;
    y ^= (y << 7) & 0x9d2c5680U;
    y ^= (y << 15) & 0xefc60000U;
    return y ^ (y >> 18);
  }
  static float fraction(std::uint32_t bits) {
    return static_cast<float>(static_cast<std::int32_t>(bits & 0xffffffU)) * 0x1p-24F;
  }

  void restart(std::uint64_t seed);
  void twist();

  std::uint64_t seed_ = 0;
  std::uint32_t left_ = 1;
  std::uint32_t next_ = 0;
  std::optional<double> spare_normal_;
  std::array<std::uint32_t, size> words_{};
};

}  // namespace xgrad::detail
