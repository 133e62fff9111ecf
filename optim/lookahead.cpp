#include <utility>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/lookahead.hpp>

namespace xgrad::optim {
namespace {

using detail::OptimizerAccess;

struct Meeting {
  double alpha;
  template <class P>
  void update(P& p, const P& /*same*/, P& slow) const {
    // Each form is exact at its own end of the range, and a weight that has not moved keeps its bits.
    const P between = alpha < 0.5 ? lerp(slow, p, alpha) : lerp(p, slow, 1 - alpha);
    slow = p = select(p == slow, p, between);
  }
};

void check_lookahead(const LookaheadOptions& options) {
  detail::check_range("Lookahead", "k", static_cast<double>(options.k), {.low = 1});
  detail::check_range("Lookahead", "alpha", options.alpha, non_negative);
}

std::shared_ptr<detail::OptimizerCore> core_of(const std::unique_ptr<Optimizer>& inner) {
  if (!inner) detail::fail("Lookahead: the inner optimizer is null");
  return OptimizerAccess::core(*inner);
}

}  // namespace

Lookahead::Lookahead(std::unique_ptr<Optimizer> inner, const Options& options)
    : Optimizer(core_of(inner)), inner_(std::move(inner)), options_(options) {
  check_lookahead(options);
  for (const ParamGroup& group : param_groups()) slow_.push_back({0, std::vector<Tensor>(group.params().size())});
}

void Lookahead::admit(ParamGroup& group) {
  OptimizerAccess::admit(*inner_, group);
  slow_.push_back({0, std::vector<Tensor>(group.params().size())});
}

bool Lookahead::meets(const SlowGroup& slow) const {
  return slow.counter == (options_.sync_first_step ? 0 : options_.k - 1);
}

Tensor Lookahead::take_step(const Closure& closure) {
  // Whoever kept a pointer to the inner optimizer may have added groups there.
  for (std::size_t g = slow_.size(); g < param_groups().size(); ++g) {
    slow_.push_back({0, std::vector<Tensor>(param_groups()[g].params().size())});
  }
  // By the paper the slow weights start from before this step, but they are kept only if it is taken.
  std::vector<std::pair<Tensor*, Tensor>> started;
  for (std::size_t g = 0; g < slow_.size() && !options_.sync_first_step; ++g) {
    const ParamGroup& group = param_groups()[g];
    for (std::size_t i = 0; i < group.params().size(); ++i) {
      const detail::ParamState& state = OptimizerAccess::states(group)[i];
      Tensor& slow = slow_[g].weights[i];
      if (!slow.defined() && !state.excluded) started.emplace_back(&slow, precise_weight(group.params()[i], state));
    }
  }
  const std::int64_t skipped = skipped_steps();
  Tensor loss = inner_->step(closure);
  if (skipped_steps() != skipped) return loss;
  for (auto& [slow, weight] : started) *slow = std::move(weight);
  synchronize();
  for (SlowGroup& slow : slow_) slow.counter = slow.counter + 1 == options_.k ? 0 : slow.counter + 1;
  return loss;
}

void Lookahead::synchronize() {
  const Meeting meeting{options_.alpha};
  detail::Pass& pass = OptimizerAccess::core(*this)->pass;
  pass.clear();
  for (std::size_t g = 0; g < slow_.size(); ++g) {
    if (!meets(slow_[g])) continue;
    const ParamGroup& group = param_groups()[g];
    for (std::size_t i = 0; i < group.params().size(); ++i) {
      const Tensor& param = group.params()[i];
      const detail::ParamState& state = OptimizerAccess::states(group)[i];
      Tensor& slow = slow_[g].weights[i];
      detail::Storage& storage = *detail::array(param).storage;
      if (state.excluded) continue;
      if (!slow.defined()) {
        slow = precise_weight(param, state);
      } else if (storage.read_only == detail::ReadOnly::no) {
        const DType dtype = detail::compute_type(param.dtype());
        if (slow.dtype() != dtype) slow = detail::copy_as(slow, dtype);
        const detail::Output counted(detail::array(param));
        pass.add(meeting, param, param, {slow},
                 {.master = state.master.defined() ? detail::array(state.master).as<float>() : nullptr});
      }
    }
  }
  pass.run();
}

Tensor Lookahead::eval_weight(const ParamGroup& group, std::size_t index) const {
  for (std::size_t g = 0; g < slow_.size(); ++g) {
    if (&param_groups()[g] == &group) return slow_[g].weights[index];
  }
  return {};
}

State Lookahead::save() const {
  // The inner optimizer's own keys stay beside ours, unless it is a Lookahead too and has the same ones.
  State state = inner_->state_dict();
  if (state.contains("fast_state")) {
    state = {{"fast_state", state}, {"param_groups", state["param_groups"]}};
  } else {
    State fast = std::exchange(state["state"], State());
    state.erase("state");
    state["fast_state"] = std::move(fast);
  }
  State slow_state = State::dict();
  std::size_t id = 0;
  for (std::size_t g = 0; g < param_groups().size(); ++g) {
    state["param_groups"][g]["counter"] = g < slow_.size() ? slow_[g].counter : 0;
    for (std::size_t i = 0; i < param_groups()[g].params().size(); ++i, ++id) {
      if (g < slow_.size() && slow_[g].weights[i].defined()) {
        slow_state[id] = State{{"slow_param", detail::snapshot(slow_[g].weights[i])}};
      }
    }
  }
  state["slow_state"] = std::move(slow_state);
  state["k"] = options_.k;
  state["alpha"] = options_.alpha;
  state["sync_first_step"] = options_.sync_first_step;
  return state;
}

std::function<void()> Lookahead::stage_load(const State& state) {
  State inner = state["fast_state"];
  if (!inner.contains("fast_state")) {
    inner = state;
    inner["state"] = state["fast_state"];
    inner.erase("fast_state");
    for (State& group : inner["param_groups"].elements()) group.erase("counter");
  }
  std::function<void()> load_inner = OptimizerAccess::stage_load(*inner_, inner);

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
    const std::string counter = detail::message("param_groups[{}]['counter']", g);
    slow[g].counter = detail::loaded_count(group["counter"], counter);
    detail::check_range("load_state_dict", counter, static_cast<double>(slow[g].counter),
                        {.low = 0, .high = static_cast<double>(options.k - 1)});
    const std::vector<Tensor>& params = param_groups()[g].params();
    slow[g].weights.resize(params.size());
    for (std::size_t i = 0; i < params.size(); ++i) {
      const std::int64_t id = group["params"][i].integer();
      if (!saved.contains(id)) continue;
      ++found;
      if (OptimizerAccess::states(param_groups()[g])[i].excluded) continue;
      slow[g].weights[i] =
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
    slow_ = std::move(slow);
  };
}

std::string Lookahead::name() const {
  OptimizerAccess::core(*this);  // refuses one that has been moved from
  return "Lookahead(" + inner_->name() + ")";
}

std::string Lookahead::repr() const {
  OptimizerAccess::core(*this);
  return detail::message("Lookahead (\nk: {}\nalpha: {}\nsync_first_step: {}\n{}\n)", options_.k, options_.alpha,
                         OptionValue(options_.sync_first_step), inner_->repr());
}

}  // namespace xgrad::optim
