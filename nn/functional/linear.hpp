#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

/// `x @ weight.t() + bias`, from [..., in] to [..., out]. The weight is [out, in] and the bias, if any, [out].
Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias = {});

}  // namespace xgrad::nn
