#pragma once

#include <unordered_set>
#include <xgrad/nn/module.hpp>

namespace xgrad::detail {

/// What an entry of a module is. An optional buffer is saved, but a state dict may lack it.
enum class Role : std::uint8_t { parameter, buffer, optional_buffer, unsaved_buffer, child };

/// A parameter or a buffer, under its dotted name.
struct Slot {
  std::string name;
  Role role;
  Tensor& tensor;
  /// Whether it is a parameter that LoRA trains in full, and saves with the adapters even when it is frozen later.
  bool& joins_adapters;
};

/// Whether `x` stands in for a weight that `skip_init` has left out: one element, seen at every position.
bool is_placeholder(const Tensor& x);

/// `prefix.name`, or `name` if there is no prefix.
std::string dotted(const std::string& prefix, const std::string& name);
/// The reverse: what is before the last dot, and what is after it.
std::pair<std::string, std::string> split_at_last_dot(const std::string& name);

/// The library's own way into a module.
struct ModuleTree {
  /// Registers a data member of `module`, which may be undefined. It is found by its offset, so the default moves of a
  /// built-in layer are right.
  static void add_member(nn::Module& module, const char* name, Tensor& member, Role role = Role::parameter);
  static void add_member(nn::Module& module, const char* name, nn::Module& member);

  /// Throws unless the name is free for a new entry.
  static void check_name(const char* op, const nn::Module& module, const std::string& name);
  /// Gives a module that is already made another child, or destroys one of those.
  static void add_child(nn::Module& module, const std::string& name, std::unique_ptr<nn::Module> child) {
    module.add_child(name, std::move(child));
  }
  static void remove_child(nn::Module& module, const std::string& name);
  /// If `old` is an element of the container `parent`, swaps it with `child`. It says whether it was.
  static bool replace_element(nn::Module& parent, const nn::Module& old, std::unique_ptr<nn::Module>& child);
  /// Tells compiled functions of a change to what the module's forward pass does, such as a new hook or child.
  static void note_change(nn::Module& module);

  /// The defined tensors of a module and all below it, in the order of a state dict, with tied ones repeated.
  static std::vector<Slot> slots(const nn::Module& module);
  static std::vector<std::pair<std::string, nn::Module&>> children(const nn::Module& module);
  static bool is_collection(const nn::Module& module) { return module.is_collection(); }
  static void mark_registered(nn::Module& module);
  /// Whether `part` is somewhere below `module`.
  static bool holds(const nn::Module& module, const nn::Module& part);

 private:
  friend class nn::Module;
  friend class Call;
  using Entry = nn::Module::Entry;

  static void collect(const nn::Module& module, const std::string& prefix, std::vector<Slot>& slots);
  /// The first parameter in the tree that passes `test`, or null. It allocates nothing.
  template <class Test>
  static const Tensor* find_parameter(const nn::Module& module, const Test& test);
  /// The pointer, in or below `entries` of `module`, that owns `part` or the module that has it as a member; or null.
  static std::unique_ptr<nn::Module>* find_owner(const nn::Module& module, std::vector<Entry>& entries,
                                                 const nn::Module& part);
};

}  // namespace xgrad::detail

struct xgrad::nn::Module::Names : std::unordered_multiset<std::string> {};

/// A tensor or a child, which is either owned here or a data member at `offset` bytes from the module.
struct xgrad::nn::Module::Entry {
  std::string name;
  detail::Role role;
  std::ptrdiff_t offset = 0;
  std::unique_ptr<Tensor> owned_tensor{};
  std::unique_ptr<Module> owned_child{};
  mutable bool joins_adapters = false;

  Tensor& tensor(const Module& owner) const { return owned_tensor ? *owned_tensor : member<Tensor>(owner); }
  Module& child(const Module& owner) const { return owned_child ? *owned_child : member<Module>(owner); }

  template <class T>
  T& member(const Module& owner) const {
    return *reinterpret_cast<T*>(reinterpret_cast<std::byte*>(const_cast<Module*>(&owner)) + offset);
  }
  static std::ptrdiff_t offset_of(const void* member, const Module& owner) {
    return static_cast<const std::byte*>(member) - reinterpret_cast<const std::byte*>(&owner);
  }
};

namespace xgrad::detail {

template <class Test>
const Tensor* ModuleTree::find_parameter(const nn::Module& module, const Test& test) {
  for (const Entry& entry : module.entries_) {
    if (entry.role == Role::child) {
      if (const Tensor* found = find_parameter(entry.child(module), test)) return found;
    } else if (entry.role == Role::parameter) {
      const Tensor& parameter = entry.tensor(module);
      if (parameter.defined() && test(parameter)) return &parameter;
    }
  }
  return nullptr;
}

}  // namespace xgrad::detail
