#pragma once

#include <xgrad/autograd/tensor.hpp>
#include <xgrad/nn/functional/size2.hpp>

// Pooling of [N, C, L], [N, C, H, W] or [N, C, D, H, W]. The input may lack its batch dimension. `Size` is an integer
// in one dimension, a `Size2` in two and a `Size3` in three.

namespace xgrad::nn {

/// The keyword arguments of the max pools.
template <class Size>
struct MaxPoolOptions {
  /// 0 stands for the kernel size.
  Size stride = 0;
  /// At most half of the kernel size.
  Size padding = 0;
  Size dilation = 1;
  /// Keeps a last window that hangs over the edge.
  bool ceil_mode = false;
};
/// The largest element of each window. NaN wins, and among equals the first gets the gradient.
Tensor max_pool1d(const Tensor& x, std::int64_t kernel_size, const MaxPoolOptions<std::int64_t>& options = {});
Tensor max_pool2d(const Tensor& x, Size2 kernel_size, const MaxPoolOptions<Size2>& options = {});
Tensor max_pool3d(const Tensor& x, Size3 kernel_size, const MaxPoolOptions<Size3>& options = {});

/// The keyword arguments of the average pools.
template <class Size>
struct AvgPoolOptions {
  /// 0 stands for the kernel size.
  Size stride = 0;
  /// At most half of the kernel size.
  Size padding = 0;
  /// Keeps a last window that hangs over the edge.
  bool ceil_mode = false;
  /// Whether the padding's zeros count in the mean.
  bool count_include_pad = true;
};
/// The mean of each window.
Tensor avg_pool1d(const Tensor& x, std::int64_t kernel_size, const AvgPoolOptions<std::int64_t>& options = {});
Tensor avg_pool2d(const Tensor& x, Size2 kernel_size, const AvgPoolOptions<Size2>& options = {});
Tensor avg_pool3d(const Tensor& x, Size3 kernel_size, const AvgPoolOptions<Size3>& options = {});

/// Means over `output_size` windows. Of `n` inputs, window `i` covers floor(i n / size) to ceil((i + 1) n / size).
Tensor adaptive_avg_pool1d(const Tensor& x, std::int64_t output_size);
Tensor adaptive_avg_pool2d(const Tensor& x, Size2 output_size);
Tensor adaptive_avg_pool3d(const Tensor& x, Size3 output_size);
/// The largest elements of the same windows.
Tensor adaptive_max_pool1d(const Tensor& x, std::int64_t output_size);
Tensor adaptive_max_pool2d(const Tensor& x, Size2 output_size);
Tensor adaptive_max_pool3d(const Tensor& x, Size3 output_size);

}  // namespace xgrad::nn
