#pragma once

// Kernels that look along dimensions. Outputs are contiguous.

#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::detail::kernels {

/// Reduces the dimensions in which `out` has size 1; the ranks are equal. `x` has any dtype and strides, and `out` the
/// dtype to compute in: float32, float64, int64 or uint8. The bits do not depend on the number of threads.
extern const Kernel<void(Reducer reducer, Output out, const Array& x)> reduce;
/// The running sums along `dim`, from its far end if `reverse`. Floats are summed in float64.
extern const Kernel<void(Output out, const Array& x, std::int64_t dim, bool reverse)> cumsum;
/// The recurrence `y[i] = factors[i] * y[i - 1] + terms[i]` from 0, along `dim`, in float32, float64 or int64. Without
/// `terms` it starts from 1, and gives the running products. `reverse` is its transpose, with `factors[i + 1] * y[i +
/// 1]`.
extern const Kernel<void(Output y, const Array& factors, const Array& terms, std::int64_t dim, bool reverse)> scan;

/// The int64 position of the largest or smallest element of each line along `dim`. A NaN wins, and then the first.
extern const Kernel<void(Output positions, const Array& x, std::int64_t dim, bool largest)> find_extremes;
/// The positions of each line's first elements in sorted order, as many as `positions` has room for.
extern const Kernel<void(Output positions, const Array& x, std::int64_t dim, bool descending)> find_order;
/// The position of each line's first NaN, or else of the lower middle element in sorted order.
extern const Kernel<void(Output positions, const Array& x, std::int64_t dim)> find_medians;
/// For each value, how many elements of its row of `sorted` are below it, or with `right` not above it. Both are
/// contiguous, in one of float32, float64 and int64.
extern const Kernel<void(Output positions, const Array& sorted, const Array& values, bool right)> search;

/// Softmax or its logarithm along the last dimension of contiguous float32 or float64. `d_x` may be `g`.
extern const Kernel<void(Output y, const Array& x, bool logarithm)> softmax;
extern const Kernel<void(Output d_x, const Array& g, const Array& y, bool logarithm)> softmax_backward;

}  // namespace xgrad::detail::kernels
