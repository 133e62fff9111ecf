#pragma once

#include <xgrad/autograd/tensor.hpp>
#include <xgrad/nn/functional/size2.hpp>

// Convolutions. The bias is [out_channels] or `{}`, and the input may lack its batch dimension.

namespace xgrad::nn {

/// `Size` is an integer in one dimension, and a `Size2` in two.
template <class Size>
struct ConvFuncOptions {
  Size stride = 1;
  /// Zeros added on both sides.
  Size padding = 0;
  Size dilation = 1;
  std::int64_t groups = 1;
};
/// Cross-correlates [N, C, L] with a weight of [out_channels, C / groups, k].
Tensor conv1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvFuncOptions<std::int64_t>& options = {});
/// Cross-correlates [N, C, H, W] with a weight of [out_channels, C / groups, kH, kW].
Tensor conv2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvFuncOptions<Size2>& options = {});

/// The keyword arguments of `conv_transpose2d`.
struct ConvTransposeFuncOptions {
  Size2 stride = 1;
  Size2 padding = 0;
  /// Added to the far side of the output. It is less than the stride or the dilation.
  Size2 output_padding = 0;
  std::int64_t groups = 1;
  Size2 dilation = 1;
};
/// The transpose of `conv2d`, on [N, C, H, W] with a weight of [C, out_channels / groups, kH, kW].
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeFuncOptions& options = {});

}  // namespace xgrad::nn
