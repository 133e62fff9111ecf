#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace xgrad::schedule {

/// The rate that a group started with, and the group's place among the others. It converts to and from a `double`.
struct BaseRate {
  BaseRate(double rate) : lr(rate) {}
  BaseRate(double rate, std::size_t index, std::size_t count, double ratio)
      : lr(rate), group(index), groups(count), share(ratio) {}
  operator double() const { return lr; }

  double lr;
  std::size_t group = 0;
  /// How many groups there were when the scheduler was made; 0 without a scheduler.
  std::size_t groups = 0;
  /// `lr` over the highest base rate among those.
  double share = 1;
};

/// A rate that a schedule names itself. One number is for the group with the highest base rate, and the others keep
/// their proportion to it. A list has one number for each group.
class PerGroup {
 public:
  /// Unset.
  PerGroup() = default;
  PerGroup(double value) : values_{value} {}
  PerGroup(std::initializer_list<double> values) : values_(values) {}
  PerGroup(std::vector<double> values) : values_(std::move(values)) {}

  const std::vector<double>& values() const { return values_; }

 private:
  std::vector<double> values_;
};

/// Any schedule: a pure function from the step, counted from 0, and a base rate to a rate. A lambda will do. If it
/// has a member `momentum(step)` that returns a `std::optional<double>`, that drives `momentum` or `beta1`.
class Schedule {
 public:
  template <class Function>
  requires(!std::same_as<Function, Schedule> && std::is_invocable_r_v<double, Function&, std::int64_t, double>)
      Schedule(Function function)
      : keeps_rate_(requires { requires Function::keeps_rate; }) {
    if constexpr (requires { function.momentum(0); }) {
      momentum_ = [function](std::int64_t step) { return function.momentum(step); };
    }
    if constexpr (requires { function.memoized(); }) {
      rate_ = function.memoized();
    } else if constexpr (requires { function(0, {1.0, 0, 1, 1.0}); }) {
      rate_ = std::move(function);
    } else {
      rate_ = [function](std::int64_t step, BaseRate base) mutable { return function(step, base.lr); };
    }
  }

  double operator()(std::int64_t step, BaseRate base = 1) const { return rate_(step, base); }
  std::optional<double> momentum(std::int64_t step) const { return momentum_ ? momentum_(step) : std::nullopt; }
  /// Whether a scheduler that starts at a `last_epoch` goes on from the rate that it finds, as PyTorch's recursive ones
  /// do, and not from `initial_lr`. A schedule says so with a static member of this name.
  bool keeps_rate() const { return keeps_rate_; }

 private:
  bool keeps_rate_;
  std::function<double(std::int64_t, BaseRate)> rate_;
  std::function<std::optional<double>(std::int64_t)> momentum_;
};

/// Runs schedules one after another. Each starts from its own step 0 at its milestone.
class SequentialLR {
 public:
  SequentialLR(std::vector<Schedule> schedules, std::vector<std::int64_t> milestones);
  double operator()(std::int64_t step, BaseRate base = 1) const;
  std::optional<double> momentum(std::int64_t step) const;

 private:
  std::pair<const Schedule&, std::int64_t> at(std::int64_t step) const;

  std::vector<Schedule> schedules_;
  std::vector<std::int64_t> milestones_;
};

/// Runs schedules at once, and multiplies their factors.
class ChainedScheduler {
 public:
  explicit ChainedScheduler(std::vector<Schedule> schedules);
  ChainedScheduler(std::initializer_list<Schedule> schedules) : ChainedScheduler(std::vector<Schedule>(schedules)) {}
  double operator()(std::int64_t step, BaseRate base = 1) const;
  std::optional<double> momentum(std::int64_t step) const;

 private:
  std::vector<Schedule> schedules_;
};

}  // namespace xgrad::schedule
