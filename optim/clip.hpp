#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::optim {

/// The keyword arguments of `clip_grad_norm_`.
struct ClipOptions {
  /// Positive, or infinity for the largest magnitude.
  double norm_type = 2;
  bool error_if_nonfinite = false;
};

/// Scales the gradients so that their norm, taken all together, is at most `max_norm`, and returns the norm that they
/// had. The norm does not overflow. If it is NaN or infinite, nothing is changed.
double clip_grad_norm_(TensorList parameters, double max_norm, const ClipOptions& options = {});

/// Clamps every element of the gradients to [-clip_value, clip_value].
void clip_grad_value_(TensorList parameters, double clip_value);

}  // namespace xgrad::optim
