#pragma once

#include <typeinfo>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/setting.hpp>
#include <xgrad/autograd/state.hpp>

namespace xgrad::nn {
class Module;
}

namespace xgrad::detail {

/// Notes on a module what only its class can tell, before it is known by a base alone.
template <class Child>
std::unique_ptr<Child> as_child(std::unique_ptr<Child> child) {
  Child* const module = child.get();
  if (module != nullptr && typeid(*module) == typeid(Child)) {
    module->nn::Module::is_assignable_ = std::is_move_assignable_v<Child>;
  }
  return child;
}

/// Puts `child` in the place of `old`, an element of the container `parent`, and destroys that.
void replace_child(nn::Module& parent, const nn::Module& old, std::unique_ptr<nn::Module> child);

/// Makes `place` anew from `value`, both of class `Child`. Unlike an assignment, it works with references for members.
template <class Child>
void rebuild(nn::Module& place, nn::Module& value) noexcept {
  Child* const address = &dynamic_cast<Child&>(place);
  address->~Child();
  ::new (address) Child(std::move(dynamic_cast<Child&>(value)));
}

[[noreturn]] void fail_class(const nn::Module& owner, const nn::Module& found);

/// `module`, which is below `owner`, as a `Child`; or an error.
template <class Child>
Child& as_class(const nn::Module& owner, nn::Module& module) {
  auto* const found = dynamic_cast<Child*>(&module);
  if (found == nullptr) fail_class(owner, module);
  return *found;
}

/// The tensor that hooks see of a module's result: the result itself, or else its `output`, `h` or first element.
template <class Result>
Tensor& main_output(Result& result) {
  if constexpr (std::same_as<Result, Tensor>) {
    return result;
  } else if constexpr (requires { result.output; }) {
    return result.output;
  } else if constexpr (requires { result.h; }) {
    return result.h;
  } else {
    return get<0>(result);
  }
}

class Call;
struct ForwardHook;
using ForwardHooks = std::vector<std::shared_ptr<ForwardHook>>;
struct ModuleTree;

/// What is known of whether anything trains a module: see `Call`. Threads that share the module share this.
struct Watch {
  /// It is in another module's tree.
  bool registered = false;
  /// There is nothing more to find out, or to say.
  std::atomic<bool> settled{false};
  /// At its last call: how many updates of weights the thread had seen, and the sum of its own weights' versions.
  std::atomic<std::uint64_t> updates_seen{0};
  std::atomic<std::uint64_t> version{0};
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// The keyword arguments of `Module::load_state_dict`.
struct LoadOptions {
  /// Whether a missing or an unexpected key is an error. A misshapen tensor always is.
  bool strict = true;
};

/// The keys that a load did not match.
struct IncompatibleKeys {
  std::vector<std::string> missing_keys;
  std::vector<std::string> unexpected_keys;
};

/// Removes a module's hook. Dropping the handle leaves the hook in place.
class RemovableHandle {
 public:
  void remove() const;

 private:
  friend class Module;
  std::weak_ptr<detail::ForwardHooks> hooks_;
  std::weak_ptr<detail::ForwardHook> hook_;
};

/// Holds a model's parameters, buffers and child modules. It is a move-only value, and what it registers stays at
/// one address, so a subclass keeps references to it:
///
///     nn::Linear& fc = register_module("fc", nn::Linear(784, 10));
class Module {
 public:
  Module();
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  virtual ~Module();

  /// The parameters of this module and all below it, in PyTorch's order. A tied weight is listed once.
  std::vector<Tensor> parameters() const;
  /// The same with their dotted names, such as "fc1.weight".
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  /// The tensors that are state but are not trained, such as running means.
  std::vector<Tensor> buffers() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
  /// The parameter with a dotted name. Assigning to the result replaces it, or ties it to another.
  Tensor& get_parameter(const std::string& name);
  /// Makes the parameter `name` the same tensor as the parameter `source`, whose shape it must have.
  void tie_parameter(const std::string& name, const std::string& source);
  /// The number of elements in `parameters()`, or in those that require a gradient.
  std::int64_t num_parameters(bool only_trainable = false) const;
  /// This module, named "", and all below it.
  std::vector<std::pair<std::string, Module&>> named_modules();
  /// The modules directly below this one.
  std::vector<std::pair<std::string, Module&>> named_children();
  /// Calls `function` on every module below this one, children first, and then on this one.
  void apply(const std::function<void(Module&)>& function);

