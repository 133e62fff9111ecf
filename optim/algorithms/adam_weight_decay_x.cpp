#include <set>
#include <xgrad/optim/adam_weight_decay_x.hpp>
#include <xgrad/optim/internal/core.hpp>

namespace xgrad::optim {
namespace {

/// Calls `visit(id, name)` for each parameter that has a name.
template <class Visit>
void for_each_named(const std::deque<ParamGroup>& groups, const Visit& visit) {
  detail::for_each_param(groups, [&](const ParamGroup& group, std::size_t i, std::size_t id) {
    if (!group.param_names().empty()) visit(id, group.param_names()[i]);
  });
}

}  // namespace

struct AdamWeightDecayX::Names : std::set<std::string> {};

AdamWeightDecayX::AdamWeightDecayX(const Params& params, const Options& options)
    : Elementwise(params, options), names_seen_(std::make_shared<Names>()) {
  for (ParamGroup& group : param_groups()) admit(group);
}

void AdamWeightDecayX::admit(ParamGroup& group) {
  for (const std::string& name : group.param_names()) {
    // The first to have had this name may have been dropped since.
    if (names_seen_->insert(name).second) continue;
    int count = 0;
    for_each_named(param_groups(),
                   [&](std::size_t /*id*/, const std::string& other) { count += other == name ? 1 : 0; });
    if (count > 1) detail::fail("AdamWeightDecayX: its state goes by name, but '{}' names two parameters", name);
  }
  const auto& filter = group.as<Options>().filter;
  for (std::size_t i = 0; filter && i < group.params().size(); ++i) {
    const std::string name = group.param_names().empty() ? "" : group.param_names()[i];
    detail::states_of(group)[i].excluded = !filter(name, group.params()[i]);
  }
}

Tensor AdamWeightDecayX::take_step(const Closure& closure) {
  Tensor loss = detail::evaluate(closure);
  if (run_rule(global_step_ + 1)) ++global_step_;
  return loss;
}

State AdamWeightDecayX::save() const {
  State state = Optimizer::save();
  State& states = state["state"];
  for_each_named(param_groups(), [&](std::size_t id, const std::string& name) {
    if (!states.contains(id)) return;
    const State buffers = states[id];
    states.erase(id);
    for (const auto& [key, value] : buffers.items()) states[key.string() + "." + name] = value;
  });
  state["global_step"] = global_step_;
  return state;
}

std::function<void()> AdamWeightDecayX::stage_load(const State& state) {
  State numbered = state;
  State& states = numbered["state"];
  for_each_named(param_groups(), [&](std::size_t id, const std::string& name) {
    State buffers = State::dict();
    for (const char* buffer : {"adam_m", "adam_v", "master_param", "rounding_step"}) {
      const std::string key = buffer + ("." + name);
      if (states.contains(key)) buffers[buffer] = states[key];
      states.erase(key);
    }
    if (buffers.size() > 0) states[id] = std::move(buffers);
  });
  const std::int64_t step = detail::loaded_count(state["global_step"], "global_step");
  return [this, load = Optimizer::stage_load(numbered), step] {
    load();
    global_step_ = step;
  };
}

}  // namespace xgrad::optim
