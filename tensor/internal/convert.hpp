#pragma once

#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/scalar.hpp>

namespace xgrad::detail {

/// Calls `body.template operator()<T>()` with the C++ type of `dtype`: `visit_dtype(dtype, [&]<class T>() { ... })`.
template <class Body>
decltype(auto) visit_dtype(DType dtype, Body&& body) {
  switch (dtype) {
    case boolean: return body.template operator()<bool>();
    case uint8: return body.template operator()<std::uint8_t>();
    case int32: return body.template operator()<std::int32_t>();
    case int64: return body.template operator()<std::int64_t>();
    case float16: return body.template operator()<Half>();
    case bfloat16: return body.template operator()<BFloat16>();
    case float32: return body.template operator()<float>();
    default: return body.template operator()<double>();
  }
}

/// The same for the type in which `dtype` is computed: float or double.
template <class Body>
decltype(auto) visit_real(DType dtype, Body&& body) {
  return dtype == float64 ? body.template operator()<double>() : body.template operator()<float>();
}

/// The same for the four types that loops compute in: float, double, int64_t and uint8_t.
template <class Body>
decltype(auto) visit_lanes(DType dtype, Body&& body) {
  if (is_floating_point(dtype)) return visit_real(dtype, body);
  return dtype > uint8 ? body.template operator()<std::int64_t>() : body.template operator()<std::uint8_t>();
}

/// Converts `count` elements between any two dtypes. Steps count elements. Floats narrow to nearest even.
void convert(void* to, DType to_type, std::int64_t to_step, const void* from, DType from_type, std::int64_t from_step,
             std::int64_t count);

/// Writes `value` as one element of `dtype`. It throws if an integer dtype cannot hold it.
void store_number(void* to, DType dtype, Scalar value);

}  // namespace xgrad::detail
