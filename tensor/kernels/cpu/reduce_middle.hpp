#pragma once

// The core of `kernels::reduce`, which fused steps run on one tile at a time.

#include <xgrad/tensor/dtype.hpp>
#include <xgrad/tensor/kernels/functions.hpp>

namespace xgrad::detail {

/// Reduces the middle of a contiguous [outer, length, inner], of a dtype that loops compute in.
void reduce_middle(Reducer reducer, DType dtype, void* out, const void* x, std::int64_t outer, std::int64_t length,
                   std::int64_t inner);

/// What combines results that `reducer` has made.
inline Reducer follow_up(Reducer reducer) { return reducer == Reducer::sum_of_squares ? Reducer::sum : reducer; }

}  // namespace xgrad::detail
