#pragma once

#include <xgrad/autograd/tensor.hpp>
#include <xgrad/nn/functional/size2.hpp>

// Convolutions. The bias is [out_channels] or `{}`, and the input may lack its batch dimension.

namespace xgrad::nn {

/// `Size` is an integer in one dimension, a `Size2` in two and a `Size3` in three.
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
/// Cross-correlates [N, C, D, H, W] with a weight of [out_channels, C / groups, kD, kH, kW].
Tensor conv3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
              const ConvFuncOptions<Size3>& options = {});

/// The keyword arguments of the transposed convolutions.
template <class Size>
struct BasicConvTransposeFuncOptions {
  Size stride = 1;
  Size padding = 0;
  /// Added to the far side of the output. It is less than the stride or the dilation.
  Size output_padding = 0;
  std::int64_t groups = 1;
  Size dilation = 1;
};
using ConvTransposeFuncOptions = BasicConvTransposeFuncOptions<Size2>;
/// The transposes of `conv1d`, `conv2d` and `conv3d`, with a weight of [C, out_channels / groups, kernel...].
Tensor conv_transpose1d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const BasicConvTransposeFuncOptions<std::int64_t>& options = {});
Tensor conv_transpose2d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const ConvTransposeFuncOptions& options = {});
Tensor conv_transpose3d(const Tensor& x, const Tensor& weight, const Tensor& bias = {},
                        const BasicConvTransposeFuncOptions<Size3>& options = {});

}  // namespace xgrad::nn
