// A recurrent layer's whole sequence as one op.

#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::detail {
namespace {

/// The state before each step. It is a copy, so the caller may write into the result.
Tensor states_before(const Tensor& initial, const Tensor& after, bool reverse) {
  const Tensor first = initial.detach().unsqueeze(0);
  const Tensor others = after.narrow(0, reverse ? 1 : 0, after.size(0) - 1);
  return reverse ? cat({others, first}) : cat({first, others});
}

/// The input's part of every step's gates, as one large product outside the graph.
Tensor from_input(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const NoGradGuard no_grad;
  return nn::linear(x, weight, bias);
}

struct LstmSequence {
  /// The inputs, and after them what else it saves.
  enum Saved : std::uint8_t { x, h, c, w_ih, w_hh, bias, gates, cells, states };
  bool reverse;

  FusedResult forward(TensorList in) const {
    const std::int64_t length = in[x].size(0), batch = in[h].size(0), size = in[h].size(1);
    Tensor sums = from_input(in[x], in[w_ih], in[bias]);
    Tensor memory = make_tensor(Shape{length, batch, size}, sums.dtype());
    Tensor output = make_tensor(Shape{length + 1, batch, size}, sums.dtype());
    kernels::lstm(array(output), array(memory), array(sums), array(in[h]), array(in[c]), array(in[w_hh]), reverse);
    Tensor earlier = is_grad_enabled() && is_tracked(in[w_hh])
                         ? states_before(in[h], output.narrow(0, 0, length), reverse)
                         : Tensor();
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

struct GruSequence {
  enum Saved : std::uint8_t { x, h, w_ih, w_hh, b_ih, b_hh, gates, from_state, states };
  bool reverse;

  FusedResult forward(TensorList in) const {
    Tensor sums = from_input(in[x], in[w_ih], in[b_ih]);
    Tensor state_sums = empty_like(sums);
    Tensor output = make_tensor(Shape{in[x].size(0), in[h].size(0), in[h].size(1)}, sums.dtype());
    kernels::gru(array(output), array(state_sums), array(sums), array(in[h]), array(in[w_hh]), array_or_none(in[b_hh]),
                 reverse);
    Tensor earlier = is_grad_enabled() ? states_before(in[h], output, reverse) : Tensor();
    return {std::move(output), {std::move(sums), std::move(state_sums), std::move(earlier)}};
  }

  void backward(Backward& pass) const {
    const Tensor d_gates = empty_like(pass.saved(gates));
    const Tensor d_from_state = empty_like(d_gates);
    Tensor d_h = pass.grad()[reverse ? 0 : -1].clone();
    kernels::gru_backward(array(d_gates), array(d_from_state), array(d_h), array(pass.grad()), array(pass.saved(gates)),
                          array(pass.saved(from_state)), array(pass.saved(states)), array(pass.saved(w_hh)), reverse);
    pass.give(h, std::move(d_h));
    if (pass.needs(w_hh)) give_product(pass, w_hh, d_from_state, pass.saved(states), /*transpose_a=*/true);
    pass.give(b_hh, d_from_state);
    if (pass.needs(w_ih)) give_product(pass, w_ih, d_gates, pass.saved(x), /*transpose_a=*/true);
    pass.give(b_ih, d_gates);
    if (pass.needs(x)) give_product(pass, x, d_gates, pass.saved(w_ih), /*transpose_a=*/false);
  }

  Tensor composite(TensorList in) const {
    std::vector<Tensor> steps = nn::linear(in[x], in[w_ih], in[b_ih]).unbind(0);
    Tensor hidden = in[h];
    for (std::size_t i = 0; i < steps.size(); ++i) {
      Tensor& step = steps[reverse ? steps.size() - 1 - i : i];
      const std::vector<Tensor> a = step.chunk(3, 1), b = nn::linear(hidden, in[w_hh], in[b_hh]).chunk(3, 1);
      step = hidden = lerp(tanh(a[2] + sigmoid(a[0] + b[0]) * b[2]), hidden, sigmoid(a[1] + b[1]));
    }
    return stack(steps);
  }
};

}  // namespace

Tensor gru_sequence(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih,
                    const Tensor& b_hh, bool reverse) {
  common_floating_dtype("GRU", x, {h, w_ih, w_hh, b_ih, b_hh});
  return fused("gru", GruSequence{reverse}, {x, h, w_ih, w_hh, b_ih, b_hh});
}

Tensor lstm_sequence(const Tensor& x, const Tensor& h, const Tensor& c, const Tensor& w_ih, const Tensor& w_hh,
                     const Tensor& bias, bool reverse) {
  common_floating_dtype("LSTM", x, {h, c, w_ih, w_hh, bias});
  return fused("lstm", LstmSequence{reverse}, {x, h, c, w_ih, w_hh, bias});
}

}  // namespace xgrad::detail
