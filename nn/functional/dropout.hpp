#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

/// In training, zeroes each element with probability `p` and divides the others by `1 - p`; otherwise it is `x`.
/// The default generator decides which, but not as PyTorch's would.
Tensor dropout(const Tensor& x, double p = 0.5, bool training = true);

/// `dropout` of whole channels of [N, C, L], [N, C, H, W] or [N, C, D, H, W]. An input with one dimension fewer lacks
/// N; but as in PyTorch, `dropout2d` takes it for [N, C, L].
Tensor dropout1d(const Tensor& x, double p = 0.5, bool training = true);
Tensor dropout2d(const Tensor& x, double p = 0.5, bool training = true);
Tensor dropout3d(const Tensor& x, double p = 0.5, bool training = true);

}  // namespace xgrad::nn
