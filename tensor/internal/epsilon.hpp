#pragma once

#include <xgrad/tensor/dtype.hpp>

namespace xgrad::detail {

/// The distance from 1 to the next number of a floating-point dtype.
constexpr double epsilon_of(DType dtype) {
  return dtype == float64 ? 0x1p-52 : dtype == float32 ? 0x1p-23 : dtype == float16 ? 0x1p-10 : 0x1p-7;
}

}  // namespace xgrad::detail
