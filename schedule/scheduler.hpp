#pragma once

#include <xgrad/optim/optimizer.hpp>
#include <xgrad/schedule/value.hpp>

namespace xgrad::schedule {

/// The keyword arguments of `Scheduler`.
struct SchedulerOptions {
  /// The option that the schedule drives, such as "weight_decay".
  std::string option = "lr";
  /// As in PyTorch, the last step that has been taken: the scheduler starts at the next. From 0 on, the base rates are
  /// the groups' `initial_lr`, which the optimizer's state dict holds.
  std::int64_t last_epoch = -1;
};

/// Applies a schedule to an optimizer's groups, starting with step 0 at once. If someone else changes a group's rate,
/// the change stays as a factor on that group. The optimizer may be moved or wrapped afterwards.
class Scheduler {
 public:
  Scheduler(optim::Optimizer& optimizer, Schedule schedule, const SchedulerOptions& options = {});
  Scheduler(const Scheduler&) = delete;
  Scheduler(Scheduler&&) noexcept = default;
  Scheduler& operator=(const Scheduler&) = delete;
  Scheduler& operator=(Scheduler&&) noexcept = default;
  ~Scheduler() = default;

  /// Goes on to the next step. Call it after the optimizer's.
  void step();
  /// The step that the schedule is at, from 0.
  std::int64_t last_epoch() const;
  /// Each group's value now.
  std::vector<double> get_last_lr() const;

  /// The step, and each group's base rate and factor. The schedule itself is not in it.
  State state_dict() const;
  /// Restores those, and the groups' rates.
  void load_state_dict(const State& state);

 private:
  struct Binding;
  Binding& binding() const;

  std::shared_ptr<Binding> binding_;
};

}  // namespace xgrad::schedule
