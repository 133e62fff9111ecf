#pragma once

#include <xgrad/autograd/tensor.hpp>
#include <xgrad/nn/functional/size2.hpp>

// Moving elements between the planes of an image and its channels.

namespace xgrad::nn {

/// The keyword arguments of `unfold` and `fold`.
struct FoldOptions {
  Size2 dilation = 1;
  Size2 padding = 0;
  Size2 stride = 1;
};
/// The L windows of [N, C, H, W] as the columns of [N, C * kH * kW, L]. The input may lack N.
Tensor unfold(const Tensor& x, Size2 kernel_size, const FoldOptions& options = {});
/// The transpose of `unfold`: adds such columns into an image whose planes have `output_size`.
Tensor fold(const Tensor& x, Size2 output_size, Size2 kernel_size, const FoldOptions& options = {});

/// From [..., C r r, H, W] to [..., C, H r, W r] for the factor r (Shi et al., 2016); and back.
Tensor pixel_shuffle(const Tensor& x, std::int64_t upscale_factor);
Tensor pixel_unshuffle(const Tensor& x, std::int64_t downscale_factor);

}  // namespace xgrad::nn
