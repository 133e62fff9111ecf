#pragma once

#include <xgrad/optim/wrapper.hpp>

namespace xgrad::optim {

/// The keyword arguments of `Lookahead`.
struct LookaheadOptions {
  /// The steps between two synchronizations of the slow and the fast weights.
  std::int64_t k = 5;
  /// How far the slow weights move towards the fast ones.
  double alpha = 0.5;
  /// The slow weights start after the first step, and are synchronized at steps 1, k+1, 2k+1. If false they follow
  /// the paper: they start as the initial weights, and are synchronized at steps k, 2k.
  bool sync_first_step = true;
};

/// Lookahead (Zhang et al., 2019) around any optimizer: every `k` steps, `slow += alpha * (p - slow)` and `p = slow`.
/// The two share their groups. `EvalWeightsGuard` shows the slow weights.
class Lookahead : public Wrapper {
 public:
  using Options = LookaheadOptions;

  explicit Lookahead(std::unique_ptr<Optimizer> inner, const Options& options = {});
  template <std::derived_from<Optimizer> Inner>
  explicit Lookahead(Inner inner, const Options& options = {})
      : Lookahead(std::make_unique<Inner>(std::move(inner)), options) {}

  const Options& options() const { return options_; }

 private:
  struct SlowGroup;

  Tensor take_step(const Closure& closure) override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  Tensor eval_weight(const ParamGroup& group, std::size_t index) const override;
  Settings settings() const override;
  SlowGroup& slow_of(const ParamGroup& group) const;

  Options options_;
};

}  // namespace xgrad::optim
