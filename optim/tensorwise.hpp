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
    /// The buffers, in the order of `layout`, for `state[i]`, `size()` and loops.
    const detail::BufferList& state;
    /// From 1.
    std::int64_t step;
  };

  /// How a step that throws comes to have changed nothing.
  enum class Backup : std::uint8_t {
    /// Parameters and buffers are copied before each `update`, and put back if it throws.
    copies,
    /// `update` does all that can fail, allocation included, before its first write.
    none
  };

  Tensorwise(const Params& params, const OptionSet& defaults, Backup backup = Backup::copies)
      : Optimizer(params, defaults), backup_(backup) {}
  /// One step of all the parameters that have a gradient.
  virtual void update(const std::vector<Update>& updates) = 0;
  /// For each update, an uninitialised tensor like its parameter. They all share one block of memory.
  static std::vector<Tensor> scratch_for(const std::vector<Update>& updates);

 private:
  Tensor take_step(const Closure& closure) final;
  /// Whether a 16-bit parameter gets master weights though the option is off.
  virtual bool needs_master_weights(const Tensor& /*param*/, const detail::ParamState& /*state*/) const {
    return false;
  }
  void update_or_restore(const std::vector<Update>& updates);

  Backup backup_;
};

}  // namespace xgrad::optim
