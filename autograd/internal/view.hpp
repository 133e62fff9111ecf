#pragma once

// All that reads or changes a `View`.

#include <optional>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/tensor/internal/locks.hpp>

namespace xgrad::detail {

/// The tensor that holds the graph of `x`'s memory: its base, or else itself.
inline TensorImpl& base_of(TensorImpl& x) {
  return x.view.kind == View::Kind::tracked || x.view.kind == View::Kind::no_grad ? *x.view.base : x;
}

/// Holds off the recorded writes of other threads into a tensor's base, so that threads may each write their own part.
/// Meanwhile no other view may be asked for its node: see `pinned`.
class BaseLock {
 public:
  explicit BaseLock(TensorImpl& x) {
    if (is_grad_enabled() && !base_of(x).is_variable) guard_.emplace(base_of(x).lock);
  }

 private:
  std::optional<SpinGuard> guard_;
};

/// The same elements with the node that `x` has now, whatever is written later.
Tensor pinned(const Tensor& x);

/// Notes that the new tensor `made` shows memory of `source`: as an op of ours arranged it, or else opaquely.
void mark_view(TensorImpl& made, TensorImpl& source);
void mark_opaque_view(TensorImpl& made, TensorImpl& source);
/// Lets a leaf stand for itself from now on, although it may have begun as a view.
void make_own_leaf(TensorImpl& leaf);

/// Whether a write into `target` must be recorded, which it must if a gradient flows through the target, its base or
/// the values. It throws if the graph could not follow that write.
bool must_record_write(const char* op, const Tensor& target, bool values_are_tracked);
/// Makes `values` the origin of `target`'s elements in the graph. It writes no element. With `replaces`, the values do
/// not come from the old ones, whose gradient is then 0.
void record_write(const char* op, const Tensor& target, const Tensor& values, bool replaces);

}  // namespace xgrad::detail
