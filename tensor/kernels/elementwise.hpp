#pragma once

#include <xgrad/tensor/kernels/dispatch.hpp>

namespace xgrad::detail {

/// The elementwise functions that have a kernel. A `_backward` one takes the gradient first. A test gives 1 or 0.
enum class Op : std::uint8_t {
  // clang-format off
  neg, abs, sign, floor, ceil, round, relu, reciprocal, sqrt, rsqrt, exp, expm1, log, log1p, sin, cos, tanh, sigmoid,
  erf, gelu, gelu_tanh, silu, leaky_relu, elu, softplus,
  add, sub, mul, div, maximum, minimum, clamp, lerp, where, eq, ne, lt, le,
  relu_backward, tanh_backward, sigmoid_backward, gelu_backward, gelu_tanh_backward, silu_backward,
  leaky_relu_backward, elu_backward, softplus_backward,
  // clang-format on
};

/// Which elements dropout zeroes. It is a hash of the key and the position, so it takes no memory, and does not depend
/// on the SIMD target or the threads.
struct DropoutMask {
  double probability = 0;
  std::uint64_t key = 0;
};

template <class T>
struct ElementwiseKernels {
  /// Computes `count` results from up to three rows. Where a bit of `repeated` is set, that row is one number.
  using Row = void (*)(T* out, const T* const* in, unsigned repeated, std::int64_t count);
  Row (*find)(Op op);

  /// Applies the mask to elements `first` and on of a tensor. `out` may be `x`.
  void (*dropout)(T* out, const T* x, std::int64_t count, const DropoutMask& mask, std::int64_t first);

  /// One sample's step, from four rows of gates (i, f, g, o) and the cell state, each of `size`. It leaves the gates
  /// activated.
  void (*lstm)(T* next_h, T* next_c, T* gates, const T* c, std::int64_t size);
  /// `d_c` comes in as the gradient of `next_c`, and leaves as that of `c`.
  void (*lstm_backward)(T* d_gates, T* d_c, const T* d_next_h, const T* next_c, const T* gates, const T* c,
                        std::int64_t size);
};

extern const KernelFamily<ElementwiseKernels> elementwise_kernels;

}  // namespace xgrad::detail
