#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

/// A function from several tensors to one.
using TensorFunction = std::function<Tensor(const std::vector<Tensor>&)>;

/// The keyword arguments of `gradcheck` and `gradgradcheck`.
struct GradcheckOptions {
  /// The step of the central differences.
  double eps = 1e-6;
  /// A derivative passes if it is within `atol + rtol * |numerical|` of the numerical one.
  double atol = 1e-5;
  double rtol = 1e-3;
  /// A mismatch is an error that says where it is. If false, the check returns false instead.
  bool raise_exception = true;
};

/// Compares every derivative of `function` with finite differences, for each of `inputs` that requires a gradient.
/// Those must be float64. They are nudged in place and restored, so a layer's own parameters may be among them.
///
///     gradcheck([](const std::vector<Tensor>& in) { return in[0].matmul(in[1]); }, {a, b});
bool gradcheck(const TensorFunction& function, const std::vector<Tensor>& inputs, const GradcheckOptions& options = {});

/// The same check of the second derivatives. It leaves the random generator alone.
bool gradgradcheck(const TensorFunction& function, const std::vector<Tensor>& inputs,
                   const GradcheckOptions& options = {});

}  // namespace xgrad
