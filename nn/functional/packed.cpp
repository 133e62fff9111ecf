#include <algorithm>
#include <numeric>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/functional/packed.hpp>

void xgrad::detail::check_packed(const char* op, const nn::PackedSequence& packed) {
  const auto& [rows, sizes, order, inverse] = packed;
  const std::int64_t total = std::accumulate(sizes.begin(), sizes.end(), std::int64_t{0});
  if (sizes.empty() || sizes.back() < 1 || !std::ranges::is_sorted(sizes, std::greater()) ||
      array(op, rows).dim() == 0 || rows.size(0) != total) {
    fail("{}: batch_sizes must be positive, never rise, and sum to the rows of the data {}, but sum to {}", op,
         rows.shape(), total);
  }
  if (order.defined() != inverse.defined() ||
      (order.defined() && (order.numel() != sizes[0] || inverse.numel() != sizes[0]))) {
    fail("{}: sorted_indices and unsorted_indices must both have {} entries, or both be undefined", op, sizes[0]);
  }
}

namespace xgrad::nn {

using namespace detail;

namespace {

using Sizes = std::vector<std::int64_t>;

Sizes lengths_of(const char* op, TensorList sequences) {
  if (sequences.size() == 0) fail("{}: there are no sequences", op);
  Sizes lengths;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    if (array(op, sequences[i]).dim() == 0) fail("{}: sequence {} is a scalar", op, i);
    lengths.push_back(sequences[i].size(0));
  }
  return lengths;
}

}  // namespace

PackedSequence pack_padded_sequence(const Tensor& x, const Sizes& lengths, const PackOptions& options) {
  constexpr const char* op = "pack_padded_sequence";
  const std::int64_t batch = std::ssize(lengths);
  if (array(op, x).dim() < 2 || batch == 0 || x.size(options.batch_first ? 0 : 1) != batch) {
    fail("{}: the input {} is not [{}, ...] for {} lengths, and at least one", op, x.shape(),
         options.batch_first ? "N, L" : "L, N", batch);
  }
  const std::int64_t room = x.size(options.batch_first ? 1 : 0);
  for (const std::int64_t length : lengths) {
    if (length < 1 || length > room) fail("{}: length {} is out of range [1, {}]", op, length, room);
  }
  if (options.enforce_sorted && !std::ranges::is_sorted(lengths, std::greater())) {
    fail("{}: the lengths must be in decreasing order, unless .enforce_sorted = false", op);
  }
  Sizes order(batch), rows, batch_sizes;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](std::int64_t i) { return lengths[i]; });
  for (std::int64_t step = 0, alive = batch; step < lengths[order[0]]; ++step) {
    while (lengths[order[alive - 1]] <= step) --alive;
    batch_sizes.push_back(alive);
    for (std::int64_t i = 0; i < alive; ++i)
      rows.push_back(options.batch_first ? order[i] * room + step : step * batch + order[i]);
  }
  const Tensor sorted = options.enforce_sorted ? Tensor() : from_vector(order);
  return {x.flatten(0, 1).index_select(0, from_vector(rows)), batch_sizes, sorted,
          sorted.defined() ? sorted.argsort() : sorted};
}

PackedSequence pack_padded_sequence(const Tensor& x, const Tensor& lengths, const PackOptions& options) {
  const OpScope scope("pack_padded_sequence");
  if (array("pack_padded_sequence", lengths).dim() != 1 || lengths.is_floating_point()) {
    fail("pack_padded_sequence: the lengths must be a vector of integers, but are {} {}", lengths.dtype(),
         lengths.shape());
  }
  return pack_padded_sequence(x, lengths.to_vector<std::int64_t>(), options);
}

PackedSequence pack_sequence(TensorList sequences, const PackSequenceOptions& options) {
  const Sizes lengths = lengths_of("pack_sequence", sequences);
  return pack_padded_sequence(pad_sequence(sequences), lengths, {.enforce_sorted = options.enforce_sorted});
}

PaddedSequence pad_packed_sequence(const PackedSequence& packed, const PadPackedSequenceOptions& options) {
  check_packed("pad_packed_sequence", packed);
  const auto& [rows, batch_sizes, order, inverse] = packed;
  const Tensor sizes = from_vector(batch_sizes).unsqueeze(1);
  const std::int64_t longest = sizes.size(0);
  const std::int64_t length = options.total_length.value_or(longest);
  if (length < longest) fail("pad_packed_sequence: total_length {} is below the longest length, {}", length, longest);
  const Tensor counts = pad(sizes, {0, 0, 0, length - longest});
  const Tensor ranks = inverse.defined() ? inverse : arange(batch_sizes[0]);
  const Tensor present = ranks < counts;
  // The row of each step of each sequence. The padding reads one more row, at the end.
  const Tensor places = where(present, counts.cumsum(0) - counts + ranks, rows.size(0));
  const Tensor source = cat({rows, full_like(rows.narrow(0, 0, 1), options.padding_value)});
  return {source[options.batch_first ? places.t() : places], present.sum(0)};
}

Tensor pad_sequence(TensorList sequences, const PadSequenceOptions& options) {
  const Sizes lengths = lengths_of("pad_sequence", sequences);
  const std::int64_t length = std::ranges::max(lengths);
  std::vector<Tensor> padded;
  for (std::size_t i = 0; i < sequences.size(); ++i) {
    Sizes amounts(2 * sequences[i].dim(), 0);
    amounts.back() = length - lengths[i];
    padded.push_back(pad(sequences[i], amounts, {.value = options.padding_value}));
  }
  return stack(padded, options.batch_first ? 0 : 1);
}

}  // namespace xgrad::nn
