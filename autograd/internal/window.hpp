#pragma once

#include <xgrad/autograd/internal/access.hpp>

// The gradient of any view, from where its elements lie among those of the tensor that it shows.

namespace xgrad::detail {

struct ViewLayout {
  Shape shape;
  Shape strides;
  std::int64_t offset = 0;
};

/// A part of a whole, both laid out in the same memory. The whole starts at offset 0, and does not overlap itself.
struct Window {
  ViewLayout whole;
  ViewLayout part;

  /// The place of a view within its base.
  static Window of(const Array& view, const Array& base);
  /// The part of `x`, which has the whole's shape. It may share memory with `x`.
  Tensor take(const Tensor& x) const;
  /// Zeros in the whole's shape, with `x` added to the part.
  Tensor spread(const Tensor& x) const;
  /// The backward formula of an op that takes the part of an input.
  void backward(Backward& pass, std::size_t input = 0) const;
  /// Whether the whole is in row-major order.
  bool is_plain() const { return whole.strides == contiguous_strides(whole.shape); }
  /// The part of memory that is laid out as the whole.
  Array in(const Array& memory) const { return {memory, part.shape, part.strides, part.offset}; }
};

}  // namespace xgrad::detail
