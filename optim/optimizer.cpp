#include <algorithm>
#include <ostream>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/optim/internal/core.hpp>

namespace xgrad::optim {
namespace detail {
namespace {

/// Applies `skip_nonfinite` and `max_grad_norm`, which share one reading of the gradients. Those of excluded
/// parameters count too, so that all processes decide alike.
bool screen(const std::deque<ParamGroup>& groups, std::vector<Pending>& pending) {
  PoolVector<const Array*> clipped;
  PoolVector<const Array*> guarded;
  for (const ParamGroup& group : groups) {
    const AnyOptions& options = OptimizerAccess::options(group);
    for (const Tensor& param : group.params()) {
      const TensorImpl* grad = impl(param).grad.get();
      if (grad != nullptr && options.max_grad_norm->has_value()) clipped.push_back(&grad->array);
      if (grad != nullptr && *options.skip_nonfinite) guarded.push_back(&grad->array);
    }
  }
  const double norm = total_norm(clipped);
  if (!std::isfinite(guarded == clipped ? norm : total_norm(guarded))) return false;
  for (Pending& each : pending) {
    const std::optional<double> limit = *OptimizerAccess::options(*each.group).max_grad_norm;
    if (limit) each.grad_scale *= clip_factor(norm, *limit);
  }
  return true;
}

[[noreturn]] void fail_mismatch(const Array& param, const Array& grad) {
  fail("step: a {} parameter of shape {} has a gradient, or state, that is not of that kind (the gradient is {} {})",
       param.dtype, param.shape, grad.dtype, grad.shape);
}

}  // namespace

bool OptimizerCore::collect() {
  pending.clear();
  bool screened = false;
  for (ParamGroup& group : groups) {
    const AnyOptions& options = OptimizerAccess::options(group);
    screened = screened || *options.skip_nonfinite || options.max_grad_norm->has_value();
    const double sign = *options.maximize ? -1 : 1;
    ParamState* next = OptimizerAccess::states(group).data();
    for (const Tensor& param : group.params()) {
      ParamState& state = *next++;
      const TensorImpl& tensor = impl(param);
      if (!tensor.grad || state.excluded) continue;
      const Array& values = tensor.array;
      const Array& grad = tensor.grad->array;
      if (!values.contiguous || values.storage->read_only != ReadOnly::no) check_writable("step", values);
      if (grad.dtype != values.dtype || grad.numel != values.numel || (state.numel >= 0 && state.numel != grad.numel)) {
        fail_mismatch(values, grad);
      }
      pending.push_back({&group, &param, &state, sign});
    }
  }
  if (!screened || screen(groups, pending)) return true;
  ++skipped_steps;
  return false;
}

void OptimizerCore::notify() {
  std::erase_if(listeners, [](const auto& listener) { return listener.expired(); });
  for (const auto& listener : listeners) (*listener.lock())();
}

void check_not_evaluating(const char* op, const Tensor& weight) {
  if (array(weight).storage->read_only == ReadOnly::eval_weights) {
    fail("{}: not allowed while an EvalWeightsGuard has put other weights in the model", op);
  }
}

Tensor evaluate(const Optimizer::Closure& closure) {
  if (!closure) return {};
  const EnableGradGuard record;
  return closure();
}

}  // namespace detail

using detail::fail;

StateLayout::StateLayout(std::initializer_list<Buffer> list) {
  if (list.size() > buffers.size()) fail("StateLayout: at most {} buffers, but got {}", buffers.size(), list.size());
  std::ranges::copy(list, buffers.begin());
}

Optimizer::Optimizer(const Params& params, const OptionSet& defaults)
    : core_(std::make_shared<detail::OptimizerCore>(defaults)) {
  for (const Group& group : params.groups_) append(group, /*ask=*/false);
  if (core_->members.empty()) fail("{}: got no parameters", defaults.options_->owner);
}

Optimizer::Optimizer(std::shared_ptr<detail::OptimizerCore> core) : core_(std::move(core)) {
  if (core_->is_sharded) fail("Optimizer: Sharded must be the outermost wrapper, so wrap the optimizer inside it");
}
Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

detail::OptimizerCore& Optimizer::core() const {
  if (!core_) fail("Optimizer: it has been moved from, as into a wrapper; use its new place");
  return *core_;
}

void Optimizer::append(const Group& group, bool ask) {
  detail::OptimizerCore& shared = core();
  const char* owner = shared.defaults.options_->owner;
  const auto& [tensors, names] = group.params_;
  std::unordered_set<const detail::TensorImpl*> added;
  for (std::size_t i = 0; i < tensors.size(); ++i) {
    const auto refuse = [&, &names = names](const std::string& fault) {
      fail("{}: parameter {} of group {} {}", owner, names.empty() ? std::to_string(i) : "'" + names[i] + "'",
           shared.groups.size(), fault);
    };
    if (!tensors[i].defined()) refuse("is undefined");
    if (!tensors[i].is_floating_point()) refuse("must be floating-point, but is " + to_string(tensors[i].dtype()));
    if (!tensors[i].is_leaf()) refuse("is no leaf: an op made it, so it gets no gradient");
    const detail::TensorImpl* tensor = &detail::impl(tensors[i]);
    if (shared.members.contains(tensor) || !added.insert(tensor).second) refuse("is listed twice");
  }
  OptionSet options = shared.defaults;
  options.set(group.settings_);
  shared.groups.emplace_back(options, group.params_);
  try {
    if (ask) admit(shared.groups.back());
  } catch (...) {
    shared.groups.pop_back();
    throw;
  }
  shared.members.merge(added);
}

void Optimizer::add_param_group(const Group& group) {
  append(group, /*ask=*/true);
  core_->notify();
}

Tensor Optimizer::step(const Closure& closure) {
  if (core().evaluating) fail("step: not allowed while an EvalWeightsGuard has put other weights in the model");
  const NoGradGuard no_grad;
  // A closure's ops are listed by their own names.
  if (closure) return take_step(closure);
  const detail::OpScope scope("optimizer step");
  return take_step(closure);
}

void Optimizer::zero_grad(bool set_to_none) {
  for (const ParamGroup& group : core().groups) {
    for (const Tensor& param : group.params()) {
      detail::Ref<detail::TensorImpl>& grad = detail::impl(param).grad;
      if (set_to_none) {
        grad = {};
      } else if (grad) {
        // A gradient from `create_graph` leaves its graph behind.
        if (param.grad().requires_grad()) param.set_grad(param.grad().detach());
        param.grad().zero_();
      }
    }
  }
}

std::int64_t Optimizer::skipped_steps() const { return core().skipped_steps; }
const OptionSet& Optimizer::defaults() const { return core().defaults; }
std::deque<ParamGroup>& Optimizer::param_groups() { return core().groups; }
const std::deque<ParamGroup>& Optimizer::param_groups() const { return core().groups; }

StateLayout Optimizer::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const { return {}; }
void Optimizer::admit(ParamGroup& /*group*/) {}
Tensor Optimizer::eval_weight(const ParamGroup& /*group*/, std::size_t /*index*/) const { return {}; }

std::string Optimizer::name() const { return defaults().options_->owner; }

std::string Optimizer::repr() const {
  std::string text = name() + " (";
  for (std::size_t i = 0; i < param_groups().size(); ++i) {
    text += detail::message("\nParameter Group {}\n", i);
    Settings settings = param_groups()[i].settings();
    std::ranges::sort(settings, {}, &Setting::name);
    for (const auto& [option, value] : settings) text += detail::message("    {}: {}\n", option, value);
  }
  return text + ")";
}

std::ostream& operator<<(std::ostream& out, const Optimizer& optimizer) { return out << optimizer.repr(); }

}  // namespace xgrad::optim
