#include <bit>
#include <cstring>
#include <limits>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>

namespace xgrad {

Half::Half(float value) {
  const auto all = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = all & 0x7fffffffU;
  // Adding one half lines a denormal's bits up at the bottom, and lets the hardware round them.
  const std::uint32_t denormal = std::bit_cast<std::uint32_t>(std::bit_cast<float>(size) + 0.5F) - 0x3f000000U;
  const std::uint32_t normal = (size - (112U << 23) + 0xfffU + ((size >> 13) & 1U)) >> 13;
  const std::uint32_t special = size > 0x7f800000U ? 0x7e00U : 0x7c00U;
  const std::uint32_t result = size < (113U << 23) ? denormal : size < (143U << 23) ? normal : special;
  bits = static_cast<std::uint16_t>(((all >> 16) & 0x8000U) | result);
}

Half::operator float() const {
  const std::uint32_t size = bits & 0x7fffU;
  const auto denormal = std::bit_cast<std::uint32_t>(static_cast<float>(static_cast<std::int32_t>(size)) * 0x1p-24F);
  const std::uint32_t widened = (size << 13) + ((size >= 0x7c00U ? 224U : 112U) << 23);
  return std::bit_cast<float>(((bits & 0x8000U) << 16) | (size < 0x400U ? denormal : widened));
}

BFloat16::BFloat16(float value) {
  const auto all = std::bit_cast<std::uint32_t>(value);
  const bool nan = (all & 0x7fffffffU) > 0x7f800000U;
  bits = static_cast<std::uint16_t>(nan ? 0x7fc0U : (all + 0x7fffU + ((all >> 16) & 1U)) >> 16);
}

BFloat16::operator float() const { return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16); }

namespace detail {
namespace {

template <class T>
constexpr bool is_narrow_float = std::same_as<T, Half> || std::same_as<T, BFloat16>;

template <class To, class From>
[[gnu::always_inline]] inline To cast(From value) {
  if constexpr (std::same_as<To, From>) {
    return value;
  } else if constexpr (is_narrow_float<From>) {
    return cast<To>(static_cast<float>(value));
  } else if constexpr (is_narrow_float<To>) {
    return To(static_cast<float>(value));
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

template <class To, class From>
[[gnu::flatten]] void convert_row(To* __restrict to, std::int64_t to_step, const From* __restrict from,
                                  std::int64_t from_step, std::int64_t count) {
  // A loop of fixed length is vectorised at -O2.
  constexpr std::int64_t run = 16;
  std::int64_t i = 0;
  if constexpr (std::same_as<To, From>) {
    if (to_step == 1 && from_step == 1 && count >= run)
      return static_cast<void>(std::memcpy(to, from, count * sizeof(To)));
    for (; to_step == 1 && from_step == 0 && i + run <= count; i += run) {
      for (std::int64_t j = 0; j < run; ++j) to[i + j] = *from;
    }
  } else if constexpr (std::same_as<To, float> || std::same_as<From, float>) {
    for (; to_step == 1 && from_step == 1 && i + run <= count; i += run) {
      for (std::int64_t j = 0; j < run; ++j) to[i + j] = cast<To>(from[i + j]);
    }
  }
  for (; i < count; ++i) to[i * to_step] = cast<To>(from[i * from_step]);
}

using Converter = void (*)(void*, std::int64_t, const void*, std::int64_t, std::int64_t);

template <class To, class... From>
constexpr std::array<Converter, 8> converters_to{
    [](void* to, std::int64_t to_step, const void* from, std::int64_t from_step, std::int64_t count) {
      convert_row(static_cast<To*>(to), to_step, static_cast<const From*>(from), from_step, count);
    }...};

template <class... T>
constexpr std::array converters_among{converters_to<T, T...>...};

constexpr auto converters =
    converters_among<bool, std::uint8_t, std::int32_t, std::int64_t, Half, BFloat16, float, double>;

}  // namespace

void convert(void* to, DType to_type, std::int64_t to_step, const void* from, DType from_type, std::int64_t from_step,
             std::int64_t count) {
  converters[static_cast<int>(to_type)][static_cast<int>(from_type)](to, to_step, from, from_step, count);
}

void put(void* to, DType dtype, Scalar value) {
  visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      // As in PyTorch, a negative number may wrap into uint8.
      const double bound = static_cast<double>(std::numeric_limits<T>::max()) + 1;
      const bool exact = sizeof(T) == 8 && value.dtype() != float64;
      if (!exact && !(value.real() >= -bound && value.real() < bound)) {
        fail("{}: the value {} cannot be converted to {} without overflow", running_op, value.real(), dtype);
      }
    }
    const T element = value.dtype() == float64 ? cast<T>(value.real()) : cast<T>(value.integer());
    std::memcpy(to, &element, sizeof(T));
  });
}

}  // namespace detail
}  // namespace xgrad
