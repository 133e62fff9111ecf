#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/autograd/internal/window.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::detail {
namespace {

using Kind = View::Kind;

void set_view(TensorImpl& x, Kind kind, TensorImpl* base = nullptr) {
  x.view.kind = kind;
  x.view.rewrites_seen.store(base != nullptr ? base->rewrites.load() : 0, std::memory_order_relaxed);
  x.view.base = Ref<TensorImpl>(base);
}

/// The node of an op from `inputs` to `x`, whatever this thread's modes. It is null if no input requires a gradient.
template <class Formula>
Ref<Node> node_for(const char* op, const TensorImpl& x, TensorList inputs, Formula formula) {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (is_tracked(inputs[i]))
      return make_node(Ref<FormulaNode<Formula>>::make(std::move(formula)), op, x.array, inputs);
  }
  return {};
}

/// The backward formula of a write of input 1 into a window of input 0.
void copy_slices_backward(Backward& pass, const Window& window) {
  if (pass.needs(1)) pass.give(1, window.take(pass.grad()).clone());
  if (!pass.needs(0)) return;
  if (is_grad_enabled() || !window.is_plain()) {
    return pass.give(0, pass.grad().masked_fill(window.spread(ones(window.part.shape)) != 0, 0));
  }
  Tensor rest = is_exclusive(pass.grad()) ? pass.grad() : pass.grad().clone();
  fill(window.in(array(rest)), 0);
  pass.give(0, std::move(rest));
}

}  // namespace

Tensor pinned(const Tensor& x) {
  if (impl(x).is_variable || !impl(x).view.base) return x;
  Tensor alias = x.detach();
  const BaseLock lock(impl(x));
  if (x.requires_grad()) impl(alias).node = impl(x).node;
  return alias;
}

void mark_view(TensorImpl& made, TensorImpl& source) {
  const bool is_cut_off = !is_grad_enabled() || source.view.kind == Kind::no_grad;
  set_view(made, is_cut_off ? Kind::no_grad : Kind::tracked, &base_of(source));
}

void mark_opaque_view(TensorImpl& made, TensorImpl& source) { set_view(made, Kind::opaque, &base_of(source)); }

void make_own_leaf(TensorImpl& leaf) {
  if (!leaf.view.base || is_only_holder(leaf)) return set_view(leaf, Kind::none);
  leaf.view.kind = Kind::opaque;
}

void TensorImpl::follow_base() {
  if (is_variable) return;
  const Tensor whole = Access::wrap(view.base);
  TensorImpl& base = impl(whole);
  if (base.array.storage.get() != array.storage.get()) return set_view(*this, Kind::orphaned);
  const SpinGuard lock(base.lock);
  base.tracked();  // it may be behind its own base
  if (base.rewrites == view.rewrites_seen) return;
  if (view.kind == Kind::opaque) {
    replace_node(*this, node_for("as_strided", *this, {whole}, [](Backward& /*pass*/) {
      fail(
          "backward: a tensor shares its memory with another that has since been written in place, and the graph "
          "cannot follow that, as a custom op returned it or it has been a leaf; clone() it before the write");
    }));
    ++rewrites;
  } else {
    replace_node(*this, node_for("as_strided", *this, {whole},
                                 [window = Window::of(array, base.array)](Backward& pass) { window.backward(pass); }));
    if (view.kind == Kind::no_grad) view.kind = Kind::tracked;
  }
  view.rewrites_seen = base.rewrites.load();
}

bool must_record_write(const char* op, const Tensor& target, bool values_are_tracked) {
  if (!is_grad_enabled() || !target.is_floating_point()) return false;
  TensorImpl& self = impl(target);
  self.tracked();  // it may lose its base here
  const BaseLock lock(self);
  TensorImpl& base = base_of(self);
  bool has_graph = values_are_tracked || self.tracked();
  for (TensorImpl* each = &base; each != nullptr; each = each->view.base.get()) has_graph |= each->tracked();
  if (!has_graph) return false;
  if (base.is_variable) {
    fail("{}: cannot write into a leaf that requires a gradient, or a view of one, except under NoGradGuard", op);
  }
  if (base.view.kind == Kind::orphaned) {
    fail("{}: this is a view of a tensor that Module::to has since converted; take the view again", op);
  }
  if (base.view.kind == Kind::opaque && is_only_holder(base) && !base.view.base->is_variable)
    set_view(base, Kind::none);
  if (self.view.kind == Kind::no_grad || base.view.kind == Kind::opaque || overlaps_itself(base.array)) {
    fail(
        "{}: the graph cannot follow a write into this view, which was made under NoGradGuard or by a custom op; "
        "write under NoGradGuard too, or into a clone",
        op);
  }
  return true;
}

void record_write(const char* op, const Tensor& target, const Tensor& values, bool replaces) {
  const Tensor source = pinned(values);
  const BaseLock lock(impl(target));
  TensorImpl& base = base_of(impl(target));
  const Tensor whole = Access::wrap(Ref<TensorImpl>(&base));
  if (!whole.is_same(target)) {
    const auto formula = [window = Window::of(array(target), base.array)](Backward& pass) {
      copy_slices_backward(pass, window);
    };
    replace_node(base, node_for("copy_slices", base, {whole, source}, formula));
  } else {
    replace_node(base, node_for(op, base, {replaces ? whole : no_tensor, source}, [](Backward& pass) {
                   if (pass.needs(0)) pass.give(0, zeros_like(pass.grad()));
                   pass.give(1, pass.grad());
                 }));
  }
  ++base.rewrites;
}

void replace_array(const Tensor& leaf, Array elements) {
  TensorImpl& self = impl(leaf);
  if (self.array.storage->read_only == ReadOnly::eval_weights) elements.storage->read_only = ReadOnly::eval_weights;
  const bool is_variable = self.is_variable;
  self.set_variable(false);
  ++self.array.storage->capture.replacements;
  self.array = std::move(elements);
  self.set_variable(is_variable);
  set_view(self, Kind::none);
  ++self.conversions;
  ++self.rewrites;
}

}  // namespace xgrad::detail
