#pragma once

#include <xgrad/nn/functional/embedding.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::nn {

/// The keyword arguments of `Embedding`.
struct EmbeddingOptions {
  /// A row that starts at 0 and gets no gradient.
  std::optional<std::int64_t> padding_idx{};
  std::optional<DType> dtype{};
  /// The gradient reads as usual, but knows which rows were looked up. Then `zero_grad`, `backward`, clipping, and the
  /// steps of `SparseAdam`, and of `Adagrad` and `SGD` without decay or momentum, cost only those rows.
  bool sparse = false;
};

/// A table of vectors, looked up by index. They start standard normal.
class Embedding : public Layer {
 public:
  Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, const EmbeddingOptions& options = {});
  Tensor forward(const Tensor& x) override { return embedding(x, weight, {padding_idx, sparse}); }
  std::string extra_repr() const override;

  std::int64_t num_embeddings;
  std::int64_t embedding_dim;
  std::optional<std::int64_t> padding_idx;
  /// [num_embeddings, embedding_dim]
  Tensor weight;
  bool sparse;
};

}  // namespace xgrad::nn
