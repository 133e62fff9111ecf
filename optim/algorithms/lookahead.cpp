#include <utility>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/lookahead.hpp>

namespace xgrad::optim {
namespace {

using detail::states_of;

/// Moves the slow weights towards the fast ones, and restarts the fast ones from there.
struct Synchronize {
  double alpha = 1;
  /// The slow weights start now.
  bool first = false;
  template <class P>
  void update(P& p, const P& /*same*/, P& slow) const {
    if (first) slow = p;
    // Each form is exact at its own end of the range, and a weight that has not moved keeps its bits.
    const P between = alpha < 0.5 ? lerp(slow, p, alpha) : lerp(p, slow, 1 - alpha);
    slow = p = select(p == slow, p, between);
  }
};

void rename(State& dict, const char* from, const char* to) {
  dict[to] = std::exchange(dict[from], State());
  dict.erase(from);
}

void check_lookahead(const LookaheadOptions& options) {
  detail::check_range("Lookahead", "k", static_cast<double>(options.k), {.low = 1});
  detail::check_range("Lookahead", "alpha", options.alpha, non_negative);
}

}  // namespace

struct Lookahead::SlowGroup {
  struct Weight {
    Tensor values;
    void* address = nullptr;
    /// Until a step has succeeded with them, `values` are only memory that was set aside.
    bool started = false;
  };
  /// The group's steps, modulo `k`.
  std::int64_t counter = 0;
  std::vector<Weight> weights;
};

Lookahead::Lookahead(std::unique_ptr<Optimizer> inner, const Options& options)
    : Wrapper("Lookahead", std::move(inner)), options_(options) {
  check_lookahead(options);
}

Lookahead::SlowGroup& Lookahead::slow_of(const ParamGroup& group) const {
  auto& slow = group_state<SlowGroup>(group);
  slow.weights.resize(group.params().size());
  return slow;
}

Tensor Lookahead::take_step(const Closure& closure) {
  const Synchronize start{.first = true};
  Synchronize synchronize;
  detail::FusedUpdate& fused = detail::workspace_of(*this).fused;
  // Lists the synchronizations that this step ends with. By the paper, new slow weights are those from before it.
  const auto plan = [&](bool before_step) {
    fused.clear();
    synchronize.alpha = options_.alpha;
    const bool by_paper = !options_.sync_first_step;
    for (const ParamGroup& group : param_groups()) {
      SlowGroup& slow = slow_of(group);
      const bool due = slow.counter == (by_paper ? options_.k - 1 : 0);
      for (std::size_t i = 0; i < slow.weights.size() && (due || by_paper); ++i) {
        const Tensor& param = group.params()[i];
        const detail::ParamState& state = states_of(group)[i];
        auto& [values, address, started] = slow.weights[i];
        if (state.excluded) continue;
        if (!values.defined() || (before_step && !started)) values = precise_weight(param, state);
        const detail::Array& fast = detail::array(param);
        if (!due || fast.storage->read_only != detail::ReadOnly::no) continue;
        values = values.to(detail::compute_type(fast.dtype));
        address = detail::array(values).data;
        fused.add(started || by_paper ? synchronize : start, fast, fast,
                  {.buffers = &address,
                   .master = master_of(state),
                   .rounding_key = detail::rounding_key(group, i, /*pass=*/1)});
      }
    }
  };

  // The first plan allocates all that the second needs, which therefore cannot fail after the inner step.
  plan(/*before_step=*/true);
  const std::int64_t skipped = skipped_steps();
  Tensor loss = wrapped().step(closure);
  if (skipped_steps() != skipped) return loss;
  plan(/*before_step=*/false);
  fused.run();
  for (const ParamGroup& group : param_groups()) {
    SlowGroup& slow = slow_of(group);
    for (SlowGroup::Weight& weight : slow.weights) weight.started = weight.values.defined();
    slow.counter = (slow.counter + 1) % options_.k;
  }
  return loss;
}

Tensor Lookahead::eval_weight(const ParamGroup& group, std::size_t index) const {
  const SlowGroup::Weight& weight = slow_of(group).weights[index];
  return weight.started ? weight.values : Tensor();
}

State Lookahead::save() const {
  // The inner optimizer's own keys stay beside ours, unless it is a Lookahead too and has the same ones.
  State state = wrapped().state_dict();
  if (state.contains("fast_state")) {
    state = {{"fast_state", state}, {"param_groups", state["param_groups"]}};
  } else {
    rename(state, "state", "fast_state");
  }
  for (std::size_t g = 0; g < param_groups().size(); ++g)
    state["param_groups"][g]["counter"] = slow_of(param_groups()[g]).counter;
  state["slow_state"] = State::dict();
  detail::for_each_param(param_groups(), [&](const ParamGroup& group, std::size_t i, std::size_t id) {
    const DType dtype = detail::compute_type(group.params()[i].dtype());
    const Tensor slow = eval_weight(group, i);
    if (slow.defined()) state["slow_state"][id] = State{{"slow_param", detail::snapshot(slow.to(dtype))}};
  });
  state["k"] = options_.k;
  state["alpha"] = options_.alpha;
  state["sync_first_step"] = options_.sync_first_step;
  return state;
}

std::function<void()> Lookahead::stage_load(const State& state) {
  State inner = state["fast_state"];
  if (!inner.contains("fast_state")) {
    inner = state;
    rename(inner, "fast_state", "state");
    for (State& group : inner["param_groups"].elements()) group.erase("counter");
  }
  std::function<void()> load_inner = Wrapper::stage_load(inner);

  Options options = options_;
  if (state.contains("k")) options.k = detail::loaded_count(state["k"], "k");
  if (state.contains("alpha")) options.alpha = detail::loaded_real(state["alpha"], "alpha");
  if (state.contains("sync_first_step")) options.sync_first_step = state["sync_first_step"].boolean();
  check_lookahead(options);

  const State& saved = state["slow_state"];
  std::vector<SlowGroup> slow(param_groups().size());
  std::size_t found = 0;
  for (std::size_t g = 0; g < slow.size(); ++g) {
    const State& group = state["param_groups"][g];
    slow[g].counter =
        detail::loaded_count(group["counter"], detail::message("param_groups[{}]['counter']", g), options.k - 1);
    const std::vector<Tensor>& params = param_groups()[g].params();
    slow[g].weights.resize(slow_of(param_groups()[g]).weights.size());
    for (std::size_t i = 0; i < params.size(); ++i) {
      const std::int64_t id = group["params"][i].integer();
      if (!saved.contains(id)) continue;
      ++found;
      if (states_of(param_groups()[g])[i].excluded) continue;
      slow[g].weights[i].started = true;
      slow[g].weights[i].values =
          detail::loaded_tensor(saved[id]["slow_param"], detail::message("slow_state[{}]['slow_param']", id),
                                params[i].shape(), detail::compute_type(params[i].dtype()));
    }
  }
  if (found != saved.size()) {
    detail::fail("load_state_dict: {} of the keys of slow_state belong to no parameter", saved.size() - found);
  }
  return [this, load_inner = std::move(load_inner), options, slow = std::move(slow)]() mutable {
    load_inner();
    options_ = options;
    for (std::size_t g = 0; g < slow.size(); ++g) slow_of(param_groups()[g]) = std::move(slow[g]);
  };
}

Settings Lookahead::settings() const {
  return {{"k", options_.k}, {"alpha", options_.alpha}, {"sync_first_step", options_.sync_first_step}};
}

}  // namespace xgrad::optim
