#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::detail {

/// For anomaly mode. An undefined tensor has none.
bool has_nan(const Tensor& x);

}  // namespace xgrad::detail
