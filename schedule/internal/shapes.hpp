#pragma once

#include <cmath>
#include <numbers>
#include <xgrad/optim/internal/checks.hpp>
#include <xgrad/schedule/value.hpp>

// What the built-in schedules share.

namespace xgrad::schedule::detail {

using namespace optim::detail;

/// `count` as a double, once it is known to be at least `least`.
inline double counted(const char* owner, const char* name, std::int64_t count, std::int64_t least = 0) {
  if (count < least) fail("{}: {} must be at least {}, but is {}", owner, name, least, count);
  return static_cast<double>(count);
}

/// Half a cosine, from `from` at 0 to `to` at 1.
inline double cosine(double from, double to, double progress) {
  return to + (from - to) * (1 + std::cos(std::numbers::pi * progress)) / 2;
}

}  // namespace xgrad::schedule::detail
