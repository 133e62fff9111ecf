#include <algorithm>
#include <xgrad/schedule/internal/shapes.hpp>

namespace xgrad::schedule {

SequentialLR::SequentialLR(std::vector<Schedule> schedules, std::vector<std::int64_t> milestones)
    : schedules_(std::move(schedules)), milestones_(std::move(milestones)) {
  if (schedules_.size() != milestones_.size() + 1) {
    detail::fail("SequentialLR: it needs one schedule more than milestones, but got {} schedules and {} milestones",
                 schedules_.size(), milestones_.size());
  }
  for (std::size_t i = 0; i < milestones_.size(); ++i) {
    detail::counted("SequentialLR", "the next milestone", milestones_[i], i == 0 ? 0 : milestones_[i - 1]);
  }
}

std::pair<const Schedule&, std::int64_t> SequentialLR::at(std::int64_t step) const {
  const auto passed = std::ranges::upper_bound(milestones_, step) - milestones_.begin();
  return {schedules_[passed], passed == 0 ? step : step - milestones_[passed - 1]};
}

double SequentialLR::operator()(std::int64_t step, BaseRate base) const {
  // A mistake in a later schedule should not wait for its milestone.
  for (std::size_t i = 0; step == 0 && i < schedules_.size(); ++i) schedules_[i](0, base);
  const auto [schedule, own_step] = at(step);
  return schedule(own_step, base);
}

std::optional<double> SequentialLR::momentum(std::int64_t step) const {
  const auto [schedule, own_step] = at(step);
  return schedule.momentum(own_step);
}

ChainedScheduler::ChainedScheduler(std::vector<Schedule> schedules) : schedules_(std::move(schedules)) {
  if (schedules_.empty()) detail::fail("ChainedScheduler: got no schedules");
}

double ChainedScheduler::operator()(std::int64_t step, BaseRate base) const {
  double rate = schedules_[0](step, base);
  // A base rate of 0 shows no factor, so any other stands in for it.
  if (base.lr == 0) base.lr = 1;
  for (std::size_t i = 1; i < schedules_.size(); ++i) rate *= schedules_[i](step, base) / base.lr;
  return rate;
}

std::optional<double> ChainedScheduler::momentum(std::int64_t step) const {
  std::optional<double> last;
  for (const Schedule& schedule : schedules_) {
    if (const auto value = schedule.momentum(step)) last = value;
  }
  return last;
}

}  // namespace xgrad::schedule
