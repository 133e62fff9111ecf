#include <algorithm>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/schedule/internal/shapes.hpp>
#include <xgrad/schedule/plateau.hpp>

namespace xgrad::schedule {
namespace {

using detail::check_range;
using detail::choice_of;
using detail::fail;

constexpr const char* plateau = "ReduceLROnPlateau";

enum class MetricMode : std::uint8_t { min, max };
enum class ThresholdMode : std::uint8_t { rel, abs };

bool minimizes(const PlateauOptions& o) {
  return choice_of<MetricMode>(plateau, "mode", o.mode, {"min", "max"}) == MetricMode::min;
}
bool is_relative(const PlateauOptions& o) {
  return choice_of<ThresholdMode>(plateau, "threshold_mode", o.threshold_mode, {"rel", "abs"}) == ThresholdMode::rel;
}

bool improves(const PlateauOptions& o, double metric, double best) {
  if (std::isnan(metric)) return false;
  if (minimizes(o)) return metric < (is_relative(o) ? best * (1 - o.threshold) : best - o.threshold);
  return metric > (is_relative(o) ? best * (1 + o.threshold) : best + o.threshold);
}

}  // namespace

ReduceLROnPlateau::ReduceLROnPlateau(optim::Optimizer& optimizer, PlateauOptions options)
    : core_(detail::core_of(optimizer)),
      options_(std::move(options)),
      best_(minimizes(options_) ? HUGE_VAL : -HUGE_VAL) {
  check_range(plateau, "factor", options_.factor, optim::below_one);
  check_range(plateau, "threshold", options_.threshold, is_relative(options_) ? optim::below_one : optim::non_negative);
  check_range(plateau, "eps", options_.eps, optim::non_negative);
  detail::counted(plateau, "patience", options_.patience);
  detail::counted(plateau, "cooldown", options_.cooldown);
  for (const double floor : options_.min_lr.values()) check_range(plateau, "min_lr", floor, optim::non_negative);
  for (const optim::ParamGroup& group : groups()) group_ids_.push_back(group.id());
  const std::size_t floors = options_.min_lr.values().size();
  if (floors != 1 && floors != group_ids_.size()) {
    fail("{}: min_lr has {} values, but the optimizer has {} groups", plateau, floors, group_ids_.size());
  }
}

std::deque<optim::ParamGroup>& ReduceLROnPlateau::groups() const {
  if (!core_) fail("{}: it has been moved from", plateau);
  return core_->groups;
}

double ReduceLROnPlateau::floor_of(const optim::ParamGroup& group) const {
  const std::vector<double>& floors = options_.min_lr.values();
  const std::size_t index = floors.size() == 1 ? 0 : std::ranges::find(group_ids_, group.id()) - group_ids_.begin();
  if (index == floors.size())
    fail("{}: min_lr has {} values, and none for a group that was added later", plateau, index);
  return floors[index];
}

void ReduceLROnPlateau::step(double metric) {
  for (const optim::ParamGroup& group : groups()) floor_of(group);
  ++last_epoch_;
  if (improves(options_, metric, best_)) {
    best_ = metric;
    bad_epochs_ = 0;
  } else {
    ++bad_epochs_;
  }
  if (cooldown_left_ > 0) {
    --cooldown_left_;
    bad_epochs_ = 0;
  }
  if (bad_epochs_ <= options_.patience) return;
  for (optim::ParamGroup& group : groups()) {
    const double lower = std::max(group.lr() * options_.factor, floor_of(group));
    if (group.lr() - lower > options_.eps) group.set_lr(lower);
  }
  cooldown_left_ = options_.cooldown;
  bad_epochs_ = 0;
}

std::vector<double> ReduceLROnPlateau::get_last_lr() const {
  std::vector<double> rates;
  for (const optim::ParamGroup& group : groups()) rates.push_back(group.lr());
  return rates;
}

State ReduceLROnPlateau::state_dict() const {
  return {{"mode", options_.mode},
          {"best", best_},
          {"num_bad_epochs", bad_epochs_},
          {"cooldown_counter", cooldown_left_},
          {"last_epoch", last_epoch_}};
}

void ReduceLROnPlateau::load_state_dict(const State& state) {
  if (state["mode"].string() != options_.mode) {
    fail("load_state_dict: the state's mode is '{}', but this plateau's is '{}'", state["mode"].string(),
         options_.mode);
  }
  const auto count = [&](const char* key) { return detail::loaded_count(state[key], key); };
  std::tie(best_, bad_epochs_, cooldown_left_, last_epoch_) =
      std::tuple(state["best"].real(), count("num_bad_epochs"), count("cooldown_counter"), count("last_epoch"));
}

}  // namespace xgrad::schedule
