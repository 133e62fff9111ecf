#include <xgrad/optim/internal/core.hpp>

namespace xgrad::optim::detail {

RuleDriver::RuleDriver(const Params& params, const RuleTable& table, const void* options)
    : Optimizer(params, table.describe(options)), table_(&table) {}

StateLayout RuleDriver::layout(const ParamGroup& group, const Tensor& /*param*/) const {
  return table_->layout(OptimizerAccess::options(group));
}

Tensor RuleDriver::take_step(const Closure& closure) {
  Tensor loss = evaluate(closure);
  run_rule();
  return loss;
}

bool RuleDriver::run_rule(std::int64_t shared_step) {
  OptimizerCore& shared = *OptimizerAccess::core(*this);
  if (!shared.collect()) return false;

  shared.pass.clear();
  shared.coefficients.clear();
  for (auto each = shared.pending.begin(); each != shared.pending.end();) {
    const ParamGroup& group = *each->group;
    const AnyOptions& options = OptimizerAccess::options(group);
    const StateLayout buffers = table_->layout(options);
    const unsigned in_use = buffers_in_use(buffers, group);
    DType dtype = boolean;
    Kernel kernel = nullptr;
    for (Coefficients* last = nullptr; each != shared.pending.end() && each->group == &group; ++each) {
      ParamState& state = *each->state;
      fit(state, buffers, in_use, *each->param);
      const std::int64_t step = shared_step != 0 ? shared_step : state.step + 1;
      // Neighbours nearly always share their coefficients.
      if (last == nullptr || step != last->step || state.scalars != last->before) {
        last = shared.coefficients.emplace_back(Ref<Coefficients>::make()).get();
        last->step = step;
        last->kept_step = buffers.counts_steps ? step : 1;
        last->before = last->after = state.scalars;
        table_->prepare(last->rule, options, step, last->after);
      }
      ++last->users;
      if (state.dtype != dtype) kernel = table_->kernel(dtype = state.dtype);
      const TensorImpl& param = impl(*each->param);
      shared.pass.add(kernel, &last->rule, Output(param.array), param.grad->array,
                      {.master = state.master.defined() ? array(state.master).as<float>() : nullptr,
                       .buffers = state.data,
                       .grad_scale = each->grad_scale});
    }
  }

  // Nothing can fail from here on.
  auto each = shared.pending.begin();
  for (const Ref<Coefficients>& used : shared.coefficients) {
    for (const auto end = each + used->users; each != end; ++each) {
      each->state->step = used->kept_step;
      each->state->scalars = used->after;
    }
  }
  shared.pass.run(/*flush=*/true);
  return true;
}

}  // namespace xgrad::optim::detail
