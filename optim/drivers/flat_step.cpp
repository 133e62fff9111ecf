#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/flat_step.hpp>

namespace xgrad::optim::detail {

std::pair<std::int64_t, DType> flat_kind(const ParamGroup& group) {
  std::pair<std::int64_t, DType> kind{0, float32};
  for (const Tensor& param : group.params())
    kind = {kind.first + param.numel(), promote_types(kind.second, param.dtype())};
  return kind;
}

void check_one_group(const Optimizer& optimizer) {
  const std::size_t groups = optimizer.param_groups().size();
  if (groups > 1) fail("{}: it takes one group of parameters, but got {}", optimizer.name(), groups);
}

StateLayout FlatStep::layout() {
  StateLayout none;
  none.counts_steps = false;
  return none;
}

Tensor FlatStep::take(const char* name, Optimizer& optimizer, const Optimizer::Closure& closure,
                      const std::function<void(FlatStep&, const ParamGroup&)>& iterate) {
  if (!closure) fail("{}: step needs a closure that computes the loss and its gradients", name);
  Tensor first_loss = evaluate(closure);
  if (optimizer.param_groups().empty()) return first_loss;
  const ParamGroup& group = optimizer.param_groups()[0];
  check_distinct(optimizer, group.params());
  FlatStep step(name, optimizer, closure, first_loss);
  try {
    iterate(step, group);
  } catch (...) {
    step.restore(step.origin_);
    throw;
  }
  if (step.is_refused()) {
    step.restore(step.origin_);
    ++core_of(optimizer)->skipped_steps;
    return first_loss;
  }
  for (std::size_t i = 0; i < step.params_.size(); ++i) {
    step.states_[i].step = 1;
    if (step.moved_[i]) states_of(group)[i] = std::move(step.states_[i]);
  }
  return first_loss;
}

FlatStep::FlatStep(const char* name, Optimizer& optimizer, const Optimizer::Closure& closure, const Tensor& first_loss)
    : name_(name), optimizer_(optimizer), closure_(closure) {
  const ParamGroup& group = optimizer.param_groups()[0];
  const AnyOptions& options = options_of(group);
  group_id_ = group.id();
  params_ = group.params();
  moved_.resize(params_.size());
  kind_ = flat_kind(group);
  maximize_ = *options.maximize;
  skips_nonfinite_ = *options.skip_nonfinite;
  for (std::size_t i = 0; i < params_.size(); ++i) {
    states_.push_back(fitted(states_of(group)[i], layout(), *options.master_weights, params_[i]));
  }
  start_ = point_of(first_loss);
  origin_ = gather([&](std::size_t i) { return precise_weight(params_[i], states_[i]); });
}

LinePoint FlatStep::probe(const Tensor& x, const Tensor& direction, double t) {
  move_to(x + direction * t);
  float_mode_.reset();  // the closure is the host's code, and keeps the host's traps
  const Tensor loss = evaluate(closure_);
  float_mode_.emplace();
  const LinePoint found = point_of(loss);
  if (optimizer_.param_groups().empty() || optimizer_.param_groups()[0].id() != group_id_) {
    fail("{}: the closure dropped the group of parameters in the middle of a step", name_);
  }
  return {t, found.loss, inner(found.grad, direction), found.grad};
}

void FlatStep::move_to(const Tensor& x) {
  for (std::size_t i = 0; i < params_.size(); ++i) {
    if (!moved_[i] && !params_[i].grad().defined()) continue;
    check_writable("step", array(params_[i]));
    moved_[i] = true;
  }
  restore(x);
}

LinePoint FlatStep::point_of(const Tensor& loss) {
  if (!loss.defined()) fail("{}: the closure must return the loss", name_);
  LinePoint point{.loss = loss.item<double>(), .grad = gather([&](std::size_t i) { return params_[i].grad(); })};
  if (maximize_) point = {.loss = -point.loss, .grad = -point.grad};
  finite_ = finite_ && std::isfinite(largest(point.grad));
  ++evaluations_;
  return point;
}

void FlatStep::restore(const Tensor& x) const {
  for_each_part(array(x), params_, [&](std::size_t i, const Array& part) {
    if (moved_[i]) store_weight(params_[i], states_[i], part);
  });
}

Tensor FlatStep::gather(const std::function<Tensor(std::size_t)>& values_of) const {
  Tensor flat = zeros({kind_.first}, {.dtype = kind_.second});
  for_each_part(array(flat), params_, [&](std::size_t i, const Array& part) {
    if (const Tensor values = values_of(i); values.defined()) copy(part, array(values));
  });
  return flat;
}

}  // namespace xgrad::optim::detail
