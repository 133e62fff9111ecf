#include <cmath>
#include <numeric>
#include <xgrad/autograd/random.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/train/dataset.hpp>

namespace xgrad::detail {

std::int64_t common_length(const std::vector<Tensor>& tensors) {
  if (tensors.empty()) fail("TensorDataset: it needs at least one tensor");
  for (const Tensor& tensor : tensors) {
    if (!tensor.defined()) fail_undefined("TensorDataset");
    if (tensor.dim() == 0) fail("TensorDataset: a tensor of shape [] has no samples");
    if (tensor.size(0) != tensors[0].size(0)) {
      fail("TensorDataset: the shapes {} and {} differ in length", tensors[0].shape(), tensor.shape());
    }
  }
  return tensors[0].size(0);
}

std::vector<Tensor> split_indices(std::int64_t size, const std::vector<double>& lengths,
                                  const GeneratorOptions& options) {
  const double sum = std::accumulate(lengths.begin(), lengths.end(), 0.0);
  const bool fractions = std::abs(sum - 1) < 1e-9;
  if (!fractions && sum != static_cast<double>(size)) {
    fail("random_split: the lengths must sum to 1 or to the {} samples, and sum to {}", size, sum);
  }
  std::vector<std::int64_t> counts;
  for (const double length : lengths) {
    if (length < 0 || (!fractions && length != std::floor(length))) fail("random_split: {} is no length", length);
    counts.push_back(static_cast<std::int64_t>(fractions ? length * static_cast<double>(size) : length));
  }
  const std::int64_t left_over = size - std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
  for (std::int64_t i = 0; i < left_over; ++i) ++counts[i % counts.size()];
  return randperm(size, {.generator = options.generator}).split(counts);
}

}  // namespace xgrad::detail
