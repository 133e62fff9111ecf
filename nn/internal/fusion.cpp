#include <xgrad/autograd/grad.hpp>
#include <xgrad/nn/internal/fusion.hpp>

namespace xgrad::detail {

DType common_floating_dtype(const char* op, const Tensor& x, TensorList others) {
  const DType dtype = array(op, x).dtype;
  if (!is_floating_point(dtype)) fail("{}: expected a floating-point input, but it is {}", op, dtype);
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (others[i].defined() && others[i].dtype() != dtype) {
      fail("{}: the dtypes {} and {} differ: convert one with to()", op, dtype, others[i].dtype());
    }
  }
  return dtype;
}

void backward_through(Backward& pass, std::size_t count,
                      const std::function<Tensor(const std::vector<Tensor>&)>& composite) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> wanted;
  for (std::size_t i = 0; i < count; ++i) {
    inputs.push_back(pass.saved(i));
    // A view of its own, or an input that is also another, or comes from another, would be counted twice.
    if (pass.needs(i)) wanted.push_back(inputs[i] = inputs[i].view(inputs[i].shape()));
  }
  const std::vector<Tensor> gradients =
      grad(composite(inputs), wanted, {.grad_outputs = {pass.grad()}, .create_graph = true, .materialize_grads = true});
  for (std::size_t i = 0, next = 0; i < count; ++i) {
    if (pass.needs(i)) pass.give(i, gradients[next++]);
  }
}

}  // namespace xgrad::detail
