#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// Calls `body(kernels, offset, length)` for each row of a contiguous array.
template <class Body>
void for_rows(const Array& x, const Body& body) {
  if (x.numel == 0) return;
  const std::int64_t length = x.dim() > 0 ? x.shape[-1] : 1;
  visit_real(x.dtype, [&]<class T>() {
    const ReduceKernels<T>& kernels = reduce_kernels.of<T>();
    parallel_for(x.numel / length, grain_for(4 * length), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t row = begin; row < end; ++row) body(kernels, row * length, length);
    });
  });
}

void softmax_backward(Backward& pass, bool logarithm) {
  const Tensor y = pass.saved(0);
  if (is_grad_enabled()) {
    const Tensor& g = pass.grad();
    return pass.give(0, logarithm ? g - exp(y) * g.sum(-1, true) : y * (g - (g * y).sum(-1, true)));
  }
  Tensor result = reusable_gradient(pass);
  const Array g = dense(array(pass.grad()), y.dtype());
  const Array& out = array(result);
  for_rows(g, [&]<class T>(const ReduceKernels<T>& kernels, std::int64_t at, std::int64_t length) {
    const T* row = array(y).as<T>() + at;
    logarithm ? kernels.log_softmax_backward(out.as<T>() + at, g.as<T>() + at, row, length)
              : kernels.softmax_backward(out.as<T>() + at, g.as<T>() + at, row, length, 1);
  });
  pass.give(0, std::move(result));
}

Tensor normalise(const char* op, const Tensor& x, std::int64_t dim, bool logarithm) {
  const OpScope scope(op);
  const DType dtype = array(op, x).dtype;
  if (!is_floating_point(dtype)) fail("{}: expected a floating-point tensor, but it is {}", op, dtype);
  if (dtype != compute_type(dtype)) return normalise(op, x.to(float32), dim, logarithm).to(dtype);
  if (wrap_dim(op, dim, x.dim()) < x.dim() - 1) {
    return normalise(op, x.transpose(dim, -1), -1, logarithm).transpose(dim, -1).contiguous();
  }
  const Array in = dense(array(x), dtype);
  Tensor y = make_tensor(x.shape(), dtype);
  const Array& out = array(y);
  for_rows(in, [&]<class T>(const ReduceKernels<T>& kernels, std::int64_t at, std::int64_t length) {
    if (logarithm) {
      kernels.log_softmax(out.as<T>() + at, in.as<T>() + at, length);
    } else {
      kernels.softmax(out.as<T>() + at, in.as<T>() + at, length);
    }
  });
  record(op, y, {x}, {y}, [logarithm](Backward& pass) { softmax_backward(pass, logarithm); });
  return y;
}

}  // namespace

Tensor softmax(const Tensor& x, std::int64_t dim) { return normalise("softmax", x, dim, false); }
Tensor log_softmax(const Tensor& x, std::int64_t dim) { return normalise("log_softmax", x, dim, true); }

}  // namespace xgrad
