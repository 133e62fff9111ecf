#include <algorithm>
#include <unordered_set>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

namespace xgrad::nn {

using detail::dotted;
using detail::fail;
using detail::ModuleTree;
using detail::Role;
using detail::Slot;

namespace {

/// The parameters, or else the buffers, each under the first of its names.
std::vector<std::pair<std::string, Tensor>> distinct(const Module& module, bool parameters) {
  std::vector<std::pair<std::string, Tensor>> named;
  std::unordered_set<const detail::TensorImpl*> seen;
  for (Slot& slot : ModuleTree::slots(module)) {
    if ((slot.role == Role::parameter) == parameters && seen.insert(&detail::impl(slot.tensor)).second) {
      named.emplace_back(std::move(slot.name), slot.tensor);
    }
  }
  return named;
}

std::vector<Tensor> without_names(const std::vector<std::pair<std::string, Tensor>>& named) {
  std::vector<Tensor> tensors;
  tensors.reserve(named.size());
  for (const auto& [name, tensor] : named) tensors.push_back(tensor);
  return tensors;
}

/// A leaf's values in another dtype. A placeholder stays one.
Tensor converted(const Tensor& leaf, DType dtype) {
  if (!detail::is_placeholder(leaf)) return leaf.detach().to(dtype);
  const Tensor element = detail::make_tensor(detail::array(leaf), Shape(), Shape());
  return element.to(dtype).expand(leaf.shape()).detach();
}

void check_leaves(const char* op, const Module& module) {
  for (const auto& [name, parameter] : module.named_parameters()) {
    if (!parameter.is_leaf()) fail("{}: parameter '{}' is the result of an op; assign a detached tensor", op, name);
  }
}

}  // namespace

Module::Module() = default;
Module::~Module() = default;

Module::Module(Module&& other) noexcept
    : entries_(std::move(other.entries_)), forward_hooks_(std::move(other.forward_hooks_)), training_(other.training_) {
  watch_.registered = other.watch_.registered;
  other.names_.reset();
}

void Module::check_assignment(const Module& other, bool is_assignable) const {
  if (typeid(*this) != typeid(other) || !is_assignable || !is_assignable_) {
    fail(
        "assignment: a {} cannot be assigned to a {}: that needs one class on both sides, without references for "
        "members. In a container, use replace(); a member such as nn::Linear& is bound to its object for good",
        other.name(), name());
  }
  if (detail::Call::is_under_way(*this)) fail("assignment: the {} is in the middle of its forward pass", name());
  if (ModuleTree::holds(other, *this)) fail("assignment: a {} cannot become a part of itself", name());
}

Module& Module::operator=(Module&& other) {  // NOLINT(performance-noexcept-move-constructor)
  if (this == &other) return *this;
  check_assignment(other, /*is_assignable=*/true);
  std::vector<Entry> old = std::exchange(entries_, std::exchange(other.entries_, {}));
  std::unique_ptr<Module>* owner = ModuleTree::find_owner(*this, old, other);
  assigned_from_ = owner != nullptr ? std::move(*owner) : nullptr;
  names_ = std::move(other.names_);
  forward_hooks_ = std::move(other.forward_hooks_);
  training_.set(other.training_.get());
  watch_.settled = false;
  watch_.updates_seen = 0;
  // Members are marked in their own assignments. What is owned here came with the entries.
  for (const Entry& entry : entries_) {
    if (watch_.registered && entry.owned_child) ModuleTree::mark_registered(*entry.owned_child);
  }
  ModuleTree::note_change(*this);
  return *this;
}

Tensor& Module::register_parameter(const std::string& name, const Tensor& value, bool requires_grad) {
  ModuleTree::check_name("register_parameter", *this, name);
  Tensor leaf = value;
  if (value.defined()) {
    if (requires_grad && !value.is_floating_point()) {
      fail("register_parameter: '{}' has dtype {}, and only floating-point tensors can be trained", name,
           value.dtype());
    }
    const bool is_view = detail::impl(value).view.base && !value.requires_grad();
    if (!value.is_leaf() || is_view) leaf = value.detach();
    leaf.requires_grad_(requires_grad);
  }
  entries_.push_back({.name = name, .role = Role::parameter, .owned_tensor = std::make_unique<Tensor>(leaf)});
  ModuleTree::note_change(*this);
  return entries_.back().tensor(*this);
}

Tensor& Module::register_buffer(const std::string& name, const Tensor& value, bool persistent) {
  ModuleTree::check_name("register_buffer", *this, name);
  const Role role = persistent ? Role::buffer : Role::unsaved_buffer;
  entries_.push_back({.name = name, .role = role, .owned_tensor = std::make_unique<Tensor>(value)});
  ModuleTree::note_change(*this);
  return entries_.back().tensor(*this);
}

void Module::add_child(const std::string& name, std::unique_ptr<Module> child) {
  ModuleTree::check_name("register_module", *this, name);
  if (!child) fail("register_module: the module '{}' is null", name);
  // A collection is never called, so nothing would notice that it is unregistered if its elements did not.
  if (watch_.registered || !is_collection()) ModuleTree::mark_registered(*child);
  // A recording knows a module whose `forward` is called directly only by its children.
  const auto last =
      std::find_if(entries_.rbegin(), entries_.rend(), [](const Entry& entry) { return bool{entry.owned_child}; });
  if (last != entries_.rend()) ModuleTree::note_change(*last->owned_child);
  entries_.push_back({.name = name, .role = Role::child, .owned_child = std::move(child)});
  ModuleTree::note_change(*this);
}

std::vector<Tensor> Module::parameters() const { return without_names(named_parameters()); }
std::vector<std::pair<std::string, Tensor>> Module::named_parameters() const { return distinct(*this, true); }
std::vector<Tensor> Module::buffers() const { return without_names(named_buffers()); }
std::vector<std::pair<std::string, Tensor>> Module::named_buffers() const { return distinct(*this, false); }

Tensor& Module::get_parameter(const std::string& name) {
  std::string known;
  for (const Slot& slot : ModuleTree::slots(*this)) {
    if (slot.role != Role::parameter) continue;
    if (slot.name == name) return slot.tensor;
    known += (known.empty() ? "" : ", ") + slot.name;
  }
  fail("get_parameter: {} has no parameter '{}'; it has {}", this->name(), name, known.empty() ? "none" : known);
}

std::int64_t Module::num_parameters(bool only_trainable) const {
  std::int64_t count = 0;
  for (const Tensor& parameter : parameters()) {
    if (!only_trainable || parameter.requires_grad()) count += parameter.numel();
  }
  return count;
}

std::vector<std::pair<std::string, Module&>> Module::named_children() { return ModuleTree::children(*this); }

std::vector<std::pair<std::string, Module&>> Module::named_modules() {
  std::vector<std::pair<std::string, Module&>> all{{"", *this}};
  for (const auto& [prefix, child] : named_children()) {
    for (const auto& [name, module] : child.named_modules()) {
      all.emplace_back(name.empty() ? prefix : dotted(prefix, name), module);
    }
  }
  return all;
}

void Module::apply(const std::function<void(Module&)>& function) {
  for (const auto& [name, child] : named_children()) child.apply(function);
  function(*this);
}

void Module::train(bool mode) {
  training_.set(mode ? 1 : 0);
  for (const Entry& entry : entries_) {
    if (entry.role == Role::child) entry.child(*this).train(mode);
  }
}

void Module::requires_grad_(bool requires_grad) {
  check_leaves("requires_grad_", *this);
  for (const Tensor& parameter : parameters()) {
    if (parameter.is_floating_point()) parameter.requires_grad_(requires_grad);
  }
}

void Module::zero_grad(bool set_to_none) {
  ModuleTree::find_parameter(*this, [set_to_none](const Tensor& parameter) {
    const Tensor gradient = set_to_none ? Tensor() : parameter.grad();
    if (gradient.defined()) {
      check_writable("zero_grad", detail::array(gradient));
      detail::kernels::clear_rows(detail::array(gradient));
    }
    parameter.set_grad(gradient.defined() ? gradient.detach() : gradient);
    return false;
  });
}

void Module::to(DType dtype) {
  if (!is_floating_point(dtype)) fail("to: a module converts only to a floating-point dtype, not to {}", dtype);
  check_leaves("to", *this);

  // Everything is converted before anything is replaced, in case memory runs out.
  struct Change {
    Tensor& target;
    Tensor values;
    Tensor gradient;
  };
  std::vector<Change> changes;
  std::unordered_set<const detail::TensorImpl*> seen;
  for (const Slot& slot : ModuleTree::slots(*this)) {
    const Tensor& x = slot.tensor;
    if (!x.is_floating_point() || x.dtype() == dtype) continue;
    if (!x.is_leaf()) {
      changes.push_back({slot.tensor, x.to(dtype), {}});
    } else if (seen.insert(&detail::impl(x)).second) {
      changes.push_back(
          {slot.tensor, converted(x, dtype), x.grad().defined() ? x.grad().detach().to(dtype) : Tensor()});
    }
  }
  for (const Change& change : changes) {
    if (change.target.is_leaf()) {
      detail::replace_array(change.target, detail::array(change.values));
      if (change.gradient.defined()) change.target.set_grad(change.gradient);
    } else {
      change.target = change.values;
    }
  }
}

}  // namespace xgrad::nn

