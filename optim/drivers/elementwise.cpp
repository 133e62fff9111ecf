#include <forward_list>
#include <xgrad/optim/internal/core.hpp>

namespace xgrad::optim::detail {
namespace {

/// The loop reads every buffer at the parameter's own positions, so no layout is used that has not passed here.
LayoutKey key_of(const StateLayout& layout, const AnyOptions& options) {
  const char* owner = options.owner;
  if (layout.buffers.size() > max_rule_buffers) {
    fail("{}: an Elementwise rule has at most {} buffers, but has {}", owner, max_rule_buffers, layout.buffers.size());
  }
  std::uint32_t bits = 0;
  for (std::size_t i = 0; i < layout.buffers.size(); ++i) {
    const Buffer& buffer = layout.buffers[i];
    if (buffer.name != nullptr && (buffer.reduced_dim != 0 || buffer.shape)) {
      fail(
          "{}: an Elementwise rule's buffers have the parameter's shape, but '{}' sets reduced_dim or shape; "
          "derive from Tensorwise",
          owner, buffer.name);
    }
    if (is_needed(buffer)) bits |= 1U << i;
  }
  return {bits, layout.counts_steps, *options.master_weights};
}

/// The first pass of a cautious rule over one parameter.
void measure_agreement(RuleKernel count, const PreparedRule& prepared, const TensorImpl& param,
                       const RuleInputs& inputs) {
  FusedUpdate fused;
  fused.add(count, &prepared.rule, param.array, param.grad->array, inputs, /*writes=*/false);
  prepared.cautious->set_agreement(fused.sum(Denormals::flush), static_cast<double>(param.array.numel));
}

/// The rows on which a rule runs, or null for all. `found` keeps those that had to be searched for.
const RowList* rows_to_update(UnusedRows unused, const Array& grad, std::forward_list<RowList>& found) {
  if (unused == UnusedRows::updated) return nullptr;
  const RowList* rows = used_rows(grad);
  return rows == nullptr && unused == UnusedRows::skipped ? &found.emplace_front(nonzero_rows(grad)) : rows;
}

}  // namespace

RuleDriver::RuleDriver(const Params& params, const RuleTable& table, const void* options)
    : Optimizer(params, table.describe(options)), table_(&table) {
  key_of(table.layout(options_of(defaults())), options_of(defaults()));
}

StateLayout RuleDriver::layout(const ParamGroup& group, const Tensor& /*param*/) const {
  return table_->layout(options_of(group));
}

Tensor RuleDriver::take_step(const Closure& closure) {
  Tensor loss = evaluate(closure);
  run_rule();
  return loss;
}

bool RuleDriver::run_rule(std::int64_t shared_step) {
  const FloatModeGuard mode;
  auto& [pending, rules, fused] = workspace_of(*this);
  if (!collect_pending(*core_of(*this), pending)) return false;

  fused.clear();
  std::size_t rule_count = 0;
  // States that needed new buffers, and the places where they go once nothing can fail.
  std::forward_list<std::pair<ParamState*, ParamState>> refitted;
  std::forward_list<RowList> found_rows;
  for (auto each = pending.begin(); each != pending.end();) {
    const ParamGroup& group = *each->group;
    const AnyOptions& options = options_of(group);
    if (!options.layout_key) options.layout_key = key_of(table_->layout(options), options);
    LayoutKey key = *options.layout_key;
    const UnusedRows unused = table_->unused_rows(options);
    RuleKernel kernel = nullptr;
    for (PreparedRule* last = nullptr; each != pending.end() && each->group == &group; ++each) {
      const TensorImpl& param = impl(*each->param);
      if (key.dtype != param.array.dtype) kernel = table_->kernel(key.dtype = param.array.dtype, RulePass::update);
      const ParamState* state = each->state;
      if (state->fitted_for != key) {
        ParamState& fresh = refitted.emplace_front(each->state, *state).second;
        fresh = fitted(std::move(fresh), table_->layout(options), key.master_weights, *each->param);
        fresh.buffers.addresses.resize(max_rule_buffers);  // the rule may take more than its layout names
        fresh.fitted_for = key;
        state = &fresh;
      }
      const std::int64_t step = shared_step != 0 ? shared_step : state->step + 1;
      // Neighbours nearly always share their coefficients.
      if (last == nullptr || last->cautious != nullptr || step != last->step || state->scalars != last->before) {
        if (rule_count == rules.size()) rules.push_back(std::make_unique<PreparedRule>());
        last = rules[rule_count++].get();
        last->step = step;
        last->kept_step = key.counts_steps != 0 ? step : 1;
        last->before = last->after = state->scalars;
        last->cautious = table_->prepare(last->rule, options, step, last->after);
      }
      each->rule = last;
      // A gradient that has a gradient may be one of the parameters.
      if (param.grad->grad) fused.expect_repeats();
      const RuleInputs inputs{state->buffers.addresses.data(), master_of(*state), each->grad_scale, each->rounding_key,
                              rows_to_update(unused, param.grad->array, found_rows)};
      if (last->cautious != nullptr)
        measure_agreement(table_->kernel(key.dtype, RulePass::count), *last, param, inputs);
      fused.add(kernel, &last->rule, param.array, param.grad->array, inputs);
    }
  }

  // Nothing can fail from here on.
  for (auto& [place, fresh] : refitted) *place = std::move(fresh);
  for (const PendingUpdate& each : pending) {
    each.state->step = each.rule->kept_step;
    each.state->scalars = each.rule->after;
    if (each.rounding_key != 0) ++each.state->rounding_step;
  }
  fused.run(Denormals::flush);
  return true;
}

}  // namespace xgrad::optim::detail
