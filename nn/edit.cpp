// Finding and changing the parts of a model that exists.

#include <algorithm>
#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {
namespace {

nn::Module& find_module(const char* op, nn::Module& root, const std::string& name) {
  if (name.empty()) return root;
  const std::string prefix = split_at_last_dot(name).first;
  nn::Module& parent = find_module(op, root, prefix);
  std::string known;
  for (const auto& [key, child] : parent.named_children()) {
    if (dotted(prefix, key) == name) return child;
    known += (known.empty() ? "'" : ", '") + key + "'";
  }
  fail("{}: there is no module '{}'; {} has {}", op, name, prefix.empty() ? root.name() : "'" + prefix + "'",
       known.empty() ? "none" : known);
}

void check_replacement(const char* op, const nn::Module& old, const nn::Module* child) {
  if (child == nullptr) fail("{}: the module is null", op);
  if (Call::is_under_way(old)) fail("{}: the {} is in the middle of its forward pass", op, old.name());
}

}  // namespace

void ModuleTree::note_change(nn::Module& module) { module.training_.renew(); }

void fail_class(const nn::Module& owner, const nn::Module& found) {
  fail("{}: the module is a {}, which is not the class asked for", owner.name(), found.name());
}

bool ModuleTree::replace_element(nn::Module& parent, const nn::Module& old, std::unique_ptr<nn::Module>& child) {
  if (!parent.relink_element(old, *child)) return false;
  if (parent.watch_.registered || !parent.is_collection()) mark_registered(*child);
  const auto is_old = [&](const Entry& entry) { return entry.owned_child.get() == &old; };
  std::ranges::find_if(parent.entries_, is_old)->owned_child.swap(child);
  note_change(parent);
  return true;
}

void replace_child(nn::Module& parent, const nn::Module& old, std::unique_ptr<nn::Module> child) {
  check_replacement("replace", old, child.get());
  ModuleTree::replace_element(parent, old, child);
}

void ModuleTree::remove_child(nn::Module& module, const std::string& name) {
  std::erase_if(module.entries_, [&](const Entry& entry) { return entry.name == name; });
  module.names_.reset();
  note_change(module);
}

}  // namespace xgrad::detail

namespace xgrad::nn {

using detail::fail;
using detail::ModuleTree;

Module& Module::get_submodule(const std::string& name) { return detail::find_module("get_submodule", *this, name); }

Module& Module::place_child(const std::string& name, std::unique_ptr<Module> child, const std::type_info& type,
                            Rebuild rebuild) {
  if (name.empty()) fail("set_submodule: the name is empty; assign to the module itself instead");
  Module& old = detail::find_module("set_submodule", *this, name);
  detail::check_replacement("set_submodule", old, child.get());
  Module& added = *child;
  // At the same address, so that references to the old module stay valid.
  if (rebuild != nullptr && typeid(old) == type && typeid(added) == type) {
    const bool was_registered = old.watch_.registered;
    rebuild(old, added);
    old.is_assignable_ = added.is_assignable_;
    if (was_registered) ModuleTree::mark_registered(old);
    return old;
  }
  if (!ModuleTree::replace_element(get_submodule(detail::split_at_last_dot(name).first), old, child)) {
    fail(
        "set_submodule: a {} cannot take the place of '{}', a {}: a member is bound to its object for good, so only a "
        "movable module of the same type can. An element of a container such as Sequential may have any type",
        added.name(), name, old.name());
  }
  return added;
}

void Module::tie_parameter(const std::string& name, const std::string& source) {
  Tensor& target = get_parameter(name);
  const Tensor& value = get_parameter(source);
  if (target.shape() != value.shape()) {
    fail("tie_parameter: '{}' has shape {}, but '{}' has {}", name, target.shape(), source, value.shape());
  }
  target = value;
}

}  // namespace xgrad::nn
