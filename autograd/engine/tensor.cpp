#include <algorithm>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/recording.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

namespace xgrad {

using namespace detail;

namespace {

std::int64_t existing_dim(const char* op, const Shape& shape, std::int64_t dim) {
  if (shape.empty()) fail("{}: dimension {} is out of range: a scalar has none", op, dim);
  return wrap_dim(op, dim, shape.size());
}

void note_hook(TensorImpl& x) {
  TensorImpl& base = base_of(x);
  if (&base != &x) (base.node ? static_cast<Vertex&>(*base.node) : base).has_hooked_views = true;
}

}  // namespace

std::int64_t Tensor::size(std::int64_t dim) const { return shape()[existing_dim("size", shape(), dim)]; }
std::int64_t Tensor::stride(std::int64_t dim) const { return strides()[existing_dim("stride", shape(), dim)]; }

void Tensor::note_rebinding(const Tensor& next) const noexcept {
  if (impl_.get() == next.impl_.get()) return;
  if (session != nullptr) return session->note_rebinding(*this, next);
  // A handle below the call that recorded is a local of some later call: `h = layer(h)`.
  CaptureState& capture = impl_->array.storage->capture;
  if (place_of(*this, capture.frame) != Place::inner) ++capture.replacements;
}

void Tensor::read(void* to, DType dtype, bool single) const {
  const char* op = single ? "item" : "to_vector";
  const Array& x = array(op, *this);
  // If another op is reading, an error should name that one.
  std::optional<OpScope> scope;
  if (session != nullptr && running_op == no_op) scope.emplace(op);
  if (single && x.numel != 1) fail("item: the tensor has shape {}, and so {} elements, not one", x.shape, x.numel);
  kernels::to_host(to, dtype, x);
}

void* Tensor::address(DType dtype, bool writable) const {
  const Array& x = array("data_ptr", *this);
  if (dtype != x.dtype) fail("data_ptr: the tensor is {}, not {}", x.dtype, dtype);
  replay::refuse_if_recording("data_ptr", "reads or writes elements on the host",
                              "write this part with xgrad's ops, or keep it out of the function");
  if (writable) check_not_read_only("data_ptr, unless it is to const", x);
  if (writable) forget_used_rows(x);
  return x.data;
}

Tensor Tensor::requires_grad_(bool requires_grad) const {
  TensorImpl& self = impl();
  if (!is_leaf()) {
    if (!requires_grad)
      fail("requires_grad_: the tensor is the result of {}, not a leaf: use detach()", self.node->name);
    return *this;
  }
  if (requires_grad) {
    if (!is_floating_point()) fail("requires_grad_: only floating-point tensors have gradients, not {}", dtype());
    make_own_leaf(self);
  }
  self.set_variable(requires_grad);
  return *this;
}

Tensor Tensor::grad() const {
  TensorImpl& self = impl();
  return self.node && self.hooks ? self.hooks->retained : Access::wrap(gradient_of(self));
}

void Tensor::set_grad(const Tensor& gradient) const {
  TensorImpl& self = impl();
  if (gradient.defined() && (gradient.shape() != shape() || gradient.dtype() != dtype())) {
    fail("set_grad: a {} gradient of shape {} does not suit a {} tensor of shape {}", gradient.dtype(),
         gradient.shape(), dtype(), shape());
  }
  if (is_same(gradient)) fail("set_grad: a tensor cannot be its own gradient");
  (self.node && self.hooks ? Access::ref(self.hooks->retained) : gradient_of(self, /*is_read=*/false)) = gradient.impl_;
}

Tensor Tensor::detach() const { return make_tensor(array("detach", *this)); }

void Tensor::retain_grad() const {
  if (!requires_grad()) fail("retain_grad: the tensor does not require a gradient");
  if (is_leaf()) return;
  note_hook(*impl_);
  hooks_of(*impl_);
  hooks_of(*impl_->node).retainer = impl_->hooks;
}

HookHandle Tensor::add_hook(std::function<Tensor(const Tensor&)> hook) const {
  if (!requires_grad()) fail("register_hook: the tensor does not require a gradient");
  replay::give_up_if_recording("registers a hook");
  Vertex& vertex = is_leaf() ? static_cast<Vertex&>(*impl_) : *impl_->node;
  note_hook(*impl_);
  // Recordings that use this tensor know nothing of the hook.
  ++impl_->array.storage->capture.replacements;
  Hooks& hooks = hooks_of(vertex);
  // Shared, so that a hook with a memory keeps it when the list is copied.
  const auto shared = std::make_shared<decltype(hook)>(std::move(hook));
  hooks.functions.emplace_back(++hooks.last_id, [shared](const Tensor& gradient) { return (*shared)(gradient); });
  HookHandle handle;
  handle.hooks_ = vertex.hooks;
  handle.id_ = hooks.last_id;
  return handle;
}

void HookHandle::remove() const {
  if (const auto hooks = hooks_.lock()) {
    std::erase_if(hooks->functions, [this](const auto& entry) { return entry.first == id_; });
  }
}

}  // namespace xgrad
