#pragma once

#include <xgrad/tensor/kernels/dispatch.hpp>

namespace xgrad::detail {

enum class Fold : std::uint8_t { sum, max, min };

/// `log(sum(exp(x)))` in two parts, since their sum would lose the digits of the small one.
template <class T>
struct LogSumExp {
  T largest;
  T rest;
};

/// Kernels that look at whole rows. All rows are contiguous, and `out` may be `x`.
template <class T>
struct ReduceKernels {
  using Size = std::int64_t;
  /// Folds `count > 0` numbers into one. A sum's error does not grow with the count.
  double (*fold_row)(Fold fold, const T* x, Size count);
  /// Folds `rows > 0` rows of `columns`, which lie `step` apart, into one row.
  void (*fold_columns)(Fold fold, T* out, const T* x, Size rows, Size columns, Size step);
  /// Returns false if every number is -inf, which makes the row all NaN.
  bool (*softmax)(T* out, const T* x, Size count);
  void (*log_softmax)(T* out, const T* x, Size count);
  LogSumExp<T> (*log_sum_exp)(const T* x, Size count);
  /// Writes `softmax(x) * scale + offset`, given the row's `log_sum_exp`.
  void (*scaled_softmax)(T* out, const T* x, Size count, LogSumExp<T> total, T scale, T offset);
  /// The gradients of the input, from that of the output `y`. `out` may be `g`.
  void (*softmax_backward)(T* out, const T* g, const T* y, Size count, T scale);
  void (*log_softmax_backward)(T* out, const T* g, const T* y, Size count);
};

extern const KernelFamily<ReduceKernels> reduce_kernels;

}  // namespace xgrad::detail
