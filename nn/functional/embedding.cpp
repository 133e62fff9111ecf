#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/sparse.hpp>
#include <xgrad/nn/functional/embedding.hpp>

namespace xgrad::nn {

using namespace detail;

Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingFuncOptions& options) {
  const OpScope scope("embedding");
  if (const DType dtype = array("embedding", indices).dtype; dtype != int64 && dtype != int32) {
    fail("embedding: the indices are {}, not int64 or int32", dtype);
  }
  if (array("embedding", weight).dim() != 2)
    fail("embedding: the weight has shape {}, not 2 dimensions", weight.shape());
  const std::int64_t count = weight.shape()[0];
  const std::int64_t padding = options.padding_idx.value_or(0);
  if (options.padding_idx && (padding < -count || padding >= count)) {
    fail("embedding: padding_idx {} is out of range [{}, {}]", padding, -count, count - 1);
  }
  const Tensor flat = indices.flatten();
  const Array positions = checked_positions({.op = "embedding", .size = count, .names_last = true}, flat);
  Tensor rows =
      options.sparse ? take_sparse("embedding", weight, positions) : take("embedding", weight, {{0, 1}, positions});
  if (options.padding_idx && rows.requires_grad()) {
    rows = where((flat == (padding < 0 ? padding + count : padding)).unsqueeze(1), rows.detach(), rows);
  }
  Shape shape = indices.shape();
  shape.push_back(weight.shape()[1]);
  return rows.view(shape);
}

}  // namespace xgrad::nn
