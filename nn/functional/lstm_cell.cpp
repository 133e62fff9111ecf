#include <xgrad/nn/internal/fused.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

Tensor composite_lstm_cell(const std::vector<Tensor>& inputs) {
  const std::vector<Tensor> gate = inputs[0].chunk(4, 1);
  const Tensor c = sigmoid(gate[1]) * inputs[1] + sigmoid(gate[0]) * tanh(gate[2]);
  return stack({sigmoid(gate[3]) * tanh(c), c});
}

/// Calls `body(kernels, offset, size)` for each sample's row of the cell state.
template <class Body>
void for_cells(const Tensor& c, const Body& body) {
  const std::int64_t size = c.shape()[1];
  visit_real(c.dtype(), [&]<class T>() {
    parallel_for(c.shape()[0], grain_for(16 * size), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) body(elementwise_kernels.of<T>(), i * size, size);
    });
  });
}

void lstm_cell_backward(Backward& pass) {
  if (is_grad_enabled()) return backward_through(pass, 2, composite_lstm_cell);
  const Tensor gates = pass.saved(0);
  const Tensor c = pass.saved(1);
  const Tensor g = pass.grad().contiguous();
  Tensor d_gates = make_tensor(gates.shape(), gates.dtype());
  Tensor d_c = make_tensor(c.shape(), c.dtype());
  for_cells(c, [&]<class T>(const ElementwiseKernels<T>& kernels, std::int64_t at, std::int64_t size) {
    const T* incoming = array(g).as<T>() + at;
    kernels.lstm_backward(array(d_gates).as<T>() + 4 * at, array(d_c).as<T>() + at, incoming, incoming + c.numel(),
                          array(gates).as<T>() + 4 * at, array(c).as<T>() + at, size);
  });
  pass.give(0, std::move(d_gates));
  pass.give(1, std::move(d_c));
}

}  // namespace

Tensor lstm_cell(const Tensor& gates, const Tensor& c) {
  const Timed timed("lstm_cell");
  const DType dtype = common_floating_dtype("LSTM", gates, {c});
  if (!has_kernels(dtype)) return lstm_cell(gates.to(float32), c.to(float32)).to(dtype);
  if (!gates.is_contiguous() || !c.is_contiguous()) return lstm_cell(gates.contiguous(), c.contiguous());
  Tensor y = make_tensor(Shape{2, c.shape()[0], c.shape()[1]}, dtype);
  for_cells(c, [&]<class T>(const ElementwiseKernels<T>& kernels, std::int64_t at, std::int64_t size) {
    T* out = array(y).as<T>() + at;
    kernels.lstm(out, out + c.numel(), array(gates).as<T>() + 4 * at, array(c).as<T>() + at, size);
  });
  record("lstm_cell", y, {gates, c}, {gates, c}, [](Backward& pass) { lstm_cell_backward(pass); });
  return y;
}

}  // namespace xgrad::detail
