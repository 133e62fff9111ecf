#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/cells.hpp>

namespace xgrad::detail {

Cell::Cell(const char* layer, std::int64_t gates, std::int64_t inputs, std::int64_t hidden,
           const nn::CellOptions& options)
    : input_size(at_least(layer, "input_size", inputs, 1)), hidden_size(at_least(layer, "hidden_size", hidden, 1)) {
  const DType dtype = weight_dtype(layer, options.dtype);
  const auto add = [&](const char* name, Tensor& member, const Shape& shape, bool wanted) {
    if (wanted) member = draw_gates(shape, dtype);
    ModuleTree::add_member(*this, name, member);
  };
  add("weight_ih", weight_ih, {gates, hidden, inputs}, true);
  add("weight_hh", weight_hh, {gates, hidden, hidden}, true);
  add("bias_ih", bias_ih, {gates, hidden}, options.bias);
  add("bias_hh", bias_hh, {gates, hidden}, options.bias);
}

Tensor Cell::zero_state(const Tensor& x) const {
  return zeros(x.dim() == 2 ? Shape{x.size(0), hidden_size} : Shape{hidden_size}, {.dtype = x.dtype()});
}

std::string Cell::extra_repr() const {
  return message("{}, {}{}", input_size, hidden_size, bias_ih.defined() ? "" : ", bias=False");
}

}  // namespace xgrad::detail

namespace xgrad::nn {
namespace {

/// Checks the nonlinearity before any weight is drawn.
CellOptions checked(const RNNCellOptions& options) {
  detail::is_relu("RNNCell", options.nonlinearity);
  return {options.bias, options.dtype};
}

}  // namespace

LSTMState LSTMCell::forward(const Tensor& x, const Tensor& h, const Tensor& c) {
  const detail::Call call(*this);
  if (h.defined() != c.defined()) detail::fail("LSTMCell: give both h and c, or neither");
  const Tensor first = h.defined() ? h : zero_state(x);
  return lstm_cell(x, first, c.defined() ? c : first, weight_ih, weight_hh, bias_ih, bias_hh);
}

Tensor GRUCell::forward(const Tensor& x, const Tensor& h) {
  const detail::Call call(*this);
  return gru_cell(x, h.defined() ? h : zero_state(x), weight_ih, weight_hh, bias_ih, bias_hh);
}

RNNCell::RNNCell(std::int64_t inputs, std::int64_t hidden, const RNNCellOptions& options)
    : Cell("RNNCell", 1, inputs, hidden, checked(options)), is_relu_(options.nonlinearity == "relu") {}

Tensor RNNCell::forward(const Tensor& x, const Tensor& h) {
  const detail::Call call(*this);
  return (is_relu_ ? rnn_relu_cell : rnn_tanh_cell)(x, h.defined() ? h : zero_state(x), weight_ih, weight_hh, bias_ih,
                                                    bias_hh);
}

}  // namespace xgrad::nn
