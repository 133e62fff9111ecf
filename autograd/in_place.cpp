// Writes into tensors. One that the graph must know of is computed out of place, and then copied in.

#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/autograd/internal/window.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// Checks a write of something computed from `sources`, and says whether it must be recorded.
bool prepare_write(const char* op, const Tensor& target, Operands sources) {
  check_writable(op, array(op, target));
  TensorImpl& self = impl(target);
  bool is_recorded = self.tracked() || self.hides_tracked_base || (self.base && self.base->tracked());
  for (const Operand& source : sources) {
    if (source.tensor() == nullptr) continue;
    if (const Shape& shape = array(op, *source.tensor()).shape; !broadcasts_to(shape, target.shape())) {
      fail("{}: cannot broadcast {} to the target's shape {}", op, shape, target.shape());
    }
    is_recorded = is_recorded || source.tensor()->requires_grad();
  }
  if (!is_recorded || !is_grad_enabled() || !target.is_floating_point()) return false;
  if (self.is_variable || (self.base && self.base->is_variable)) {
    fail("{}: cannot write into a leaf that requires a gradient, or a view of one, except under NoGradGuard", op);
  }
  if (self.is_untracked_view || (self.base && overlaps_itself(self.base->array))) {
    fail(
        "{}: the graph cannot follow a write into this view, which was made under NoGradGuard or by a custom op; "
        "write under NoGradGuard too, or into a clone",
        op);
  }
  return true;
}

/// Whether writing `to` element by element could spoil what is still to be read of `from`.
bool clashes(const Array& to, const Array& from) {
  return overlap(to, from) &&
         (to.data != from.data || to.dtype != from.dtype || to.shape != from.shape || to.strides != from.strides);
}

void write(const Array& to, const Array& from) {
  if (overlap(to, from)) return write(to, array(make_tensor(from).clone()));
  copy(to, from);
}

void part_written_backward(Backward& pass, const Window& window) {
  if (pass.needs(1)) pass.give(1, window.take(pass.grad()).clone());
  if (!pass.needs(0)) return;
  if (is_grad_enabled() || !window.is_plain()) {
    return pass.give(0, pass.grad().masked_fill(window.spread(ones(window.part.shape)) != 0, 0));
  }
  Tensor rest = is_exclusive(pass.grad()) ? pass.grad() : pass.grad().clone();
  fill(window.in(array(rest)), 0);
  pass.give(0, std::move(rest));
}

/// Copies `values` into `target`, and makes them the origin of the target's elements in the graph.
void write_recorded(const char* op, const Tensor& target, const Tensor& values, bool replaces) {
  const Tensor whole = impl(target).base ? Access::wrap(impl(target).base) : target;
  Tensor after = whole.detach();
  const DetectAnomalyGuard unchecked(false);
  if (impl(target).base) {
    record("copy_slices", after, {whole, values}, {},
           [window = Window::of(array(target), array(whole))](Backward& pass) { part_written_backward(pass, window); });
  } else {
    record(op, after, {replaces ? whole : no_tensor, values}, {}, [](Backward& pass) {
      if (pass.needs(0)) pass.give(0, zeros_like(pass.grad()));
      pass.give(1, pass.grad());
    });
  }
  write(array(target), array(values));
  replace_node(impl(whole), impl(after).node);
  ++impl(whole).rewrites;
}

/// `target = function(target, sources...)`. With `saves`, the function's backward reads its arguments.
template <class Function, class... Sources>
Tensor update(const char* op, const Tensor& target, bool saves, const Function& function, const Sources&... sources) {
  const OpScope scope(op);
  const bool is_recorded = prepare_write(op, target, {sources...});
  // What a backward formula reads must survive the write.
  const auto preserved = [&](const Tensor& x) {
    return is_recorded && saves && x.defined() && array(x).storage.get() == array(target).storage.get() ? x.clone() : x;
  };
  const auto either = [](const Tensor& kept, const Operand& given) { return kept.defined() ? Operand(kept) : given; };
  const Tensor values = function(preserved(target), either(preserved(tensor_of(sources)), sources)...);
  const auto kind = [](DType dtype) { return is_floating_point(dtype) ? 2 : dtype != boolean ? 1 : 0; };
  if (kind(values.dtype()) > kind(target.dtype())) {
    fail("{}: the result is {}, which a tensor of {} cannot hold", op, values.dtype(), target.dtype());
  }
  is_recorded ? write_recorded(op, target, values, false) : write(array(target), array(values));
  return target;
}

