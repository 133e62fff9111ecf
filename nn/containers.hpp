#pragma once

#include <xgrad/nn/module.hpp>

namespace xgrad::detail {

[[noreturn]] void fail_position(const nn::Module& container, std::int64_t index, std::size_t size);
[[noreturn]] void fail_key(const nn::Module& container, const std::string& key, const std::vector<std::string>& keys);

/// A collection is never called, so each look at its elements calls this. A compiled function then learns of changes.
inline void note_look_at(const nn::Module& collection) { collection.is_training(); }

/// A function as a layer.
template <class Function>
class Lambda final : public nn::Layer {
 public:
  explicit Lambda(Function function) : function_(std::move(function)) {}
  Tensor forward(const Tensor& x) override { return function_(x); }
  std::string name() const override { return "Lambda"; }

 private:
  Function function_;
};

/// A module on its way into a container. The owner is mutable, as the elements of an initializer list are const.
template <class T>
struct Incoming {
  template <std::derived_from<T> Child>
  Incoming(Child child) : owner(as_child(std::make_unique<Child>(std::move(child)))) {}
  template <std::derived_from<T> Child>
  Incoming(std::unique_ptr<Child> child) : owner(as_child(std::move(child))) {}
  template <class Function>
  requires(!std::derived_from<Function, nn::Module> && std::is_invocable_r_v<Tensor, Function&, const Tensor&>)
      Incoming(Function function)
      : owner(std::make_unique<Lambda<Function>>(std::move(function))) {}

  mutable std::unique_ptr<T> owner;
};

/// Walks over pointers, and yields references.
template <class T>
struct ChildIterator {
  using value_type = std::remove_const_t<T>;
  using difference_type = std::ptrdiff_t;

  T& operator*() const { return **position; }
  T* operator->() const { return *position; }
  ChildIterator& operator++() { return ++position, *this; }
  ChildIterator operator++(int) { return {position++}; }
  bool operator==(const ChildIterator& other) const = default;

  T* const* position = nullptr;
};

/// Children of class `T`, named by their positions.
template <class Base, class T>
class Sequence : public Base {
 public:
  Sequence() = default;
  /// Braces, unlike parentheses, make the modules from left to right, and so draw their weights in PyTorch's order.
  Sequence(std::initializer_list<Incoming<T>> modules) {
    for (const Incoming<T>& module : modules) push_back(std::move(module.owner));
  }

  /// Appends a module, or a `unique_ptr` to one, and returns it in its place.
  T& push_back(Incoming<T> module) { return push_back(std::to_string(size()), std::move(module)); }
  /// The same, with a name for the state dict in place of the position.
  T& push_back(const std::string& name, Incoming<T> module) {
    return *children_.emplace_back(&this->register_module(name, std::move(module.owner)));
  }

  /// Puts a module of any class in the place of the one at a position, which is destroyed, and returns it. An optimizer
  /// that was made before does not have the new parameters.
  T& replace(std::int64_t index, Incoming<T> module) {
    replace_child(*this, child(index), std::move(module.owner));
    return child(index);
  }

  std::int64_t size() const {
    note_look_at(*this);
    return static_cast<std::int64_t>(children_.size());
  }
  bool empty() const { return size() == 0; }
  /// The module at a position. A negative one counts from the end.
  T& operator[](std::int64_t index) { return child(index); }
  const T& operator[](std::int64_t index) const { return child(index); }
  /// The same as its own class: `model.at<nn::Linear>(0).weight`.
  template <std::derived_from<T> Child>
  Child& at(std::int64_t index) {
    return as_class<Child>(*this, child(index));
  }

  ChildIterator<T> begin() { return {children_.data()}; }
  ChildIterator<T> end() { return {children_.data() + size()}; }
  ChildIterator<const T> begin() const { return {children_.data()}; }
  ChildIterator<const T> end() const { return {children_.data() + size()}; }

