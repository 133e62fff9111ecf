#pragma once

#include <xgrad/nn/module.hpp>

namespace xgrad::train {

/// Gives a model's batch norms new running statistics, as averaged weights need: their mean over the batches that
/// `run_batches` puts through the model. Meanwhile the model is in training mode, and gradients are off. A norm that
/// sees no batch keeps its statistics, and on an error all do. Without a batch norm, `run_batches` is not called.
void update_bn(const std::function<void()>& run_batches, nn::Module& model);

/// The same for one pass over a `DataLoader`, or any range of batches. A batch is the input, or starts with it.
template <class Batches>
requires(!std::invocable<Batches>) void update_bn(Batches&& batches, nn::Layer& model) {
  const auto run_batches = [&] {
    for (const auto& batch : batches) {
      if constexpr (std::convertible_to<decltype(batch), Tensor>) {
        model(batch);
      } else {
        using std::get;
        model(get<0>(batch));
      }
    }
  };
  update_bn(run_batches, model);
}

}  // namespace xgrad::train
