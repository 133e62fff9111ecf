#include <algorithm>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/schedule/internal/shapes.hpp>
#include <xgrad/schedule/plateau.hpp>

namespace xgrad::schedule {
namespace {

constexpr const char* plateau = "ReduceLROnPlateau";

bool improves(const PlateauOptions& o, double metric, double best) {
  const bool relative = o.threshold_mode == "rel";
  if (o.mode == "min") return metric < (relative ? best * (1 - o.threshold) : best - o.threshold);
  return metric > (relative ? best * (1 + o.threshold) : best + o.threshold);
}

}  // namespace

ReduceLROnPlateau::ReduceLROnPlateau(optim::Optimizer& optimizer, PlateauOptions options)
    : core_(detail::OptimizerAccess::core(optimizer)),
      options_(std::move(options)),
      best_(detail::choice_of(plateau, "mode", options_.mode, {"min", "max"}) == 0 ? HUGE_VAL : -HUGE_VAL) {
  detail::choice_of(plateau, "threshold_mode", options_.threshold_mode, {"rel", "abs"});
  detail::check_range(plateau, "factor", options_.factor, optim::below_one);
  detail::check_range(plateau, "threshold", options_.threshold,
                      options_.threshold_mode == "rel" ? optim::below_one : optim::non_negative);
  detail::check_range(plateau, "eps", options_.eps, optim::non_negative);
  detail::counted(plateau, "patience", options_.patience);
  detail::counted(plateau, "cooldown", options_.cooldown);
  for (const double floor : options_.min_lr.values())
    detail::check_range(plateau, "min_lr", floor, optim::non_negative);
  check_floors();
}

void ReduceLROnPlateau::check_floors() const {
  if (!core_) detail::fail("{}: it has been moved from", plateau);
  const std::size_t floors = options_.min_lr.values().size();
  if (floors != 1 && floors != core_->groups.size()) {
    detail::fail("{}: min_lr has {} values, but the optimizer has {} groups", plateau, floors, core_->groups.size());
  }
}

void ReduceLROnPlateau::step(double metric) {
  check_floors();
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
  const std::vector<double>& floors = options_.min_lr.values();
  for (std::size_t g = 0; g < core_->groups.size(); ++g) {
    optim::ParamGroup& group = core_->groups[g];
    const double lower = std::max(group.lr() * options_.factor, floors[floors.size() == 1 ? 0 : g]);
    if (group.lr() - lower > options_.eps) group.set_lr(lower);
  }
  cooldown_left_ = options_.cooldown;
  bad_epochs_ = 0;
}

std::vector<double> ReduceLROnPlateau::get_last_lr() const {
  check_floors();
  std::vector<double> rates;
  for (const optim::ParamGroup& group : core_->groups) rates.push_back(group.lr());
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
    detail::fail("load_state_dict: the state's mode is '{}', but this plateau's is '{}'", state["mode"].string(),
                 options_.mode);
  }
  const auto count = [&](const char* key) { return detail::loaded_count(state[key], key); };
  std::tie(best_, bad_epochs_, cooldown_left_, last_epoch_) =
      std::tuple(state["best"].real(), count("num_bad_epochs"), count("cooldown_counter"), count("last_epoch"));
}

}  // namespace xgrad::schedule