  /// The module with a dotted name, such as "layer3.0.conv1", or this one for "".
  Module& get_submodule(const std::string& name);
  /// The same as its own class: `get_submodule<nn::Linear>("fc").weight`.
  template <std::derived_from<Module> Child>
  Child& get_submodule(const std::string& name) {
    return detail::as_class<Child>(*this, get_submodule(name));
  }
  /// Puts a module in the place of the one with a dotted name, and returns it. A container's element may change its
  /// class. Any other child may have references bound to it, so only a module of the same class can take its place.
  template <std::derived_from<Module> Child>
  Child& set_submodule(const std::string& name, Child child) {
    return set_submodule(name, std::make_unique<Child>(std::move(child)));
  }
  template <std::derived_from<Module> Child>
  Child& set_submodule(const std::string& name, std::unique_ptr<Child> child) {
    Rebuild rebuild = nullptr;
    if constexpr (std::is_move_constructible_v<Child>) rebuild = detail::rebuild<Child>;
    return dynamic_cast<Child&>(place_child(name, detail::as_child(std::move(child)), typeid(Child), rebuild));
  }

  /// Calls `hook(input, output)` after each call of the module. If it returns a defined tensor, that is the output.
  template <std::invocable<const Tensor&, const Tensor&> Hook>
  RemovableHandle register_forward_hook(Hook hook) {
    return add_hook(Stage::after, [hook = std::move(hook)](const Tensor& input, const Tensor& output) mutable {
      return replacement(hook, input, output);
    });
  }
  /// Calls `hook(input)` before each call of the module. If it returns a defined tensor, that is the input.
  template <std::invocable<const Tensor&> Hook>
  RemovableHandle register_forward_pre_hook(Hook hook) {
    return add_hook(Stage::before, [hook = std::move(hook)](const Tensor& input, const Tensor& /*none*/) mutable {
      return replacement(hook, input);
    });
  }

  /// Puts this module and all below it in training mode, which dropout and batch norm heed, or takes them out of it.
  /// An override calls this one first, and can then keep a part in the other mode.
  virtual void train(bool mode = true);
  void eval() { train(false); }
  bool is_training() const { return training_.get() != 0; }
  /// Freezes (false) or thaws every parameter.
  void requires_grad_(bool requires_grad = true);
  /// Drops the gradients, or fills them with zeros.
  void zero_grad(bool set_to_none = true);
  /// Converts the floating-point parameters, gradients and buffers. Handles to them, and optimizers, stay valid.
  void to(DType dtype);

  /// A read-only snapshot of the parameters and persistent buffers, under PyTorch's keys.
  State state_dict() const;
  /// Copies a state dict into the existing tensors, converting dtypes. A tied weight needs only one of its keys.
  /// All faults are reported together, and then nothing has changed. A weight that `skip_init` has left without memory
  /// takes that of the state's tensor, if nothing else holds it.
  IncompatibleKeys load_state_dict(State state, const LoadOptions& options = {});

  /// The name in the printout. By default it is the class's.
  virtual std::string name() const;
  /// The settings in the printout, such as "in_features=3, out_features=2".
  virtual std::string extra_repr() const { return {}; }

 protected:
  // Protected, so that a module cannot be sliced off its subclass.
  Module(Module&& other) noexcept;
  /// The rule: an assignment replaces the whole of a module, or it is an error. So both must be of one class.
  Module& operator=(Module&& other);  // NOLINT(performance-noexcept-move-constructor)

  /// Adds a parameter, which from now on requires a gradient unless told otherwise. Giving it another module's
  /// parameter ties the two.
  Tensor& register_parameter(const std::string& name, const Tensor& value, bool requires_grad = true);
  /// Adds a buffer. One that is not `persistent` stays out of the state dict.
  Tensor& register_buffer(const std::string& name, const Tensor& value, bool persistent = true);
  /// Takes a module as a child.
  template <std::derived_from<Module> Child>
  Child& register_module(const std::string& name, Child child) {
    return register_module(name, std::make_unique<Child>(std::move(child)));
  }
  template <std::derived_from<Module> Child>
  Child& register_module(const std::string& name, std::unique_ptr<Child> child) {
    Child* const address = child.get();
    add_child(name, detail::as_child(std::move(child)));
    return *address;
  }

  /// Returns `forward(input)`, with this module's hooks around it. A `Layer` does so when it is called. A module with
  /// another signature does it in its own call operator, for its first argument and its first result:
  ///
  ///     return with_hooks(x, [&](const Tensor& input) { return forward(input, mask); });
  template <std::invocable<const Tensor&> Forward>
  auto with_hooks(const Tensor& input, const Forward& forward);

 private:
  friend struct detail::ForwardHook;
  friend struct detail::ModuleTree;
  friend class detail::Call;
  friend class Layer;
  template <class Child>
  friend std::unique_ptr<Child> detail::as_child(std::unique_ptr<Child> child);
  struct Entry;
  enum class Stage : std::uint8_t { before, after };
  using Rebuild = void (*)(Module& place, Module& value);

