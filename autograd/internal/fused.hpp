#pragma once

#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::detail {

/// The dtype of `x`, which must be a floating-point one, and that of those of `others` that are defined.
DType common_floating_dtype(const char* op, const Tensor& x, TensorList others = {});

/// What a fused op's `forward` gives: its output, outside the graph, and what its backward pass needs.
struct FusedResult {
  Tensor output;
  std::array<Tensor, 3> saved{};
};

/// The inputs in float32 or float64, and contiguous if asked; nothing if they all are already.
/// Those whose bits are set in `as_given` are left alone.
PoolVector<Tensor> prepare_inputs(TensorList inputs, bool contiguous, unsigned as_given);

/// A backward pass that can itself be differentiated: runs `composite` on the first `count` saved tensors, which are
/// the op's inputs, and gives them its gradients.
void backward_through(Backward& pass, std::size_t count, const std::function<Tensor(TensorList)>& composite);

/// `x @ weight.t() + bias`, for shapes that have been checked. The bias is contiguous or undefined.
Tensor affine(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias);

/// Gives an input the product of `a`, or of its transpose, and `b`, as `kernels::product` sees them. Unless it is to be
/// recorded, it is computed straight into the input's gradient.
void give_product(Backward& pass, std::size_t input, const Tensor& a, const Tensor& b, bool transpose_a);

/// Runs an op that has kernels of its own, on inputs of which some may be undefined. The op is a small struct:
///
/// - `FusedResult forward(TensorList in) const` gets floats in float32 or float64, and all tensors contiguous, unless
///   there is a member `takes_strides`. The output is narrowed again to the dtype of the first input. A member
///   `reads_narrow` names an input that its kernels read in 16 bits.
/// - `void backward(Backward& pass) const` gets a contiguous gradient on the same terms.
/// - `Tensor composite(TensorList in) const` is the same function in ordinary ops. It gives the higher derivatives, so
///   `backward` runs only with grad mode off. The inputs are saved for it, before those of `forward`. An op without one
///   has a `backward` that can be differentiated.
/// - `bool has_kernel(TensorList in) const`, if it is there and says no, sends the inputs to `composite` at once.
template <class FusedOp>
Tensor fused(const char* name, const FusedOp& op, TensorList inputs) {
  constexpr bool contiguous = !requires { FusedOp::takes_strides; };
  constexpr bool has_composite = requires { op.composite(inputs); };
  const OpScope scope(name);
  unsigned as_given = 0;
  if constexpr (requires { FusedOp::reads_narrow; }) as_given = 1U << FusedOp::reads_narrow;
  if (const PoolVector<Tensor> prepared = prepare_inputs(inputs, contiguous, as_given); !prepared.empty()) {
    return fused(name, op, prepared).to(inputs[0].dtype());
  }
  if constexpr (requires { op.has_kernel(inputs); }) {
    if (!op.has_kernel(inputs)) return op.composite(inputs);
  }
  auto [output, own] = op.forward(inputs);
  const auto formula = [op, count = inputs.size()](Backward& pass) {
    if constexpr (has_composite) {
      if (is_grad_enabled()) return backward_through(pass, count, [&](TensorList in) { return op.composite(in); });
    }
    static_cast<void>(count);
    if (contiguous) make_gradient_contiguous(pass);
    op.backward(pass);
  };
  PoolVector<Tensor> saved;
  if (has_composite && is_grad_enabled()) {
    saved.reserve(inputs.size() + own.size());
    for (std::size_t i = 0; i < inputs.size(); ++i) saved.push_back(inputs[i]);
    saved.insert(saved.end(), own.begin(), own.end());
  }
  record(name, output, inputs, has_composite ? TensorList(saved) : TensorList{own[0], own[1], own[2]}, formula);
  return std::move(output);
}

}  // namespace xgrad::detail
