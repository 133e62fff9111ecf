#pragma once

#include <xgrad/autograd/state.hpp>

namespace xgrad::nn {

class Module;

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
  Module(Module&& other) noexcept;
  Module& operator=(const Module&) = delete;
  virtual ~Module();

  /// The parameters of this module and all below it, in PyTorch's order. A tied weight is listed once.
  std::vector<Tensor> parameters() const;
  /// The same with their dotted names, such as "fc1.weight".
  std::vector<std::pair<std::string, Tensor>> named_parameters() const;
  /// The tensors that are state but are not trained, such as running means.
  std::vector<Tensor> buffers() const;
  std::vector<std::pair<std::string, Tensor>> named_buffers() const;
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
  Module& operator=(Module&& other) noexcept;

  /// Adds a parameter, which from now on requires a gradient unless told otherwise.
  Tensor& register_parameter(const std::string& name, const Tensor& value, bool requires_grad = true);
  /// Adds a buffer. One that is not `persistent` stays out of the state dict.
  Tensor& register_buffer(const std::string& name, const Tensor& value, bool persistent = true);
  /// Takes a module as a child.
  template <std::derived_from<Module> Child>
  Child& register_module(const std::string& name, Child child) {
    return static_cast<Child&>(register_module(name, std::make_unique<Child>(std::move(child))));
  }
  Module& register_module(const std::string& name, std::unique_ptr<Module> child);

 private:
  bool training_ = true;
};

}  // namespace xgrad::nn
