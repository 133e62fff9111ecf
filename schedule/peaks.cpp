#include <algorithm>
#include <xgrad/schedule/internal/shapes.hpp>
#include <xgrad/schedule/peaks.hpp>

namespace xgrad::schedule {
namespace {

using detail::check_range;
using detail::choice_of;
using detail::counted;
using detail::fail;

enum class ScaleMode : std::uint8_t { cycle, iterations };
enum class CyclicMode : std::uint8_t { triangular, triangular2, exp_range };
enum class AnnealStrategy : std::uint8_t { cos, linear };
enum class DecayType : std::uint8_t { linear, cosine, one_minus_sqrt };

/// A rate that a schedule names, for one group, and its ratio to the highest group's.
struct NamedRate {
  double rate, share;
};

NamedRate rate_of(const char* owner, const char* name, const PerGroup& named, BaseRate base) {
  const std::vector<double>& values = named.values();
  if (values.empty()) return {base.lr, base.share};
  for (const double value : values) check_range(owner, name, value, optim::non_negative);
  if (values.size() > 1 && base.groups != 0 && values.size() != base.groups) {
    fail("{}: {} has {} values, but the optimizer has {} groups", owner, name, values.size(), base.groups);
  }
  const double highest = *std::ranges::max_element(values);
  if (values.size() == 1 || base.group >= values.size()) return {highest * base.share, base.share};
  return {values[base.group], highest > 0 ? values[base.group] / highest : 1};
}

/// A group's peak and floor.
std::pair<double, double> bounds_of(const char* owner, const PerGroup& max_lr, double min_lr, BaseRate base) {
  const NamedRate peak = rate_of(owner, "max_lr", max_lr, base);
  check_range(owner, "min_lr", min_lr, optim::non_negative);
  if (min_lr * peak.share > peak.rate * (1 + 1e-12)) {
    fail("{}: min_lr must not exceed the peak, {}, but is {}", owner, peak.rate / peak.share, min_lr);
  }
  return {peak.rate, min_lr * peak.share};
}

/// How far up its cycle a `CyclicLR` is, from 0 to 1.
double height_of(const CyclicLR& s, std::int64_t step) {
  constexpr const char* name = "CyclicLR";
  const double t = counted(name, "step", step);
  const double up = counted(name, "step_size_up", s.step_size_up, 1);
  const double down = counted(name, "step_size_down", s.step_size_down.value_or(s.step_size_up));
  const double into = std::fmod(t, up + down);
  const double cycle = 1 + (t - into) / (up + down);
  const double height = into <= up ? into / up : (up + down - into) / down;
  const auto scale_mode = choice_of<ScaleMode>(name, "scale_mode", s.scale_mode, {"cycle", "iterations"});
  if (s.scale_fn) return height * s.scale_fn(scale_mode == ScaleMode::cycle ? cycle : t);
  check_range(name, "gamma", s.gamma, optim::positive);
  switch (choice_of<CyclicMode>(name, "mode", s.mode, {"triangular", "triangular2", "exp_range"})) {
    case CyclicMode::triangular2: return height * std::pow(2, 1 - cycle);
    case CyclicMode::exp_range: return height * std::pow(s.gamma, t);
    default: return height;
  }
}

/// Follows a `OneCycleLR` from `first` by way of `middle` to `last`.
double one_cycle(const OneCycleLR& s, std::int64_t step, double first, double middle, double last) {
  constexpr const char* name = "OneCycleLR";
  if (!s.total_steps && !(s.epochs && s.steps_per_epoch))
    fail("{}: give total_steps, or epochs and steps_per_epoch", name);
  const double total = s.total_steps ? counted(name, "total_steps", *s.total_steps, 1)
                                     : counted(name, "epochs", s.epochs.value_or(0), 1) *
                                           counted(name, "steps_per_epoch", s.steps_per_epoch.value_or(0), 1);
  check_range(name, "pct_start", s.pct_start, optim::zero_to_one);
  const auto strategy = choice_of<AnnealStrategy>(name, "anneal_strategy", s.anneal_strategy, {"cos", "linear"});
  const double t = std::min(counted(name, "step", step), total - 1);
  const auto anneal = [&](double from, double to, double begin, double end) {
    const double progress = end > begin ? (t - begin) / (end - begin) : 1;
    return strategy == AnnealStrategy::linear ? from + (to - from) * progress : detail::cosine(from, to, progress);
  };
  const double top = s.pct_start * total - 1;
  if (t <= top) return anneal(first, middle, 0, top);
  if (!s.three_phase) return anneal(middle, last, top, total - 1);
  return t <= 2 * top ? anneal(middle, first, top, 2 * top) : anneal(first, last, 2 * top, total - 1);
}

void check_momenta(const char* owner, double base_momentum, double max_momentum) {
  check_range(owner, "max_momentum", max_momentum, optim::below_one);
  check_range(owner, "base_momentum", base_momentum, optim::below_one);
}

}  // namespace

double WarmupCosine::operator()(std::int64_t step, BaseRate base) const {
  constexpr const char* name = "WarmupCosine";
  const auto [peak, floor] = bounds_of(name, max_lr, min_lr, base);
  const double t = counted(name, "step", step);
  const double warmup = counted(name, "warmup_iters", warmup_iters);
  const double end = counted(name, "cycle_iters", cycle_iters, std::max<std::int64_t>(1, warmup_iters));
  if (t < warmup) return peak * t / warmup;
  if (t > end) return floor;
  return t == warmup ? peak : detail::cosine(peak, floor, (t - warmup) / (end - warmup));
}

double WarmupStableDecay::operator()(std::int64_t step, BaseRate base) const {
  constexpr const char* name = "WarmupStableDecay";
  const auto [peak, floor] = bounds_of(name, max_lr, min_lr, base);
  const auto shape = choice_of<DecayType>(name, "decay_type", decay_type, {"linear", "cosine", "1-sqrt"});
  const double t = counted(name, "step", step);
  const double warmup = counted(name, "warmup_iters", warmup_iters);
  const double decay = counted(name, "decay_iters", decay_iters);
  const double total = counted(name, "total_iters", total_iters, 1);
  if (warmup + decay > total) {
    fail("{}: warmup_iters {} and decay_iters {} do not fit in total_iters {}", name, warmup_iters, decay_iters,
         total_iters);
  }
  if (t < warmup) return peak * t / warmup;
  if (t >= total) return floor;
  if (t <= total - decay) return peak;
  const double progress = (t - (total - decay)) / decay;
  if (shape == DecayType::cosine) return detail::cosine(peak, floor, progress);
  return floor + (peak - floor) * (1 - (shape == DecayType::linear ? progress : std::sqrt(progress)));
}

double CyclicLR::operator()(std::int64_t step, BaseRate base) const {
  if (base_lr.values().empty() && max_lr.values().empty()) fail("CyclicLR: give base_lr, max_lr or both");
  const double low = rate_of("CyclicLR", "base_lr", base_lr, base).rate;
  return low + (rate_of("CyclicLR", "max_lr", max_lr, base).rate - low) * height_of(*this, step);
}

std::optional<double> CyclicLR::momentum(std::int64_t step) const {
  if (!cycle_momentum) return std::nullopt;
  check_momenta("CyclicLR", base_momentum, max_momentum);
  return max_momentum - (max_momentum - base_momentum) * height_of(*this, step);
}

double OneCycleLR::operator()(std::int64_t step, BaseRate base) const {
  check_range("OneCycleLR", "div_factor", div_factor, optim::positive);
  check_range("OneCycleLR", "final_div_factor", final_div_factor, optim::positive);
  const double peak = rate_of("OneCycleLR", "max_lr", max_lr, base).rate;
  return one_cycle(*this, step, peak / div_factor, peak, peak / div_factor / final_div_factor);
}

std::optional<double> OneCycleLR::momentum(std::int64_t step) const {
  if (!cycle_momentum) return std::nullopt;
  check_momenta("OneCycleLR", base_momentum, max_momentum);
  return one_cycle(*this, step, max_momentum, base_momentum, max_momentum);
}

}  // namespace xgrad::schedule