Tensor update_by(const char* op, Op kernel, Tensor (*function)(Operand, Operand), const Tensor& target, Operand other) {
  const OpScope scope(op);
  const bool is_recorded = prepare_write(op, target, {other});
  const Input input = input_of(other);
  const Array& to = array(target);
  if (is_recorded || !is_floating_point(to.dtype) || (input.array != nullptr && clashes(to, *input.array))) {
    return update(op, target, kernel == Op::mul || kernel == Op::div, function, other);
  }
  apply(kernel, result_type(op, {target, other}), to, {to, input});
  return target;
}

Tensor assign(const char* op, const Tensor& target, const Tensor& source) {
  const OpScope scope(op);
  prepare_write(op, target, {source}) ? write_recorded(op, target, source, true) : write(array(target), array(source));
  return target;
}

}  // namespace

Tensor Tensor::copy_(const Tensor& source) const { return assign("copy_", *this, source); }
Tensor Tensor::fill_(Scalar value) const {
  const OpScope scope("fill_");
  return assign("fill_", *this, as_tensor(value, array("fill_", *this).dtype));
}

void Tensor::operator=(Operand values) const&& {  // NOLINT(misc-unconventional-assign-operator)
  if (!defined()) fail("assignment: the temporary tensor is undefined; a gradient is set with set_grad");
  const Storage& storage = *impl_->array.storage;
  const bool base_is_unseen = impl_->base && impl_->base->unique() && !impl_->base->is_variable;
  if (impl_->unique() && !storage.borrowed && storage.owners() <= (base_is_unseen ? 2 : 1)) {
    fail("assignment: the temporary of shape {} is a copy, so nothing would see the write", shape());
  }
  Tensor source = as_tensor(values, dtype());
  // As in Python, leading dimensions of size 1 are no obstacle.
  while (array("assignment", source).dim() > dim() && source.shape()[0] == 1) source = source[0];
  assign("assignment", *this, source);
}

Tensor Tensor::add_(Operand other) const { return update_by("add_", Op::add, xgrad::add, *this, other); }
Tensor Tensor::sub_(Operand other) const { return update_by("sub_", Op::sub, xgrad::sub, *this, other); }
Tensor Tensor::mul_(Operand other) const { return update_by("mul_", Op::mul, xgrad::mul, *this, other); }
Tensor Tensor::div_(Operand other) const { return update_by("div_", Op::div, xgrad::div, *this, other); }

Tensor Tensor::lerp_(const Tensor& end, Operand weight) const {
  const auto function = [](const Tensor& x, Operand to, Operand by) { return x.lerp(tensor_of(to), by); };
  return update("lerp_", *this, true, function, Operand(end), weight);
}

Tensor Tensor::clamp_(std::optional<Operand> min, std::optional<Operand> max) const {
  const auto function = [&](const Tensor& x, Operand low, Operand high) {
    return x.clamp(min ? std::optional(low) : std::nullopt, max ? std::optional(high) : std::nullopt);
  };
  return update("clamp_", *this, true, function, min.value_or(0), max.value_or(0));
}

Tensor Tensor::masked_fill_(const Tensor& mask, Operand value) const {
  const auto function = [](const Tensor& x, Operand where, Operand with) {
    return x.masked_fill(tensor_of(where), with);
  };
  return update("masked_fill_", *this, false, function, Operand(mask), value);
}

}  // namespace xgrad
