#include <algorithm>
#include <unordered_map>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/schedule/internal/shapes.hpp>
#include <xgrad/schedule/scheduler.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::schedule {

using detail::fail;
using optim::ParamGroup;

enum class ChangedBy : std::uint8_t { user, scheduler };

/// What one scheduler knows of one group.
///
/// A scheduler is not alone with the rate: the user may set it, and a second scheduler, such as a warm-up beside a
/// decay, may scale it. So each remembers the rate that it wrote, and when it finds another, keeps the difference as a
/// factor. Two things need more than that. A rate of 0 hides every factor until it is lifted. And a scheduler that is
/// made during another's warm-up finds a base rate that is too low, which a factor cannot mend: it would also multiply
/// a floor such as `eta_min`, or a peak that the schedule names.
struct Track {
  /// The rate that the schedule is given.
  double base = 0;
  /// The rate divided by the schedule's value. It is 1 until the user or another scheduler changes the rate.
  double factor = 1;
  /// The schedule's value that `factor` was measured against.
  double reference = 0;
  /// The rate as this scheduler last wrote or saw it.
  double written = 0;
  /// The base rate of the schedulers that had the group first. As they raise the rate, `base` follows up to this.
  double full_base = 0;
  /// The group's position when the scheduler took it on, which picks its entry from a list of peaks.
  std::size_t index = 0;
  /// Another scheduler holds the rate at 0. Meanwhile `reference` stays, so that this one's steps count afterwards.
  bool muted = false;

  /// Takes in the rate as it is now.
  void observe(double now, ChangedBy who) {
    if (now == written) return;
    written = now;
    muted = now == 0 && who == ChangedBy::scheduler;
    const bool warming_up = who == ChangedBy::scheduler && base < full_base;
    if (base == 0 && (reference == 0 || warming_up)) {
      base = now;
      if (reference != 0 && now != 0) reference = now;
    } else if (reference != 0) {
      const double excess = now / reference / std::max(factor, 1.0);
      const double rise = warming_up ? std::clamp(excess, 1.0, full_base / base) : 1;
      base *= rise;
      reference *= rise;
      factor = now / reference;
    }
    // Otherwise the schedule itself is at 0, where no factor can show, and the change lasts until the next step.
  }
};

constexpr std::array<std::pair<const char*, double Track::*>, 4> saved_numbers = {
    {{"base_lr", &Track::base}, {"factor", &Track::factor}, {"reference", &Track::reference}, {"lr", &Track::written}}};

/// A group's track as it will be if the step succeeds.
struct PlannedTrack {
  std::size_t position;
  std::uint64_t group_id;
  Track track;
};
using PlannedTracks = detail::PoolVector<PlannedTrack>;

struct Scheduler::Binding final : detail::GroupListener {
  Binding(const optim::Optimizer& optimizer, Schedule function, std::string name)
      : core(detail::core_of(optimizer)), schedule(std::move(function)), option(std::move(name)) {}

  std::shared_ptr<detail::OptimizerCore> core;
  Schedule schedule;
  std::string option;
  std::int64_t step = 0;
  /// False during the first write, which lifts no other scheduler's 0.
  bool started = false;
  /// How many groups there were at the start, and the highest of their base rates, which a peak is meant for.
  std::size_t first_groups = 0;
  double highest_base = 0;
  /// By the group's id.
  std::unordered_map<std::uint64_t, Track> tracks;

  /// Calls `visit(other, track)` for each other scheduler that drives this option of the group.
  void for_each_peer(std::uint64_t group_id, const auto& visit) const {
    for (std::size_t i = 0; i < core->listeners.size(); ++i) {  // NOLINT(modernize-loop-convert): `visit` may add one
      const auto other = std::dynamic_pointer_cast<Binding>(core->listeners[i].lock());
      if (!other || other.get() == this || other->option != option) continue;
      if (const auto found = other->tracks.find(group_id); found != other->tracks.end()) visit(*other, found->second);
    }
  }

