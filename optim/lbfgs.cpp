#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/internal/line_search.hpp>
#include <xgrad/optim/lbfgs.hpp>
#include <xgrad/tensor/internal/copy.hpp>

namespace xgrad::optim {
namespace {

using detail::fail;
using detail::OptimizerAccess;
using detail::Probe;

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
  static const char* conflict(const Options& o) {
    return o.max_grad_norm ? "it needs true gradients, so max_grad_norm must be unset" : nullptr;
  }
};

struct Product {
  static constexpr bool sums = true, reads_only = true;
  template <class P>
  P update(P& a, const P& b) const {
    return a * b;
  }
};

double inner(const Tensor& a, const Tensor& b) {
  const Product product;
  detail::Pass& pass = detail::scratch_pass();
  pass.add(product, a, b);
  return pass.sum();
}

double largest(const Tensor& x) { return x.numel() == 0 ? 0 : x.abs().max().item<double>(); }

/// The length and the dtype of a vector that spans all the parameters.
std::pair<std::int64_t, DType> flat_kind(const ParamGroup& group) {
  std::pair<std::int64_t, DType> kind{0, float32};
  for (const Tensor& param : group.params())
    kind = {kind.first + param.numel(), promote_types(kind.second, param.dtype())};
  return kind;
}

/// The loss as a function of one flat vector.
class Objective {
 public:
  Objective(ParamGroup& group, const Optimizer::Closure& closure) : group_(group), closure_(closure) {}

  /// Calls the closure on the parameters as they are.
  Probe probe() {
    loss_ = detail::evaluate(closure_);
    if (!loss_.defined()) fail("LBFGS: the closure must return the loss");
    const double sign = group_.as<LBFGSOptions>().maximize ? -1 : 1;
    Probe found{0, sign * loss_.item<double>(), 0, gather([](std::size_t /*i*/, const Tensor& p) { return p.grad(); })};
    if (sign < 0) found.grad = -found.grad;
    finite_ = finite_ && std::isfinite(largest(found.grad));
    return found;
  }

  Tensor position() const {
    return gather(
        [&](std::size_t i, const Tensor& p) { return precise_weight(p, OptimizerAccess::states(group_)[i]); });
  }

  /// Writes the parameters that have had a gradient in this step.
  void move_to(const Tensor& x) {
    moved_.resize(group_.params().size());
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < moved_.size(); ++i) {
      const Tensor& param = group_.params()[i];
      detail::ParamState& state = OptimizerAccess::states(group_)[i];
      if (moved_[i] || param.grad().defined()) {
        check_writable("step", detail::array(param));
        fit(state, layout_, detail::buffers_in_use(layout_, group_), param);
        store_weight(param, state, x.narrow(0, offset, param.numel()).view(param.shape()));
        state.step = 1;
        moved_[i] = true;
      }
      offset += param.numel();
    }
  }

  const Tensor& last_loss() const { return loss_; }
  bool finite() const { return finite_; }

 private:
  Tensor gather(const std::function<Tensor(std::size_t, const Tensor&)>& part_of) const {
    const auto [size, dtype] = flat_kind(group_);
    Tensor flat = zeros({size}, {.dtype = dtype});
    std::int64_t offset = 0;
    for (std::size_t i = 0; i < group_.params().size(); ++i) {
      const Tensor& param = group_.params()[i];
      if (const Tensor part = part_of(i, param); part.defined())
        flat.narrow(0, offset, param.numel()).view(param.shape()).copy_(part);
      offset += param.numel();
    }
    return flat;
  }

  ParamGroup& group_;
  const Optimizer::Closure& closure_;
  StateLayout layout_;
  std::vector<bool> moved_;
  Tensor loss_;
  bool finite_ = true;
};

}  // namespace

void LBFGS::Memory::remember(const Tensor& new_grad, std::int64_t history_size) {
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

Tensor LBFGS::Memory::descent(const Tensor& new_grad) const {
  // The two-loop recursion.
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

void LBFGS::Memory::convert(DType dtype) {
  if (iterations == 0) return;
  for (Tensor* vector : {&direction, &grad}) *vector = vector->to(dtype);
  for (Tensor& vector : grad_changes) vector = vector.to(dtype);
  for (Tensor& vector : moves) vector = vector.to(dtype);
}

LBFGS::LBFGS(const Params& params, const Options& options)
    : Optimizer(params, OptionSet::of<LbfgsDescription>(options)) {
  OptimizerAccess::core(*this)->couples_parameters = true;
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
  ParamGroup& group = param_groups()[0];
  const auto& o = group.as<Options>();
  if (!closure) fail("LBFGS: step needs a closure that computes the loss and its gradients");
  const std::int64_t max_eval = o.max_eval.value_or(o.max_iter * 5 / 4);

  Objective objective(group, closure);
  Probe here = objective.probe();
  Tensor first_loss = objective.last_loss();
  const Tensor origin = objective.position();
  Memory memory = memory_;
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
        Probe found = objective.probe();
        ++evaluations;
        return Probe{t, found.loss, inner(found.grad, direction), found.grad};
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
    objective.move_to(origin);
    throw;
  }
  if (refused()) {
    if (evaluations > 1) objective.move_to(origin);
    ++OptimizerAccess::core(*this)->skipped_steps;
  } else {
    memory.evaluations += evaluations;
    memory_ = std::move(memory);
  }
  return first_loss;
}

// PyTorch keeps the whole memory in the state of the first parameter.

State LBFGS::save() const {
  State state = Optimizer::save();
  if (state["param_groups"][0]["max_eval"].is_none()) {
    state["param_groups"][0]["max_eval"] = param_groups()[0].as<Options>().max_iter * 5 / 4;
  }
  if (memory_.iterations == 0) return state;
  if (!state["state"].contains(0)) state["state"][0] = State::dict();
  State& saved = state["state"][0];
  const auto snapshots = [](const std::vector<Tensor>& vectors) {
    std::vector<State> list(vectors.size());
    std::ranges::transform(vectors, list.begin(), detail::snapshot);
    return State::list(std::move(list));
  };
  saved["func_evals"] = memory_.evaluations;
  saved["n_iter"] = memory_.iterations;
  saved["d"] = detail::snapshot(memory_.direction);
  saved["t"] = memory_.length;
  saved["old_dirs"] = snapshots(memory_.grad_changes);
  saved["old_stps"] = snapshots(memory_.moves);
  saved["ro"] = State::list({memory_.inverse_curvatures.begin(), memory_.inverse_curvatures.end()});
  saved["H_diag"] = memory_.scale;
  saved["prev_flat_grad"] = detail::snapshot(memory_.grad);
  saved["prev_loss"] = memory_.loss;
  return state;
}

std::function<void()> LBFGS::stage_load(const State& state) {
  Memory memory;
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
  return [this, load = Optimizer::stage_load(rest), memory = std::move(memory)]() mutable {
    load();
    memory_ = std::move(memory);
  };
}

}  // namespace xgrad::optim
