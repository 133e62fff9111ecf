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
  /// For a `SpinGuard`. It protects an op's `saved`, and the `node` of a tensor and of its views.
  std::atomic<std::uint32_t> lock{0};
  /// A view of it has a hook, or retains its gradient.
  bool has_hooked_views = false;
  /// How many of its owners are recordings of compiled functions.
  std::atomic<std::int32_t> recordings{0};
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
  /// Whether `saved` has ever held anything, and whether a backward pass has dropped it.
  bool saves = false;
  bool released = false;
  Shape shape;
  /// Null for an input that needs no gradient.
  PoolVector<Ref<Vertex>> inputs;
  PoolVector<SavedTensor> saved;

 private:
  void destroy() noexcept override;
  Node* next_to_destroy_ = nullptr;
};

/// How a tensor stands to another whose memory it shares. The rule: a recorded write into either reaches the graph of
/// both, or else it is an error, at once or in the backward pass.
struct View {
  enum class Kind : std::uint8_t {
    /// It is no view, or one that is meant to stand apart, as from `detach()`.
    none,
    /// After a recorded write into the base, it takes a new node from the base's.
    tracked,
    /// Made under `NoGradGuard`. It stays outside the graph until a write into the base is recorded, and is then
    /// `tracked`.
    no_grad,
    /// Its gradient is not that of a part of the base: a user's op returned it, or it has been a leaf of its own.
    opaque,
    /// `Module::to` has given its base other memory.
    orphaned,
  };

  Kind kind = Kind::none;
  /// The base's `rewrites` that this tensor's node reflects.
  std::atomic<std::uint32_t> rewrites_seen{0};
  /// Null for `none` and `orphaned`. It is itself no view, unless an opaque one.
  Ref<TensorImpl> base;
};

struct TensorImpl final : Vertex {
  template <class... Args>
  explicit TensorImpl(Args&&... args) : array(std::forward<Args>(args)...) {}
  ~TensorImpl() override { set_variable(false); }

  void set_variable(bool value) {
    if (std::exchange(is_variable, value) == value) return;
    array.storage->capture.leaves ^= static_cast<std::uint32_t>(reinterpret_cast<std::uintptr_t>(this) >> 6U);
  }

  /// Whether gradients flow through this tensor.
  bool tracked() {
    if (view.base && (view.base->rewrites != view.rewrites_seen || view.base->view.base)) follow_base();
    return node || is_variable;
  }

  /// A number that changes whenever the elements are written or replaced.
  std::uint64_t version() const { return array.storage->version() + (std::uint64_t{conversions} << 48U); }

  /// A leaf that requires a gradient. Only `set_variable` changes it.
  bool is_variable = false;
  /// How often `replace_array` has given it other memory.
  std::uint16_t conversions = 0;
  /// How often it has been given another node or other memory, which its views must then learn of.
  std::atomic<std::uint32_t> rewrites{0};
  Ref<TensorImpl> grad;
  Array array;
  /// The op that made it, if recorded.
  Ref<Node> node;
  View view;

 private:
  void follow_base();
};

[[noreturn]] void fail_undefined(const char* op);

}  // namespace xgrad::detail