 private:
  bool is_collection() const override { return !std::same_as<Base, nn::Layer>; }
  bool relink_element(const nn::Module& old, nn::Module& added) override {
    for (T*& element : children_) {
      if (element != &old) continue;
      element = &as_class<T>(*this, added);
      return true;
    }
    return false;
  }
  T& child(std::int64_t index) const {
    const std::int64_t count = size();
    if (index < -count || index >= count) fail_position(*this, index, children_.size());
    return *children_[index < 0 ? index + count : index];
  }

  std::vector<T*> children_;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// Calls its layers one after another. A function from tensor to tensor will do as a layer.
///
///     nn::Sequential model{nn::Linear(784, 256), nn::ReLU(), nn::Linear(256, 10)};
class Sequential : public detail::Sequence<Layer, Layer> {
 public:
  using Sequence::Sequence;
  Tensor forward(const Tensor& x) override;
};

/// A list of modules of class `T` or derived from it, for its owner to call: `for (Block& block : blocks) ...`.
template <std::derived_from<Module> T = Layer>
class ModuleList : public detail::Sequence<Module, T> {
 public:
  using detail::Sequence<Module, T>::Sequence;
  std::string name() const override { return "ModuleList"; }
};

/// Modules of class `T` or derived from it, by name, in the order in which they were added.
template <std::derived_from<Module> T = Layer>
class ModuleDict : public Module {
 public:
  struct Item {
    std::string key;
    detail::Incoming<T> module;
  };

  ModuleDict() = default;
  ModuleDict(std::initializer_list<Item> items) {
    for (const Item& item : items) insert(item.key, std::move(item.module.owner));
  }

  /// Adds a module under a new key, and returns it in its place.
  T& insert(const std::string& key, detail::Incoming<T> module) {
    return items_.emplace_back(key, register_module(key, std::move(module.owner))).second;
  }

  /// Puts a module of any class in the place of the one under a key, which is destroyed, and returns it.
  T& replace(const std::string& key, detail::Incoming<T> module) {
    detail::replace_child(*this, child(key), std::move(module.owner));
    return child(key);
  }

  std::int64_t size() const { return static_cast<std::int64_t>(items().size()); }
  bool empty() const { return items().empty(); }
  bool contains(const std::string& key) const { return find(key) != nullptr; }
  std::vector<std::string> keys() const {
    std::vector<std::string> all;
    all.reserve(items_.size());
    for (const auto& item : items()) all.push_back(item.first);
    return all;
  }
  /// The module under a key. An absent key is an error that lists those present.
  T& operator[](const std::string& key) { return child(key); }
  const T& operator[](const std::string& key) const { return child(key); }
  /// The same as its own class.
  template <std::derived_from<T> Child>
  Child& at(const std::string& key) {
    return detail::as_class<Child>(*this, child(key));
  }

  /// For `for (auto& [key, module] : dict)`.
  auto begin() { return items().begin(); }
  auto end() { return items().end(); }

  std::string name() const override { return "ModuleDict"; }

 private:
  bool is_collection() const override { return true; }
  bool relink_element(const Module& old, Module& added) override {
    for (auto& item : items_) {
      if (&item.second != &old) continue;
      T& element = detail::as_class<T>(*this, added);
      // A reference cannot be bound anew, so the pair is made again in its place.
      std::string key = std::move(item.first);
      std::destroy_at(&item);
      std::construct_at(&item, std::move(key), element);
      return true;
    }
    return false;
  }
  const std::vector<std::pair<std::string, T&>>& items() const {
    detail::note_look_at(*this);
    return items_;
  }
  T* find(const std::string& key) const {
    for (const auto& item : items()) {
      if (item.first == key) return &item.second;
    }
    return nullptr;
  }
  T& child(const std::string& key) const {
    T* const found = find(key);
    if (found == nullptr) detail::fail_key(*this, key, keys());
    return *found;
  }

  std::vector<std::pair<std::string, T&>> items_;
};

}  // namespace xgrad::nn
