// The warning about a module that nothing will ever train. C++ cannot list a class's members, so a forgotten
// `register_module` can only be told from its effects:
//
// - The module is called from within a layer that does not have its weights, and no one else holds them either.
// - Its owner is no layer, so the owner's calls cannot be seen. Then it shows when other modules' weights change
//   between two of its calls, while its own have a gradient, stay as they were, and are held by no one else.

#include <unordered_set>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/internal/tree.hpp>

namespace xgrad::detail {
namespace {

/// The innermost call of a module on this thread.
thread_local constinit const Call* current_call = nullptr;
/// How often, counted from 1, a module on this thread has been found with changed weights.
thread_local constinit std::uint64_t updates_seen = 1;

}  // namespace

struct Call::Parameters : std::unordered_set<const TensorImpl*> {};

Call::Call(nn::Module& module) : module_(module), caller_(current_call) {
  const bool is_settled = module.watch_.settled.load(std::memory_order_relaxed);
  // A call may be marked twice: by `with_hooks`, and by the `forward` within.
  const bool is_new = caller_ == nullptr || &caller_->module_ != &module;
  // The mode is always read, so that a recording knows of the module.
  if (module.is_training() && !is_settled && is_new && is_grad_enabled()) inspect();
  current_call = this;
}

Call::~Call() { current_call = caller_; }

bool Call::is_under_way(const nn::Module& module) {
  for (const Call* call = current_call; call != nullptr; call = call->caller_) {
    if (&call->module_ == &module || ModuleTree::holds(module, call->module_)) return true;
  }
  return false;
}

bool Call::has_parameter(const Tensor& parameter) const {
  // A parameter that is missing may have been added since the list was made.
  if (!parameters_ || !parameters_->contains(&impl(parameter))) {
    parameters_ = std::make_unique<Parameters>();
    ModuleTree::find_parameter(module_, [&](const Tensor& x) { return parameters_->insert(&impl(x)), false; });
  }
  return parameters_->contains(&impl(parameter));
}

void Call::inspect() const {
  Watch& watch = module_.watch_;
  const Tensor* const weight = ModuleTree::find_parameter(module_, [](const Tensor& x) { return x.requires_grad(); });
  if (weight == nullptr) return;
  // An optimizer keeps a handle to each of its parameters, and so does a graph that is still alive.
  bool is_held = false;
  std::uint64_t version = 0;
  ModuleTree::find_parameter(module_, [&](const Tensor& x) {
    is_held = is_held || !impl(x).unique();
    version += impl(x).version();
    return false;
  });
  const std::uint64_t updates_before = watch.updates_seen.exchange(updates_seen);
  if (watch.version.exchange(version) != version && updates_before != 0) {
    ++updates_seen;
    watch.settled = true;
    return;
  }
  if (is_held) return;
  if (caller_ == nullptr) {
    const bool passed_over = updates_before != 0 && updates_before != updates_seen && impl(*weight).grad;
    if (watch.registered || !passed_over) return;
  }
  for (const Call* call = caller_; call != nullptr; call = call->caller_) {
    if (call->has_parameter(*weight)) watch.settled = true;
  }
  if (watch.settled.exchange(true)) return;
  warn(
      message("{}({}) is used in training{}, but is not registered and no optimizer has its parameters, so it will "
              "never learn. Add it with register_module, or freeze it with requires_grad_(false).",
              module_.name(), module_.extra_repr(), caller_ != nullptr ? " by " + caller_->module_.name() : ""));
}

}  // namespace xgrad::detail
