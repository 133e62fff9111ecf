#pragma once

// The fused kernels of layers and losses. Floats are all float32 or all float64, and arrays are contiguous and not
// empty unless it says otherwise. `g` is the output's gradient, and `d_x` that of `x`; the two may be one array.

#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/kernels/windows.hpp>

namespace xgrad::detail {

struct NormOptions {
  double eps;
  /// False for RMS norm, which subtracts no mean.
  bool centred = true;
  /// For `channel_norm`: the groups of each sample's channels, or 0 for batch norm, whose sets are the channels.
  std::int64_t groups = 0;
  /// For `channel_norm`: the statistics are those of the input, and not given.
  bool measures = true;
};

struct AttentionParameters {
  double scale;
  bool is_causal;
  double dropout_p;
};

/// A row's loss is `-(1 - smoothing) w[t] log p[t] - smoothing / C * sum(w log p)`.
struct CrossEntropyParameters {
  const char* op;
  std::int64_t ignore_index;
  double smoothing;
  /// Divides a single loss by the sum of `w[t]`.
  bool averages;
};

namespace kernels {

/// Layer norm or RMS norm of rows as long as `weight`. `moments` is [rows, 2], and `d_parameters` [1, 2, row length].
extern const Kernel<void(Output y, Output moments, const Array& x, const Array& weight, const Array& bias,
                         NormOptions options)>
    row_norm;
extern const Kernel<void(Output d_x, Output d_parameters, const Array& g, const Array& x, const Array& weight,
                         const Array& moments, NormOptions options)>
    row_norm_backward;

/// Batch norm or group norm of [N, C, ...]. `statistics` has the mean and the variance of each set of planes; it is
/// written if the kernel measures, and else read. `d_parameters` is [2, N, C], each plane's share.
extern const Kernel<void(Output y, Output statistics, const Array& x, const Array& weight, const Array& bias,
                         NormOptions options)>
    channel_norm;
extern const Kernel<void(Output d_x, Output d_parameters, const Array& g, const Array& x, const Array& weight,
                         const Array& statistics, NormOptions options)>
    channel_norm_backward;

/// Of planes that are padded already. `winners` gets each maximum's place in its plane, in integers as wide as the
/// floats, or is `no_array`. The backward kernel sets `d_x`, or adds to it.
extern const Kernel<void(Output y, Output winners, const Array& x, const Windows& windows)> max_pool;
extern const Kernel<void(Output d_x, const Array& g, const Array& winners, bool accumulate)> max_pool_backward;

/// Zeroes `y`, and for each `k` adds slice `from[k]` of `x` along `dim`, times `weights[k]`, to slice `to[k]`. A weight
/// of 0 is skipped. The positions are int64, and in range. The arrays may be empty.
extern const Kernel<void(Output y, const Array& x, std::int64_t dim, const Array& from, const Array& to,
                         const Array& weights)>
    blend;
/// The gradient of `blend`'s weights, for matrices: the dot product of row `from[k]` of `x` and row `to[k]` of `g`.
extern const Kernel<void(Output products, const Array& x, const Array& g, const Array& from, const Array& to)>
    row_products;

/// The int64 place, within the last one to three dimensions of `x`, of the largest element of each adaptive window.
/// `counts` has the number of windows along each. A NaN wins, and among equals the first. There may be no planes.
extern const Kernel<void(Output winners, const Array& x, const Shape& counts)> find_window_maxima;

/// For each bag and column, the first of the `rows` in that bag with the largest value, or the number of rows if it has
/// none. `winners` is int64, and so is `bags`, which has the bag of each row. The arrays may be empty.
extern const Kernel<void(Output winners, const Array& rows, const Array& bags)> find_bag_maxima;

/// Which elements it zeroes is a hash of their positions and of `key`, one int64. So the mask takes no memory, and does
/// not depend on the SIMD target or the threads.
extern const Kernel<void(Output y, const Array& x, const Array& key, double probability)> dropout;

/// Attention of arrays with one batch shape and any strides; rows of outputs are contiguous. `mask` is additive or
/// `no_array`, and so may `dropout_key` be.
extern const Kernel<void(Output y, const Array& query, const Array& key, const Array& value, const Array& mask,
                         const Array& dropout_key, AttentionParameters parameters)>
    attention;
extern const Kernel<void(Output d_query, Output d_key, Output d_value, const Array& g, const Array& query,
                         const Array& key, const Array& value, const Array& mask, const Array& dropout_key,
                         AttentionParameters parameters)>
    attention_backward;

/// An LSTM's walk from `h` and `c` of [N, H]. `gates`, [L, N, 4H], come in with the input's part, and leave activated.
/// `cells` is [L, N, H], and `states` [L + 1, N, H]: each hidden state, and then the last cell state.
extern const Kernel<void(Output states, Output cells, Output gates, const Array& h, const Array& c, const Array& w_hh,
                         bool reverse)>
    lstm;
/// `d_gates` is for the gates before their activations. `d_h` and `d_c` come in as the last step's gradients.
extern const Kernel<void(Output d_gates, Output d_h, Output d_c, const Array& g, const Array& cells, const Array& gates,
                         const Array& c, const Array& w_hh, bool reverse)>
    lstm_backward;

/// A GRU's walk, on the same terms. `from_state`, [L, N, 3H] like `gates`, gets the state's part of them, and `states`
/// is [L, N, H]. `b_hh` may be `no_array`. `earlier` has the state before each step.
extern const Kernel<void(Output states, Output from_state, Output gates, const Array& h, const Array& w_hh,
                         const Array& b_hh, bool reverse)>
    gru;
extern const Kernel<void(Output d_gates, Output d_from_state, Output d_h, const Array& g, const Array& gates,
                         const Array& from_state, const Array& earlier, const Array& w_hh, bool reverse)>
    gru_backward;

/// Of logits [N, C] and int64 classes [N], which it checks; N may be 0. `loss` has one for each row, or is a scalar.
/// `totals`, [N, 2], are for the backward kernel. `weight` is [C] or `no_array`.
extern const Kernel<void(Output loss, Output totals, const Array& logits, const Array& classes, const Array& weight,
                         CrossEntropyParameters parameters)>
    cross_entropy;
extern const Kernel<void(Output d_logits, const Array& g, const Array& totals, const Array& logits,
                         const Array& classes, const Array& weight, CrossEntropyParameters parameters)>
    cross_entropy_backward;

// These two give the loss of each sample, and its `slopes` by the input. They check their int64 arrays. N may be 0.

/// Of scores and lists of classes, both [N, C] or [C].
extern const Kernel<void(Output losses, Output slopes, const Array& x, const Array& classes)> multilabel_margin;
/// Of [T, N, C] or [T, C], with `targets` of [N, S] or in one vector. `slopes` come in as `exp(log_probs)`, or are
/// `no_array`.
extern const Kernel<void(Output losses, Output slopes, const Array& log_probs, const Array& targets,
                         const Array& input_lengths, const Array& target_lengths, std::int64_t blank,
                         bool zero_infinity)>
    ctc;

}  // namespace kernels

}  // namespace xgrad::detail
