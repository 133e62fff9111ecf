#pragma once

#include <xgrad/distributed/world.hpp>
#include <xgrad/optim/optimizer.hpp>

namespace xgrad::distributed {

/// Wraps an optimizer so that each rank keeps the state of, and updates, only its share of the parameters, and then
/// sends them to the others. The gradients must be the same on all ranks, as `DataParallel` makes them. It must be the
/// outermost wrapper, and it refuses an optimizer that couples its parameters, such as LBFGS.
///
/// Its state dict is the whole of the inner optimizer's, so it loads on any number of ranks, sharded or not. Every rank
/// must take part in `step`, `state_dict`, `load_state_dict` and an `EvalWeightsGuard`.
class Sharded : public optim::Optimizer {
 public:
  Sharded(std::unique_ptr<Optimizer> inner, const World& world);
  template <std::derived_from<Optimizer> Inner>
  Sharded(Inner inner, const World& world) : Sharded(std::make_unique<Inner>(std::move(inner)), world) {}

  /// The wrapped optimizer, whose own state dict holds this rank's share.
  const Optimizer& inner() const { return *inner_; }
  /// The inner optimizer's.
  std::string name() const override;
  std::string repr() const override;

 private:
  Tensor take_step(const Closure& closure) override;
  void admit(optim::ParamGroup& group) override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  Tensor eval_weight(const optim::ParamGroup& group, std::size_t index) const override;
  void share_out(const std::vector<optim::ParamGroup*>& groups);

  std::unique_ptr<Optimizer> inner_;
  std::shared_ptr<xgrad::detail::Channel> channel_;
  std::vector<std::vector<Tensor>> shares_;  // by rank
};

}  // namespace xgrad::distributed
