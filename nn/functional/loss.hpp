#pragma once

#include <xgrad/autograd/tensor.hpp>

// Losses. `reduction` is "mean", "sum", or "none" for the loss of each element. Input and target are never broadcast.

namespace xgrad::nn {

/// The keyword arguments of `mse_loss` and `l1_loss`.
struct LossOptions {
  std::string reduction = "mean";
};
/// `(input - target)^2`.
Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
/// `|input - target|`.
Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

/// The keyword arguments of `huber_loss`.
struct HuberLossOptions {
  std::string reduction = "mean";
  double delta = 1;
};
/// With `d = |input - target|`: `d^2 / 2` below `delta`, and `delta * (d - delta / 2)` from there on.
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options = {});

/// The keyword arguments of `smooth_l1_loss`.
struct SmoothL1LossOptions {
  std::string reduction = "mean";
  double beta = 1;
};
/// `huber_loss` with `delta = beta`, divided by `beta`. At 0 it is `l1_loss`.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options = {});

/// The keyword arguments of `cross_entropy`.
struct CrossEntropyOptions {
  /// One for each class. The mean over class indices is then a weighted one.
  Tensor weight{};
  /// A target that adds nothing. If all are ignored, the mean is 0.
  std::int64_t ignore_index = -100;
  std::string reduction = "mean";
  /// The share of each target that is spread evenly over the classes.
  double label_smoothing = 0;
};
/// `-log(softmax(logits))` at the target, for logits of [C], [N, C] or [N, C, ...]. The target holds class indices,
/// and lacks the dimension C; or it holds probabilities, and has the shape of the logits.
Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options = {});

/// The keyword arguments of `nll_loss`.
struct NLLLossOptions {
  Tensor weight{};
  std::int64_t ignore_index = -100;
  std::string reduction = "mean";
};
/// `cross_entropy` for class indices, given log-probabilities.
Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossOptions& options = {});

/// The keyword arguments of `binary_cross_entropy`.
struct BCELossOptions {
  /// Scales each element's loss. It is broadcast to the input's shape.
  Tensor weight{};
  std::string reduction = "mean";
};
/// `-target * log(input) - (1 - target) * log(1 - input)`, for both in [0, 1]. Each logarithm is at least -100.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BCELossOptions& options = {});

/// The keyword arguments of `binary_cross_entropy_with_logits`.
struct BCEWithLogitsLossOptions {
  Tensor weight{};
  std::string reduction = "mean";
  /// Scales the term of the positive class. It is broadcast to the input's shape.
  Tensor pos_weight{};
};
/// `binary_cross_entropy` of `sigmoid(logits)`, accurate for logits of any size.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BCEWithLogitsLossOptions& options = {});

/// The keyword arguments of `kl_div`.
struct KLDivLossOptions {
  /// Also "batchmean", the sum divided by the first size, which is the mean divergence of the samples.
  std::string reduction = "mean";
  /// The target holds log-probabilities too.
  bool log_target = false;
};
/// `target * (log(target) - input)`, where the input holds log-probabilities.
Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivLossOptions& options = {});

}  // namespace xgrad::nn
