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

/// A size in three dimensions: `{depth, height, width}`, or one number for all.
struct Size3 {
  template <std::integral T>
  Size3(T all) : Size3(all, all, all) {}
  Size3(detail::Integer planes, detail::Integer rows, detail::Integer columns)
      : depth(planes.value), height(rows.value), width(columns.value) {}
  friend bool operator==(const Size3& a, const Size3& b) = default;

  std::int64_t depth;
  std::int64_t height;
  std::int64_t width;
};

}  // namespace xgrad::nn
