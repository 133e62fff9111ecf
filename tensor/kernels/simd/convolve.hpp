#pragma once

#include <span>
#include <xgrad/tensor/kernels/simd/dispatch.hpp>

namespace xgrad::detail {

/// One term of a convolution's sum: where its weight lies in a filter, and where the numbers that it multiplies start.
struct Term {
  std::int64_t weight;
  std::int64_t source;
};

/// The places to compute: `count` runs that start `step` apart. Each is rounded up to whole packs.
struct Runs {
  std::int64_t count, step, length;
};

/// `lines[f][i]` is the sum over the terms of `filters[f][term.weight] * source[term.source + i]`.
template <class T>
struct Correlation {
  std::int64_t count;
  T* lines;
  std::int64_t line_step;
  T* filters;
  std::int64_t filter_step;
  const T* source;
  std::span<const Term> terms;
  Runs runs;
  /// How much closer the runs lie in `lines` than in `source`.
  std::int64_t gap = 0;
};

template <class T>
struct ConvolveLoops {
  /// Writes the lines, each with its number of `bias` added unless that is null.
  void (*correlate)(const Correlation<T>& sums, const T* bias);
  /// The transpose: takes the lines for gradients, and adds to those of the filters.
  void (*add_to_filters)(const Correlation<T>& sums);
  std::int64_t lanes_in_pack;
};

extern const SimdFamily<ConvolveLoops> convolve_loops;

}  // namespace xgrad::detail
