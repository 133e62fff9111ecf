#pragma once

#include <xgrad/distributed/world.hpp>
#include <xgrad/optim/wrapper.hpp>

namespace xgrad::distributed {

/// Wraps an optimizer so that each rank keeps the state of, and updates, only its share of the parameters, and then
/// sends them to the others. The gradients must be the same on all ranks, as `DataParallel` makes them. It must be the
/// outermost wrapper, and it refuses an optimizer that couples its parameters, such as LBFGS.
///
/// Its state dict is the whole of the inner optimizer's, so it loads on any number of ranks, sharded or not. Every rank
/// must take part in `step`, `state_dict`, `load_state_dict` and an `EvalWeightsGuard`.
class Sharded : public optim::Wrapper {
 public:
  Sharded(std::unique_ptr<Optimizer> inner, const World& world);
  template <std::derived_from<Optimizer> Inner>
  Sharded(Inner inner, const World& world) : Sharded(std::make_unique<Inner>(std::move(inner)), world) {}

  /// The inner optimizer's, whose own state dict holds this rank's share.
  std::string name() const override { return inner().name(); }

 private:
  Tensor take_step(const Closure& closure) override;
  void admit(optim::ParamGroup& group) override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  Tensor eval_weight(const optim::ParamGroup& group, std::size_t index) const override;
  optim::Settings settings() const override;
  /// A wrapper outside this one would change weights that the other ranks never learn of.
  bool can_be_wrapped() const override { return false; }
  void share_out();
  void list_shares(xgrad::detail::Array& room);

  std::shared_ptr<xgrad::detail::Channel> channel_;
  /// The parameters of each rank, as of the last `list_shares`.
  std::vector<std::vector<Tensor>> shares_;
};

}  // namespace xgrad::distributed
