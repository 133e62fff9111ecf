#pragma once

#include <xgrad/tensor/dtype.hpp>

namespace xgrad {

/// A plain number passed to an op. Like a Python number, it remembers only whether it is a boolean, an integer or
/// a float, so `float32_tensor * 0.5` stays float32.
class Scalar {
 public:
  template <class T>
  requires std::is_arithmetic_v<T> Scalar(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::integral<T>) {
      integer_ = static_cast<std::int64_t>(value);  // NOLINT(bugprone-signed-char-misuse)
      dtype_ = std::same_as<T, bool> ? boolean : int64;
    }
  }

  /// `boolean`, `int64` or `float64`.
  DType dtype() const { return dtype_; }
  /// The value as a double.
  double real() const { return real_; }
  /// The exact value of a boolean or an integer; 0 for a float.
  std::int64_t integer() const { return integer_; }

 private:
  double real_;
  std::int64_t integer_ = 0;
  DType dtype_ = float64;
};

}  // namespace xgrad
