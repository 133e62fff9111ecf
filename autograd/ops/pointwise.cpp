#include <cmath>
#include <xgrad/autograd/internal/pointwise.hpp>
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
  fill(array(number), x.number());
  return number;
}

double largest_finite(DType dtype) {
  if (dtype == float64) return std::numeric_limits<double>::max();
  return dtype == float16 ? 65504 : dtype == bfloat16 ? 0x1.fep127 : 0x1.fffffep127;
}

void check_fits(const char* op, Scalar value, DType dtype) {
  if (dtype == boolean || dtype == float64 || (dtype == int64 && value.dtype() == int64)) return;
  const double x = value.real();
  const double end = dtype == uint8 ? 0x1p8 : dtype == int32 ? 0x1p31 : 0x1p63;
  const bool fits = is_floating_point(dtype) ? !std::isfinite(x) || std::abs(x) <= largest_finite(dtype)
                                             : x >= (dtype == uint8 ? 0 : -end) && x < end;
  if (!fits) fail("{}: {} does not fit in {}", op, x, dtype);
}

Tensor compute(const char* name, Op op, Operands operands) {
  const OpScope scope(name);
  const DType dtype = takes_integers(op) ? result_type(name, operands) : floating_result_type(name, operands);
  Tensor y = make_tensor(result_shape(name, operands), is_test(op) ? boolean : dtype);
  const auto argument = [&](std::size_t i) { return i < operands.size() ? argument_of(std::data(operands)[i]) : 0; };
  kernels::apply(op, dtype, array(y), {argument(0), argument(1), argument(2)});
  return y;
}

Tensor compute_like(const Tensor& like, Op op, Arguments arguments) {
  Tensor y = make_tensor(like.shape(), like.dtype());
  kernels::apply(op, like.dtype(), array(y), arguments);
  return y;
}

Tensor reusable_gradient(const Backward& pass) {
  const Tensor& g = pass.grad();
  return is_exclusive(g) ? g : make_tensor(g.shape(), g.dtype());
}

Tensor compute_backward(Op op, const Backward& pass, Argument a, Argument b, Argument c) {
  Tensor result = reusable_gradient(pass);
  kernels::apply(op, result.dtype(), array(result), {array(pass.grad()), a, b, c});
  return result;
}

}  // namespace xgrad::detail
