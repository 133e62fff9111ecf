#include <algorithm>
#include <set>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/core.hpp>

// An optimizer's state in the layout of torch.optim: {"state": {0: {"step": ...}}, "param_groups": [{"params": [0]}]}.

namespace xgrad::optim {
namespace detail {
namespace {

constexpr const char* master_key = "master_param";
constexpr const char* rounding_step_key = "rounding_step";

std::string key_of(const Buffer& buffer) {
  return buffer.index ? message("{}.{}", buffer.name, *buffer.index) : buffer.name;
}

State saved_state(const ParamState& state, const StateLayout& layout, const Tensor& param) {
  State saved = State::dict();
  if (state.step == 0 || must_restart(state, layout, param)) return saved;
  // PyTorch counts in float32, which is exact only this far.
  const DType count_type = state.step <= 1 << 24 ? float32 : float64;
  const std::int64_t count = state.step - (layout.counts_first_step ? 0 : 1);
  if (layout.counts_steps) saved["step"] = snapshot(full({}, count, {.dtype = count_type}));
  for (std::size_t i = 0; i < layout.scalars.size(); ++i) {
    if (layout.scalars[i] != nullptr)
      saved[layout.scalars[i]] = snapshot(full({}, state.scalars[i], {.dtype = float64}));
  }
  for (std::size_t i = 0; i < std::min(layout.buffers.size(), state.buffers.size()); ++i) {
    if (layout.buffers[i].name == nullptr || !state.buffers[i].defined()) continue;
    const std::string key = key_of(layout.buffers[i]);
    if (saved.contains(key)) fail("state_dict: two parts of the layout have the key '{}'", key);
    saved[key] = snapshot(state.buffers[i]);
  }
  if (state.master.defined()) saved[master_key] = snapshot(state.master);
  if (state.rounding_step > 0) saved[rounding_step_key] = state.rounding_step;
  return saved;
}

ParamState loaded_state(const State& saved, const std::string& place, const StateLayout& layout, const Tensor& param) {
  ParamState state;
  if (!saved.is_dict()) fail("load_state_dict: {} must be a dict, but is {}", place, saved.kind());
  if (saved.size() == 0) return state;
  std::vector<std::string> known = {master_key};
  const auto entry = [&](const std::string& name, bool required) -> const State* {
    known.emplace_back(name);
    if (saved.contains(name) && !saved[name].is_none()) return &saved[name];
    if (required) fail("load_state_dict: {} lacks '{}'", place, name);
    return nullptr;
  };
  const auto key = [&](const std::string& name) { return message("{}['{}']", place, name); };

  state.step = layout.counts_steps ? loaded_count(*entry("step", true), key("step")) : 1;
  if (layout.counts_steps && !layout.counts_first_step) ++state.step;
  for (std::size_t i = 0; i < layout.scalars.size(); ++i) {
    if (const char* name = layout.scalars[i]) state.scalars[i] = loaded_real(*entry(name, true), key(name));
  }
  state.buffers.resize(layout.buffers.size());
  for (std::size_t i = 0; i < layout.buffers.size(); ++i) {
    const Buffer& buffer = layout.buffers[i];
    const State* value = buffer.name != nullptr ? entry(key_of(buffer), !buffer.needed.has_value()) : nullptr;
    if (value == nullptr) continue;
    state.buffers[i] = loaded_tensor(*value, key(key_of(buffer)), shape_of(buffer, param), compute_type(param.dtype()));
  }
  if (saved.contains(master_key))
    state.master = loaded_tensor(saved[master_key], key(master_key), param.shape(), float32);
  if (const State* count = entry(rounding_step_key, false))
    state.rounding_step = loaded_count(*count, key(rounding_step_key));
  for (const auto& item : saved.items()) {
    if (item.key.is_integer() || std::ranges::find(known, item.key.string()) == known.end()) {
      fail("load_state_dict: {} has {}, but this optimizer keeps only {}", place, item.key, listed(known));
    }
  }
  return state;
}

}  // namespace

State snapshots(const std::vector<Tensor>& tensors) {
  std::vector<State> list(tensors.size());
  std::ranges::transform(tensors, list.begin(), snapshot);
  return State::list(std::move(list));
}

Tensor loaded_tensor(const State& saved, const std::string& key, const Shape& shape, DType dtype) {
  if (!saved.is_tensor()) fail("load_state_dict: {} must be a tensor, but is {}", key, saved.kind());
  const Tensor& tensor = saved.tensor();
  if (tensor.shape() != shape || tensor.is_floating_point() != is_floating_point(dtype)) {
    fail("load_state_dict: {} must be {} {}, but is {} {}", key, dtype, shape, tensor.dtype(), tensor.shape());
  }
  return copy_as(tensor, dtype);
}

double loaded_real(const State& saved, const std::string& key) {
  const bool number = saved.is_tensor() ? saved.tensor().numel() == 1
                                        : saved.kind() == State::Kind::real || saved.kind() == State::Kind::integer;
  if (!number) fail("load_state_dict: {} must be a number, but is {}", key, saved.kind());
  check_range("load_state_dict", key, saved.real(), {});
  return saved.real();
}

std::int64_t loaded_count(const State& saved, const std::string& key, std::int64_t most) {
  const double count = loaded_real(saved, key);
  check_range("load_state_dict", key, count, {.low = 0, .high = static_cast<double>(most)});
  if (count != std::floor(count)) fail("load_state_dict: {} must be a whole number, but is {}", key, count);
  return static_cast<std::int64_t>(count);
}

}  // namespace detail

using detail::fail;
using detail::states_of;

State Optimizer::state(const Tensor& param) const {
  check_groups("state");
  detail::array("state", param);
  for (const ParamGroup& group : param_groups()) {
    for (std::size_t i = 0; i < group.params().size(); ++i) {
      if (group.params()[i].is_same(param))
        return detail::saved_state(states_of(group)[i], layout(group, param), param);
    }
  }
  fail("state: the tensor of shape {} is none of {}'s parameters", param.shape(), name());
}

State Optimizer::state_dict() const {
  check_groups("state_dict");
  State state = save();
  state["optimizer"] = name();
  return state;
}

void Optimizer::load_state_dict(const State& state) {
  check_groups("load_state_dict");
  if (!state.is_dict()) fail("load_state_dict: {}'s state is a dict, but this is {}", name(), state.kind());
  if (!state.contains("param_groups")) fail("load_state_dict: this is no optimizer's state: it lacks 'param_groups'");
  if (state.contains("optimizer") && state["optimizer"].string() != name()) {
    fail("load_state_dict: the key 'optimizer' says that this is the state of {}, not of {}",
         state["optimizer"].string(), name());
  }
  stage_load(state)();
}

State Optimizer::save() const {
  State states = State::dict();
  std::vector<State> groups;
  std::int64_t id = 0;
  for (const ParamGroup& group : param_groups()) {
    std::vector<State> ids;
    for (std::size_t i = 0; i < group.params().size(); ++i, ++id) {
      ids.emplace_back(id);
      const Tensor& param = group.params()[i];
      State saved = detail::saved_state(states_of(group)[i], layout(group, param), param);
      if (saved.size() > 0) states[id] = std::move(saved);
    }
    State& saved = groups.emplace_back(group.saved());
    for (const auto& [key, value] : group.extras().items()) saved[key] = value;
    saved["params"] = State::list(std::move(ids));
    const std::vector<std::string>& names = group.param_names();
    if (!names.empty()) saved["param_names"] = State::list({names.begin(), names.end()});
  }
  return {{"state", std::move(states)}, {"param_groups", State::list(std::move(groups))}};
}

std::function<void()> Optimizer::stage_load(const State& state) {
  const std::vector<State>& groups = state["param_groups"].elements();
  if (groups.size() != param_groups().size()) {
    fail("load_state_dict: param_groups has {} groups, but the optimizer has {}", groups.size(), param_groups().size());
  }
  const State& states = state["state"];
  auto staged = std::make_shared<std::deque<ParamGroup>>();
  std::set<State::Key> ids;
  for (std::size_t g = 0; g < groups.size(); ++g) {
    const ParamGroup& present = param_groups()[g];
    const std::vector<State>& members = groups[g]["params"].elements();
    if (members.size() != present.params().size()) {
      fail("load_state_dict: param_groups[{}]['params'] has {} parameters, but the optimizer's group has {}", g,
           members.size(), present.params().size());
    }
    ParamGroup& group = staged->emplace_back(present, present.params());
    group.extras_ = group.load(groups[g]);
    for (std::size_t i = 0; i < members.size(); ++i) {
      const State::Key id = members[i].integer();
      ids.insert(id);
      detail::ParamState& loaded = states_of(group)[i];
      const bool excluded = states_of(present)[i].excluded;
      if (states.contains(id) && !excluded) {
        const Tensor& param = group.params()[i];
        loaded = detail::loaded_state(states[id], detail::message("state[{}]", id), layout(group, param), param);
      }
      loaded.excluded = excluded;
    }
  }
  for (const auto& item : states.items()) {
    if (!ids.contains(item.key)) fail("load_state_dict: state[{}] belongs to no parameter in param_groups", item.key);
  }
  return [this, staged] {
    for (std::size_t g = 0; g < staged->size(); ++g) {
      param_groups()[g].assign((*staged)[g]);
      param_groups()[g].states_.swap((*staged)[g].states_);
      param_groups()[g].extras_ = std::move((*staged)[g].extras_);
    }
  };
}

}  // namespace xgrad::optim
