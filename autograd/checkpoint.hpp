#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

namespace detail {
Tensor run_checkpointed(std::function<Tensor(const std::vector<Tensor>&)> segment, const std::vector<Tensor>& inputs);
}

/// Activation checkpointing: returns `function(inputs...)`, but keeps none of the tensors that its ops save, and calls
/// it again in the backward pass, with the default generator as it was. Gradients also reach the tensors that
/// `function` captures. It is copied, so pass a layer through a lambda or `std::ref`, and keep the layer alive:
///
///     Tensor y = checkpoint([&block](const Tensor& h) { return block(h); }, x);
template <class Function, std::derived_from<Tensor>... Inputs>
Tensor checkpoint(Function function, const Inputs&... inputs) {
  auto segment = [function = std::move(function)](const std::vector<Tensor>& given) mutable {
    return [&]<std::size_t... I>(std::index_sequence<I...>)->Tensor { return function(given[I]...); }
    (std::index_sequence_for<Inputs...>());
  };
  return detail::run_checkpointed(std::move(segment), {inputs...});
}

}  // namespace xgrad