  /// What a hook returns, or an undefined tensor if it returns nothing.
  template <class Hook, class... Tensors>
  static Tensor replacement(Hook& hook, const Tensors&... tensors) {
    if constexpr (std::is_void_v<decltype(hook(tensors...))>) {
      hook(tensors...);
      return {};
    } else {
      return hook(tensors...);
    }
  }
  RemovableHandle add_hook(Stage stage, std::function<Tensor(const Tensor&, const Tensor&)> function);
  /// Runs the hooks of one stage, and returns the input or the output as they leave it.
  Tensor run_hooks(Stage stage, Tensor input, Tensor output) const;

  void add_child(const std::string& name, std::unique_ptr<Module> child);
  /// `rebuild` is null, or works for modules of the class `type`.
  Module& place_child(const std::string& name, std::unique_ptr<Module> child, const std::type_info& type,
                      Rebuild rebuild);
  /// If `old` is an element of this container, refers to `added` in its place from now on.
  virtual bool relink_element(const Module& /*old*/, Module& /*added*/) { return false; }
  void check_assignment(const Module& other, bool is_assignable) const;
  /// Whether it only holds modules for its owner to call.
  virtual bool is_collection() const { return false; }

  std::vector<Entry> entries_;
  std::shared_ptr<detail::ForwardHooks> forward_hooks_;
  /// Those of the first entries, for a quick search. `check_name` brings them up to date.
  struct Names;
  mutable std::unique_ptr<Names> names_;
  /// What is left of a descendant that was assigned to this module. The subclass was still to read its members.
  std::unique_ptr<Module> assigned_from_;
  /// False if its class is known to have no assignment, as when it has references for members.
  bool is_assignable_ = true;
  /// See `Layer::operator=`.
  bool is_probed_ = false;
  /// A compiled function that calls the module watches this, and so also learns of its changes and its end.
  detail::Setting training_{1};
  detail::Watch watch_;
};

/// The module's tree as PyTorch prints it, and then the number of parameters, if it has any.
std::string to_string(const Module& module);
std::ostream& operator<<(std::ostream& out, const Module& module);

}  // namespace xgrad::nn

namespace xgrad::detail {

/// Marks the call of a module on this thread. It warns, once, of a module in training that nothing would ever train.
class Call {
 public:
  explicit Call(nn::Module& module);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  /// Whether this thread is inside a call of `module`, or of one below it.
  static bool is_under_way(const nn::Module& module);

 private:
  void inspect() const;
  bool has_parameter(const Tensor& parameter) const;

  nn::Module& module_;
  const Call* caller_;
  /// The module's parameters, once a layer inside has asked.
  struct Parameters;
  mutable std::unique_ptr<Parameters> parameters_;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

template <std::invocable<const Tensor&> Forward>
auto Module::with_hooks(const Tensor& input, const Forward& forward) {
  const detail::Call call(*this);
  if (!forward_hooks_) return forward(input);
  const Tensor given = run_hooks(Stage::before, input, {});
  auto result = forward(given);
  Tensor& output = detail::main_output(result);
  output = run_hooks(Stage::after, given, output);
  return result;
}

/// A module from one tensor to one tensor. Override `forward`, and call the layer itself.
class Layer : public Module {
 public:
  Layer() = default;
  Layer(Layer&&) noexcept = default;

  /// Assignment through a `Layer&`, as in `model[2] = nn::Linear(8, 10)`. The layer must be of that class already.
  template <std::derived_from<Layer> Subclass>
  requires(!std::same_as<Subclass, Layer>) Layer& operator=(Subclass&& other) {
    constexpr bool is_assignable = std::is_move_assignable_v<Subclass>;
    check_assignment(other, is_assignable);
    if constexpr (is_assignable && std::is_move_constructible_v<Subclass>) {
      // A hand-written `Subclass::operator=` comes here too, and wants the base's part alone. Moving the value out and
      // back shows whether the class has such an operator: then that call clears the flag.
      if (!std::exchange(is_probed_, false) && typeid(other) == typeid(Subclass)) {
        Subclass value(static_cast<Subclass&&>(other));
        other.Module::is_probed_ = true;
        other = std::move(value);
        if (std::exchange(other.Module::is_probed_, false)) {
          static_cast<Subclass&>(*this) = static_cast<Subclass&&>(other);
          return *this;
        }
      }
    }
    Module::operator=(static_cast<Module&&>(other));
    return *this;
  }

  /// The layer's work.
  virtual Tensor forward(const Tensor& x) = 0;

  /// Calls `forward` and the hooks, and warns of a layer inside that nothing would train.
  Tensor operator()(const Tensor& x);

 protected:
  // Between two `Layer&`s it would leave the subclass's members behind. A container's `replace` does that job.
  Layer& operator=(Layer&&) = default;  // NOLINT(performance-noexcept-move-constructor)
};

}  // namespace xgrad::nn
