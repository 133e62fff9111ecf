#pragma once

#include <xgrad/autograd/tensor.hpp>

// Normalisations: `(x - mean) / sqrt(variance + eps) * weight + bias`. The weight and the bias may be left out.

namespace xgrad::nn {

/// The keyword arguments of `batch_norm`.
struct BatchNormFuncOptions {
  Tensor weight{};
  Tensor bias{};
  /// Uses the batch's statistics, and moves the running ones towards them.
  bool training = false;
  double momentum = 0.1;
  double eps = 1e-5;
};
/// Normalises each channel of [N, C, ...]. In training the running statistics may be `{}`; an empty batch leaves
/// them unchanged.
Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options = {});

/// The keyword arguments of `instance_norm`.
struct InstanceNormFuncOptions {
  Tensor running_mean{};
  Tensor running_var{};
  Tensor weight{};
  Tensor bias{};
  /// Uses each sample's statistics, and moves the running ones, if there are any, towards their mean.
  bool use_input_stats = true;
  double momentum = 0.1;
  double eps = 1e-5;
};
/// Normalises each channel of each sample of [N, C, ...].
Tensor instance_norm(const Tensor& x, const InstanceNormFuncOptions& options = {});

/// The keyword arguments of `layer_norm` and `group_norm`.
struct NormFuncOptions {
  Tensor weight{};
  Tensor bias{};
  double eps = 1e-5;
};
/// Normalises over the last dimensions, which have `normalized_shape`, as do the weight and the bias.
Tensor layer_norm(const Tensor& x, const Shape& normalized_shape, const NormFuncOptions& options = {});
/// Normalises each sample of [N, C, ...] in `num_groups` groups of channels. The weight and the bias are [C].
Tensor group_norm(const Tensor& x, std::int64_t num_groups, const NormFuncOptions& options = {});

/// The keyword arguments of `rms_norm`.
struct RMSNormFuncOptions {
  Tensor weight{};
  /// Unset, it is the machine epsilon of float64 for that dtype, and otherwise of float32.
  std::optional<double> eps{};
};
/// `x / sqrt(mean(x^2) + eps) * weight` over the last dimensions, which have `normalized_shape`.
Tensor rms_norm(const Tensor& x, const Shape& normalized_shape, const RMSNormFuncOptions& options = {});

}  // namespace xgrad::nn
