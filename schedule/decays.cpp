#include <algorithm>
#include <xgrad/schedule/decays.hpp>
#include <xgrad/schedule/internal/shapes.hpp>

namespace xgrad::schedule {

using detail::check_range;
using detail::counted;
using optim::non_negative;

double LambdaLR::operator()(std::int64_t step, BaseRate base) const {
  if (!lr_lambda) detail::fail("LambdaLR: lr_lambda must be given");
  return base * lr_lambda(step);
}

std::function<double(std::int64_t, BaseRate)> MultiplicativeLR::memoized() const {
  if (!lr_lambda) detail::fail("MultiplicativeLR: lr_lambda must be given");
  return [factor = lr_lambda, known = std::int64_t{0}, product = 1.0](std::int64_t step, BaseRate base) mutable {
    if (step < known) {
      known = 0;
      product = 1;
    }
    for (; known < step; ++known) product *= factor(known + 1);
    return base * product;
  };
}

double StepLR::operator()(std::int64_t step, BaseRate base) const {
  check_range("StepLR", "gamma", gamma, non_negative);
  return base *
         std::pow(gamma, std::floor(counted("StepLR", "step", step) / counted("StepLR", "step_size", step_size, 1)));
}

double MultiStepLR::operator()(std::int64_t step, BaseRate base) const {
  check_range("MultiStepLR", "gamma", gamma, non_negative);
  double rate = base;
  for (const std::int64_t milestone : milestones) {
    counted("MultiStepLR", "a milestone", milestone);
    if (milestone <= step) rate *= gamma;
  }
  return rate;
}

double ConstantLR::operator()(std::int64_t step, BaseRate base) const {
  check_range("ConstantLR", "factor", factor, optim::zero_to_one);
  return counted("ConstantLR", "step", step) < counted("ConstantLR", "total_iters", total_iters) ? base * factor
                                                                                                 : base.lr;
}

double LinearLR::operator()(std::int64_t step, BaseRate base) const {
  check_range("LinearLR", "start_factor", start_factor, optim::zero_to_one);
  check_range("LinearLR", "end_factor", end_factor, optim::zero_to_one);
  const double t = counted("LinearLR", "step", step);
  const double length = counted("LinearLR", "total_iters", total_iters);
  return base * (t < length ? start_factor + (end_factor - start_factor) * t / length : end_factor);
}

double ExponentialLR::operator()(std::int64_t step, BaseRate base) const {
  check_range("ExponentialLR", "gamma", gamma, optim::positive);
  return base * std::pow(gamma, counted("ExponentialLR", "step", step));
}

double PolynomialLR::operator()(std::int64_t step, BaseRate base) const {
  check_range("PolynomialLR", "power", power, non_negative);
  const double progress =
      counted("PolynomialLR", "step", step) / counted("PolynomialLR", "total_iters", total_iters, 1);
  return base * std::pow(1 - std::min(1.0, progress), power);
}

double CosineAnnealingLR::operator()(std::int64_t step, BaseRate base) const {
  constexpr const char* name = "CosineAnnealingLR";
  check_range(name, "eta_min", eta_min, non_negative);
  return detail::cosine(base, eta_min, counted(name, "step", step) / counted(name, "T_max", T_max, 1));
}

double CosineAnnealingWarmRestarts::operator()(std::int64_t step, BaseRate base) const {
  constexpr const char* name = "CosineAnnealingWarmRestarts";
  check_range(name, "eta_min", eta_min, non_negative);
  const double growth = counted(name, "T_mult", T_mult, 1);
  double length = counted(name, "T_0", T_0, 1);
  double t = counted(name, "step", step);
  if (T_mult == 1) t = std::fmod(t, length);
  while (t >= length) {
    t -= length;
    length *= growth;
  }
  return detail::cosine(base, eta_min, t / length);
}

double InverseSqrt::operator()(std::int64_t step, BaseRate base) const {
  const double t = counted("InverseSqrt", "step", step);
  const double warmup = counted("InverseSqrt", "warmup_iters", warmup_iters);
  if (warmup == 0) return base / std::sqrt(t + 1);
  return base * (t < warmup ? t / warmup : std::sqrt(warmup / t));
}

}  // namespace xgrad::schedule
