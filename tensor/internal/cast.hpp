#pragma once

// The conversion of one element, without branches, so that a loop of them is vectorised.

#include <bit>
#include <limits>
#include <xgrad/tensor/dtype.hpp>

namespace xgrad::detail {

inline std::uint16_t to_half_bits(float value) {
  const auto all = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = all & 0x7fffffffU;
  // Adding one half lines a denormal's bits up at the bottom, and lets the hardware round them.
  const std::uint32_t denormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3f000000U;
  const std::uint32_t normal = (size - (112U << 23) + 0xfffU + ((size >> 13) & 1U)) >> 13;
  const std::uint32_t special = size > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const std::uint32_t result = size < (113U << 23) ? denormal : size < (143U << 23) ? normal : special;
  return static_cast<std::uint16_t>(((all >> 16) & 0x8000U) | result);
}

inline float from_half_bits(std::uint16_t bits) {
  const std::uint32_t size = bits & 0x7fffU;
  const auto denormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(size)) * 0x1p-24F);
  const std::uint32_t widened = (size << 13) + ((size >= 0x7c00U ? 224U : 112U) << 23);
  return std::bit_cast<float>(((bits & 0x8000U) << 16) | (size < 0x400U ? denormal : widened));
}

inline std::uint16_t to_bfloat16_bits(float value) {
  auto bits = std::bit_cast<std::uint32_t>(value);
  const bool nan = (bits & 0x7fffffffU) > 0x7f800000U;
  round_to_bfloat16(bits);
  return static_cast<std::uint16_t>(nan ? 0x7fc0U : bits);
}

template <class To, class From>
[[gnu::always_inline]] inline To cast(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (std::same_as<From, Half>) {
    return cast<To>(from_half_bits(value.bits));
  } else if constexpr (std::same_as<From, BFloat16>) {
    return cast<To>(std::bit_cast<float>(static_cast<std::uint32_t>(value.bits) << 16));
  } else if constexpr (std::same_as<To, Half>) {
    return std::bit_cast<Half>(to_half_bits(static_cast<float>(value)));
  } else if constexpr (std::same_as<To, BFloat16>) {
    return std::bit_cast<BFloat16>(to_bfloat16_bits(static_cast<float>(value)));
  } else if constexpr (std::floating_point<From> && std::integral<To> && !std::same_as<To, bool>) {
    // C++ leaves a value out of range undefined. This is what x86 gives, and so PyTorch.
    using Wide = std::conditional_t<sizeof(To) == 4, std::int32_t, std::int64_t>;
    constexpr Wide lowest = std::numeric_limits<Wide>::min();
    const bool fits = value >= static_cast<From>(lowest) && value < -static_cast<From>(lowest);
    return static_cast<To>(fits ? static_cast<Wide>(value) : lowest);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace xgrad::detail
