#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Lookahead`.
struct LookaheadOptions {
  /// The steps between two meetings of the slow and the fast weights.
  std::int64_t k = 5;
  /// How far the slow weights move towards the fast ones.
  double alpha = 0.5;
  /// The slow weights start after the first step, and meet the fast ones at steps 1, k+1, 2k+1. If false they follow
  /// the paper: they start as the initial weights, and meet at steps k, 2k.
  bool sync_first_step = true;
};

/// Lookahead (Zhang et al., 2019) around any optimizer: every `k` steps, `slow += alpha * (p - slow)` and `p = slow`.
/// The two share their groups. `EvalWeightsGuard` shows the slow weights.
class Lookahead : public Optimizer {
 public:
  using Options = LookaheadOptions;

  explicit Lookahead(std::unique_ptr<Optimizer> inner, const Options& options = {});
  template <std::derived_from<Optimizer> Inner>
  explicit Lookahead(Inner inner, const Options& options = {})
      : Lookahead(std::make_unique<Inner>(std::move(inner)), options) {}

  const Options& options() const { return options_; }
  /// The wrapped optimizer.
  const Optimizer& inner() const { return *inner_; }
  std::string name() const override;
  std::string repr() const override;

 private:
  struct SlowGroup {
    std::int64_t counter = 0;
    std::vector<Tensor> weights;
  };

  Tensor take_step(const Closure& closure) override;
  void admit(ParamGroup& group) override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  Tensor eval_weight(const ParamGroup& group, std::size_t index) const override;
  bool meets(const SlowGroup& slow) const;
  void synchronize();

  std::unique_ptr<Optimizer> inner_;
  Options options_;
  std::vector<SlowGroup> slow_;
};

}  // namespace xgrad::optim
