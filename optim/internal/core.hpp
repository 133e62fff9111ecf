#pragma once

#include <unordered_set>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/setting.hpp>
#include <xgrad/optim/elementwise.hpp>
#include <xgrad/optim/internal/checks.hpp>
#include <xgrad/optim/internal/fused_update.hpp>

namespace xgrad::optim::detail {

/// The parameters that are in some group of one optimizer. A group takes its own out when it is destroyed.
struct Membership : std::unordered_set<const TensorImpl*> {};

/// Is told of each group that an optimizer gains.
struct GroupListener {
  virtual ~GroupListener() = default;
  /// The group is the optimizer's last. Throwing refuses it.
  virtual void group_added() = 0;
};

/// What an optimizer shares with its wrappers and schedulers. It stays at one address when the optimizer moves.
struct OptimizerCore {
  explicit OptimizerCore(const OptionSet& options) : defaults(options) {}

  OptionSet defaults;
  std::deque<ParamGroup> groups;
  std::shared_ptr<Membership> members = std::make_shared<Membership>();
  std::vector<std::weak_ptr<GroupListener>> listeners;
  std::int64_t skipped_steps = 0;
  /// By this, a compiled function that calls `zero_grad` learns of a new group.
  xgrad::detail::Setting grouping{0};
};

/// A rule made for one step, which serves a run of pending parameters that have the same options and history.
struct PreparedRule {
  /// The step that it is made for, and the count that its parameters keep afterwards.
  std::int64_t step = 0, kept_step = 0;
  Scalars before{}, after{};
  RuleStorage rule{};
  /// The part of `rule` that caution needs, if that is on. Such a rule serves one parameter.
  Cautious* cautious = nullptr;
};

/// A parameter that this step updates.
struct PendingUpdate {
  const ParamGroup* group;
  const Tensor* param;
  ParamState* state;
  double grad_scale;
  std::uint64_t rounding_key = 0;
  const PreparedRule* rule = nullptr;
};

/// Memory that every step of one optimizer reuses, so that a steady step allocates nothing.
struct StepWorkspace {
  std::vector<PendingUpdate> pending;
  std::vector<std::unique_ptr<PreparedRule>> rules;
  FusedUpdate fused;
};

/// Lists the parameters that have a gradient, having checked that all can be written. It returns false, and counts a
/// skip, if `skip_nonfinite` refuses them.
bool collect_pending(OptimizerCore& core, std::vector<PendingUpdate>& pending);

/// Calls `visit(group, index, id)` for each parameter. `id` counts through all groups, as in a state dict.
template <class Visit>
void for_each_param(const std::deque<ParamGroup>& groups, const Visit& visit) {
  std::size_t id = 0;
  for (const ParamGroup& group : groups) {
    for (std::size_t index = 0; index < group.params().size(); ++index) visit(group, index, id++);
  }
}

/// A parameter's name in quotes, or else its position in the group.
inline std::string label_of(const ParamGroup& group, std::size_t index) {
  return group.param_names().empty() ? std::to_string(index) : "'" + group.param_names()[index] + "'";
}

/// Throws if any of the tensors is under an `EvalWeightsGuard`.
void check_not_evaluating(const char* op, const std::vector<Tensor>& weights);

/// The closure's loss, with gradients on; undefined without a closure.
Tensor evaluate(const Optimizer::Closure& closure);

inline bool is_needed(const Buffer& buffer) { return buffer.name != nullptr && buffer.needed.value_or(true); }
Shape shape_of(const Buffer& buffer, const Tensor& param);

/// Whether the buffers no longer fit a layout that `restarts_as_one`.
bool must_restart(const ParamState& state, const StateLayout& layout, const Tensor& param);
/// The seed of a parameter's stochastic rounding in this step, or 0 to round to nearest. It owes nothing to a
/// generator, so all ranks of a job round alike. A wrapper that writes the parameter again is `pass` 1.
std::uint64_t rounding_key(const ParamGroup& group, std::size_t index, std::uint64_t pass = 0);

/// The state with the buffers and master weights that the parameter needs now, in the dtype that it has now. A step
/// works on this, and keeps it only if it succeeds.
ParamState fitted(ParamState state, const StateLayout& layout, bool master_weights, const Tensor& param);

inline float* master_of(const ParamState& state) {
  return state.master.defined() ? array(state.master).as<float>() : nullptr;
}

/// Calls `visit(i, part)` with a view of each tensor's place in `flat`, where they lie one after another.
template <class Visit>
void for_each_part(const Array& flat, std::span<const Tensor> tensors, const Visit& visit) {
  std::int64_t offset = 0;
  for (std::size_t i = 0; i < tensors.size(); offset += tensors[i++].numel()) {
    visit(i, Array(flat, tensors[i].shape(), contiguous_strides(tensors[i].shape()), offset));
  }
}

/// A new contiguous tensor outside the graph.
Tensor copy_as(const Tensor& x, DType dtype);
/// A copy of the parameter in float32 or float64, with what its master weights know beyond it.
Tensor precise_weight(const Tensor& param, const ParamState& state);
/// Writes such values back, or only counts the write if they are in the parameter's own memory. It cannot fail.
void store_weight(const Tensor& param, const ParamState& state, const Array& values);
/// For an optimizer that updates copies and stores them: throws if two parameters start at one address.
void check_distinct(const Optimizer& optimizer, const std::vector<Tensor>& params);

}  // namespace xgrad::optim::detail
