#pragma once

#include <xgrad/nn/functional/distance.hpp>
#include <xgrad/nn/functional/loss.hpp>
#include <xgrad/nn/module.hpp>

// The losses and distances as modules, which keep their options: `nn::MSELoss criterion({.reduction = "sum"});`

namespace xgrad::detail {

void add_loss_buffer(nn::Module& loss, const char* name, Tensor& member);

/// Tensors among the options are its buffers.
template <class Options, auto Function>
class Loss : public nn::Module {
 public:
  Loss() : Loss(Options{}) {}
  explicit Loss(Options settings) : options(std::move(settings)) {
    if constexpr (requires { options.weight; }) add_loss_buffer(*this, "weight", options.weight);
    if constexpr (requires { options.pos_weight; }) add_loss_buffer(*this, "pos_weight", options.pos_weight);
  }
  /// It takes the positional arguments of its function.
  Tensor forward(const Tensor& input, const Tensor& target, const auto&... more) const {
    return Function(input, target, more..., options);
  }
  Tensor operator()(const Tensor& input, const Tensor& target, const auto&... more) const {
    return forward(input, target, more...);
  }

  Options options;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `mse_loss` as a module.
class MSELoss : public detail::Loss<LossOptions, mse_loss> {
  using Loss::Loss;
};

/// `l1_loss` as a module.
class L1Loss : public detail::Loss<LossOptions, l1_loss> {
  using Loss::Loss;
};

/// `huber_loss` as a module.
class HuberLoss : public detail::Loss<HuberLossOptions, huber_loss> {
  using Loss::Loss;
};

/// `smooth_l1_loss` as a module.
class SmoothL1Loss : public detail::Loss<SmoothL1LossOptions, smooth_l1_loss> {
  using Loss::Loss;
};

/// `cross_entropy` as a module.
class CrossEntropyLoss : public detail::Loss<CrossEntropyOptions, cross_entropy> {
  using Loss::Loss;
};

/// `nll_loss` as a module.
class NLLLoss : public detail::Loss<NLLLossOptions, nll_loss> {
  using Loss::Loss;
};

/// `binary_cross_entropy` as a module.
class BCELoss : public detail::Loss<BCELossOptions, binary_cross_entropy> {
  using Loss::Loss;
};

/// `binary_cross_entropy_with_logits` as a module.
class BCEWithLogitsLoss : public detail::Loss<BCEWithLogitsLossOptions, binary_cross_entropy_with_logits> {
  using Loss::Loss;
};

/// `kl_div` as a module.
class KLDivLoss : public detail::Loss<KLDivLossOptions, kl_div> {
  using Loss::Loss;
};

/// `poisson_nll_loss` as a module.
class PoissonNLLLoss : public detail::Loss<PoissonNLLLossOptions, poisson_nll_loss> {
  using Loss::Loss;
};

/// `gaussian_nll_loss` as a module.
class GaussianNLLLoss : public detail::Loss<GaussianNLLLossOptions, gaussian_nll_loss> {
  using Loss::Loss;
};

/// `soft_margin_loss` as a module.
class SoftMarginLoss : public detail::Loss<LossOptions, soft_margin_loss> {
  using Loss::Loss;
};

/// `multilabel_soft_margin_loss` as a module.
class MultiLabelSoftMarginLoss : public detail::Loss<BCELossOptions, multilabel_soft_margin_loss> {
  using Loss::Loss;
};

/// `hinge_embedding_loss` as a module.
class HingeEmbeddingLoss : public detail::Loss<HingeEmbeddingLossOptions, hinge_embedding_loss> {
  using Loss::Loss;
};

/// `margin_ranking_loss` as a module.
class MarginRankingLoss : public detail::Loss<MarginLossOptions, margin_ranking_loss> {
  using Loss::Loss;
};

/// `cosine_embedding_loss` as a module.
class CosineEmbeddingLoss : public detail::Loss<MarginLossOptions, cosine_embedding_loss> {
  using Loss::Loss;
};

/// `triplet_margin_loss` as a module.
class TripletMarginLoss : public detail::Loss<TripletMarginLossOptions, triplet_margin_loss> {
  using Loss::Loss;
};

/// `triplet_margin_with_distance_loss` as a module.
class TripletMarginWithDistanceLoss
    : public detail::Loss<TripletMarginWithDistanceLossOptions, triplet_margin_with_distance_loss> {
  using Loss::Loss;
};

/// `multi_margin_loss` as a module.
class MultiMarginLoss : public detail::Loss<MultiMarginLossOptions, multi_margin_loss> {
  using Loss::Loss;
};

/// `multilabel_margin_loss` as a module.
class MultiLabelMarginLoss : public detail::Loss<LossOptions, multilabel_margin_loss> {
  using Loss::Loss;
};

/// `ctc_loss` as a module.
class CTCLoss : public detail::Loss<CTCLossOptions, ctc_loss> {
  using Loss::Loss;
};

/// `cosine_similarity` as a module.
class CosineSimilarity : public detail::Loss<CosineSimilarityOptions, cosine_similarity> {
  using Loss::Loss;
};

/// `pairwise_distance` as a module.
class PairwiseDistance : public detail::Loss<PairwiseDistanceOptions, pairwise_distance> {
  using Loss::Loss;
};

}  // namespace xgrad::nn
