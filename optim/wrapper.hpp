#pragma once

#include <xgrad/optim/optimizer.hpp>

namespace xgrad::optim {

/// The base of optimizers that work around another one's step, such as `Lookahead`. The two share their groups, and all
/// that a subclass does not override goes to the inner one. A subclass gives `take_step`, which calls
/// `wrapped().step(closure)`, and keeps what it must remember of a group in `group_state`.
class Wrapper : public Optimizer {
 public:
  /// The wrapped optimizer.
  const Optimizer& inner() const { return wrapped(); }
  /// Such as "Lookahead(AdamW)".
  std::string name() const override;
  std::string repr() const override;

 protected:
  /// `kind` is a string literal, such as "Lookahead".
  Wrapper(const char* kind, std::unique_ptr<Optimizer> inner);

  Optimizer& wrapped() const;
  /// The wrapper's own options, which `repr` prints.
  virtual Settings settings() const { return {}; }
  /// Whether another wrapper may go around this one.
  virtual bool can_be_wrapped() const { return true; }

  StateLayout layout(const ParamGroup& group, const Tensor& param) const override {
    return wrapped().layout(group, param);
  }
  void admit(ParamGroup& group) override { wrapped().admit(group); }
  State save() const override { return wrapped().save(); }
  std::function<void()> stage_load(const State& state) override { return wrapped().stage_load(state); }
  Tensor eval_weight(const ParamGroup& group, std::size_t i) const override { return wrapped().eval_weight(group, i); }
  bool couples_parameters() const override { return wrapped().couples_parameters(); }

 private:
  static const Optimizer& checked(const char* kind, const Optimizer* inner);

  const char* kind_;
  std::unique_ptr<Optimizer> inner_;
};

}  // namespace xgrad::optim
