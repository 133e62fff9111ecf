#include <algorithm>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/optim/asgd.hpp>
#include <xgrad/optim/averaging.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/schedule_free_adamw.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/locks.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::optim {
namespace {

using detail::array;
using detail::ReadOnly;

/// The weights under a guard. No weight is under two, so guards may end in any order. The lock on a weight's memory
/// does not suffice for that, as memory that is read-only already takes none.
/// Hold `guarded_mutex()` to use it.
detail::Membership& guarded() {
  static auto& weights = *new detail::Membership;  // never destroyed, as a global's destructor may need it
  return weights;
}
std::recursive_mutex& guarded_mutex() { return detail::mutex_of(detail::Shared::gradients); }
constinit std::atomic<int> live_guards{0};

}  // namespace

void detail::check_not_evaluating(const char* op, const std::vector<Tensor>& weights) {
  if (live_guards.load() == 0) return;
  const std::lock_guard lock(guarded_mutex());
  for (const Tensor& weight : weights) {
    if (array(weight).storage->read_only == ReadOnly::eval_weights || guarded().contains(&impl(weight))) {
      fail("{}: not allowed while an EvalWeightsGuard has put other weights in the model", op);
    }
  }
}

EvalWeightsGuard::EvalWeightsGuard(const Optimizer& optimizer) {
  optimizer.check_groups("EvalWeightsGuard");
  // Which weights it has depends on the steps so far.
  xgrad::detail::replay::give_up_if_recording(
      "swaps in an optimizer's weights; put the EvalWeightsGuard around the call");
  const NoGradGuard no_grad;
  std::vector<Tensor> replacements;
  detail::for_each_param(optimizer.param_groups(), [&](const ParamGroup& group, std::size_t i, std::size_t /*id*/) {
    weights_.push_back(group.params()[i]);
    replacements.push_back(optimizer.eval_weight(group, i));
  });
  swap_in(replacements);
}

EvalWeightsGuard::EvalWeightsGuard(const WeightAverage& average) : weights_(average.weights_) {
  detail::check_not_evaluating("EvalWeightsGuard", weights_);
  swap_in(average.averages_);
}

void EvalWeightsGuard::swap_in(const std::vector<Tensor>& replacements) {
  std::vector<Tensor> sources;
  for (std::size_t i = 0; i < replacements.size(); ++i) {
    const Tensor& weight = weights_[i];
    const Tensor& source = replacements[i];
    // A read-only weight has never moved, and needs no replacing.
    if (!source.defined() || array(weight).storage->read_only != ReadOnly::no) continue;
    check_writable("EvalWeightsGuard", array(weight));
    if (source.shape() != weight.shape()) {
      detail::fail("EvalWeightsGuard: a weight of shape {} cannot take one of {}", weight.shape(), source.shape());
    }
    originals_.emplace_back(weight, detail::copy_as(weight, weight.dtype()));
    sources.push_back(overlap(array(weight), array(source)) ? detail::copy_as(source, source.dtype()) : source);
  }
  locked_.reserve(weights_.size());
  detail::Membership added;
  for (const Tensor& weight : weights_) added.insert(&detail::impl(weight));
  {
    const std::lock_guard lock(guarded_mutex());
    guarded().merge(added);
  }

  // Nothing can fail from here on.
  ++live_guards;
  for (std::size_t i = 0; i < sources.size(); ++i) detail::copy(array(originals_[i].first), array(sources[i]));
  for (const Tensor& weight : weights_) {
    const auto& storage = array(weight).storage;
    if (storage->read_only == ReadOnly::no) locked_.emplace_back(storage)->read_only = ReadOnly::eval_weights;
  }
}

EvalWeightsGuard::~EvalWeightsGuard() {
  for (const auto& storage : locked_) storage->read_only = ReadOnly::no;
  // `Module::to` carries the lock over to a weight's new memory.
  for (const Tensor& weight : weights_) {
    if (ReadOnly& lock = array(weight).storage->read_only; lock == ReadOnly::eval_weights) lock = ReadOnly::no;
  }
  for (const auto& [weight, original] : originals_) detail::copy(array(weight), array(original));
  const std::lock_guard lock(guarded_mutex());
  for (const Tensor& weight : weights_) guarded().erase(&detail::impl(weight));
  --live_guards;
}

Tensor ASGD::eval_weight(const ParamGroup& group, std::size_t index) const {
  const detail::ParamState& state = detail::states_of(group)[index];
  return state.step > 0 ? state.buffers[0] : Tensor();
}

Tensor ScheduleFreeAdamW::eval_weight(const ParamGroup& group, std::size_t index) const {
  const detail::ParamState& state = detail::states_of(group)[index];
  if (state.step == 0) return {};
  const Tensor trained = precise_weight(group.params()[index], state);
  return trained + (state.buffers[0] - trained) * (1 - 1 / group.as<Options>().betas[0]);
}

}  // namespace xgrad::optim
