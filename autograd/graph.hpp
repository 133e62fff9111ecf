#pragma once

#include <xgrad/tensor/array.hpp>

// What lies behind a `Tensor`. Nothing here is for users.

namespace xgrad {
class Backward;
}

namespace xgrad::detail {

struct Hooks;
struct TensorImpl;

/// A place in the graph that receives a gradient: a leaf tensor or a recorded op.
struct Vertex : Counted {
  /// 0 for a leaf. An op's is higher than that of everything it depends on.
  std::uint64_t order = 0;
  std::shared_ptr<Hooks> hooks;
};

/// A tensor kept for the backward pass, and its version at the time.
struct SavedTensor {
  Ref<TensorImpl> tensor;
  std::uint64_t version = 0;
  /// The op's own result, held without its node, which would be a cycle.
  bool is_output = false;
};

/// A recorded op. It has one output; an op with several returns views of one.
struct Node : Vertex {
  virtual void backward(Backward& pass) = 0;

  const char* name = "";
  DType dtype = float32;
  /// A backward pass has dropped `saved`.
  bool released = false;
  Shape shape;
  /// Null for an input that needs no gradient.
  PoolVector<Ref<Vertex>> inputs;
  PoolVector<SavedTensor> saved;

 private:
  void destroy() noexcept override;
  Node* next_to_destroy_ = nullptr;
};

struct TensorImpl final : Vertex {
  template <class... Args>
  explicit TensorImpl(Args&&... args) : array(std::forward<Args>(args)...) {}

  /// Whether gradients flow through this tensor.
  bool tracked() {
    if (base && base->rewrites != rewrites) follow_base();
    return node || is_variable;
  }

  /// A number that changes whenever the elements are written or replaced.
  std::uint64_t version() const { return array.storage->version() + (std::uint64_t{conversions} << 48U); }

  /// A leaf that requires a gradient.
  bool is_variable = false;
  /// A view made while gradients were off, and whether its base was tracked then.
  bool is_untracked_view = false;
  bool hides_tracked_base = false;
  /// How often `replace_array` has given it other memory.
  std::uint16_t conversions = 0;
  /// Recorded writes into this tensor; for a view, those into its base that its node reflects.
  std::uint32_t rewrites = 0;
  Ref<TensorImpl> grad;
  Array array;
  /// The op that made it, if recorded.
  Ref<Node> node;
  /// The tensor that this is a view of.
  Ref<TensorImpl> base;

 private:
  void follow_base();
};

[[noreturn]] void fail_undefined(const char* op);

}  // namespace xgrad::detail