namespace xgrad::detail {

std::string dotted(const std::string& prefix, const std::string& name) {
  return prefix.empty() ? name : prefix + "." + name;
}

std::pair<std::string, std::string> split_at_last_dot(const std::string& name) {
  const std::size_t dot = name.rfind('.');
  if (dot == std::string::npos) return {"", name};
  return {name.substr(0, dot), name.substr(dot + 1)};
}

void ModuleTree::check_name(const char* op, const nn::Module& module, const std::string& name) {
  if (name.empty() || name.find('.') != std::string::npos) {
    fail("{}: a name must not be empty or hold a dot, but is '{}'", op, name);
  }
  if (!module.names_) module.names_ = std::make_unique<nn::Module::Names>();
  auto& names = *module.names_;
  while (names.size() < module.entries_.size()) names.insert(module.entries_[names.size()].name);
  if (names.contains(name)) fail("{}: the name '{}' is already taken in {}", op, name, module.name());
}

void ModuleTree::add_member(nn::Module& module, const char* name, Tensor& member, Role role) {
  if (role == Role::parameter && member.defined()) member.requires_grad_();
  module.entries_.push_back({.name = name, .role = role, .offset = Entry::offset_of(&member, module)});
}

void ModuleTree::add_member(nn::Module& module, const char* name, nn::Module& member) {
  mark_registered(member);
  module.entries_.push_back({.name = name, .role = Role::child, .offset = Entry::offset_of(&member, module)});
}

std::unique_ptr<nn::Module>* ModuleTree::find_owner(const nn::Module& module, std::vector<Entry>& entries,
                                                    const nn::Module& part) {
  for (Entry& entry : entries) {
    if (entry.role != Role::child) continue;
    nn::Module& child = entry.child(module);
    if (auto* owner = find_owner(child, child.entries_, part)) return owner;
    if (entry.owned_child && (&child == &part || holds(child, part))) return &entry.owned_child;
  }
  return nullptr;
}

bool ModuleTree::holds(const nn::Module& module, const nn::Module& part) {
  return std::ranges::any_of(module.entries_, [&](const Entry& entry) {
    return entry.role == Role::child && (&entry.child(module) == &part || holds(entry.child(module), part));
  });
}

void ModuleTree::mark_registered(nn::Module& module) {
  module.watch_.registered = true;
  for (const Entry& entry : module.entries_) {
    if (entry.role == Role::child) mark_registered(entry.child(module));
  }
}

void ModuleTree::collect(const nn::Module& module, const std::string& prefix, std::vector<Slot>& slots) {
  for (const bool parameters : {true, false}) {
    for (const Entry& entry : module.entries_) {
      if (entry.role == Role::child || (entry.role == Role::parameter) != parameters) continue;
      Tensor& tensor = entry.tensor(module);
      if (tensor.defined()) slots.push_back({dotted(prefix, entry.name), entry.role, tensor, entry.joins_adapters});
    }
  }
  for (const auto& [name, child] : children(module)) collect(child, dotted(prefix, name), slots);
}

std::vector<Slot> ModuleTree::slots(const nn::Module& module) {
  std::vector<Slot> all;
  collect(module, "", all);
  return all;
}

std::vector<std::pair<std::string, nn::Module&>> ModuleTree::children(const nn::Module& module) {
  std::vector<std::pair<std::string, nn::Module&>> all;
  for (const Entry& entry : module.entries_) {
    if (entry.role == Role::child) all.emplace_back(entry.name, entry.child(module));
  }
  return all;
}

}  // namespace xgrad::detail
