#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

/// The keyword arguments of `grad`.
struct GradOptions {
  /// The gradient with respect to each output. One-element outputs need none.
  std::vector<Tensor> grad_outputs{};
  /// Keeps the saved tensors for another pass. Unset, it follows `create_graph`.
  std::optional<bool> retain_graph{};
  /// Records the backward pass itself, so that the gradients can be differentiated.
  bool create_graph = false;
  /// Gives an undefined tensor, and no error, for an input that the outputs do not depend on.
  bool allow_unused = false;
  /// Gives zeros for such an input.
  bool materialize_grads = false;
};

/// The gradient of the sum of `outputs` with respect to each of `inputs`. No tensor's `grad()` changes.
std::vector<Tensor> grad(TensorList outputs, TensorList inputs, const GradOptions& options = {});
inline std::vector<Tensor> grad(const Tensor& output, TensorList inputs, const GradOptions& options = {}) {
  return grad(TensorList{output}, inputs, options);
}

}  // namespace xgrad
