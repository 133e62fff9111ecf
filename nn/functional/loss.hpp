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

/// The keyword arguments of `poisson_nll_loss`.
struct PoissonNLLLossOptions {
  /// The input is the logarithm of the rate.
  bool log_input = true;
  /// Adds Stirling's approximation of `log(target!)` where the target is above 1.
  bool full = false;
  double eps = 1e-8;
  std::string reduction = "mean";
};
/// `rate - target * log(rate)`.
Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, const PoissonNLLLossOptions& options = {});

/// The keyword arguments of `gaussian_nll_loss`.
struct GaussianNLLLossOptions {
  /// Adds the constant `log(2 pi) / 2`.
  bool full = false;
  /// The least variance.
  double eps = 1e-6;
  std::string reduction = "mean";
};
/// `(log(var) + (input - target)^2 / var) / 2`. `var` is broadcast to the input's shape, or lacks its last dimension.
Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, Operand var,
                         const GaussianNLLLossOptions& options = {});

/// `log(1 + exp(-target * input))`, for targets of 1 and -1.
Tensor soft_margin_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});
/// The mean of `binary_cross_entropy_with_logits` over the classes, which are the last dimension.
Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target, const BCELossOptions& options = {});

/// The keyword arguments of `hinge_embedding_loss`.
struct HingeEmbeddingLossOptions {
  double margin = 1;
  std::string reduction = "mean";
};
/// `input` where the target is 1, and `max(0, margin - input)` where it is -1.
Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, const HingeEmbeddingLossOptions& options = {});

/// The keyword arguments of `margin_ranking_loss` and `cosine_embedding_loss`.
struct MarginLossOptions {
  double margin = 0;
  std::string reduction = "mean";
};
/// `max(0, margin - target * (a - b))`, for targets of 1 and -1.
Tensor margin_ranking_loss(const Tensor& a, const Tensor& b, const Tensor& target,
                           const MarginLossOptions& options = {});
/// With the cosines of rows [N, D] or [D]: `1 - cos` where the target is 1, and `max(0, cos - margin)` where it is -1.
Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target,
                             const MarginLossOptions& options = {});

/// The keyword arguments of `triplet_margin_loss`.
struct TripletMarginLossOptions {
  double margin = 1;
  double p = 2;
  double eps = 1e-6;
  /// The negative's distance is that to the nearer of the anchor and the positive.
  bool swap = false;
  std::string reduction = "mean";
};
/// `max(0, margin + d(anchor, positive) - d(anchor, negative))`, where `d` is `pairwise_distance`.
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossOptions& options = {});

/// The keyword arguments of `triplet_margin_with_distance_loss`.
struct TripletMarginWithDistanceLossOptions {
  /// Unset, it is `pairwise_distance`.
  std::function<Tensor(const Tensor&, const Tensor&)> distance_function{};
  double margin = 1;
  bool swap = false;
  std::string reduction = "mean";
};
/// The same with any distance.
Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                         const TripletMarginWithDistanceLossOptions& options = {});

/// The keyword arguments of `multi_margin_loss`.
struct MultiMarginLossOptions {
  /// 1 or 2.
  std::int64_t p = 1;
  double margin = 1;
  /// One for each class. It scales the rows whose target is that class.
  Tensor weight{};
  std::string reduction = "mean";
};
/// For scores [N, C] or [C]: the sum of `max(0, margin - input[target] + input[i])^p` over the other classes, over C.
Tensor multi_margin_loss(const Tensor& input, const Tensor& target, const MultiMarginLossOptions& options = {});
/// The same with a margin of 1, summed over several classes. Each row of the target, which has the input's shape, lists
/// them up to its first -1.
Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target, const LossOptions& options = {});

/// The keyword arguments of `ctc_loss`.
struct CTCLossOptions {
  std::int64_t blank = 0;
  /// "mean" first divides each loss by its target's length.
  std::string reduction = "mean";
  /// An input that is too short for its target gives 0 and no gradient, in place of infinity and NaN.
  bool zero_infinity = false;
};
/// Connectionist temporal classification (Graves et al., 2006) of `log_probs` [T, N, C] or [T, C]. The targets are
/// padded to [N, S], or joined in one vector. As in PyTorch, the gradient is right only for the result of a
/// `log_softmax`, and there is no second derivative.
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCLossOptions& options = {});

}  // namespace xgrad::nn
