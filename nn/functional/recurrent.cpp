#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/functional/recurrent.hpp>
#include <xgrad/nn/internal/cores.hpp>

namespace xgrad {

using namespace detail;

namespace {

Tensor batched(const Tensor& rows) { return rows.dim() == 2 ? rows : rows.unsqueeze(0); }

void check_cell(const char* op, std::int64_t gates, const Tensor& x, const Tensor& h, const Tensor& c,
                const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih, const Tensor& b_hh) {
  common_floating_dtype(op, x, {h, c, w_ih, w_hh, b_ih, b_hh});
  if (!h.defined() || !c.defined())
    fail("{}: the state {} is undefined: start from zeros", op, h.defined() ? "c" : "h");
  if (x.dim() < 1 || x.dim() > 2 || h.dim() != x.dim() || (x.dim() == 2 && x.size(0) != h.size(0)) || h.size(-1) == 0) {
    fail("{}: the input {} and the state {} are not [N, inputs] and [N, H], or the same without N", op, x.shape(),
         h.shape());
  }
  const auto check = [&](const char* name, const Tensor& given, const Shape& shape) {
    if (array(op, given).shape == shape) return;
    fail("{}: for the input {} and the state {}, {} must be {}, but is {}", op, x.shape(), h.shape(), name, shape,
         given.shape());
  };
  const std::int64_t rows = gates * h.size(-1);
  check("c", c, h.shape());
  check("w_ih", w_ih, {rows, x.size(-1)});
  check("w_hh", w_hh, {rows, h.size(-1)});
  if (b_ih.defined()) check("b_ih", b_ih, {rows});
  if (b_hh.defined()) check("b_hh", b_hh, {rows});
}

}  // namespace

nn::LSTMState nn::lstm_cell(const Tensor& x, const Tensor& h, const Tensor& c, const Tensor& w_ih, const Tensor& w_hh,
                            const Tensor& b_ih, const Tensor& b_hh) {
  check_cell("lstm_cell", 4, x, h, c, w_ih, w_hh, b_ih, b_hh);
  const Tensor bias = !b_ih.defined() ? b_hh : !b_hh.defined() ? b_ih : b_ih + b_hh;
  const Tensor states =
      lstm_sequence(batched(x).unsqueeze(0), batched(h), batched(c), w_ih, w_hh, bias, /*reverse=*/false);
  // Copies, so that a write into one does not count as a change of the other.
  return {states[0].view_as(h).clone(), states[1].view_as(c).clone()};
}

Tensor nn::gru_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih,
                    const Tensor& b_hh) {
  check_cell("gru_cell", 3, x, h, h, w_ih, w_hh, b_ih, b_hh);
  return gru_sequence(batched(x).unsqueeze(0), batched(h), w_ih, w_hh, b_ih, b_hh, /*reverse=*/false).view_as(h);
}

Tensor nn::rnn_tanh_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih,
                         const Tensor& b_hh) {
  check_cell("rnn_tanh_cell", 1, x, h, h, w_ih, w_hh, b_ih, b_hh);
  return tanh(linear(x, w_ih, b_ih) + linear(h, w_hh, b_hh));
}

Tensor nn::rnn_relu_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih,
                         const Tensor& b_hh) {
  check_cell("rnn_relu_cell", 1, x, h, h, w_ih, w_hh, b_ih, b_hh);
  return relu(linear(x, w_ih, b_ih) + linear(h, w_hh, b_hh));
}

bool detail::is_relu(const char* layer, const std::string& nonlinearity) {
  if (nonlinearity != "tanh" && nonlinearity != "relu")
    fail("{}: nonlinearity must be 'tanh' or 'relu', but is '{}'", layer, nonlinearity);
  return nonlinearity == "relu";
}

}  // namespace xgrad
