#pragma once

#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/tensor/internal/elementwise.hpp>

// What the elementwise ops share: broadcasting, type promotion, and the choice of a kernel.

namespace xgrad::detail {

using Operands = std::initializer_list<Operand>;

/// The undefined tensor, for a place in a list that has none.
extern const Tensor no_tensor;

inline const Tensor& tensor_of(const Operand& x) { return x.tensor() != nullptr ? *x.tensor() : no_tensor; }
inline Input input_of(const Operand& x) { return x.tensor() != nullptr ? Input(array(*x.tensor())) : x.number(); }
inline bool is_tracked(const Tensor& x) { return x.defined() && x.requires_grad(); }

/// PyTorch's rule: tensors with dimensions outrank scalar tensors, and those outrank numbers, unless of a higher kind.
DType result_type(const char* op, Operands operands);
/// The same, but the default dtype in place of an integer one.
DType floating_result_type(const char* op, Operands operands);
/// The shape that all broadcast to.
Shape result_shape(const char* op, Operands operands);
/// The operand itself, or its number as a scalar of `dtype`.
Tensor as_tensor(const Operand& x, DType dtype);

/// How an op of one or two operands is computed. One of `kernel` and `real` is set.
struct Function {
  const char* name;
  std::optional<Op> kernel{};
  RealFunction real = nullptr;
  /// If null, integers are converted to the default dtype.
  IntegerFunction integer = nullptr;
  /// The result is boolean.
  bool is_test = false;
};

/// The result, outside the graph.
Tensor compute(const Function& function, Operands operands);

/// `op(inputs...)` in the shape and dtype of `like`, outside the graph.
Tensor run_kernel(Op op, const Tensor& like, std::initializer_list<Input> inputs);
/// `op(gradient, a, b)`, written over the gradient if nothing else can see that. Grad mode must be off.
Tensor run_backward_kernel(Op op, const Backward& pass, Input a, Input b = 0);
/// A tensor for the gradient of an input shaped like the output: the incoming one, if nothing else can see it.
Tensor reusable_gradient(const Backward& pass);

}  // namespace xgrad::detail
