#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/functional/dropout.hpp>
#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/recurrent.hpp>

namespace xgrad::detail {
namespace {

/// A state of the given shape, with a batch dimension whether or not the input had one.
Tensor initial_state(const char* layer, const char* name, const Tensor& given, Shape shape, const Tensor& x) {
  if (!given.defined()) return zeros(shape, {.dtype = x.dtype()});
  if (x.dim() == 2) shape.erase(1);
  if (given.shape() != shape || given.dtype() != x.dtype()) {
    fail("{}: for the input {}, {} must be {} {}, but is {} {}", layer, x.shape(), name, x.dtype(), shape,
         given.dtype(), given.shape());
  }
  return x.dim() == 2 ? given.unsqueeze(1) : given;
}

}  // namespace

Recurrent::Recurrent(Kind cell, std::int64_t input_size, std::int64_t hidden_size, const nn::RecurrentOptions& options)
    : input_size(input_size), hidden_size(hidden_size), options(options), cell_(cell) {
  const char* const layer = cell == Kind::lstm ? "LSTM" : "GRU";
  at_least(layer, "input_size", input_size, 1);
  at_least(layer, "hidden_size", hidden_size, 1);
  // Each layer is small, so nothing else would stop an absurd number of them before the memory is full.
  within(layer, "num_layers", options.num_layers, 1, 4096);
  probability(layer, "dropout", options.dropout);
  const DType dtype = weight_dtype(layer, options.dtype);
  const std::int64_t directions = options.bidirectional ? 2 : 1;

  for (std::int64_t depth = 0; depth < options.num_layers; ++depth) {
    for (std::int64_t direction = 0; direction < directions; ++direction) {
      const auto add = [&](const char* name, Shape shape, bool wanted) {
        shape.insert(0, cell == Kind::lstm ? 4 : 3);
        const Tensor value = wanted ? draw_gates(shape, dtype) : Tensor();
        return &register_parameter(message("{}_l{}{}", name, depth, direction == 0 ? "" : "_reverse"), value);
      };
      weights_.push_back({add("weight_ih", {hidden_size, depth == 0 ? input_size : directions * hidden_size}, true),
                          add("weight_hh", {hidden_size, hidden_size}, true),
                          add("bias_ih", {hidden_size}, options.bias), add("bias_hh", {hidden_size}, options.bias)});
    }
  }
}

Tensor Recurrent::sweep(const Weights& weights, const Tensor& x, bool reverse, Tensor& h, Tensor& c) const {
  const std::int64_t length = x.size(0);
  const Tensor& bias = *weights.input_bias;
  if (length == 0) return nn::linear(x, *weights.input, bias).narrow(2, 0, hidden_size);
  if (cell_ == Kind::lstm) {
    const Tensor states = lstm_sequence(x, h, c, *weights.input, *weights.hidden,
                                        bias.defined() ? bias + *weights.hidden_bias : bias, reverse);
    h = states[reverse ? 0 : length - 1];
    c = states[length];
    return states.narrow(0, 0, length);
  }
  Tensor states = gru_sequence(x, h, *weights.input, *weights.hidden, bias, *weights.hidden_bias, reverse);
  h = states[reverse ? 0 : -1];
  return states;
}

std::array<Tensor, 3> Recurrent::run(const Tensor& x, const Tensor& h_0, const Tensor& c_0) {
  const Call call(*this);
  const bool lstm = cell_ == Kind::lstm;
  const char* const layer = lstm ? "LSTM" : "GRU";
  const std::int64_t rank = array(layer, x).dim();
  if ((rank != 2 && rank != 3) || x.size(-1) != input_size) {
    fail("{}: the input must be [{}, {}] or [L, {}], but is {}", layer, options.batch_first ? "N, L" : "L, N",
         input_size, input_size, x.shape());
  }
  if (const DType dtype = weights_.at(0).input->dtype(); x.dtype() != dtype) {
    fail("{}: the input is {}, but the weights are {}", layer, x.dtype(), dtype);
  }
  if (lstm && h_0.defined() != c_0.defined()) fail("LSTM: give both h_0 and c_0, or neither");
  Tensor sequence = rank == 2 ? x.unsqueeze(1) : x;
  if (rank == 3 && options.batch_first) sequence = x.transpose(0, 1);
  const Shape state_shape{weights_.size(), sequence.size(1), hidden_size};
  std::vector<Tensor> h = initial_state(layer, "h_0", h_0, state_shape, x).unbind(0);
  std::vector<Tensor> c = lstm ? initial_state(layer, "c_0", c_0, state_shape, x).unbind(0) : h;

  for (std::size_t i = 0; i < weights_.size(); ++i) {
    if (i > 0) sequence = nn::dropout(sequence, options.dropout, is_training());
    const Tensor onward = sweep(weights_[i], sequence, /*reverse=*/false, h[i], c[i]);
    if (options.bidirectional) ++i;
    sequence = options.bidirectional ? cat({onward, sweep(weights_.at(i), sequence, /*reverse=*/true, h[i], c[i])}, 2)
                                     : onward;
  }

  const auto as_given = [rank](const Tensor& y) { return rank == 2 ? y.select(1, 0) : y; };
  return {rank == 3 && options.batch_first ? sequence.transpose(0, 1) : as_given(sequence), as_given(stack(h)),
          lstm ? as_given(stack(c)) : Tensor()};
}

std::string Recurrent::extra_repr() const {
  return message("{}, {}", input_size, hidden_size) +
         (options.num_layers == 1 ? "" : message(", num_layers={}", options.num_layers)) +
         (options.bias ? "" : ", bias=False") + (options.batch_first ? ", batch_first=True" : "") +
         (options.dropout == 0 ? "" : ", dropout=" + python(options.dropout)) +
         (options.bidirectional ? ", bidirectional=True" : "");
}

}  // namespace xgrad::detail

namespace xgrad::nn {

LSTMOutput LSTM::forward(const Tensor& x, const Tensor& h_0, const Tensor& c_0) {
  auto [output, h_n, c_n] = run(x, h_0, c_0);
  return {std::move(output), std::move(h_n), std::move(c_n)};
}

GRUOutput GRU::forward(const Tensor& x, const Tensor& h_0) {
  auto [output, h_n, unused] = run(x, h_0, {});
  return {std::move(output), std::move(h_n)};
}

}  // namespace xgrad::nn
