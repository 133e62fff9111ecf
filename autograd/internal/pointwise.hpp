#pragma once

#include <xgrad/autograd/internal/access.hpp>

// What the elementwise ops share: broadcasting, type promotion, and the choice of a kernel.

namespace xgrad::detail {

using Operands = std::initializer_list<Operand>;

/// The undefined tensor, for a place in a list that has none.
extern const Tensor no_tensor;

inline const Tensor& tensor_of(const Operand& x) { return x.tensor() != nullptr ? *x.tensor() : no_tensor; }
inline Argument argument_of(const Operand& x) {
  return x.tensor() != nullptr ? Argument(array(*x.tensor())) : x.number();
}
inline bool is_tracked(const Tensor& x) { return x.defined() && x.requires_grad(); }

/// PyTorch's rule: tensors with dimensions outrank scalar tensors, and those outrank numbers, unless of a higher kind.
DType result_type(const char* op, Operands operands);
/// The same, but the default dtype in place of an integer one.
DType floating_result_type(const char* op, Operands operands);
/// The shape that all broadcast to.
Shape result_shape(const char* op, Operands operands);
/// The operand itself, or its number as a scalar of `dtype`.
Tensor as_tensor(const Operand& x, DType dtype);

/// The largest finite number of a floating-point dtype.
double largest_finite(DType dtype);
/// Throws if `dtype` would turn the number into quite another, as float16 turns 1e9 into infinity.
void check_fits(const char* op, Scalar value, DType dtype);

/// `op(operands...)`, broadcast and promoted, outside the graph.
Tensor compute(const char* name, Op op, Operands operands);

/// `op(arguments...)` in the shape and dtype of `like`, outside the graph.
Tensor compute_like(const Tensor& like, Op op, Arguments arguments);

/// A tensor for the gradient of an input shaped like the output: the incoming one, if nothing else can see it.
Tensor reusable_gradient(const Backward& pass);
/// `op(gradient, a, b, c)`, written into such a tensor. Grad mode must be off.
Tensor compute_backward(Op op, const Backward& pass, Argument a, Argument b = 0, Argument c = 0);

/// An elementwise op of one tensor.
struct Unary {
  enum class Needs : std::uint8_t { nothing, input, output };

  const char* name;
  Op op;
  /// The tensor that its derivative is computed from.
  Needs needs;
  /// The derivative in one pass, from the gradient, that tensor and the parameters, for when no graph of it is wanted.
  std::optional<Op> backward{};
  std::array<double, 2> parameters{};
};

/// Runs and records it. `derivative(gradient, needed tensor)` is written with ordinary ops.
template <class Derivative>
Tensor unary(const Unary& function, const Tensor& x, Derivative derivative) {
  const OpScope scope(function.name);
  const DType dtype = array(function.name, x).dtype;
  Tensor y =
      make_tensor(x.shape(), is_floating_point(dtype) || takes_integers(function.op) ? dtype : get_default_dtype());
  kernels::apply(function.op, y.dtype(), array(y), {array(x), function.parameters[0], function.parameters[1]});
  const Tensor& needed = function.needs == Unary::Needs::input    ? x
                         : function.needs == Unary::Needs::output ? y
                                                                  : no_tensor;
  record(function.name, y, {x}, {needed}, [function, derivative](Backward& pass) {
    const Tensor saved = function.needs == Unary::Needs::nothing ? Tensor() : pass.saved(0);
    if (!function.backward || is_grad_enabled()) return pass.give(0, derivative(pass.grad(), saved));
    pass.give(0,
              compute_backward(*function.backward, pass, array(saved), function.parameters[0], function.parameters[1]));
  });
  return y;
}

}  // namespace xgrad::detail
