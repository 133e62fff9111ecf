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

  // The coefficients of one step, and what they were computed from. Neighbours nearly always share them.
  struct {
    std::int64_t step = -1;
    Scalars before{}, after{};
    const void* rule = nullptr;
  } last;
  std::size_t rules = 0;
  Pass& pass = shared.pass;
  pass.clear();
  for (auto each = shared.pending.begin(); each != shared.pending.end();) {
    const ParamGroup& group = *each->group;
    const AnyOptions& options = OptimizerAccess::options(group);
    const StateLayout buffers = table_->layout(options);
    const unsigned in_use = buffers_in_use(buffers, group);
    DType dtype = boolean;
    Kernel kernel = nullptr;
    last.step = -1;
    for (; each != shared.pending.end() && each->group == &group; ++each) {
      ParamState& state = *each->state;
      fit(state, buffers, in_use, *each->param);
      const std::int64_t step = shared_step != 0 ? shared_step : state.step + 1;
      if (step != last.step || state.scalars != last.before) {
        if (rules == shared.rules.size()) shared.rules.push_back(std::make_unique<RuleStorage>());
        RuleStorage& rule = *shared.rules[rules++];
        last = {step, state.scalars, state.scalars, &rule};
        table_->prepare(rule, options, step, last.after);
      }
      if (state.dtype != dtype) kernel = table_->kernel(dtype = state.dtype);
      const TensorImpl& param = impl(*each->param);
      Pass::Task& task = pass.add(param.array, param.grad->array);
      task.kernel = kernel;
      task.rule = last.rule;
      task.span.buffers = state.data;
      task.span.grad_scale = each->grad_scale;
      if (state.master.defined()) task.span.master = array(state.master).as<float>();
      each->scalars = last.after;
      each->step = buffers.counts_steps ? step : 1;
    }
  }

  // Nothing can fail from here on.
  for (const Pending& each : shared.pending) {
    each.state->step = each.step;
    each.state->scalars = each.scalars;
    array(*each.param).storage->count_write();
  }
  pass.run(/*flush=*/true);
  return true;
}

}  // namespace xgrad::optim::detail
