#pragma once

#include <xgrad/nn/functional/loss.hpp>
#include <xgrad/nn/module.hpp>

// The losses as modules, which keep their options: `nn::MSELoss criterion({.reduction = "sum"});`

namespace xgrad::detail {

/// Tensors among the options are its buffers.
template <class Options, Tensor (*Function)(const Tensor&, const Tensor&, const Options&)>
class Loss : public nn::Module {
 public:
  Loss() : Loss(Options{}) {}
  explicit Loss(Options settings);
  Tensor forward(const Tensor& input, const Tensor& target) const { return Function(input, target, options); }
  Tensor operator()(const Tensor& input, const Tensor& target) const { return forward(input, target); }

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

}  // namespace xgrad::nn
