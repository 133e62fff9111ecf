#include <xgrad/autograd/internal/fused.hpp>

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

PoolVector<Tensor> prepare_inputs(TensorList inputs, bool contiguous, unsigned as_given) {
  PoolVector<Tensor> prepared;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor& x = inputs[i];
    const bool is_narrow = x.defined() && element_size(x.dtype()) == 2 && ((as_given >> i) & 1U) == 0;
    if (!is_narrow && (!x.defined() || !contiguous || x.is_contiguous())) continue;
    for (std::size_t j = prepared.size(); j < inputs.size(); ++j) prepared.push_back(inputs[j]);
    prepared[i] = is_narrow ? x.to(float32) : x.clone();
  }
  return prepared;
}

void backward_through(Backward& pass, std::size_t count, const std::function<Tensor(TensorList)>& composite) {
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
