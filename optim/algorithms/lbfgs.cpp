#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/internal/line_search.hpp>
#include <xgrad/optim/lbfgs.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::optim {
namespace {

using detail::array;
using detail::fail;
using detail::inner;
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
  static Conflict conflict(const Options& o) {
    return o.max_grad_norm ? Conflict("it needs true gradients, so max_grad_norm must be unset", {"max_grad_norm"})
                           : Conflict();
  }
};

double largest(const Tensor& x) { return x.numel() == 0 ? 0 : x.abs().max().item<double>(); }

/// The length and the dtype of a vector that spans all the parameters.
std::pair<std::int64_t, DType> flat_kind(const ParamGroup& group) {
  std::pair<std::int64_t, DType> kind{0, float32};
  for (const Tensor& param : group.params())
    kind = {kind.first + param.numel(), promote_types(kind.second, param.dtype())};
  return kind;
}

/// The loss as a function of one flat vector. The closure may drop the group or convert the model, so this holds the
/// parameters and their states itself, and its vectors keep the dtype that they had at the start.
class Objective {
 public:
  Objective(const ParamGroup& group, const StateLayout& layout)
      : params_(group.params()),
        kind_(flat_kind(group)),
        maximize_(group.as<LBFGSOptions>().maximize),
        moved_(params_.size()) {
    const bool master = group.as<LBFGSOptions>().master_weights;
    for (std::size_t i = 0; i < params_.size(); ++i) {
      states_.push_back(fitted(detail::states_of(group)[i], layout, master, params_[i]));
    }
  }

  /// The point at which the closure has just returned `loss`.
  LinePoint point_of(const Tensor& loss) {
    if (!loss.defined()) fail("LBFGS: the closure must return the loss");
    LinePoint point{.loss = loss.item<double>(), .grad = gather([&](std::size_t i) { return params_[i].grad(); })};
    if (maximize_) point = {.loss = -point.loss, .grad = -point.grad};
    finite_ = finite_ && std::isfinite(largest(point.grad));
    return point;
  }

  Tensor position() const {
    return gather([&](std::size_t i) { return precise_weight(params_[i], states_[i]); });
  }

  /// Writes the parameters that have had a gradient in this step.
  void move_to(const Tensor& x) {
    for (std::size_t i = 0; i < params_.size(); ++i) {
      if (!moved_[i] && !params_[i].grad().defined()) continue;
      check_writable("step", array(params_[i]));
      moved_[i] = true;
    }
    restore(x);
  }

  /// Writes the parameters that have been written before. It cannot fail.
  void restore(const Tensor& x) const {
    detail::for_each_part(array(x), params_, [&](std::size_t i, const detail::Array& part) {
      if (moved_[i]) store_weight(params_[i], states_[i], part);
    });
  }

  /// Hands the states of the parameters that have moved back to their group.
  void commit(const ParamGroup& group) {
    for (std::size_t i = 0; i < params_.size(); ++i) {
      states_[i].step = 1;
      if (moved_[i]) detail::states_of(group)[i] = std::move(states_[i]);
    }
  }

  bool finite() const { return finite_; }

 private:
  Tensor gather(const std::function<Tensor(std::size_t)>& values_of) const {
    Tensor flat = zeros({kind_.first}, {.dtype = kind_.second});
    detail::for_each_part(array(flat), params_, [&](std::size_t i, const detail::Array& part) {
      if (const Tensor values = values_of(i); values.defined()) detail::copy(part, array(values));
    });
    return flat;
  }

  std::vector<Tensor> params_;
  std::vector<detail::ParamState> states_;
  std::pair<std::int64_t, DType> kind_;
  bool maximize_;
  std::vector<bool> moved_;
  bool finite_ = true;
};

/// What is carried from one iteration to the next. Vectors span all parameters.
struct LbfgsMemory {
  std::int64_t evaluations = 0, iterations = 0;
  double length = 0, scale = 1, loss = 0;
  Tensor direction, grad;
  std::vector<Tensor> grad_changes, moves;
  std::vector<double> inverse_curvatures;

  /// Adds the last move, and the change of the gradient over it, to the history.
  void remember(const Tensor& new_grad, std::int64_t history_size) {
    const Tensor change = new_grad - grad;
    const Tensor move = direction * length;
    const double curvature = inner(change, move);
    if (!(curvature > 1e-10)) return;
    while (std::ssize(moves) >= history_size) {
      grad_changes.erase(grad_changes.begin());
      moves.erase(moves.begin());
      inverse_curvatures.erase(inverse_curvatures.begin());
    }
    grad_changes.push_back(change);
    moves.push_back(move);
    inverse_curvatures.push_back(1 / curvature);
    scale = curvature / inner(change, change);
  }

