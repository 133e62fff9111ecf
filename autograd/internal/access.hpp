#pragma once

#include <xgrad/autograd/record.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

// The library's own way behind a `Tensor`.

namespace xgrad::detail {

struct Access {
  static const Ref<TensorImpl>& ref(const Tensor& x) { return x.impl_; }
  static Ref<TensorImpl>& ref(Tensor& x) { return x.impl_; }
  static TensorImpl& impl(const Tensor& x) { return x.impl(); }
  static Tensor wrap(Ref<TensorImpl> impl) {
    Tensor x;
    x.impl_ = std::move(impl);
    return x;
  }
};

inline TensorImpl& impl(const Tensor& x) { return Access::impl(x); }
inline const Array& array(const Tensor& x) { return impl(x).array; }

/// The array of an op's argument; an undefined tensor is an error that names the op.
inline const Array& array(const char* op, const Tensor& x) {
  if (!x.defined()) fail_undefined(op);
  return array(x);
}

/// The array of a tensor that may be undefined, for a kernel's optional argument.
inline const Array& array_or_none(const Tensor& x) { return x.defined() ? array(x) : no_array; }

/// A tensor outside the graph, from an `Array` or from the arguments of one of its constructors.
template <class... Args>
Tensor make_tensor(Args&&... args) {
  return Access::wrap(Ref<TensorImpl>::make(std::forward<Args>(args)...));
}

/// The part of `record` that links a node to its inputs, for an op that saves nothing and sees to its result itself.
Ref<Node> make_node(Ref<Node> node, const char* name, const Array& result, TensorList inputs);

/// The shape of an op's input, for its backward formula. The input must need a gradient.
const Shape& input_shape(const Backward& pass, std::size_t input);

/// Whether a gradient may go straight to an input, since no one asks for that of any view of it.
bool may_bypass_views_of(const Backward& pass, std::size_t input);

/// From now on `pass.grad()` is contiguous.
void make_gradient_contiguous(Backward& pass);

/// Where a backward formula may write an input's gradient instead of calling `give`, while grad mode is off.
struct GradientTarget {
  /// Contiguous, in the input's shape and the output's dtype.
  Tensor buffer;
  /// It holds nothing yet: set it. Otherwise add to it.
  bool fresh;
};
GradientTarget gradient_target(Backward& pass, std::size_t input);
/// The same, filled with zeros if it was fresh.
Tensor gradient_buffer(Backward& pass, std::size_t input);

/// Gives a leaf other elements, perhaps of another dtype, so that every handle to it sees them.
void replace_array(const Tensor& leaf, Array elements);

/// Whether no other tensor shows the memory of `x`, but for a base that only `x` holds.
inline bool is_only_holder(const TensorImpl& x) {
  const TensorImpl* base = x.view.base.get();
  const bool base_is_unseen = base != nullptr && base->unique() && base->array.storage.get() == x.array.storage.get();
  return !x.array.storage->borrowed && x.array.storage->owners() == (base_is_unseen ? 2 : 1);
}

/// Whether this handle alone can see the tensor's memory, which is contiguous, so that an op may write over it.
inline bool is_exclusive(const Tensor& x) {
  const TensorImpl& self = impl(x);
  return self.unique() && is_only_holder(self) && self.array.contiguous && !self.node && !self.is_variable &&
         self.array.storage->read_only == ReadOnly::no;
}

}  // namespace xgrad::detail
