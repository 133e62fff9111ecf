#pragma once

#include <xgrad/tensor/internal/elementwise.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>

// Reductions of the dimensions whose bits are set in `mask`. They stay in the contiguous result, with size 1.

namespace xgrad::detail {

/// The shape of the result.
Shape folded_shape(const Shape& shape, unsigned mask);

/// For floating-point arrays. The result has the compute type, and the same bits on any number of threads.
Array fold(Fold kind, const Array& x, unsigned mask);

/// The long tail, which xtensor runs. The result is float64 or int64.
Array fold(RealFunction function, double neutral, const Array& x, unsigned mask);
Array fold(IntegerFunction function, std::int64_t neutral, const Array& x, unsigned mask);

/// The running sums along `dim`, in float64 or int64.
Array running_sum(const Array& x, std::int64_t dim);

}  // namespace xgrad::detail
