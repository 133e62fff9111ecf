#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// Along the last dimension.
struct Softmax {
  bool logarithm;

  FusedResult forward(TensorList in) const {
    const Tensor y = make_tensor(in[0].shape(), in[0].dtype());
    kernels::softmax(array(y), array(in[0]), logarithm);
    return {y, {y}};
  }

  void backward(Backward& pass) const {
    const Tensor y = pass.saved(0);
    const Tensor& g = pass.grad();
    if (is_grad_enabled())
      return pass.give(0, logarithm ? g - exp(y) * g.sum(-1, true) : y * (g - (g * y).sum(-1, true)));
    Tensor d_x = reusable_gradient(pass);
    kernels::softmax_backward(array(d_x), array(g), array(y), logarithm);
    pass.give(0, std::move(d_x));
  }
};

Tensor normalise(const char* op, const Tensor& x, std::int64_t dim, bool logarithm) {
  if (!is_floating_point(array(op, x).dtype)) fail("{}: expected a floating-point tensor, but it is {}", op, x.dtype());
  if (wrap_dim(op, dim, x.dim()) >= x.dim() - 1) return fused(op, Softmax{logarithm}, {x});
  const OpScope scope(op);
  return fused(op, Softmax{logarithm}, {x.transpose(dim, -1)}).transpose(dim, -1).contiguous();
}

}  // namespace

Tensor softmax(const Tensor& x, std::int64_t dim) { return normalise("softmax", x, dim, false); }
Tensor log_softmax(const Tensor& x, std::int64_t dim) { return normalise("log_softmax", x, dim, true); }

}  // namespace xgrad
