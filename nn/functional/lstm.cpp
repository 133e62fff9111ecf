// An LSTM's whole sequence as one op.

#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::detail {
namespace {

struct LstmSequence {
  /// The inputs, and after them what else it saves.
  enum Saved : std::uint8_t { x, h, c, w_ih, w_hh, bias, gates, cells, states };
  bool reverse;

  FusedResult forward(TensorList in) const {
    const std::int64_t length = in[x].size(0), batch = in[h].size(0), size = in[h].size(1);
    Tensor sums = nn::linear(in[x].detach(), in[w_ih].detach(), in[bias].defined() ? in[bias].detach() : no_tensor);
    Tensor memory = make_tensor(Shape{length, batch, size}, sums.dtype());
    Tensor output = make_tensor(Shape{length + 1, batch, size}, sums.dtype());
    kernels::lstm(array(output), array(memory), array(sums), array(in[h]), array(in[c]), array(in[w_hh]), reverse);
    // The state before each step. It is a copy, so the caller may write into the result.
    Tensor earlier;
    if (is_grad_enabled() && is_tracked(in[w_hh])) {
      const Tensor first = in[h].detach().unsqueeze(0), others = output.narrow(0, reverse ? 1 : 0, length - 1);
      earlier = reverse ? cat({others, first}) : cat({first, others});
    }
    return {std::move(output), {std::move(sums), std::move(memory), std::move(earlier)}};
  }

  void backward(Backward& pass) const {
    const Tensor& g = pass.grad();
    const Tensor d_gates = empty_like(pass.saved(gates));
    Tensor d_h = g[reverse ? 0 : -2].clone();
    Tensor d_c = g[-1].clone();
    kernels::lstm_backward(array(d_gates), array(d_h), array(d_c), array(g), array(pass.saved(cells)),
                           array(pass.saved(gates)), array(pass.saved(c)), array(pass.saved(w_hh)), reverse);
    pass.give(h, std::move(d_h));
    pass.give(c, std::move(d_c));
    if (pass.needs(w_hh)) give_product(pass, w_hh, d_gates, pass.saved(states), /*transpose_a=*/true);
    if (pass.needs(w_ih)) give_product(pass, w_ih, d_gates, pass.saved(x), /*transpose_a=*/true);
    pass.give(bias, d_gates);
    if (pass.needs(x)) give_product(pass, x, d_gates, pass.saved(w_ih), /*transpose_a=*/false);
  }

  Tensor composite(TensorList in) const {
    std::vector<Tensor> steps = nn::linear(in[x], in[w_ih], in[bias]).unbind(0);
    Tensor hidden = in[h];
    Tensor cell = in[c];
    for (std::size_t i = 0; i < steps.size(); ++i) {
      Tensor& step = steps[reverse ? steps.size() - 1 - i : i];
      const std::vector<Tensor> gate = (step + nn::linear(hidden, in[w_hh])).chunk(4, 1);
      cell = sigmoid(gate[1]) * cell + sigmoid(gate[0]) * tanh(gate[2]);
      step = hidden = sigmoid(gate[3]) * tanh(cell);
    }
    steps.push_back(cell);
    return stack(steps);
  }
};

}  // namespace

Tensor lstm_sequence(const Tensor& x, const Tensor& h, const Tensor& c, const Tensor& w_ih, const Tensor& w_hh,
                     const Tensor& bias, bool reverse) {
  common_floating_dtype("LSTM", x, {h, c, w_ih, w_hh, bias});
  return fused("lstm", LstmSequence{reverse}, {x, h, c, w_ih, w_hh, bias});
}

}  // namespace xgrad::detail
