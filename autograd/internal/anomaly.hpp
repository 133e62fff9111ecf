#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::detail {

inline bool is_anomaly_enabled() { return mode_number(Mode::anomaly, 0) != 0; }

/// For anomaly mode. An undefined tensor has none.
bool has_nan(const Tensor& x);

}  // namespace xgrad::detail