  /// The tracks of the groups from `first` to `last`, with what the user has done to them since the last step.
  PlannedTracks observed(std::size_t first, std::size_t last) const {
    PlannedTracks plan;
    plan.reserve(last - first);
    for (std::size_t g = first; g < last; ++g) {
      const ParamGroup& group = core->groups[g];
      const double now = group.get(option);
      Track track{.base = now, .written = now, .index = std::max(g, first_groups)};
      if (const auto found = tracks.find(group.id()); found != tracks.end()) {
        track = found->second;
        track.observe(now, ChangedBy::user);
      } else {
        for_each_peer(group.id(), [&](const Binding& /*other*/, const Track& earlier) {
          track.full_base = std::max({track.full_base, earlier.base, earlier.full_base});
        });
      }
      plan.push_back({g, group.id(), track});
    }
    return plan;
  }

  double highest_base_with(const PlannedTracks& plan) const {
    double highest = highest_base;
    for (const PlannedTrack& each : plan) {
      if (each.track.index < first_groups) highest = std::max(highest, each.track.base);
    }
    return highest;
  }

  /// Sets the groups to the schedule's values at step `to`. With `keep_rates`, the factors take up the difference.
  void advance(PlannedTracks plan, std::int64_t to, bool keep_rates = false) {
    xgrad::detail::replay::refuse_if_recording("a scheduler's step", "changes state that is no tensor",
                                               "call it after the function");
    const double highest = highest_base_with(plan);
    for (PlannedTrack& each : plan) {
      Track& track = each.track;
      const double value =
          schedule(to, {track.base, track.index, first_groups, highest > 0 ? track.base / highest : 1});
      if (!track.muted) track.reference = value;
      if (keep_rates && value != 0) track.factor = track.written / value;
      track.written = value * track.factor;
    }
    write(plan, to);
    highest_base = highest;

    for (const PlannedTrack& each : plan) {
      for_each_peer(each.group_id, [&](Binding& other, Track& track) {
        if (!is_current(each)) return;
        const bool was_zero = track.written == 0;
        track.observe(core->groups[each.position].get(option), ChangedBy::scheduler);
        // Lifted from 0, the rate can show the other's value again.
        if (was_zero && track.written != 0 && started)
          other.advance(other.observed(each.position, each.position + 1), other.step);
      });
    }
  }

  /// The schedule is the user's code, and may have changed the list of groups.
  bool is_current(const PlannedTrack& planned) const {
    return planned.position < core->groups.size() && core->groups[planned.position].id() == planned.group_id;
  }

  /// Makes the plan the present, or on an error changes nothing.
  void write(const PlannedTracks& plan, std::int64_t to) {
    const std::optional<double> momentum = option == "lr" ? schedule.momentum(to) : std::nullopt;
    const char* momentum_option = momentum && core->defaults.has("momentum") ? "momentum" : "beta1";
    if (momentum && !core->defaults.has(momentum_option)) {
      fail("Scheduler: the schedule cycles a momentum, but {} has neither momentum nor betas; turn cycle_momentum off",
           detail::options_of(core->defaults).owner);
    }
    detail::PoolVector<std::tuple<ParamGroup*, std::string_view, double>> undo;
    const auto set = [&](ParamGroup& group, std::string_view name, double value) {
      undo.emplace_back(&group, name, group.get(name));
      group.set(name, value);
    };
    try {
      for (const PlannedTrack& each : plan) {
        if (!is_current(each)) fail("the schedule changed the list of groups");
        set(core->groups[each.position], option, each.track.written);
        if (momentum) set(core->groups[each.position], momentum_option, *momentum);
      }
    } catch (const Error& error) {
      for (const auto& [group, name, value] : undo) group->set(name, value);
      fail("Scheduler: at step {} of the schedule, {}", to, error.what());
    }
    for (const auto& [position, group_id, track] : plan) {
      ParamGroup& group = core->groups[position];
      const bool is_new = tracks.insert_or_assign(group_id, track).second;
      if (is_new && !group.extras().contains(initial_key())) group.set_extra(initial_key(), track.base);
    }
    step = to;
  }

  std::string initial_key() const { return "initial_" + option; }
  void group_added() override {
    if (!core->groups.empty()) advance(observed(core->groups.size() - 1, core->groups.size()), step);
  }
  PlannedTracks observed() const { return observed(0, core->groups.size()); }
};

