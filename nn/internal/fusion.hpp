#pragma once

#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

// What the fused functions share. Each has kernels for float32 and float64, and a composite form of ordinary ops that
// gives its higher derivatives.

namespace xgrad::detail {

/// The dtype of `x`, which must be a floating-point one, and that of those of `others` that are defined.
DType common_floating_dtype(const char* op, const Tensor& x, TensorList others = {});

/// Whether kernels exist for the dtype. The others go through float32.
constexpr bool has_kernels(DType dtype) { return dtype == compute_type(dtype); }
/// `x`, which may be undefined, in `dtype`.
inline Tensor converted(const Tensor& x, DType dtype) { return x.defined() ? x.to(dtype) : x; }

/// A backward pass that can itself be differentiated: runs `composite` on the first `count` saved tensors, which are
/// the op's inputs, and gives them its gradients.
void backward_through(Backward& pass, std::size_t count,
                      const std::function<Tensor(const std::vector<Tensor>&)>& composite);

/// Checks the probability, and draws a mask from the default generator unless it is 0.
DropoutMask draw_dropout_mask(const char* op, double probability);
/// Dropout with a given mask.
Tensor apply_dropout(const Tensor& x, const DropoutMask& mask);

}  // namespace xgrad::detail
