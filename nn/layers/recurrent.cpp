#include <algorithm>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/functional/dropout.hpp>
#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/recurrent.hpp>

namespace xgrad::detail {
namespace {

/// Applies `change` to each of the two states that is defined.
std::array<Tensor, 2> each_state(const Tensor& h, const Tensor& c, const auto& change) {
  return {h.defined() ? change(h) : h, c.defined() ? change(c) : c};
}

}  // namespace

Recurrent::Recurrent(Kind cell, std::int64_t input_size, std::int64_t hidden_size, const nn::RecurrentOptions& options)
    : input_size(input_size), hidden_size(hidden_size), options(options), cell_(cell) {
  const char* const layer = kind_name();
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
        shape.insert(0, cell == Kind::lstm ? 4 : cell == Kind::gru ? 3 : 1);
        const Tensor value = wanted ? draw_gates(shape, dtype) : Tensor();
        return &register_parameter(message("{}_l{}{}", name, depth, direction == 0 ? "" : "_reverse"), value);
      };
      weights_.push_back({add("weight_ih", {hidden_size, depth == 0 ? input_size : directions * hidden_size}, true),
                          add("weight_hh", {hidden_size, hidden_size}, true),
                          add("bias_ih", {hidden_size}, options.bias), add("bias_hh", {hidden_size}, options.bias)});
    }
  }
}

const char* Recurrent::kind_name() const { return cell_ == Kind::lstm ? "LSTM" : cell_ == Kind::gru ? "GRU" : "RNN"; }

