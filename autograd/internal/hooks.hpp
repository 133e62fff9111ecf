#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::detail {

struct SpareTables;

/// What users have attached to a vertex of the graph.
struct Hooks {
  std::vector<std::pair<std::int64_t, std::function<Tensor(const Tensor&)>>> functions;
  std::int64_t last_id = 0;
  /// For `retain_grad`: a node cannot own its tensor, so both point to the tensor's hooks, which hold the gradient.
  std::weak_ptr<Hooks> retainer;
  Tensor retained;
  /// For a leaf that gets sparse gradients: the memory of those that have been dropped.
  std::shared_ptr<SpareTables> spare_gradients;
};

inline Hooks& hooks_of(Vertex& vertex) {
  if (!vertex.hooks) vertex.hooks = std::make_shared<Hooks>();
  return *vertex.hooks;
}

/// Makes `node` the op that produced `tensor`, after a write. A retained gradient follows the new values.
void replace_node(TensorImpl& tensor, Ref<Node> node);

/// While it is set, every op that this thread records is added to it.
inline thread_local constinit std::vector<Ref<Node>>* journal = nullptr;

/// For a hook: calls `action` once the `backward()` that is running has stored its gradients. Of several requests with
/// one `key`, the first counts. In `grad()`, which stores none, it does nothing.
void after_backward(const void* key, std::function<void()> action);

}  // namespace xgrad::detail