  /// The history's estimate of the inverse Hessian, times minus the gradient: the two-loop recursion.
  Tensor descent(const Tensor& new_grad) const {
    Tensor result = -new_grad;
    std::vector<double> weights(moves.size());
    for (std::size_t i = moves.size(); i-- > 0;) {
      weights[i] = inner(moves[i], result) * inverse_curvatures[i];
      detail::mix(result, 1, grad_changes[i], -weights[i]);
    }
    result.mul_(scale);
    for (std::size_t i = 0; i < moves.size(); ++i) {
      detail::mix(result, 1, moves[i], weights[i] - inner(grad_changes[i], result) * inverse_curvatures[i]);
    }
    return result;
  }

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

void LBFGS::admit(ParamGroup& /*group*/) {
  if (param_groups().size() > 1) fail("LBFGS: it takes one group of parameters, but got {}", param_groups().size());
}

StateLayout LBFGS::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const {
  StateLayout none;
  none.counts_steps = false;
  return none;
}

Tensor LBFGS::take_step(const Closure& closure) {
  if (!closure) fail("LBFGS: step needs a closure that computes the loss and its gradients");
  Tensor first_loss = detail::evaluate(closure);
  if (param_groups().empty()) return first_loss;
  const ParamGroup& group = param_groups()[0];
  detail::check_distinct(*this, group.params());
  const std::uint64_t group_id = group.id();
  const Options o = group.as<Options>();
  const std::int64_t max_eval = o.max_eval.value_or(o.max_iter * 5 / 4);

  std::optional<detail::FloatModeGuard> mode(std::in_place);
  Objective objective(group, layout(group, {}));
  LinePoint here = objective.point_of(first_loss);
  const Tensor origin = objective.position();
  LbfgsMemory memory = group_state<LbfgsMemory>(group);
  memory.convert(origin.dtype());
  std::int64_t evaluations = 1;
  const auto refused = [&] { return o.skip_nonfinite && !objective.finite(); };
  try {
    Tensor x = origin;
    for (std::int64_t i = 1; i <= o.max_iter && !refused() && !(largest(here.grad) <= o.tolerance_grad); ++i) {
      const bool first = memory.iterations++ == 0;
      if (!first) memory.remember(here.grad, o.history_size);
      const Tensor direction = memory.direction = memory.descent(here.grad);
      memory.grad = here.grad;
      memory.loss = here.loss;
      memory.length = first ? std::min(1.0, 1 / here.grad.abs().sum().item<double>()) * o.lr : o.lr;
      here.t = 0;
      here.slope = inner(here.grad, direction);
      if (here.slope > -o.tolerance_change) break;

      const auto probe = [&](double t) {
        objective.move_to(x + direction * t);
        mode.reset();  // the closure is the host's code, and keeps the host's traps
        const Tensor loss = detail::evaluate(closure);
        mode.emplace();
        const LinePoint found = objective.point_of(loss);
        if (param_groups().empty() || param_groups()[0].id() != group_id) {
          fail("LBFGS: the closure dropped the group of parameters in the middle of a step");
        }
        ++evaluations;
        return LinePoint{t, found.loss, inner(found.grad, direction), found.grad};
      };
      if (!o.line_search_fn.empty()) {
        here = strong_wolfe(probe, here, memory.length, largest(direction), max_eval - evaluations);
        memory.length = here.t;
      } else if (i < o.max_iter) {
        here = probe(memory.length);
      }
      x = x + direction * memory.length;
      objective.move_to(x);
      if (evaluations >= max_eval || largest(direction) * std::abs(memory.length) <= o.tolerance_change ||
          std::abs(here.loss - memory.loss) < o.tolerance_change) {
        break;
      }
    }
  } catch (...) {
    objective.restore(origin);
    throw;
  }
  if (refused()) {
    objective.restore(origin);
    ++detail::core_of(*this)->skipped_steps;
  } else {
    memory.evaluations += evaluations;
    objective.commit(group);
    group_state<LbfgsMemory>(group) = std::move(memory);
  }
  return first_loss;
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
    const auto kind = flat_kind(param_groups()[0]);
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
