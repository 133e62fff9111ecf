#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::detail {

/// What users have attached to a vertex of the graph.
struct Hooks {
  std::vector<std::pair<std::int64_t, std::function<Tensor(const Tensor&)>>> functions;
  std::int64_t last_id = 0;
  /// For `retain_grad`: a node cannot own its tensor, so both point to the tensor's hooks, which hold the gradient.
  std::weak_ptr<Hooks> retainer;
  Tensor retained;
};

inline Hooks& hooks_of(Vertex& vertex) {
  if (!vertex.hooks) vertex.hooks = std::make_shared<Hooks>();
  return *vertex.hooks;
}

/// Makes `node` the op that produced `tensor`, after a write. A retained gradient follows the new values.
void replace_node(TensorImpl& tensor, Ref<Node> node);

}  // namespace xgrad::detail
