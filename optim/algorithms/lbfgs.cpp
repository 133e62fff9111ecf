#include <algorithm>
#include <xgrad/optim/internal/flat_step.hpp>
#include <xgrad/optim/lbfgs.hpp>

namespace xgrad::optim {
namespace {

using detail::inner;
using detail::largest;
using detail::LinePoint;

struct LbfgsDescription {
  static constexpr const char* name = "LBFGS";
  using Options = LBFGSOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"max_iter", o.max_iter, non_negative},
            {"max_eval", o.max_eval, non_negative},
            {"tolerance_grad", o.tolerance_grad},
            {"tolerance_change", o.tolerance_change},
            {"history_size", o.history_size, {.low = 1}},
            {"line_search_fn", o.line_search_fn, {"strong_wolfe"}}};
  }
  static Conflict conflict(const Options& o) { return detail::line_search_conflict(o); }
};

/// What is carried from one iteration to the next. Vectors span all parameters.
struct LbfgsMemory : detail::CurvatureHistory {
  std::int64_t evaluations = 0, iterations = 0;
  double length = 0, loss = 0;
  Tensor direction, grad;

  void convert(DType dtype) {
    if (iterations == 0) return;
    for (Tensor* vector : {&direction, &grad}) *vector = vector->to(dtype);
    for (Tensor& vector : grad_changes) vector = vector.to(dtype);
    for (Tensor& vector : moves) vector = vector.to(dtype);
  }
};

}  // namespace

LBFGS::LBFGS(const Params& params, const Options& options)
    : Optimizer(params, OptionSet::of<LbfgsDescription>(options)) {
  LBFGS::admit(param_groups().back());
}

void LBFGS::admit(ParamGroup& /*group*/) { detail::check_one_group(*this); }

StateLayout LBFGS::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const {
  return detail::FlatStep::layout();
}

Tensor LBFGS::take_step(const Closure& closure) {
  return detail::FlatStep::take("LBFGS", *this, closure, [this](detail::FlatStep& step, const ParamGroup& group) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the closure may drop the group
    const Options o = group.as<Options>();
    const std::int64_t max_eval = o.max_eval.value_or(o.max_iter * 5 / 4);
    LinePoint here = step.start();
    Tensor x = step.origin();
    LbfgsMemory memory = group_state<LbfgsMemory>(group);
    memory.convert(x.dtype());
    for (std::int64_t i = 1; i <= o.max_iter && !step.is_refused() && !(largest(here.grad) <= o.tolerance_grad); ++i) {
      const bool first = memory.iterations++ == 0;
      if (!first) memory.remember(memory.direction * memory.length, here.grad - memory.grad, o.history_size, 1e-10);
      const Tensor direction = memory.direction = memory.descent(here.grad);
      memory.grad = here.grad;
      memory.loss = here.loss;
      memory.length = first ? std::min(1.0, 1 / here.grad.abs().sum().item<double>()) * o.lr : o.lr;
      here.t = 0;
      here.slope = inner(here.grad, direction);
      if (here.slope > -o.tolerance_change) break;

      const auto probe = [&](double t) { return step.probe(x, direction, t); };
      if (!o.line_search_fn.empty()) {
        here = strong_wolfe(probe, here, memory.length, 1e-9 / largest(direction), max_eval - step.evaluations());
        memory.length = here.t;
      } else if (i < o.max_iter) {
        here = probe(memory.length);
      }
      x = x + direction * memory.length;
      step.move_to(x);
      if (step.evaluations() >= max_eval || largest(direction) * std::abs(memory.length) <= o.tolerance_change ||
          std::abs(here.loss - memory.loss) < o.tolerance_change) {
        break;
      }
    }
    memory.evaluations += step.evaluations();
    if (!step.is_refused()) group_state<LbfgsMemory>(group) = std::move(memory);
  });
}

// PyTorch keeps the whole memory in the state of the first parameter.

State LBFGS::save() const {
  State state = Optimizer::save();
  if (param_groups().empty()) return state;
  const auto& memory = group_state<LbfgsMemory>(param_groups()[0]);
  if (state["param_groups"][0]["max_eval"].is_none()) {
    state["param_groups"][0]["max_eval"] = param_groups()[0].as<Options>().max_iter * 5 / 4;
  }
  if (memory.iterations == 0) return state;
  if (!state["state"].contains(0)) state["state"][0] = State::dict();
  State& saved = state["state"][0];
  saved["func_evals"] = memory.evaluations;
  saved["n_iter"] = memory.iterations;
  saved["d"] = detail::snapshot(memory.direction);
  saved["t"] = memory.length;
  saved["old_dirs"] = detail::snapshots(memory.grad_changes);
  saved["old_stps"] = detail::snapshots(memory.moves);
  saved["ro"] = State::list({memory.inverse_curvatures.begin(), memory.inverse_curvatures.end()});
  saved["H_diag"] = memory.scale;
  saved["prev_flat_grad"] = detail::snapshot(memory.grad);
  saved["prev_loss"] = memory.loss;
  return state;
}

std::function<void()> LBFGS::stage_load(const State& state) {
  if (param_groups().empty()) return Optimizer::stage_load(state);
  LbfgsMemory memory;
  State rest = state;
  if (state["state"].contains(0) && state["state"][0].contains("n_iter")) {
    const State& saved = state["state"][0];
    const auto kind = detail::flat_kind(param_groups()[0]);
    const auto key = [](const char* name) { return detail::message("state[0]['{}']", name); };
    const auto vector = [&](const State& value, const char* name) {
      return detail::loaded_tensor(value, key(name), {kind.first}, kind.second);
    };
    memory.evaluations = detail::loaded_count(saved["func_evals"], key("func_evals"));
    memory.iterations = detail::loaded_count(saved["n_iter"], key("n_iter"));
    if (memory.iterations > 0) {
      memory.direction = vector(saved["d"], "d");
      memory.grad = vector(saved["prev_flat_grad"], "prev_flat_grad");
      memory.length = detail::loaded_real(saved["t"], key("t"));
      memory.scale = detail::loaded_real(saved["H_diag"], key("H_diag"));
      memory.loss = saved["prev_loss"].real();
      for (std::size_t i = 0; i < saved["ro"].size(); ++i) {
        memory.grad_changes.push_back(vector(saved["old_dirs"][i], "old_dirs"));
        memory.moves.push_back(vector(saved["old_stps"][i], "old_stps"));
        memory.inverse_curvatures.push_back(detail::loaded_real(saved["ro"][i], key("ro")));
      }
    }
    for (const char* name : {"func_evals", "n_iter", "d", "t", "old_dirs", "old_stps", "ro", "H_diag", "prev_flat_grad",
                             "prev_loss", "al"}) {
      rest["state"][0].erase(name);
    }
  }
  return [&place = group_state<LbfgsMemory>(param_groups()[0]), load = Optimizer::stage_load(rest),
          memory = std::move(memory)]() mutable {
    load();
    place = std::move(memory);
  };
}

}  // namespace xgrad::optim
