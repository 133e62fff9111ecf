#include <xgrad/optim/asgd.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/schedule_free_adamw.hpp>

// The averages that two rules keep, as `EvalWeightsGuard` shows them.

namespace xgrad::optim {

Tensor ASGD::eval_weight(const ParamGroup& group, std::size_t index) const {
  const detail::ParamState& state = detail::OptimizerAccess::states(group)[index];
  return state.step > 0 ? state.buffers[0] : Tensor();
}

Tensor ScheduleFreeAdamW::eval_weight(const ParamGroup& group, std::size_t index) const {
  const detail::ParamState& state = detail::OptimizerAccess::states(group)[index];
  if (state.step == 0) return {};
  const Tensor trained = precise_weight(group.params()[index], state);
  return trained + (state.buffers[0] - trained) * (1 - 1 / group.as<Options>().betas[0]);
}

}  // namespace xgrad::optim