void Recurrent::check_call(const Tensor& x, const Tensor& h_0, const Tensor& c_0, const Shape& state) const {
  if (const DType dtype = weights_.at(0).input->dtype(); x.dtype() != dtype) {
    fail("{}: the input is {}, but the weights are {}", kind_name(), x.dtype(), dtype);
  }
  if (cell_ == Kind::lstm && h_0.defined() != c_0.defined()) fail("LSTM: give both h_0 and c_0, or neither");
  for (const auto& [name, given] : {std::pair("h_0", h_0), std::pair("c_0", c_0)}) {
    if (!given.defined() || (given.shape() == state && given.dtype() == x.dtype())) continue;
    fail("{}: for the input {}, {} must be {} {}, but is {} {}", kind_name(), x.shape(), name, x.dtype(), state,
         given.dtype(), given.shape());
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
  if (cell_ == Kind::gru) {
    Tensor states = gru_sequence(x, h, *weights.input, *weights.hidden, bias, *weights.hidden_bias, reverse);
    h = states[reverse ? 0 : -1];
    return states;
  }
  std::vector<Tensor> steps =
      nn::linear(x, *weights.input, bias.defined() ? bias + *weights.hidden_bias : bias).unbind(0);
  for (std::int64_t i = 0; i < length; ++i) {
    Tensor& step = steps[reverse ? length - 1 - i : i];
    const Tensor sum = step + nn::linear(h, *weights.hidden);
    step = h = cell_ == Kind::relu ? relu(sum) : tanh(sum);
  }
  return stack(steps);
}

Recurrent::Segments Recurrent::sweep(const Weights& weights, Segments segments, bool reverse, Tensor& h,
                                     Tensor& c) const {
  for (std::size_t i = 0; i < segments.size(); ++i) {
    Tensor& segment = segments[reverse ? segments.size() - 1 - i : i];
    const std::int64_t alive = segment.size(1), others = h.size(0) - alive;
    if (others == 0) {
      segment = sweep(weights, segment, reverse, h, c);
      continue;
    }
    // The sequences that lack these steps keep their states.
    auto [own_h, own_c] = each_state(h, c, [&](const Tensor& state) { return state.narrow(0, 0, alive); });
    segment = sweep(weights, segment, reverse, own_h, own_c);
    h = cat({own_h, h.narrow(0, alive, others)});
    if (c.defined()) c = cat({own_c, c.narrow(0, alive, others)});
  }
  return segments;
}

nn::BasicLSTMOutput<Recurrent::Segments> Recurrent::run_layers(Segments segments, const Tensor& h_0,
                                                               const Tensor& c_0) const {
  const Tensor first =
      h_0.defined() ? h_0 : zeros({weights_.size(), segments[0].size(1), hidden_size}, {.dtype = segments[0].dtype()});
  std::vector<Tensor> h = first.unbind(0);
  std::vector<Tensor> c = cell_ != Kind::lstm ? std::vector<Tensor>(h.size()) : c_0.defined() ? c_0.unbind(0) : h;
  for (std::size_t i = 0; i < weights_.size(); ++i) {
    for (Tensor& segment : segments) segment = nn::dropout(segment, options.dropout, i > 0 && is_training());
    Segments outputs = sweep(weights_[i], segments, /*reverse=*/false, h[i], c[i]);
    if (options.bidirectional) {
      ++i;
      const Segments backward = sweep(weights_.at(i), segments, /*reverse=*/true, h[i], c[i]);
      for (std::size_t j = 0; j < outputs.size(); ++j) outputs[j] = cat({outputs[j], backward[j]}, 2);
    }
    segments = std::move(outputs);
  }
  return {std::move(segments), stack(h), cell_ == Kind::lstm ? stack(c) : Tensor()};
}

nn::LSTMOutput Recurrent::run(const Tensor& x, const Tensor& h_0, const Tensor& c_0) {
  const Call call(*this);
  const std::int64_t rank = array(kind_name(), x).dim();
  if ((rank != 2 && rank != 3) || x.size(-1) != input_size) {
    fail("{}: the input must be [{}, {}] or [L, {}], but is {}", kind_name(), options.batch_first ? "N, L" : "L, N",
         input_size, input_size, x.shape());
  }
  if (rank == 2) {
    check_call(x, h_0, c_0, {weights_.size(), hidden_size});
    const auto [h, c] = each_state(h_0, c_0, [](const Tensor& state) { return state.unsqueeze(1); });
    const auto result = run_layers({x.unsqueeze(1)}, h, c);
    const auto [h_n, c_n] = each_state(result.h_n, result.c_n, [](const Tensor& state) { return state.select(1, 0); });
    return {result.output[0].select(1, 0), h_n, c_n};
  }
  const auto swapped = [&](const Tensor& y) { return options.batch_first ? y.transpose(0, 1) : y; };
  check_call(x, h_0, c_0, {weights_.size(), x.size(options.batch_first ? 0 : 1), hidden_size});
  const auto result = run_layers({swapped(x)}, h_0, c_0);
  return {swapped(result.output[0]), result.h_n, result.c_n};
}

nn::BasicLSTMOutput<nn::PackedSequence> Recurrent::run(const nn::PackedSequence& x, const Tensor& h_0,
                                                       const Tensor& c_0) {
  const Call call(*this);
  check_packed(kind_name(), x);
  const auto& [rows, sizes, order, inverse] = x;
  if (rows.dim() != 2 || rows.size(1) != input_size) {
    fail("{}: packed data must be [steps, {}], but is {}", kind_name(), input_size, rows.shape());
  }
  check_call(rows, h_0, c_0, {weights_.size(), sizes[0], hidden_size});
  const auto reordered = [](const Tensor& h, const Tensor& c, const Tensor& index) {
    return each_state(h, c,
                      [&](const Tensor& state) { return index.defined() ? state.index_select(1, index) : state; });
  };
  // Until the next sequence ends, the steps are an ordinary batch.
  Segments segments;
  for (std::int64_t step = 0, row = 0; step < std::ssize(sizes);) {
    const std::int64_t batch = sizes[step], steps = std::ranges::count(sizes, batch);
    segments.push_back(rows.narrow(0, row, steps * batch).unflatten(0, {steps, batch}));
    step += steps;
    row += steps * batch;
  }
  const auto [h, c] = reordered(h_0, c_0, order);
  auto result = run_layers(std::move(segments), h, c);
  for (Tensor& segment : result.output) segment = segment.flatten(0, 1);
  const auto [h_n, c_n] = reordered(result.h_n, result.c_n, inverse);
  return {{cat(result.output), sizes, order, inverse}, h_n, c_n};
}

std::string Recurrent::extra_repr() const {
  return message("{}, {}", input_size, hidden_size) +
         (options.num_layers == 1 ? "" : message(", num_layers={}", options.num_layers)) +
         (options.bias ? "" : ", bias=False") + (options.batch_first ? ", batch_first=True" : "") +
         (options.dropout == 0 ? "" : ", dropout=" + python(options.dropout)) +
         (options.bidirectional ? ", bidirectional=True" : "");
}

nn::RNNOutput OneStateRecurrent::forward(const Tensor& x, const Tensor& h_0) {
  auto [output, h_n, unused] = run(x, h_0, {});
  return {std::move(output), std::move(h_n)};
}

nn::BasicRNNOutput<nn::PackedSequence> OneStateRecurrent::forward(const nn::PackedSequence& x, const Tensor& h_0) {
  auto [output, h_n, unused] = run(x, h_0, {});
  return {std::move(output), std::move(h_n)};
}

}  // namespace xgrad::detail

xgrad::nn::RNN::RNN(std::int64_t inputs, std::int64_t hidden, const RNNOptions& settings)
    : OneStateRecurrent(detail::is_relu("RNN", settings.nonlinearity) ? Kind::relu : Kind::tanh, inputs, hidden,
                        {settings.num_layers, settings.bias, settings.batch_first, settings.dropout,
                         settings.bidirectional, settings.dtype}) {}
