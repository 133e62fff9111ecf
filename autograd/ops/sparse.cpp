#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/sparse.hpp>
#include <xgrad/tensor/internal/locks.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

namespace xgrad::detail {

Tensor take_sparse(const char* op, const Tensor& weight, const Array& positions) {
  const Slices slices{{0, 1}, positions};
  if (!is_grad_enabled() || !weight.requires_grad() || !weight.is_leaf() || weight.numel() == 0) {
    return take(op, weight, slices);
  }
  Tensor y = take(op, weight.detach(), slices);
  const std::lock_guard lock(mutex_of(Shared::gradients));
  hooks_of(impl(weight));
  record(op, y, {weight}, {}, [op, slices, hooks = impl(weight).hooks](Backward& pass) {
    const Shape& shape = input_shape(pass, 0);
    const Tensor& g = pass.grad();
    if (is_grad_enabled()) return pass.give(0, put_sum(op, zeros(shape, {.dtype = g.dtype()}), slices, g));
    replay::give_up_if_recording("makes a sparse gradient");
    if (!has_gradient(pass, 0)) pass.give(0, make_tensor(sparse_zeros(shape, g.dtype(), hooks->spare_gradients)));
    kernels::add_rows(array(gradient_buffer(pass, 0)), array(g), slices.positions);
  });
  return y;
}

}  // namespace xgrad::detail
