#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// The keyword arguments of `LBFGS`.
struct LBFGSOptions {
  double lr = 1;
  std::int64_t max_iter = 20;
  /// Unset, it is `max_iter * 5 / 4`.
  std::optional<std::int64_t> max_eval{};
  double tolerance_grad = 1e-7;
  double tolerance_change = 1e-9;
  std::int64_t history_size = 100;
  /// "strong_wolfe", or empty for steps of a fixed length.
  std::string line_search_fn{};
  bool maximize = false, master_weights = false, skip_nonfinite = false;
  /// It must stay unset.
  std::optional<double> max_grad_norm{};
  /// It must stay off.
  bool stochastic_rounding = false;
};

/// Limited-memory BFGS (Nocedal and Wright, 2006), for smooth losses on full batches. It takes one group, and `step`
/// needs a closure, which it calls several times. If the closure throws, the whole step is undone.
class LBFGS : public Optimizer {
 public:
  using Options = LBFGSOptions;
  explicit LBFGS(const Params& params, const Options& options = {});
  LBFGS(std::initializer_list<Group> groups, const Options& options = {}) : LBFGS(Params(groups), options) {}

 private:
  Tensor take_step(const Closure& closure) override;
  void admit(ParamGroup& group) override;
  StateLayout layout(const ParamGroup& group, const Tensor& param) const override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  bool couples_parameters() const override { return true; }
};

}  // namespace xgrad::optim
