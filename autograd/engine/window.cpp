#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/window.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::detail {
namespace {

Array allocate(const ViewLayout& layout, DType dtype) {
  return {Array({span(layout.shape, layout.strides)}, dtype), layout.shape, layout.strides};
}

}  // namespace

Window Window::of(const Array& view, const Array& base) {
  return {{base.shape, base.contiguous ? contiguous_strides(base.shape) : base.strides},
          {view.shape, view.strides, offset_in(base, view)}};
}

Tensor Window::take(const Tensor& x) const {
  Array memory = array(x);
  if (memory.strides != whole.strides) {
    memory = allocate(whole, x.dtype());
    copy(memory, array(x));
  }
  Tensor y = make_tensor(in(memory));
  record("as_strided", y, {x}, {}, [window = *this](Backward& pass) { window.backward(pass); });
  return y;
}

Tensor Window::spread(const Tensor& x) const {
  Tensor y = make_tensor(allocate(whole, x.dtype()));
  fill(array(y), 0);
  kernels::accumulate(in(array(y)), array(x));
  record("as_strided_backward", y, {x}, {},
         [window = *this](Backward& pass) { pass.give(0, window.take(pass.grad())); });
  return y;
}

void Window::backward(Backward& pass, std::size_t input) const {
  if (is_grad_enabled() || !is_plain()) return pass.give(input, spread(pass.grad()));
  // Slices of one tensor all add into one buffer, so a loop over them takes linear time.
  kernels::accumulate(in(array(gradient_buffer(pass, input))), array(pass.grad()));
}

}  // namespace xgrad::detail
