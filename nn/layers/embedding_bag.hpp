#pragma once

#include <xgrad/nn/functional/embedding_bag.hpp>
#include <xgrad/nn/layers/embedding.hpp>

namespace xgrad::nn {

/// The keyword arguments of `EmbeddingBag`, which are those of `embedding_bag`.
struct EmbeddingBagOptions {
  std::string mode = "mean";
  bool sparse = false;
  bool include_last_offset = false;
  std::optional<std::int64_t> padding_idx{};
  std::optional<DType> dtype{};
};

/// `embedding_bag` with the table of an `Embedding`.
class EmbeddingBag : public Embedding {
 public:
  EmbeddingBag(std::int64_t rows, std::int64_t columns, const EmbeddingBagOptions& options = {})
      : Embedding(rows, columns,
                  {.padding_idx = options.padding_idx, .dtype = options.dtype, .sparse = options.sparse}),
        mode(options.mode),
        include_last_offset(options.include_last_offset) {}
  Tensor forward(const Tensor& x) override { return forward(x, {}); }
  Tensor forward(const Tensor& x, const Tensor& offsets, const Tensor& per_sample_weights = {}) {
    return embedding_bag(x, weight, {offsets, mode, sparse, per_sample_weights, include_last_offset, padding_idx});
  }
  Tensor operator()(const Tensor& x, const Tensor& offsets = {}, const Tensor& per_sample_weights = {}) {
    return with_hooks(x, [&](const Tensor& input) { return forward(input, offsets, per_sample_weights); });
  }
  std::string extra_repr() const override { return Embedding::extra_repr() + ", mode='" + mode + "'"; }

  std::string mode;
  bool include_last_offset;
};

}  // namespace xgrad::nn
