#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::detail {

constinit const Tensor no_tensor;

DType result_type(const char* op, Operands operands) {
  // By rank: tensors with dimensions, scalar tensors, numbers. Booleans yield to everything, so they can mean "none".
  std::array<DType, 3> ranks{boolean, boolean, boolean};
  for (const Operand& x : operands) {
    if (x.tensor() != nullptr) {
      const Array& values = array(op, *x.tensor());
      DType& rank = ranks[values.dim() > 0 ? 0 : 1];
      rank = promote_types(rank, values.dtype);
    } else {
      ranks[2] = promote_types(ranks[2], x.number().dtype() == float64 ? get_default_dtype() : x.number().dtype());
    }
  }
  const auto over = [](DType high, DType low) {
    return !is_floating_point(high) && (high == boolean || is_floating_point(low)) ? low : high;
  };
  return over(ranks[0], over(ranks[1], ranks[2]));
}

DType floating_result_type(const char* op, Operands operands) {
  const DType dtype = result_type(op, operands);
  return is_floating_point(dtype) ? dtype : get_default_dtype();
}

Shape result_shape(const char* op, Operands operands) {
  Shape shape;
  for (const Operand& x : operands) {
    if (x.tensor() == nullptr) continue;
    const Shape& own = array(op, *x.tensor()).shape;
    if (shape.empty()) {
      shape = own;
    } else if (own != shape) {
      shape = broadcast_shapes(op, shape, own);
    }
  }
  return shape;
}

Tensor as_tensor(const Operand& x, DType dtype) {
  if (x.tensor() != nullptr) return *x.tensor();
  Tensor number = make_tensor(Shape(), dtype);
  put(array(number).data, dtype, x.number());
  return number;
}

Tensor compute(const Function& function, Operands operands) {
  const OpScope scope(function.name);
  DType dtype = result_type(function.name, operands);
  if (!is_floating_point(dtype) && function.integer == nullptr) dtype = get_default_dtype();
  Tensor y = make_tensor(result_shape(function.name, operands), function.is_test ? boolean : dtype);
  const Input a = input_of(*operands.begin());
  const Input b = operands.size() > 1 ? input_of(std::data(operands)[1]) : 0;
  if (!is_floating_point(dtype)) {
    apply(function.integer, array(y), a, b);
  } else if (function.kernel) {
    apply(*function.kernel, dtype, array(y), {a, b});
  } else {
    apply(function.real, array(y), a, b);
  }
  return y;
}

Tensor run_kernel(Op op, const Tensor& like, std::initializer_list<Input> inputs) {
  Tensor y = make_tensor(like.shape(), like.dtype());
  apply(op, like.dtype(), array(y), inputs);
  return y;
}

Tensor reusable_gradient(const Backward& pass) {
  const Tensor& g = pass.grad();
  return is_exclusive(g) ? g : make_tensor(g.shape(), g.dtype());
}

Tensor run_backward_kernel(Op op, const Backward& pass, Input a, Input b) {
  Tensor result = reusable_gradient(pass);
  apply(op, result.dtype(), array(result), {array(pass.grad()), a, b});
  return result;
}

}  // namespace xgrad::detail
