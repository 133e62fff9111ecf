#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

/// The keyword arguments of `embedding_bag`.
struct EmbeddingBagFuncOptions {
  /// Where each bag starts in a vector of indices. The first starts at 0.
  Tensor offsets{};
  /// "sum", "mean" or "max". An empty bag gives zeros.
  std::string mode = "mean";
  /// As for `embedding`.
  bool sparse = false;
  /// For "sum": a factor for each index.
  Tensor per_sample_weights{};
  /// The last offset is the end of the last bag.
  bool include_last_offset = false;
  /// An index that is left out of its bag.
  std::optional<std::int64_t> padding_idx{};
};
/// Reduces bags of the rows of `weight` to one row each. A bag is a row of a matrix of indices, or a part of a vector.
Tensor embedding_bag(const Tensor& indices, const Tensor& weight, const EmbeddingBagFuncOptions& options = {});

}  // namespace xgrad::nn
