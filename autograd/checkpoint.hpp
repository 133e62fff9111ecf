#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

namespace detail {
Tensor run_checkpointed(std::function<Tensor()> segment, TensorList inputs);
}

/// Activation checkpointing: returns `function(inputs...)`, but keeps none of the tensors that its ops save, and calls
/// it again in the backward pass, with the default generator as it was. Gradients also reach the tensors that
/// `function` captures. It is copied, so pass a layer through a lambda or `std::ref`, and keep the layer alive:
///
///     Tensor y = checkpoint([&block](const Tensor& h) { return block(h); }, x);
template <class Function, std::derived_from<Tensor>... Inputs>
Tensor checkpoint(Function function, const Inputs&... inputs) {
  return detail::run_checkpointed([function = std::move(function), inputs...]() mutable { return function(inputs...); },
                                  {inputs...});
}

}  // namespace xgrad
