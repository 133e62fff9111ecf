#pragma once

#include <xgrad/tensor/shape.hpp>

namespace xgrad::nn {

/// A size in two dimensions: `{height, width}`, or one number for both.
struct Size2 {
  template <std::integral T>
  Size2(T both) : Size2(both, both) {}
  Size2(detail::Integer rows, detail::Integer columns) : height(rows.value), width(columns.value) {}
  friend bool operator==(const Size2& a, const Size2& b) = default;

  std::int64_t height;
  std::int64_t width;
};

/// The size as "(3, 3)".
inline std::string to_string(const Size2& size) {
  return "(" + std::to_string(size.height) + ", " + std::to_string(size.width) + ")";
}

}  // namespace xgrad::nn
