#pragma once

#include <xgrad/autograd/tensor.hpp>

// Derivatives of a function at a point, as in `torch.autograd.functional`. They work under `NoGradGuard` too, change
// no tensor's `grad()`, and are zero where the output does not depend on the input.

namespace xgrad {

/// The keyword arguments of `jacobian`, `hessian`, `vjp`, `jvp` and `hvp`.
struct DerivativeOptions {
  /// Records the computation, so that the result can be differentiated.
  bool create_graph = false;
  /// For `jacobian` and `hessian`: "reverse-mode" takes a pass for each element of the output, and "forward-mode" one
  /// for each element of `x`.
  std::string strategy = "reverse-mode";
};

/// What `vjp`, `jvp` and `hvp` return: the function's value, and the product.
struct OutputAndProduct {
  Tensor output;
  Tensor product;
};

/// Every first derivative. Its shape is the output's followed by that of `x`.
Tensor jacobian(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
                const DerivativeOptions& options = {});
/// Every second derivative of a function with a one-element output. Its shape is that of `x`, twice.
Tensor hessian(const std::function<Tensor(const Tensor&)>& function, const Tensor& x,
               const DerivativeOptions& options = {});
/// `v`, which has the output's shape, times the Jacobian, in one backward pass.
OutputAndProduct vjp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options = {});
/// The Jacobian times `v`, which has the shape of `x`: the output's derivative in that direction. It transposes a
/// recorded backward pass, so the formula of a user's op must be written with xgrad's ops.
OutputAndProduct jvp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options = {});
/// The Hessian times `v`, which has the shape of `x`, in two backward passes.
OutputAndProduct hvp(const std::function<Tensor(const Tensor&)>& function, const Tensor& x, const Tensor& v,
                     const DerivativeOptions& options = {});

}  // namespace xgrad
