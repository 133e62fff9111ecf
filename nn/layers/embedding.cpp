#include <xgrad/nn/init.hpp>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/layers/embedding.hpp>

namespace xgrad::nn {

Embedding::Embedding(std::int64_t num_embeddings, std::int64_t embedding_dim, const EmbeddingOptions& options)
    : num_embeddings(detail::at_least("Embedding", "num_embeddings", num_embeddings, 0)),
      embedding_dim(detail::at_least("Embedding", "embedding_dim", embedding_dim, 0)),
      weight(empty({num_embeddings, embedding_dim}, {.dtype = detail::weight_dtype("Embedding", options.dtype)})),
      sparse(options.sparse) {
  if (options.padding_idx) {
    const std::int64_t row = *options.padding_idx;
    if (row < -num_embeddings || row >= num_embeddings) {
      detail::fail("Embedding: padding_idx {} is out of range for {} embeddings", row, num_embeddings);
    }
    padding_idx = row < 0 ? row + num_embeddings : row;
  }
  init::normal_(weight);
  if (padding_idx) weight[*padding_idx].zero_();
  detail::ModuleTree::add_member(*this, "weight", weight);
}

std::string Embedding::extra_repr() const {
  return detail::message("{}, {}", num_embeddings, embedding_dim) +
         (padding_idx ? detail::message(", padding_idx={}", *padding_idx) : "") + (sparse ? ", sparse=True" : "");
}

}  // namespace xgrad::nn
