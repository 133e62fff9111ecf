#pragma once

#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

/// What normalises a set of numbers: `(x - mean) * scale`.
template <class T>
struct Moments {
  T mean;
  T scale;
};

/// The pieces of the normalisation layers, on contiguous runs. `out` may be `g`.
template <class T>
struct NormLoops {
  using Size = std::int64_t;
  /// The sum of `(x - centre)`, and that of `g * (x - centre)`, or of `(x - centre)^2` if `g` is null.
  T (*sum)(const T* x, T centre, Size count);
  T (*sum_products)(const T* g, const T* x, T centre, Size count);
  /// `(x - moments.mean) * moments.scale + offset`, plus `g * g_scale` unless `g` is null.
  void (*affine)(T* out, const T* x, Moments<T> moments, T offset, const T* g, T g_scale, Size count);

  /// Layer norm of one row, or RMS norm if not `centred`, with a weight and a bias for each element.
  Moments<T> (*normalise)(T* out, const T* x, const T* weight, const T* bias, Size count, T eps, bool centred);
  /// Writes the row's gradient, and adds to those of the weight and the bias.
  void (*normalise_backward)(T* out, T* d_weight, T* d_bias, const T* g, const T* x, const T* weight, Size count,
                             Moments<T> moments, bool centred);
};

extern const SimdFamily<NormLoops> norm_loops;

}  // namespace xgrad::detail
