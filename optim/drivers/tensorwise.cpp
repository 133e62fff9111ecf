#include <algorithm>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/tensorwise.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::optim {
namespace {

using detail::array;

/// The gradient in the dtype of the arithmetic, contiguous and scaled.
Tensor scaled_grad(const Tensor& param, double scale) {
  Tensor grad = detail::make_tensor(dense(detail::impl(param).grad->array, detail::compute_type(param.dtype())));
  if (scale == 1) return grad;
  Tensor scaled = detail::make_tensor(grad.shape(), grad.dtype());
  const detail::ScaledCopy rule;
  detail::FusedUpdate fused;
  fused.add(rule, array(scaled), array(grad), {.grad_scale = scale});
  fused.run();
  return scaled;
}

/// Writes float32 values into a 16-bit parameter, for the sake of the loop's stochastic rounding.
struct Narrow {
  template <class P>
  void update(P& p, const P& /*same*/, P& values) const {
    p = values;
  }
};

}  // namespace

Tensor Tensorwise::take_step(const Closure& closure) {
  Tensor loss = detail::evaluate(closure);
  const detail::FloatModeGuard mode;
  std::vector<detail::PendingUpdate>& pending = detail::workspace_of(*this).pending;
  if (!collect_pending(*detail::core_of(*this), pending)) return loss;

  std::vector<Tensor> params;
  std::vector<detail::ParamState> states;
  std::vector<Update> updates;
  params.reserve(pending.size());
  states.reserve(pending.size());
  updates.reserve(pending.size());
  bool any_copied = false;
  for (const detail::PendingUpdate& each : pending) {
    const Tensor& param = params.emplace_back(*each.param);
    const bool master = *detail::options_of(*each.group).master_weights || needs_master_weights(param, *each.state);
    auto& state = states.emplace_back(fitted(*each.state, layout(*each.group, param), master, param));
    const bool in_place = param.is_contiguous() && param.dtype() == detail::compute_type(param.dtype());
    any_copied = any_copied || !in_place;
    updates.push_back({*each.group, in_place ? param.detach() : precise_weight(param, state),
                       scaled_grad(param, each.grad_scale), state.buffers, ++state.step});
  }
  if (any_copied) detail::check_distinct(*this, params);

  const auto rounds_at_random = [&](std::size_t i) {
    return pending[i].rounding_key != 0 && !states[i].master.defined();
  };
  const Narrow narrow;
  detail::FusedUpdate rounding;
  detail::PoolVector<void*> values(updates.size());
  for (std::size_t i = 0; i < updates.size(); ++i) {
    if (!rounds_at_random(i)) continue;
    values[i] = array(updates[i].param).data;
    rounding.add(narrow, array(params[i]), array(params[i]),
                 {.buffers = &values[i], .rounding_key = pending[i].rounding_key});
    ++states[i].rounding_step;
  }
  update_or_restore(updates);

  // Nothing can fail from here on.
  rounding.run();
  for (std::size_t i = 0; i < updates.size(); ++i) {
    if (!rounds_at_random(i)) store_weight(params[i], states[i], array(updates[i].param));
    *pending[i].state = std::move(states[i]);
  }
  return loss;
}

void Tensorwise::update_or_restore(const std::vector<Update>& updates) {
  if (backup_ == Backup::none) return update(updates);
  std::vector<std::pair<Tensor, Tensor>> backups;
  const auto back_up = [&](const Tensor& x) {
    if (x.defined()) backups.emplace_back(x, detail::copy_as(x, x.dtype()));
  };
  for (const Update& each : updates) {
    back_up(each.param);
    std::ranges::for_each(each.state, back_up);
  }
  try {
    update(updates);
  } catch (...) {
    for (const auto& [x, backup] : backups) detail::copy(array(x), array(backup));
    throw;
  }
}

std::vector<Tensor> Tensorwise::scratch_for(const std::vector<Update>& updates) {
  std::int64_t bytes = 0;
  for (const Update& each : updates) bytes = std::max(bytes, each.param.numel() * element_size(each.param.dtype()));
  detail::Array block({bytes}, uint8);
  std::vector<Tensor> scratch;
  scratch.reserve(updates.size());
  for (const Update& each : updates) {
    block.dtype = each.param.dtype();
    scratch.push_back(detail::make_tensor(block, each.param.shape(), detail::contiguous_strides(each.param.shape())));
  }
  return scratch;
}

}  // namespace xgrad::optim
