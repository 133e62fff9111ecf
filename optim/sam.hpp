#pragma once

#include <xgrad/optim/wrapper.hpp>

namespace xgrad::optim {

/// The keyword arguments of `SAM`.
struct SAMOptions {
  /// The radius of the neighbourhood in which the loss should be low.
  double rho = 0.05;
  /// Measures the radius relative to each weight's magnitude (Kwon et al., 2021). This wants a larger `rho`.
  bool adaptive = false;
};

/// Sharpness-aware minimization (Foret et al., 2021) around any optimizer, which steps from `p` with the gradient at
/// `p + rho * g / norm(g)`. The norm spans all parameters. `step` needs a closure, calls it twice, and returns the
/// first loss. During the second call, batch norm on the calling thread leaves its running statistics alone.
class SAM : public Wrapper {
 public:
  using Options = SAMOptions;

  explicit SAM(std::unique_ptr<Optimizer> inner, const Options& options = {});
  template <std::derived_from<Optimizer> Inner>
  explicit SAM(Inner inner, const Options& options = {}) : SAM(std::make_unique<Inner>(std::move(inner)), options) {}

  const Options& options() const { return options_; }

 private:
  Tensor take_step(const Closure& closure) override;
  State save() const override;
  std::function<void()> stage_load(const State& state) override;
  Settings settings() const override;
  /// Replaces the gradients by those at the worst point nearby, and leaves the weights as they were.
  void probe(const Closure& closure);

  Options options_;
};

}  // namespace xgrad::optim
