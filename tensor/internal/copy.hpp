#pragma once

#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/scalar.hpp>

namespace xgrad::detail {

/// Converts `count` elements between any two dtypes. Steps count elements. Floats narrow to nearest even.
void convert(void* to, DType to_type, std::int64_t to_step, const void* from, DType from_type, std::int64_t from_step,
             std::int64_t count);

/// Writes `from`, broadcast and converted, into `to`. The two must not overlap.
void copy(const Array& to, const Array& from);
/// Sets every element.
void fill(const Array& to, Scalar value);
/// `from` itself if it is contiguous and has the dtype, or else such a copy.
Array dense(const Array& from, DType dtype);

}  // namespace xgrad::detail
