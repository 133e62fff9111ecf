// Writes into tensors. One that the graph must know of is computed out of place, and then copied in.

#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// Checks a write of something computed from `sources`, and says whether it must be recorded.
bool prepare_write(const char* op, const Tensor& target, Operands sources) {
  check_writable(op, array(op, target));
  bool values_are_tracked = false;
  for (const Operand& source : sources) {
    if (source.tensor() == nullptr) continue;
    if (const Shape& shape = array(op, *source.tensor()).shape; !broadcasts_to(shape, target.shape())) {
      fail("{}: cannot broadcast {} to the target's shape {}", op, shape, target.shape());
    }
    values_are_tracked = values_are_tracked || source.tensor()->requires_grad();
  }
  return must_record_write(op, target, values_are_tracked);
}

/// All that can fail comes before the first change.
void write(const char* op, const Tensor& target, const Tensor& values, bool is_recorded, bool replaces) {
  const Tensor apart = overlap(array(target), array(values)) ? values.detach().clone() : values;
  if (is_recorded) record_write(op, target, values, replaces);
  copy(array(target), array(apart));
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
  write(op, target, values, is_recorded, /*replaces=*/false);
  return target;
}

Tensor update_by(const char* op, Op kernel, Tensor (*function)(Operand, Operand), const Tensor& target, Operand other) {
  const OpScope scope(op);
  const bool is_recorded = prepare_write(op, target, {other});
  const Argument input = argument_of(other);
  const Array& to = array(target);
  // Writing element by element could spoil what is still to be read of the other.
  const bool clashes = input.array != nullptr && overlap(to, *input.array) && !same_elements(to, *input.array);
  if (is_recorded || !is_floating_point(to.dtype) || clashes) {
    return update(op, target, kernel == Op::mul || kernel == Op::div, function, other);
  }
  kernels::apply(kernel, result_type(op, {target, other}), to, {to, input});
  return target;
}

Tensor assign(const char* op, const Tensor& target, const Tensor& source) {
  const OpScope scope(op);
  write(op, target, source, prepare_write(op, target, {source}), /*replaces=*/true);
  return target;
}

}  // namespace

Tensor Tensor::copy_(const Tensor& source) const { return assign("copy_", *this, source); }
Tensor Tensor::fill_(Scalar value) const {
  const OpScope scope("fill_");
  // Elements that share an address do no harm here, as all get one value.
  check_not_read_only("fill_", array("fill_", *this));
  if (is_floating_point()) check_fits("fill_", value, dtype());
  write("fill_", *this, as_tensor(value, dtype()), must_record_write("fill_", *this, false), /*replaces=*/true);
  return *this;
}

void Tensor::operator=(Operand values) const&& {  // NOLINT(misc-unconventional-assign-operator)
  if (!defined()) fail("assignment: the temporary tensor is undefined; a gradient is set with set_grad");
  if (impl_->unique() && is_only_holder(*impl_) && !base_of(*impl_).is_variable) {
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

Tensor Tensor::addcmul_(const Tensor& a, const Tensor& b, const AddcOptions& options) const {
  const auto function = [&](const Tensor& x, Operand p, Operand q) {
    return addcmul(x, tensor_of(p), tensor_of(q), options);
  };
  return update("addcmul_", *this, true, function, Operand(a), Operand(b));
}

Tensor Tensor::addcdiv_(const Tensor& a, const Tensor& b, const AddcOptions& options) const {
  const auto function = [&](const Tensor& x, Operand p, Operand q) {
    return addcdiv(x, tensor_of(p), tensor_of(q), options);
  };
  return update("addcdiv_", *this, true, function, Operand(a), Operand(b));
}

}  // namespace xgrad
