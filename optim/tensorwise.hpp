#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// The base of optimizers that need norms or matrices. It brings groups, checks, every float dtype, the common
/// options and state dicts. A subclass gives `layout` and `update`, and passes `OptionSet::of<Description>(options)`.
class Tensorwise : public Optimizer {
 protected:
  /// One parameter that has a gradient. Its tensors are contiguous, and float32 or float64.
  struct Update {
    const ParamGroup& group;
    /// To be changed in place.
    Tensor param;
    /// Not to be changed.
    Tensor grad;
    /// The buffers, in the order of `layout`.
    const std::array<Tensor, detail::max_buffers>& state;
    /// From 1.
    std::int64_t step;
  };

  using Optimizer::Optimizer;
  /// One step of all the parameters that have a gradient.
  virtual void update(const std::vector<Update>& updates) = 0;

 private:
  Tensor take_step(const Closure& closure) final;
};

}  // namespace xgrad::optim
