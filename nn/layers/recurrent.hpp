#pragma once

#include <xgrad/nn/module.hpp>

// Recurrent networks. The input is [L, N, input_size], [N, L, input_size] with `batch_first`, or [L, input_size]. The
// output has the same layout, with `directions * hidden_size` features. A state is [num_layers * directions, N,
// hidden_size], without N if the input has none; left out, it is zero.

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
  enum class Kind : std::uint8_t { lstm, gru };
  Recurrent(Kind cell, std::int64_t input_size, std::int64_t hidden_size, const nn::RecurrentOptions& options);
  /// The output, and the last `h` and `c`. A GRU has no `c`.
  std::array<Tensor, 3> run(const Tensor& x, const Tensor& h_0, const Tensor& c_0);

 private:
  /// One direction of one layer.
  struct Weights {
    const Tensor* input;
    const Tensor* hidden;
    const Tensor* input_bias;
    const Tensor* hidden_bias;
  };
  Tensor sweep(const Weights& weights, const Tensor& x, bool reverse, Tensor& h, Tensor& c) const;

  Kind cell_;
  std::vector<Weights> weights_;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `auto [output, h_n, c_n] = lstm(x);`
struct LSTMOutput {
  Tensor output;
  Tensor h_n;
  Tensor c_n;
};

/// Long short-term memory (Hochreiter and Schmidhuber, 1997), with the gates in the order i, f, g, o.
class LSTM : public detail::Recurrent {
 public:
  LSTM(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& settings = {})
      : Recurrent(Kind::lstm, inputs, hidden, settings) {}
  LSTMOutput forward(const Tensor& x, const Tensor& h_0 = {}, const Tensor& c_0 = {});
  LSTMOutput operator()(const Tensor& x, const Tensor& h_0 = {}, const Tensor& c_0 = {}) {
    return forward(x, h_0, c_0);
  }
};

/// `auto [output, h_n] = gru(x);`
struct GRUOutput {
  Tensor output;
  Tensor h_n;
};

/// The gated recurrent unit (Cho et al., 2014) in PyTorch's form, with the gates in the order r, z, n.
class GRU : public detail::Recurrent {
 public:
  GRU(std::int64_t inputs, std::int64_t hidden, const RecurrentOptions& settings = {})
      : Recurrent(Kind::gru, inputs, hidden, settings) {}
  GRUOutput forward(const Tensor& x, const Tensor& h_0 = {});
  GRUOutput operator()(const Tensor& x, const Tensor& h_0 = {}) { return forward(x, h_0); }
};

}  // namespace xgrad::nn
