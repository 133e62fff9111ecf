#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iosfwd>
#include <string>
#include <type_traits>

namespace xgrad {

/// The element type of a tensor. The 16-bit floats are stored narrow and computed in float32.
enum class DType : std::uint8_t { boolean, uint8, int32, int64, float16, bfloat16, float32, float64 };

inline constexpr DType boolean = DType::boolean;
inline constexpr DType uint8 = DType::uint8;
inline constexpr DType int32 = DType::int32;
inline constexpr DType int64 = DType::int64;
inline constexpr DType float16 = DType::float16;
inline constexpr DType bfloat16 = DType::bfloat16;
inline constexpr DType float32 = DType::float32;
inline constexpr DType float64 = DType::float64;

/// One IEEE half-precision element. Narrowing rounds to nearest even.
struct Half {
  std::uint16_t bits;
  Half() = default;
  explicit Half(float value);
  operator float() const;
};

/// One bfloat16 element: the upper half of a float. Narrowing rounds to nearest even.
struct BFloat16 {
  std::uint16_t bits;
  BFloat16() = default;
  explicit BFloat16(float value);
  operator float() const;
};

/// Bytes in one element.
constexpr std::int64_t element_size(DType dtype) {
  switch (dtype) {
    case boolean:
    case uint8: return 1;
    case float16:
    case bfloat16: return 2;
    case int32:
    case float32: return 4;
    default: return 8;
  }
}

/// True for float16, bfloat16, float32 and float64.
constexpr bool is_floating_point(DType dtype) { return dtype >= float16; }

/// The smallest dtype that holds both, by PyTorch's rules.
constexpr DType promote_types(DType a, DType b) {
  if ((a == float16 && b == bfloat16) || (a == bfloat16 && b == float16)) return float32;
  return a < b ? b : a;
}

/// The dtype of floating-point literals, factories and new layers: float32 unless changed.
DType get_default_dtype();
/// Changes the default for the whole process. It must be a floating-point dtype.
void set_default_dtype(DType dtype);

/// The dtype's name, such as "float32".
std::string to_string(DType dtype);
std::ostream& operator<<(std::ostream& out, DType dtype);

namespace detail {

/// Turns the bits of a float that is no NaN, or of a vector of them, into those of the nearest bfloat16.
[[gnu::always_inline]] inline void round_to_bfloat16(auto& bits) {
  bits = (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16;
}

template <class T>
constexpr DType element_dtype() {
  constexpr bool signed_integer = std::signed_integral<T>;
  if constexpr (std::same_as<T, bool>) {
    return boolean;
  } else if constexpr (std::same_as<T, std::uint8_t>) {
    return uint8;
  } else if constexpr (signed_integer && sizeof(T) == 4) {
    return int32;
  } else if constexpr (signed_integer && sizeof(T) == 8) {
    return int64;
  } else if constexpr (std::same_as<T, Half>) {
    return float16;
  } else if constexpr (std::same_as<T, BFloat16>) {
    return bfloat16;
  } else if constexpr (std::same_as<T, float>) {
    return float32;
  } else {
    static_assert(std::same_as<T, double>,
                  "an element is bool, uint8_t, int32_t, int64_t, Half, BFloat16, float or double");
    return float64;
  }
}

/// The dtype in which arithmetic on a floating-point dtype is done.
constexpr DType compute_type(DType dtype) { return dtype == float64 ? float64 : float32; }
/// The same for any dtype: integers are summed and ordered as int64.
constexpr DType wide_type(DType dtype) { return is_floating_point(dtype) ? compute_type(dtype) : int64; }

}  // namespace detail

/// The dtype whose elements have the C++ type `T`.
template <class T>
inline constexpr DType dtype_of = detail::element_dtype<std::remove_cv_t<T>>();

}  // namespace xgrad
