#pragma once

#include <xgrad/nn/functional/recurrent.hpp>
#include <xgrad/nn/module.hpp>

// One step of a recurrent network at a time. The input is [N, input_size] or [input_size]. A state that is left out is
// zero.

namespace xgrad::nn {

/// The keyword arguments of `LSTMCell` and `GRUCell`.
struct CellOptions {
  bool bias = true;
  std::optional<DType> dtype{};
};

/// The keyword arguments of `RNNCell`.
struct RNNCellOptions {
  bool bias = true;
  /// "tanh" or "relu".
  std::string nonlinearity = "tanh";
  std::optional<DType> dtype{};
};

}  // namespace xgrad::nn

namespace xgrad::detail {

/// The weights of a cell, which start uniform within `1 / sqrt(hidden_size)` of 0.
class Cell : public nn::Module {
 public:
  std::string extra_repr() const override;

  std::int64_t input_size;
  std::int64_t hidden_size;
  Tensor weight_ih;
  Tensor weight_hh;
  Tensor bias_ih;
  Tensor bias_hh;

 protected:
  Cell(const char* layer, std::int64_t gates, std::int64_t inputs, std::int64_t hidden, const nn::CellOptions& options);
  Tensor zero_state(const Tensor& x) const;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `lstm_cell` with its own weights: `auto [next_h, next_c] = cell(x, h, c);`
class LSTMCell : public detail::Cell {
 public:
  LSTMCell(std::int64_t inputs, std::int64_t hidden, const CellOptions& options = {})
      : Cell("LSTMCell", 4, inputs, hidden, options) {}
  LSTMState forward(const Tensor& x, const Tensor& h = {}, const Tensor& c = {});
  LSTMState operator()(const Tensor& x, const Tensor& h = {}, const Tensor& c = {}) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, h, c); });
  }
};

/// `gru_cell` with its own weights.
class GRUCell : public detail::Cell {
 public:
  GRUCell(std::int64_t inputs, std::int64_t hidden, const CellOptions& options = {})
      : Cell("GRUCell", 3, inputs, hidden, options) {}
  Tensor forward(const Tensor& x, const Tensor& h = {});
  Tensor operator()(const Tensor& x, const Tensor& h = {}) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, h); });
  }
};

/// `rnn_tanh_cell` or `rnn_relu_cell` with its own weights.
class RNNCell : public detail::Cell {
 public:
  RNNCell(std::int64_t inputs, std::int64_t hidden, const RNNCellOptions& options = {});
  Tensor forward(const Tensor& x, const Tensor& h = {});
  Tensor operator()(const Tensor& x, const Tensor& h = {}) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, h); });
  }

 private:
  bool is_relu_;
};

}  // namespace xgrad::nn
