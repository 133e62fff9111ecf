#pragma once

#include <xgrad/nn/functional/packed.hpp>
#include <xgrad/nn/module.hpp>

// Recurrent networks. The input is [L, N, input_size], [N, L, input_size] with `batch_first`, or [L, input_size]. The
// output has the same layout, with `directions * hidden_size` features. A state is [num_layers * directions, N,
// hidden_size], without N if the input has none; left out, it is zero. A `PackedSequence` gives a packed output, and
// each sequence's state after its own last step.

namespace xgrad::nn {

/// The keyword arguments of `LSTM` and `GRU`.
struct RecurrentOptions {
  std::int64_t num_layers = 1;
  bool bias = true;
  bool batch_first = false;
  /// Applied between layers, in training.
  double dropout = 0;
  bool bidirectional = false;
  std::optional<DType> dtype{};
};

/// The keyword arguments of `RNN`.
struct RNNOptions {
  std::int64_t num_layers = 1;
  /// "tanh" or "relu".
  std::string nonlinearity = "tanh";
  bool bias = true;
  bool batch_first = false;
  double dropout = 0;
  bool bidirectional = false;
  std::optional<DType> dtype{};
};

/// `auto [output, h_n, c_n] = lstm(x);`
template <class Sequence>
struct BasicLSTMOutput {
  Sequence output;
  Tensor h_n;
  Tensor c_n;
};
using LSTMOutput = BasicLSTMOutput<Tensor>;

/// `auto [output, h_n] = rnn(x);`, and the same for a `GRU`.
template <class Sequence>
struct BasicRNNOutput {
  Sequence output;
  Tensor h_n;
};
using RNNOutput = BasicRNNOutput<Tensor>;
using GRUOutput = RNNOutput;

}  // namespace xgrad::nn

namespace xgrad::detail {

/// The weights of a recurrent network, under names such as "weight_ih_l0", and its walk over layers and time.
class Recurrent : public nn::Module {
 public:
  std::string extra_repr() const override;

  std::int64_t input_size;
  std::int64_t hidden_size;
  nn::RecurrentOptions options;

 protected:
  enum class Kind : std::uint8_t { lstm, gru, tanh, relu };
  Recurrent(Kind cell, std::int64_t input_size, std::int64_t hidden_size, const nn::RecurrentOptions& options);
  /// Only an LSTM has a `c`.
  nn::LSTMOutput run(const Tensor& x, const Tensor& h_0, const Tensor& c_0);
  nn::BasicLSTMOutput<nn::PackedSequence> run(const nn::PackedSequence& x, const Tensor& h_0, const Tensor& c_0);

 private:
  /// One direction of one layer.
  struct Weights {
    const Tensor* input;
    const Tensor* hidden;
    const Tensor* input_bias;
    const Tensor* hidden_bias;
  };
  /// Runs of steps in order, each [steps, N, features] with no larger an N than the one before.
  using Segments = std::vector<Tensor>;
  const char* kind_name() const;
  void check_call(const Tensor& x, const Tensor& h_0, const Tensor& c_0, const Shape& state) const;
  Tensor sweep(const Weights& weights, const Tensor& x, bool reverse, Tensor& h, Tensor& c) const;
  Segments sweep(const Weights& weights, Segments segments, bool reverse, Tensor& h, Tensor& c) const;
  nn::BasicLSTMOutput<Segments> run_layers(Segments segments, const Tensor& h_0, const Tensor& c_0) const;

  Kind cell_;
  std::vector<Weights> weights_;
};

/// A network whose state is `h` alone.
class OneStateRecurrent : public Recurrent {
 public:
  nn::RNNOutput forward(const Tensor& x, const Tensor& h_0 = {});
  nn::BasicRNNOutput<nn::PackedSequence> forward(const nn::PackedSequence& x, const Tensor& h_0 = {});
  nn::RNNOutput operator()(const Tensor& x, const Tensor& h_0 = {}) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, h_0); });
  }
  auto operator()(const nn::PackedSequence& x, const Tensor& h_0 = {}) { return forward(x, h_0); }

 protected:
  using Recurrent::Recurrent;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// Long short-term memory (Hochreiter and Schmidhuber, 1997), with the gates in the order i, f, g, o.
class LSTM : public detail::Recurrent {
 public:
  LSTM(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& settings = {})
      : Recurrent(Kind::lstm, inputs, hidden, settings) {}
  LSTMOutput forward(const Tensor& x, const Tensor& h_0 = {}, const Tensor& c_0 = {}) { return run(x, h_0, c_0); }
  auto forward(const PackedSequence& x, const Tensor& h_0 = {}, const Tensor& c_0 = {}) { return run(x, h_0, c_0); }
  LSTMOutput operator()(const Tensor& x, const Tensor& h_0 = {}, const Tensor& c_0 = {}) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, h_0, c_0); });
  }
  auto operator()(const PackedSequence& x, const Tensor& h_0 = {}, const Tensor& c_0 = {}) { return run(x, h_0, c_0); }
};

/// The gated recurrent unit (Cho et al., 2014) in PyTorch's form, with the gates in the order r, z, n.
class GRU : public detail::OneStateRecurrent {
 public:
  GRU(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& settings = {})
      : OneStateRecurrent(Kind::gru, inputs, hidden, settings) {}
};

/// Elman's network, whose step is `rnn_tanh_cell` or `rnn_relu_cell`.
class RNN : public detail::OneStateRecurrent {
 public:
  RNN(std::int64_t inputs, std::int64_t hidden, const RNNOptions& settings = {});
};

}  // namespace xgrad::nn
