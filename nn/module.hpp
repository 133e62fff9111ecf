#pragma once

#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/state.hpp>

namespace xgrad::detail {

class Call;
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
  /// The number of elements in `parameters()`, or in those that require a gradient.
  std::int64_t num_parameters(bool only_trainable = false) const;
  /// This module, named "", and all below it.
  std::vector<std::pair<std::string, Module&>> named_modules();
  /// The modules directly below this one.
  std::vector<std::pair<std::string, Module&>> named_children();
  /// Calls `function` on every module below this one, children first, and then on this one.
  void apply(const std::function<void(Module&)>& function);

  /// Puts this module and all below it in training mode, which dropout and batch norm heed, or takes them out of it.
  void train(bool mode = true);
  void eval() { train(false); }
  bool is_training() const { return training_; }
  /// Freezes (false) or thaws every parameter.
  void requires_grad_(bool requires_grad = true);
  /// Drops the gradients, or fills them with zeros.
  void zero_grad(bool set_to_none = true);
  /// Converts the floating-point parameters, gradients and buffers. Handles to them, and optimizers, stay valid.
  void to(DType dtype);

  /// A read-only snapshot of the parameters and persistent buffers, under PyTorch's keys.
  State state_dict() const;
  /// Copies a state dict into the existing tensors, converting dtypes. A tied weight needs only one of its keys.
  /// All faults are reported together, and then nothing has changed.
  IncompatibleKeys load_state_dict(const State& state, const LoadOptions& options = {});

  /// The name in the printout. By default it is the class's.
  virtual std::string name() const;
  /// The settings in the printout, such as "in_features=3, out_features=2".
  virtual std::string extra_repr() const { return {}; }

 protected:
  // Protected, so that a module cannot be sliced off its subclass.
  Module(Module&& other) noexcept;
  Module& operator=(Module&& other) noexcept;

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
    add_child(name, std::move(child));
    return *address;
  }

 private:
  friend struct detail::ModuleTree;
  friend class detail::Call;
  struct Entry;

  void add_child(const std::string& name, std::unique_ptr<Module> child);
  /// Whether it only holds modules for its owner to call.
  virtual bool is_collection() const { return false; }

  std::vector<Entry> entries_;
  bool training_ = true;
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

 private:
  void inspect() const;

  nn::Module& module_;
  const Call* caller_;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// A module from one tensor to one tensor. Override `forward`, and call the layer itself.
class Layer : public Module {
 public:
  /// The layer's work.
  virtual Tensor forward(const Tensor& x) = 0;

  /// Calls `forward`, and warns of a layer inside that nothing would train.
  Tensor operator()(const Tensor& x) {
    const detail::Call call(*this);
    return forward(x);
  }
};

}  // namespace xgrad::nn
