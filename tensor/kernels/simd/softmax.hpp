#pragma once

#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

/// `log(sum(exp(x)))` in two parts, since their sum would lose the digits of the small one.
template <class T>
struct LogSumExp {
  T largest;
  T rest;
};

/// Softmax, and the dropout that follows it in attention, on contiguous rows. `out` may be `x`.
template <class T>
struct SoftmaxLoops {
  using Size = std::int64_t;

  /// Returns false if every number is -inf, which makes the row all NaN.
  bool (*softmax)(T* out, const T* x, Size count);
  void (*log_softmax)(T* out, const T* x, Size count);
  LogSumExp<T> (*log_sum_exp)(const T* x, Size count);
  /// Writes `softmax(x) * scale + offset`, given the row's `log_sum_exp`.
  void (*scaled_softmax)(T* out, const T* x, Size count, LogSumExp<T> total, T scale, T offset);
  /// The gradients of the input, from that of the output `y`. `out` may be `g`.
  void (*softmax_backward)(T* out, const T* g, const T* y, Size count, T scale);
  void (*log_softmax_backward)(T* out, const T* g, const T* y, Size count);

  /// Applies the mask of `key` to elements `first` and on of a tensor.
  void (*dropout)(T* out, const T* x, Size count, std::uint64_t key, double probability, Size first);
};

extern const SimdFamily<SoftmaxLoops> softmax_loops;

}  // namespace xgrad::detail
