#pragma once

#include <xgrad/autograd/tensor.hpp>

// One step of a recurrent network, for an input of [N, inputs] and a state of [N, H], or both without N. With G gates,
// `w_ih` is [G H, inputs], `w_hh` is [G H, H], and each bias is [G H] or `{}`.

namespace xgrad::nn {

/// `auto [h, c] = lstm_cell(...);`
struct LSTMState {
  Tensor h;
  Tensor c;
};

/// The next hidden and cell states of an `LSTM`, which has four gates.
LSTMState lstm_cell(const Tensor& x, const Tensor& h, const Tensor& c, const Tensor& w_ih, const Tensor& w_hh,
                    const Tensor& b_ih = {}, const Tensor& b_hh = {});
/// The next state of a `GRU`, which has three gates.
Tensor gru_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih = {},
                const Tensor& b_hh = {});

/// The next state of an `RNN`, which has one gate: `tanh` or `relu` of `linear(x, w_ih, b_ih) + linear(h, w_hh, b_hh)`.
Tensor rnn_tanh_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih = {},
                     const Tensor& b_hh = {});
Tensor rnn_relu_cell(const Tensor& x, const Tensor& h, const Tensor& w_ih, const Tensor& w_hh, const Tensor& b_ih = {},
                     const Tensor& b_hh = {});

}  // namespace xgrad::nn
