#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

/// In training, zeroes each element with probability `p` and divides the others by `1 - p`; otherwise it is `x`.
/// The default generator decides which, but not as PyTorch's would.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace xgrad::nn
