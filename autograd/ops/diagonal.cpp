// Ops that make or read a diagonal.

#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

Tensor diag_embed(const Tensor& x, std::int64_t offset, std::int64_t dim1, std::int64_t dim2) {
  const char* op = "diag_embed";
  const OpScope scope(op);
  Shape shape = array(op, x).shape;
  if (shape.empty()) fail("{}: the input is a scalar, and has no dimension to put on a diagonal", op);
  if (offset < -INT32_MAX || offset > INT32_MAX) fail("{}: the offset {} is too large", op, offset);
  dim1 = wrap_dim(op, dim1, x.dim() + 1);
  dim2 = wrap_dim(op, dim2, x.dim() + 1);
  if (dim1 == dim2) fail("{}: both dimensions are {}", op, dim1);
  shape.erase(x.dim() - 1);
  for (const std::int64_t dim : {std::min(dim1, dim2), std::max(dim1, dim2)})
    shape.insert(dim, x.size(-1) + std::abs(offset));
  Tensor y = zeros(shape, {.dtype = x.dtype()});
  copy(array(y.diagonal(offset, dim1, dim2)), array(x));
  record(op, y, {x}, {}, [=](Backward& pass) { pass.give(0, pass.grad().diagonal(offset, dim1, dim2)); });
  return y;
}

Tensor diag(const Tensor& x, std::int64_t diagonal) {
  if (array("diag", x).dim() == 1) return diag_embed(x, diagonal);
  if (x.dim() != 2) fail("diag: expected a vector or a matrix, but the shape is {}", x.shape());
  return x.diagonal(diagonal).clone();
}

Tensor trace(const Tensor& x) {
  if (array("trace", x).dim() != 2) fail("trace: expected a matrix, but the shape is {}", x.shape());
  return x.diagonal().sum();
}

}  // namespace xgrad
