#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

namespace xgrad {

namespace detail {

/// Any integer, so that `{rows.size(), 3}` is no narrowing error.
struct Integer {
  template <std::integral T>
  Integer(T from) : value(static_cast<std::int64_t>(from)) {}
  std::int64_t value;
};

[[noreturn]] void fail_too_many_dimensions(std::int64_t rank);

}  // namespace detail

/// The sizes or the strides of a tensor: up to `max_rank` integers, held inline.
class Shape {
 public:
  static constexpr std::int64_t max_rank = 8;

  Shape() = default;
  Shape(std::initializer_list<detail::Integer> sizes) {
    reserve(static_cast<std::int64_t>(sizes.size()));
    for (const auto size : sizes) values_[rank_++] = size.value;
  }
  template <std::integral T>
  Shape(const std::vector<T>& sizes) {
    reserve(static_cast<std::int64_t>(sizes.size()));
    for (const T size : sizes) values_[rank_++] = static_cast<std::int64_t>(size);
  }

  /// The number of dimensions.
  std::int64_t size() const { return rank_; }
  bool empty() const { return rank_ == 0; }
  /// The product of the sizes.
  std::int64_t numel() const {
    std::uint64_t count = 1;
    for (const std::int64_t size : *this) count *= static_cast<std::uint64_t>(size);
    return static_cast<std::int64_t>(count);
  }

  /// One entry, unchecked. A negative index counts from the end.
  std::int64_t operator[](std::int64_t i) const { return values_[i < 0 ? i + rank_ : i]; }
  std::int64_t& operator[](std::int64_t i) { return values_[i < 0 ? i + rank_ : i]; }
  const std::int64_t* begin() const { return values_.data(); }
  const std::int64_t* end() const { return values_.data() + rank_; }
  std::int64_t* begin() { return values_.data(); }
  std::int64_t* end() { return values_.data() + rank_; }

  void push_back(std::int64_t value) {
    reserve(rank_ + 1);
    values_[rank_++] = value;
  }
  /// Puts `value` before entry `position`.
  void insert(std::int64_t position, std::int64_t value);
  /// Removes entry `position`.
  void erase(std::int64_t position);

  friend bool operator==(const Shape& a, const Shape& b) {
    if (a.rank_ != b.rank_) return false;
    for (std::int64_t i = 0; i < a.rank_; ++i) {
      if (a.values_[i] != b.values_[i]) return false;
    }
    return true;
  }

 private:
  static void reserve(std::int64_t rank) {
    if (rank > max_rank) detail::fail_too_many_dimensions(rank);
  }

  std::int64_t rank_ = 0;
  std::array<std::int64_t, max_rank> values_{};
};

/// The dimensions that an op works on: `1`, `-1` or `{0, 2}`. For a reduction, none means all.
class Dims : public Shape {
 public:
  using Shape::Shape;
  Dims() = default;
  template <std::integral T>
  requires(!std::same_as<T, bool>) Dims(T dim) : Shape{dim} {}
};

/// The shape as "[2, 3]".
std::string to_string(const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace xgrad