Scheduler::Scheduler(optim::Optimizer& optimizer, Schedule schedule, const SchedulerOptions& options)
    : binding_(std::make_shared<Binding>(optimizer, std::move(schedule), options.option)) {
  detail::check_range("Scheduler", "last_epoch", static_cast<double>(options.last_epoch), {.low = -1, .high = 0x1p53});
  Binding& bound = *binding_;
  const bool resumes = options.last_epoch >= 0;
  PlannedTracks plan = bound.observed();
  bound.first_groups = plan.size();
  for (std::size_t g = 0; resumes && g < plan.size(); ++g) {
    const State& extras = bound.core->groups[g].extras();
    if (!extras.contains(bound.initial_key())) {
      fail("Scheduler: last_epoch needs each group's {}, which group {} lacks; load the optimizer's state first",
           bound.initial_key(), g);
    }
    plan[g].track.base = detail::loaded_real(extras[bound.initial_key()], bound.initial_key());
  }
  bound.advance(std::move(plan), options.last_epoch + 1, resumes && bound.schedule.keeps_rate());
  bound.started = true;
  std::erase_if(bound.core->listeners, [](const auto& listener) { return listener.expired(); });
  bound.core->listeners.emplace_back(binding_);
}

Scheduler::Binding& Scheduler::binding() const {
  if (!binding_) fail("Scheduler: it has been moved from");
  return *binding_;
}

void Scheduler::step() {
  Binding& bound = binding();
  bound.advance(bound.observed(), bound.step + 1);
}

std::int64_t Scheduler::last_epoch() const { return binding().step; }

std::vector<double> Scheduler::get_last_lr() const {
  std::vector<double> rates;
  for (const ParamGroup& group : binding().core->groups) rates.push_back(group.get(binding_->option));
  return rates;
}

State Scheduler::state_dict() const {
  std::vector<State> groups;
  for (const auto& [position, group_id, track] : binding().observed()) {
    State& group =
        groups.emplace_back(State{{"muted", track.muted}, {"index", track.index}, {"full_base_lr", track.full_base}});
    for (const auto& [key, member] : saved_numbers) group[key] = track.*member;
  }
  return {{"last_epoch", binding_->step},
          {"option", binding_->option},
          {"first_groups", binding_->first_groups},
          {"highest_base_lr", binding_->highest_base},
          {"groups", State::list(std::move(groups))}};
}

void Scheduler::load_state_dict(const State& state) {
  Binding& bound = binding();
  if (!state.is_dict() || !state.contains("groups")) {
    fail("load_state_dict: this is no Scheduler's state: it lacks 'groups' (for PyTorch's, use the option last_epoch)");
  }
  if (state["option"].string() != bound.option) {
    fail("load_state_dict: the state drove the option '{}', but this scheduler drives '{}'", state["option"].string(),
         bound.option);
  }
  const std::vector<State>& groups = state["groups"].elements();
  PlannedTracks plan = bound.observed();
  if (groups.size() != plan.size()) {
    fail("load_state_dict: the scheduler's state has {} groups, but the optimizer has {}", groups.size(), plan.size());
  }
  // Release 0.1 saved no `index`, `full_base_lr` or `highest_base_lr`.
  const auto real_or_0 = [](const State& dict, const char* key) {
    return dict.contains(key) ? detail::loaded_real(dict[key], key) : 0;
  };
  for (auto& [g, group_id, track] : plan) {
    for (const auto& [key, member] : saved_numbers) {
      track.*member = detail::loaded_real(groups[g][key], detail::message("groups[{}]['{}']", g, key));
    }
    track.muted = groups[g]["muted"].boolean();
    track.full_base = real_or_0(groups[g], "full_base_lr");
    track.index = groups[g].contains("index") ? detail::loaded_count(groups[g]["index"], "index") : g;
  }
  const std::int64_t first_groups = detail::loaded_count(state["first_groups"], "first_groups");
  const double highest_base = real_or_0(state, "highest_base_lr");
  bound.write(plan, detail::loaded_count(state["last_epoch"], "last_epoch"));
  bound.first_groups = first_groups;
  bound.highest_base = highest_base;
  bound.highest_base = bound.highest_base_with(plan);
}

}  // namespace xgrad::schedule
