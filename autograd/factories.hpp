#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

namespace detail {

/// A number, or nested braces of numbers.
struct Literal {
  template <class T>
  requires std::is_arithmetic_v<T> Literal(T value) : number(value) {}
  Literal(std::initializer_list<Literal> list);
  Literal() = default;
  Literal(const Literal& other);
  ~Literal();
  std::optional<Scalar> number;
  std::vector<Literal> items;
};

Tensor from_elements(const void* data, DType dtype, std::size_t count, const Shape& shape,
                     const TensorOptions& options);

}  // namespace detail

/// A tensor from a number or from nested braces: `tensor({{1.0, 2.0}, {3.0, 4.0}})`. As in PyTorch, any float makes
/// it the default dtype, and integers make it int64.
Tensor tensor(const detail::Literal& values, const TensorOptions& options = {});

/// A copy of `values` in `shape`, of which one size may be -1. The dtype is the elements' unless one is given.
template <class T>
Tensor from_vector(const std::vector<T>& values, const Shape& shape = {-1}, const TensorOptions& options = {}) {
  if constexpr (std::same_as<T, bool>) {
    const std::vector<std::uint8_t> bytes(values.begin(), values.end());
    return detail::from_elements(bytes.data(), boolean, bytes.size(), shape, options);
  } else {
    return detail::from_elements(values.data(), dtype_of<T>, values.size(), shape, options);
  }
}

/// A vector's elements, with the dtype that they would have in braces.
template <class T>
requires std::is_arithmetic_v<T> Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  using Wide = std::conditional_t<std::floating_point<T>, double, std::int64_t>;
  const DType dtype = std::floating_point<T> ? get_default_dtype() : std::same_as<T, bool> ? boolean : int64;
  return from_vector(std::vector<Wide>(values.begin(), values.end()), {-1},
                     {options.dtype.value_or(dtype), options.requires_grad});
}

/// The keyword arguments of `from_blob`.
struct BlobOptions {
  /// In elements, and not negative. Unset, the memory is row-major.
  std::optional<Shape> strides{};
  /// Kept until the last tensor on the memory has gone. Without it, the memory must outlive them.
  std::shared_ptr<void> owner{};
  bool requires_grad = false;
};

namespace detail {
Tensor from_memory(const void* data, DType dtype, bool writable, const Shape& shape, const BlobOptions& options);
/// Keeps the memory of `x` alive for a view outside xgrad. A writable one counts as a write when made and when dropped.
std::shared_ptr<void> lend_memory(const char* op, const Tensor& x, DType dtype, bool writable);
}  // namespace detail

/// A tensor on the caller's memory, without a copy. A pointer to `const` gives a read-only tensor.
template <class T>
Tensor from_blob(T* data, const Shape& shape, const BlobOptions& options = {}) {
  return detail::from_memory(data, dtype_of<T>, !std::is_const_v<T>, shape, options);
}

/// A tensor whose elements are not yet set.
Tensor empty(const Shape& shape, const TensorOptions& options = {});
/// Every element is 0; is 1.
Tensor zeros(const Shape& shape, const TensorOptions& options = {});
Tensor ones(const Shape& shape, const TensorOptions& options = {});
/// Every element is `value`, whose kind gives the dtype unless one is named.
Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});

/// The same four, with the shape and dtype of `x`.
Tensor empty_like(const Tensor& x, const TensorOptions& options = {});
Tensor zeros_like(const Tensor& x, const TensorOptions& options = {});
Tensor ones_like(const Tensor& x, const TensorOptions& options = {});
Tensor full_like(const Tensor& x, Scalar value, const TensorOptions& options = {});

/// `start`, `start + step`, ... up to but without `end`. It is int64 if all three are integers.
Tensor arange(Scalar start, Scalar end, Scalar step, const TensorOptions& options = {});
Tensor arange(Scalar start, Scalar end, const TensorOptions& options = {});
Tensor arange(Scalar end, const TensorOptions& options = {});
/// `steps` evenly spaced numbers from `start` to `end`, both included.
Tensor linspace(double start, double end, std::int64_t steps, const TensorOptions& options = {});
/// The identity matrix.
Tensor eye(std::int64_t rows, const TensorOptions& options = {});
Tensor eye(std::int64_t rows, std::int64_t columns, const TensorOptions& options = {});

}  // namespace xgrad
