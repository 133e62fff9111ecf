#pragma once

#include <xgrad/tensor/array.hpp>

namespace xgrad::detail {

/// The float64 Q of `matrix = Q R`, for a matrix that is not empty and has no more columns than rows. R's diagonal is
/// made positive, which makes Q unique.
Array orthonormal_columns(const Array& matrix);

}  // namespace xgrad::detail
