#pragma once

#include <xgrad/autograd/tensor.hpp>

// Batches of sequences of different lengths, as in `torch.nn.utils.rnn`.

namespace xgrad::nn {

/// Sequences without their padding, longest first: the first steps of all, then their second steps, and so on.
struct PackedSequence {
  /// [the sum of the lengths, ...]
  Tensor data;
  /// How many sequences have each step.
  std::vector<std::int64_t> batch_sizes;
  /// Where each sequence was in the given batch, and the inverse of that. They are undefined if it was sorted.
  Tensor sorted_indices{};
  Tensor unsorted_indices{};
};

/// The keyword arguments of `pack_padded_sequence`.
struct PackOptions {
  bool batch_first = false;
  /// Refuses lengths that are not in decreasing order.
  bool enforce_sorted = true;
};
/// Packs the first `lengths[i]` steps, at least 1, of each sequence in [L, N, ...]. The result's shape depends on the
/// lengths, so a compiled function can take them only as a `std::vector`, which is then fixed.
PackedSequence pack_padded_sequence(const Tensor& x, const std::vector<std::int64_t>& lengths,
                                    const PackOptions& options = {});
PackedSequence pack_padded_sequence(const Tensor& x, const Tensor& lengths, const PackOptions& options = {});

/// The keyword argument of `pack_sequence`.
struct PackSequenceOptions {
  bool enforce_sorted = true;
};
/// Packs tensors of [length, ...].
PackedSequence pack_sequence(TensorList sequences, const PackSequenceOptions& options = {});

/// The keyword arguments of `pad_packed_sequence`.
struct PadPackedSequenceOptions {
  bool batch_first = false;
  double padding_value = 0;
  /// Unset, it is the longest length.
  std::optional<std::int64_t> total_length{};
};
/// `auto [output, lengths] = pad_packed_sequence(packed);`
struct PaddedSequence {
  Tensor output;
  Tensor lengths;
};
/// The inverse of `pack_padded_sequence`, in the order of the given batch.
PaddedSequence pad_packed_sequence(const PackedSequence& packed, const PadPackedSequenceOptions& options = {});

/// The keyword arguments of `pad_sequence`.
struct PadSequenceOptions {
  bool batch_first = false;
  double padding_value = 0;
};
/// Stacks tensors of [length, ...] into [L, N, ...], padded at their ends.
Tensor pad_sequence(TensorList sequences, const PadSequenceOptions& options = {});

}  // namespace xgrad::nn

namespace xgrad::detail {
/// Throws unless the parts fit together.
void check_packed(const char* op, const nn::PackedSequence& packed);
}  // namespace xgrad::detail
