#include <algorithm>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/schedule/internal/shapes.hpp>
#include <xgrad/schedule/scheduler.hpp>

namespace xgrad::schedule {
namespace {

using detail::fail;
using detail::OptimizerAccess;

/// One group under a scheduler.
struct Track {
  double base = 0;
  /// What others have done to the rate.
  double factor = 1;
  /// The schedule's value against which a change is measured.
  double reference = 0;
  /// The rate as this scheduler left it.
  double written = 0;
  /// Another scheduler holds the rate at 0. The reference waits, so that no step of this one is lost.
  bool muted = false;
  /// `written` is yet to be written.
  bool due = true;

  /// Takes in the rate as it is now.
  void observe(double now, bool by_scheduler) {
    if (now == written) return;
    muted = now == 0 && by_scheduler;
    // While the schedule itself is at 0, a change shows no factor, and lasts only until the next step.
    if (reference != 0) {
      factor = now / reference;
    } else if (base == 0) {
      base = now;
    }
    written = now;
  }
};

constexpr std::array<std::pair<const char*, double Track::*>, 4> saved_numbers = {
    {{"base_lr", &Track::base}, {"factor", &Track::factor}, {"reference", &Track::reference}, {"lr", &Track::written}}};

}  // namespace

struct Scheduler::Binding {
  std::shared_ptr<detail::OptimizerCore> core;
  Schedule schedule;
  std::string option;
  std::function<void()> listener{};
  std::int64_t step = 0;
  /// How many groups there were at the start. The highest of their base rates is the one that a peak is meant for.
  std::size_t first_groups = 0;
  std::vector<Track> tracks{};
  /// What `write` is to make of `tracks`.
  std::vector<Track> next{};

  void observe(std::vector<Track>& into) const {
    into = tracks;
    for (std::size_t g = 0; g < core->groups.size(); ++g) {
      const double now = core->groups[g].get(option);
      if (g == into.size()) into.push_back({.base = now, .written = now});
      into[g].observe(now, OptimizerAccess::scheduled(core->groups[g]));
    }
  }

  /// Sets the groups to the schedule's values at step `to`. With `only_woken`, it sets those that are new, or that
  /// another scheduler has just lifted from 0, where this one's factor could not show.
  void advance(std::int64_t to, bool only_woken = false) {
    observe(next);
    double highest = 0;
    for (std::size_t g = 0; g < first_groups; ++g) highest = std::max(highest, next[g].base);
    for (std::size_t g = 0; g < next.size(); ++g) {
      Track& track = next[g];
      track.due = !only_woken || g >= tracks.size() || (tracks[g].written == 0 && track.written != 0);
      if (!track.due) continue;
      const double value = schedule(to, {track.base, g, first_groups, highest > 0 ? track.base / highest : 1});
      if (!track.muted) track.reference = value;
      track.written = value * track.factor;
    }
    write(to);
  }

  /// Makes `next` the present, or on an error changes nothing.
  void write(std::int64_t to) {
    const std::optional<double> momentum = option == "lr" ? schedule.momentum(to) : std::nullopt;
    const char* momentum_option = core->defaults.has("momentum") ? "momentum" : "beta1";
    if (momentum && !core->defaults.has(momentum_option)) {
      fail("Scheduler: the schedule cycles a momentum, but {} has neither momentum nor betas; turn cycle_momentum off",
           OptimizerAccess::options(core->defaults).owner);
    }
    struct Undo {
      optim::ParamGroup* group;
      std::string_view name;
      double value;
    };
    detail::PoolVector<Undo> undo;
    const auto set = [&](optim::ParamGroup& group, std::string_view name, double value) {
      undo.push_back({&group, name, group.get(name)});
      group.set(name, value);
    };
    try {
      for (std::size_t g = 0; g < next.size(); ++g) {
        if (!next[g].due) continue;
        set(core->groups[g], option, next[g].written);
        if (momentum) set(core->groups[g], momentum_option, *momentum);
      }
    } catch (const Error& error) {
      for (const Undo& each : undo) each.group->set(each.name, each.value);
      fail("Scheduler: at step {} of the schedule, {}", to, error.what());
    }
    for (const Undo& each : undo) OptimizerAccess::scheduled(*each.group) = true;
    tracks.swap(next);
    step = to;
  }
};

Scheduler::Scheduler(optim::Optimizer& optimizer, Schedule schedule, const SchedulerOptions& options)
    : binding_(
          std::make_shared<Binding>(Binding{OptimizerAccess::core(optimizer), std::move(schedule), options.option})) {
  Binding& bound = *binding_;
  bound.first_groups = bound.core->groups.size();
  bound.advance(0);
  bound.listener = [&bound] { bound.advance(bound.step, /*only_woken=*/true); };
  bound.core->listeners.emplace_back(std::shared_ptr<std::function<void()>>(binding_, &bound.listener));
}

Scheduler::Binding& Scheduler::binding() const {
  if (!binding_) fail("Scheduler: it has been moved from");
  return *binding_;
}

void Scheduler::step() {
  Binding& bound = binding();
  const bool was_zero = std::ranges::any_of(bound.tracks, [](const Track& track) { return track.written == 0; });
  bound.advance(bound.step + 1);
  if (was_zero) bound.core->notify();
}

std::int64_t Scheduler::last_epoch() const { return binding().step; }

std::vector<double> Scheduler::get_last_lr() const {
  std::vector<double> rates;
  for (const optim::ParamGroup& group : binding().core->groups) rates.push_back(group.get(binding_->option));
  return rates;
}

State Scheduler::state_dict() const {
  std::vector<Track> tracks;
  binding().observe(tracks);
  std::vector<State> groups;
  for (const Track& track : tracks) {
    State& group = groups.emplace_back(State{{"muted", track.muted}});
    for (const auto& [key, member] : saved_numbers) group[key] = track.*member;
  }
  return {{"last_epoch", binding_->step},
          {"option", binding_->option},
          {"first_groups", binding_->first_groups},
          {"groups", State::list(std::move(groups))}};
}

void Scheduler::load_state_dict(const State& state) {
  Binding& bound = binding();
  if (!state.is_dict() || !state.contains("groups")) {
    fail("load_state_dict: this is no Scheduler's state: it lacks 'groups' (PyTorch's schedulers have another layout)");
  }
  if (state["option"].string() != bound.option) {
    fail("load_state_dict: the state drove the option '{}', but this scheduler drives '{}'", state["option"].string(),
         bound.option);
  }
  const std::vector<State>& groups = state["groups"].elements();
  const auto first_groups = static_cast<std::size_t>(detail::loaded_count(state["first_groups"], "first_groups"));
  if (groups.size() != bound.core->groups.size() || first_groups > groups.size()) {
    fail("load_state_dict: the scheduler's state has {} groups, but the optimizer has {}",
         std::max(first_groups, groups.size()), bound.core->groups.size());
  }
  bound.next.assign(groups.size(), {});
  for (std::size_t g = 0; g < groups.size(); ++g) {
    for (const auto& [key, member] : saved_numbers) {
      bound.next[g].*member = detail::loaded_real(groups[g][key], detail::message("groups[{}]['{}']", g, key));
    }
    bound.next[g].muted = groups[g]["muted"].boolean();
  }
  bound.write(detail::loaded_count(state["last_epoch"], "last_epoch"));
  bound.first_groups = first_groups;
}

}  // namespace xgrad::schedule
