#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/nn/layers/loss.hpp>

namespace xgrad::detail {

template <class Options, Tensor (*Function)(const Tensor&, const Tensor&, const Options&)>
Loss<Options, Function>::Loss(Options settings) : options(std::move(settings)) {
  if constexpr (requires { options.weight; }) ModuleTree::add_member(*this, "weight", options.weight, Role::buffer);
  if constexpr (requires { options.pos_weight; }) {
    ModuleTree::add_member(*this, "pos_weight", options.pos_weight, Role::buffer);
  }
}

template class Loss<nn::LossOptions, nn::mse_loss>;
template class Loss<nn::LossOptions, nn::l1_loss>;
template class Loss<nn::HuberLossOptions, nn::huber_loss>;
template class Loss<nn::SmoothL1LossOptions, nn::smooth_l1_loss>;
template class Loss<nn::CrossEntropyOptions, nn::cross_entropy>;
template class Loss<nn::NLLLossOptions, nn::nll_loss>;
template class Loss<nn::BCELossOptions, nn::binary_cross_entropy>;
template class Loss<nn::BCEWithLogitsLossOptions, nn::binary_cross_entropy_with_logits>;
template class Loss<nn::KLDivLossOptions, nn::kl_div>;

}  // namespace xgrad::detail
