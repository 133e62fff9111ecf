#pragma once

#include <deque>
#include <xgrad/optim/groups.hpp>

namespace xgrad::optim {

class Optimizer;

namespace detail {
struct OptimizerCore;
struct StepWorkspace;
/// Throws if the optimizer has been moved from.
const std::shared_ptr<OptimizerCore>& core_of(const Optimizer& optimizer);
inline StepWorkspace& workspace_of(const Optimizer& optimizer);
}  // namespace detail

/// Updates parameters from their gradients, with the semantics of `torch.optim.Optimizer`. It can be moved but not
/// copied. To write one, see `Elementwise`, `Tensorwise` and `Wrapper`.
class Optimizer {
 public:
  /// Computes the loss and its gradients anew, and returns the loss.
  using Closure = std::function<Tensor()>;

  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// Updates every parameter that has a gradient. Returns the closure's loss, or an undefined tensor. On an
  /// error, such as memory running out, no parameter has moved.
  Tensor step(const Closure& closure = {});
  /// Drops the gradients, or fills them with zeros.
  void zero_grad(bool set_to_none = true);
  /// How many steps `skip_nonfinite` has skipped.
  std::int64_t skipped_steps() const;

  /// The options that a group has unless it names others.
  const OptionSet& defaults() const;
  /// The groups, in the order in which they were given. One that is removed takes its state with it.
  std::deque<ParamGroup>& param_groups();
  const std::deque<ParamGroup>& param_groups() const;
  /// Adds parameters, which start with fresh state. A scheduler takes them on at once.
  void add_param_group(const Group& group);

  /// A read-only snapshot of what is kept for one parameter, such as `state(p)["exp_avg"]`: its entry in the "state" of
  /// a state dict. It is empty before the parameter's first step. A wrapper gives the inner optimizer's.
  State state(const Tensor& param) const;
  /// A read-only snapshot in PyTorch's layout, with the optimizer's name under "optimizer".
  State state_dict() const;
  /// Restores state and options, from us or from `torch.optim`. On an error nothing has changed.
  void load_state_dict(const State& state);

  /// Such as "AdamW" or "Lookahead(AdamW)".
  virtual std::string name() const;
  /// The name and each group's options.
  virtual std::string repr() const;

 protected:
  Optimizer(const Params& params, const OptionSet& defaults);
  Optimizer(Optimizer&& other) noexcept;
  Optimizer& operator=(Optimizer&& other) noexcept;

  /// The work of `step`, with gradients off.
  virtual Tensor take_step(const Closure& closure) = 0;
  /// What is kept for this parameter.
  virtual StateLayout layout(const ParamGroup& group, const Tensor& param) const;
  /// Sees each group before `add_param_group` keeps it, and may refuse it by throwing.
  virtual void admit(ParamGroup& group);
  /// The work of `state_dict`.
  virtual State save() const;
  /// Checks a state dict, and returns the action that loads it, which must not fail.
  virtual std::function<void()> stage_load(const State& state);
  /// What `EvalWeightsGuard` puts in the place of a parameter; undefined to leave it.
  virtual Tensor eval_weight(const ParamGroup& group, std::size_t index) const;
  /// Whether one parameter's update depends on the others', so that they cannot be updated apart.
  virtual bool couples_parameters() const { return false; }

  /// What this optimizer remembers of a whole group. It starts as `T()`, and lives and dies with the group.
  template <class T>
  T& group_state(const ParamGroup& group) const {
    detail::GroupState& state = group_state_slot(group);
    if (*state.type != typeid(T)) state = {&typeid(T), std::make_shared<T>()};
    return *static_cast<T*>(state.value.get());
  }

 private:
  friend class EvalWeightsGuard;
  friend class Wrapper;
  friend const std::shared_ptr<detail::OptimizerCore>& detail::core_of(const Optimizer& optimizer);
  friend detail::StepWorkspace& detail::workspace_of(const Optimizer& optimizer);
  struct WrapperOf {
    const Optimizer& inner;
  };
  explicit Optimizer(WrapperOf wrapper);
  detail::OptimizerCore& core() const { return *detail::core_of(*this); }
  detail::GroupState& group_state_slot(const ParamGroup& group) const;
  void enrol(ParamGroup& group, std::size_t position);
  void check_groups(const char* op) const;

  std::shared_ptr<detail::OptimizerCore> core_;
  std::unique_ptr<detail::StepWorkspace> workspace_;
  /// How many optimizers are inside this one.
  std::size_t depth_ = 0;
};

inline detail::StepWorkspace& detail::workspace_of(const Optimizer& optimizer) { return *optimizer.workspace_; }

std::ostream& operator<<(std::ostream& out, const Optimizer& optimizer);

}  // namespace xgrad::optim
