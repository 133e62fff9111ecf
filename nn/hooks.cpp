// Users' functions that run before and after a module's forward pass.

#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::detail {

struct ForwardHook {
  nn::Module::Stage stage;
  std::function<Tensor(const Tensor&, const Tensor&)> function;
  /// The class of a module that is no `Layer`, and so may never call `with_hooks`. Nothing can tell that beforehand.
  std::string doubtful_owner;
  std::atomic<bool> has_run{false};

  ~ForwardHook() {
    if (doubtful_owner.empty() || has_run) return;
    warn("a hook on " + doubtful_owner + " never ran. A module that is no Layer runs hooks only through with_hooks.");
  }
};

}  // namespace xgrad::detail

namespace xgrad::nn {

RemovableHandle Module::add_hook(Stage stage, std::function<Tensor(const Tensor&, const Tensor&)> function) {
  auto hook = std::make_shared<detail::ForwardHook>();
  hook->stage = stage;
  hook->function = std::move(function);
  if (dynamic_cast<Layer*>(this) == nullptr && !is_collection()) hook->doubtful_owner = name();
  if (!forward_hooks_) forward_hooks_ = std::make_shared<detail::ForwardHooks>();
  forward_hooks_->push_back(hook);
  detail::ModuleTree::note_change(*this);
  RemovableHandle handle;
  handle.hooks_ = forward_hooks_;
  handle.hook_ = hook;
  return handle;
}

void RemovableHandle::remove() const {
  if (const auto hooks = hooks_.lock()) std::erase(*hooks, hook_.lock());
}

Tensor Module::run_hooks(Stage stage, Tensor input, Tensor output) const {
  Tensor& value = stage == Stage::before ? input : output;
  // A copy, as a hook may add hooks or remove itself.
  const detail::ForwardHooks hooks = *forward_hooks_;
  for (const auto& hook : hooks) {
    if (hook->stage != stage) continue;
    detail::replay::give_up_if_recording("runs a hook");
    hook->has_run.store(true, std::memory_order_relaxed);
    if (Tensor changed = hook->function(input, output); changed.defined()) value = std::move(changed);
  }
  return value;
}

Tensor Layer::operator()(const Tensor& x) {
  return with_hooks(x, [this](const Tensor& input) { return forward(input); });
}

}  // namespace xgrad::nn
