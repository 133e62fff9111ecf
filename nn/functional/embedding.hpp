#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::nn {

// PyTorch keeps it in `torch.nn.functional`.
using xgrad::one_hot;

/// The keyword arguments of `embedding`.
struct EmbeddingFuncOptions {
  /// A row that gets no gradient. A negative one counts from the end.
  std::optional<std::int64_t> padding_idx{};
  /// The weight's gradient knows which rows are not zero: see `EmbeddingOptions::sparse`.
  bool sparse = false;
};
/// The rows of `weight` that the int64 or int32 `indices` name, as a new last dimension.
Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingFuncOptions& options = {});

}  // namespace xgrad::nn
