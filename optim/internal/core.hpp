#pragma once

#include <unordered_set>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/optim/elementwise.hpp>
#include <xgrad/optim/internal/checks.hpp>
#include <xgrad/optim/internal/pass.hpp>

namespace xgrad::optim::detail {

/// A parameter that this step updates.
struct Pending {
  ParamGroup* group;
  const Tensor* param;
  ParamState* state;
  double grad_scale;
};

/// A rule made for one step, for a run of pending parameters that have the same options and history.
struct Coefficients : Counted {
  std::int64_t users = 0;
  std::int64_t step = 0, kept_step = 0;
  Scalars before{}, after{};
  RuleStorage rule{};
};

/// What an optimizer shares with its wrappers, schedulers and guards.
struct OptimizerCore {
  explicit OptimizerCore(const OptionSet& options) : defaults(options) {}

  /// Lists the parameters that have a gradient in `pending`, having checked that all can be written. It returns
  /// false, and counts a skip, if `skip_nonfinite` refuses them.
  bool collect();
  void notify();

  OptionSet defaults;
  std::deque<ParamGroup> groups;
  std::unordered_set<const TensorImpl*> members;
  /// The schedulers, to be told when a group has been added or its rate has left 0.
  std::vector<std::weak_ptr<std::function<void()>>> listeners;
  std::int64_t skipped_steps = 0;
  /// An `EvalWeightsGuard` is alive.
  bool evaluating = false;
  /// One parameter's update depends on the others', so none can be excluded.
  bool couples_parameters = false;
  /// A `Sharded` holds it. A wrapper outside that would change weights that the other processes never learn of.
  bool is_sharded = false;

  // Reused by every step, so that a steady one allocates nothing.
  std::vector<Pending> pending;
  std::vector<Ref<Coefficients>> coefficients;
  Pass pass;
};

struct OptimizerAccess {
  static const std::shared_ptr<OptimizerCore>& core(const Optimizer& optimizer) {
    optimizer.core();
    return optimizer.core_;
  }
  static const AnyOptions& options(const OptionSet& set) { return *set.options_; }
  static std::vector<ParamState>& states(ParamGroup& group) { return group.states_; }
  static const std::vector<ParamState>& states(const ParamGroup& group) { return group.states_; }
  /// Whether a scheduler, and not the user, was the last to set one of the options.
  static bool& scheduled(OptionSet& set) { return set.options_->scheduled; }
  static void admit(Optimizer& optimizer, ParamGroup& group) { optimizer.admit(group); }
  static auto stage_load(Optimizer& optimizer, const State& state) { return optimizer.stage_load(state); }
  static Tensor eval_weight(const Optimizer& optimizer, const ParamGroup& group, std::size_t index) {
    return optimizer.eval_weight(group, index);
  }
};

/// Throws if the tensor is under an `EvalWeightsGuard`.
void check_not_evaluating(const char* op, const Tensor& weight);

/// The closure's loss, with gradients on; undefined without a closure.
Tensor evaluate(const Optimizer::Closure& closure);

/// Which buffers a group uses, as `ParamState::in_use` has it.
unsigned buffers_in_use(const StateLayout& layout, const OptionSet& options);

/// Makes the buffers that are missing, and converts them if the parameter's dtype has changed.
void refit(ParamState& state, const StateLayout& layout, unsigned in_use, const Tensor& param);
inline void fit(ParamState& state, const StateLayout& layout, unsigned in_use, const Tensor& param) {
  if (state.in_use != in_use || state.numel < 0 || state.dtype != param.dtype()) refit(state, layout, in_use, param);
}

/// A new contiguous tensor outside the graph.
Tensor copy_as(const Tensor& x, DType dtype);
/// A copy of the parameter in float32 or float64, with what its master weights know beyond it.
Tensor precise_weight(const Tensor& param, const ParamState& state);
/// Writes such a tensor back.
void store_weight(const Tensor& param, const ParamState& state, const Tensor& values);

}  // namespace xgrad::optim::detail
