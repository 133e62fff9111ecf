#pragma once

#include <deque>
#include <xgrad/optim/groups.hpp>

namespace xgrad::optim {

namespace detail {
struct OptimizerCore;
}

/// One tensor that an optimizer keeps for each parameter. It is float32, or float64 for a float64 parameter.
struct Buffer {
  /// Its key in the state dict.
  const char* name = nullptr;
  double initial = 0;
  /// For a buffer that only some options need: whether these do.
  std::optional<bool> needed{};
  /// A dimension, counted from the end, in which it has size 1; otherwise it has the parameter's shape.
  int reduced_dim = 0;
};

/// What an optimizer keeps for each parameter: up to four buffers, as in `{{"exp_avg"}, {"exp_avg_sq"}}`.
struct StateLayout {
  StateLayout() = default;
  StateLayout(std::initializer_list<Buffer> list);

  std::array<Buffer, detail::max_buffers> buffers{};
  /// The keys of up to two numbers that are kept beside them.
  std::array<const char*, 2> scalars{};
  /// Whether `step` is kept. If not, a rule only learns whether this is its buffers' first step.
  bool counts_steps = true;
};

/// Updates parameters from their gradients, with the semantics of `torch.optim.Optimizer`. It can be moved but not
/// copied. To write one, see `Elementwise` and `Tensorwise`.
class Optimizer {
 public:
  /// Computes the loss and its gradients anew, and returns the loss.
  using Closure = std::function<Tensor()>;

  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer();

  /// Updates every parameter that has a gradient. Returns the closure's loss, or an undefined tensor.
  Tensor step(const Closure& closure = {});
  /// Drops the gradients, or fills them with zeros.
  void zero_grad(bool set_to_none = true);
  /// How many steps `skip_nonfinite` has skipped.
  std::int64_t skipped_steps() const;

  /// The options that a group has unless it names others.
  const OptionSet& defaults() const;
  /// The groups, in the order in which they were given.
  std::deque<ParamGroup>& param_groups();
  const std::deque<ParamGroup>& param_groups() const;
  /// Adds parameters, which start with fresh state. A scheduler takes them on at once.
  void add_param_group(const Group& group);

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
  /// A wrapper, which shares the groups of the optimizer that it wraps.
  explicit Optimizer(std::shared_ptr<detail::OptimizerCore> core);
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

 private:
  friend struct detail::OptimizerAccess;
  detail::OptimizerCore& core() const;
  void append(const Group& group, bool ask);

  std::shared_ptr<detail::OptimizerCore> core_;
};

std::ostream& operator<<(std::ostream& out, const Optimizer& optimizer);

}  // namespace xgrad::optim
