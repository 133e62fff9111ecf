#include <algorithm>
#include <ostream>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/recording.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

namespace xgrad::optim {
namespace detail {
namespace {

/// Applies `skip_nonfinite` and `max_grad_norm`, which share one reading of the gradients. Those of excluded
/// parameters count too, so that all processes decide alike.
bool screen(const std::deque<ParamGroup>& groups, std::vector<PendingUpdate>& pending) {
  PoolVector<const Array*> clipped;
  PoolVector<const Array*> guarded;
  for_each_param(groups, [&](const ParamGroup& group, std::size_t i, std::size_t /*id*/) {
    const TensorImpl* grad = impl(group.params()[i]).grad.get();
    if (grad != nullptr && options_of(group).max_grad_norm->has_value()) clipped.push_back(&grad->array);
    if (grad != nullptr && *options_of(group).skip_nonfinite) guarded.push_back(&grad->array);
  });
  const double norm = total_norm(clipped);
  if (!std::isfinite(guarded == clipped ? norm : total_norm(guarded))) return false;
  for (PendingUpdate& each : pending) {
    const std::optional<double> limit = *options_of(*each.group).max_grad_norm;
    if (limit) each.grad_scale *= clip_factor(norm, *limit);
  }
  return true;
}

}  // namespace

bool collect_pending(OptimizerCore& core, std::vector<PendingUpdate>& pending) {
  pending.clear();
  bool screened = false;
  for (const ParamGroup& group : core.groups) {
    const AnyOptions& options = options_of(group);
    screened = screened || *options.skip_nonfinite || options.max_grad_norm->has_value();
    const double sign = *options.maximize ? -1 : 1;
    ParamState* next = states_of(group).data();
    for (const Tensor& param : group.params()) {
      ParamState& state = *next++;
      const TensorImpl& tensor = impl(param);
      if (!tensor.grad || state.excluded) continue;
      const Array& values = tensor.array;
      const Array& grad = tensor.grad->array;
      if (!values.contiguous || values.storage->read_only != ReadOnly::no) check_writable("step", values);
      if (grad.dtype != values.dtype || grad.numel != values.numel) {
        fail("step: a {} parameter of shape {} has a gradient of {} {}", values.dtype, values.shape, grad.dtype,
             grad.shape);
      }
      pending.push_back({&group, &param, &state, sign});
      if (*options.stochastic_rounding)
        pending.back().rounding_key = rounding_key(group, &param - group.params().data());
    }
  }
  if (!screened || screen(core.groups, pending)) return true;
  ++core.skipped_steps;
  return false;
}

const std::shared_ptr<OptimizerCore>& core_of(const Optimizer& optimizer) {
  if (!optimizer.core_) fail("Optimizer: it has been moved from, as into a wrapper; use its new place");
  return optimizer.core_;
}

Tensor evaluate(const Optimizer::Closure& closure) {
  if (!closure) return {};
  const EnableGradGuard record;
  return closure();
}

}  // namespace detail

using detail::fail;

Optimizer::Optimizer(const Params& params, const OptionSet& defaults)
    : core_(std::make_shared<detail::OptimizerCore>(defaults)), workspace_(std::make_unique<detail::StepWorkspace>()) {
  for (const Group& group : params.groups_) add_param_group(group);
  if (core_->members->empty()) fail("{}: got no parameters", defaults.options_->owner);
}

Optimizer::Optimizer(WrapperOf wrapper)
    : core_(detail::core_of(wrapper.inner)),
      workspace_(std::make_unique<detail::StepWorkspace>()),
      depth_(wrapper.inner.depth_ + 1) {
  // Here and in `enrol`, so that no reference from `group_state` is moved by a later call.
  for (ParamGroup& group : core_->groups) group.group_states_.resize(depth_ + 1);
}

Optimizer::Optimizer(Optimizer&& other) noexcept = default;
Optimizer& Optimizer::operator=(Optimizer&& other) noexcept = default;
Optimizer::~Optimizer() = default;

void Optimizer::enrol(ParamGroup& group, std::size_t position) {
  const detail::AnyOptions& own = *defaults().options_;
  const detail::AnyOptions& given = *group.options_;
  if (!detail::is_same_type(typeid(given), typeid(own)))
    fail("{}: group {} has the options of {}", own.owner, position, given.owner);
  detail::Membership added;
  for (std::size_t i = 0; i < group.params().size(); ++i) {
    const Tensor& param = group.params()[i];
    const auto refuse = [&](const std::string& fault) {
      fail("{}: parameter {} of group {} {}", own.owner, detail::label_of(group, i), position, fault);
    };
    if (!param.defined()) refuse("is undefined");
    if (!param.is_floating_point()) refuse("must be floating-point, but is " + to_string(param.dtype()));
    if (!param.is_leaf()) refuse("is no leaf: an op made it, so it gets no gradient");
    const detail::TensorImpl* tensor = &detail::impl(param);
    if (core_->members->contains(tensor) || !added.insert(tensor).second) refuse("is listed twice");
  }
  if (group.group_states_.size() <= depth_) group.group_states_.resize(depth_ + 1);
  admit(group);
  group.members_ = core_->members;
  core_->members->merge(added);
}

void Optimizer::add_param_group(const Group& group) {
  std::deque<ParamGroup>& groups = param_groups();
  OptionSet options = defaults();
  options.set(group.settings_);
  core().grouping.renew();
  const std::uint64_t id = groups.emplace_back(options, group.params_).id();
  try {
    enrol(groups.back(), groups.size() - 1);
    // By position, as a listener may make another.
    for (std::size_t i = 0; i < core_->listeners.size(); ++i) {  // NOLINT(modernize-loop-convert)
      if (const auto listener = core_->listeners[i].lock()) listener->group_added();
    }
  } catch (...) {
    if (!groups.empty() && groups.back().id() == id) groups.pop_back();
    throw;
  }
}

/// The list of groups is open to the user, so it is checked whenever the user's code has run: no group is used that
/// this optimizer has not admitted, or that holds evaluation weights.
void Optimizer::check_groups(const char* op) const {
  std::size_t g = 0;
  for (ParamGroup& group : core().groups) {
    if (!group.members_) const_cast<Optimizer*>(this)->enrol(group, g);
    if (group.members_ != core_->members) fail("{}: group {} is another optimizer's; use add_param_group", op, g);
    detail::check_not_evaluating(op, group.params());
    ++g;
  }
}

detail::GroupState& Optimizer::group_state_slot(const ParamGroup& group) const {
  if (group.group_states_.size() <= depth_) group.group_states_.resize(depth_ + 1);
  return group.group_states_[depth_];
}

Tensor Optimizer::step(const Closure& closure) try {
  detail::replay::refuse_if_recording("an optimizer's step", "changes state that is no tensor",
                                      "call it after the function");
  check_groups("step");
  const NoGradGuard no_grad;
  if (!closure) {
    const detail::OpScope scope("optimizer step");
    return take_step(closure);
  }
  // No scope here, so that the profiler lists the closure's ops by their own names.
  const auto checked_closure = [&] {
    Tensor loss = closure();
    check_groups("step");
    return loss;
  };
  return take_step(std::cref(checked_closure));
} catch (const std::bad_alloc&) {
  fail("step: out of memory");
}

void Optimizer::zero_grad(bool set_to_none) {
  core().grouping.get();
  const auto for_each_grad = [&](const auto& visit) {
    for (const ParamGroup& group : param_groups()) {
      for (const Tensor& param : group.params()) {
        if (auto& grad = detail::gradient_of(detail::impl(param), !set_to_none)) visit(grad);
      }
    }
  };
  if (set_to_none) return for_each_grad([](auto& grad) { grad = {}; });
  for_each_grad([](const auto& grad) { check_not_read_only("zero_grad", grad->array); });
  for_each_grad([](auto& grad) {
    // A gradient from `create_graph` leaves its graph behind.
    if (grad->tracked()) grad = detail::Ref<detail::TensorImpl>::make(grad->array);
    detail::kernels::clear_rows(grad->array);
  });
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
