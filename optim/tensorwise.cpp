#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/tensorwise.hpp>

namespace xgrad::optim {

Tensor Tensorwise::take_step(const Closure& closure) {
  Tensor loss = detail::evaluate(closure);
  detail::OptimizerCore& shared = *detail::OptimizerAccess::core(*this);
  if (!shared.collect()) return loss;

  std::vector<Update> updates;
  updates.reserve(shared.pending.size());
  for (detail::Pending& each : shared.pending) {
    const Tensor& param = *each.param;
    const StateLayout buffers = layout(*each.group, param);
    fit(*each.state, buffers, detail::buffers_in_use(buffers, *each.group), param);
    const DType dtype = detail::compute_type(param.dtype());
    const bool in_place = param.is_contiguous() && param.dtype() == dtype;
    Tensor grad = param.grad().detach().to(dtype).contiguous();
    if (each.grad_scale != 1) grad = grad * each.grad_scale;
    updates.push_back({*each.group, in_place ? param.detach() : precise_weight(param, *each.state), std::move(grad),
                       each.state->buffers, each.state->step + 1});
  }
  update(updates);
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const detail::Pending& each = shared.pending[i];
    const detail::Array& values = detail::array(*each.param);
    if (detail::array(updates[i].param).data != values.data) store_weight(*each.param, *each.state, updates[i].param);
    const detail::Output counted(values);
    each.state->step = updates[i].step;
  }
  return loss;
}

}  // namespace xgrad::optim
