#include <algorithm>
#include <cmath>
#include <xgrad/tensor/internal/twister.hpp>
#include <xgrad/tensor/kernels/distributions.hpp>

namespace xgrad::detail {
namespace {

/// Sets each element to `function` of the same elements of the inputs, in order.
void map_doubles(const Array& out, const auto& function, const auto&... in) {
  for (std::int64_t i = 0; i < out.numel; ++i) out.as<double>()[i] = function(in.template as<double>()[i]...);
}

void run_refuse_saying(const Array& wrong, const Array& values, const std::string& pattern) {
  kernels::refuse(wrong, values, pattern.c_str());
}

/// Marsaglia and Tsang, "A simple method for generating gamma variables" (2000).
double next_gamma(Twister& twister, double a) {
  if (a < 1) {
    const double shrink = std::pow(1 - twister.uniform<double>(), 1 / a);
    return shrink * next_gamma(twister, a + 1);
  }
  const double d = a - 1.0 / 3;
  for (;;) {
    const double z = twister.normal();
    const double root = 1 + z / std::sqrt(9 * d);
    if (root <= 0) continue;
    const double v = root * root * root;
    const double u = 1 - twister.uniform<double>();
    // The first test only spares the logarithms. The second is negated so that NaN ends the loop.
    if (u < 1 - 0.0331 * z * z * z * z || !(std::log(u) >= z * z / 2 + d * (1 - v + std::log(v)))) return d * v;
  }
}

double next_poisson(Twister& twister, double rate) {
  if (!std::isfinite(rate) || rate == 0) return rate;
  if (rate < 10) {
    // Counts the arrivals within one unit of time.
    const double limit = std::exp(-rate);
    double count = 0;
    for (double product = twister.uniform<double>(); product > limit; product *= twister.uniform<double>()) ++count;
    return count;
  }
  // Hörmann, "The transformed rejection method for generating Poisson random variables" (1993).
  const double b = 0.931 + 2.53 * std::sqrt(rate);
  const double a = -0.059 + 0.02483 * b;
  for (;;) {
    const double u = twister.uniform<double>() - 0.5;
    const double v = twister.uniform<double>();
    const double edge = 0.5 - std::abs(u);
    const double k = std::floor((2 * a / edge + b) * u + rate + 0.43);
    if (edge >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
    if (k < 0 || (edge < 0.013 && v > edge)) continue;
    int sign = 0;
    const double hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b);
    if (std::log(hat) <= k * std::log(rate) - rate - lgamma_r(k + 1, &sign)) return k;
  }
}

template <double (*next)(Twister&, double)>
void run_draw(Output out, const Generator& generator, const Array& parameters) {
  Twister& twister = Twister::of(generator);
  const std::lock_guard lock(twister.mutex());
  const auto draw = [&](double parameter) { return next(twister, parameter); };
  map_doubles(out, draw, parameters);
}

/// Both cdfs are series of positive terms. This is the derivative of such a series over its first term: the sum of each
/// term times the derivative of its logarithm. `advance(k, term, log_slope)` turns those of term `k` into the next's.
double series_slope(double log_slope, const auto& advance) {
  double sum = 0;
  for (double k = 0, term = 1; term > 1e-18 && std::isfinite(sum); ++k) {
    sum += term * log_slope;
    advance(k, term, log_slope);
  }
  return sum;
}

/// The series take about 10 sqrt(a) terms. From here on a draw is so near its mean that it moves as the mean does.
constexpr double huge_concentration = 1e7;

double gamma_slope_at(double x, double a, double psi) {
  if (a > huge_concentration) return std::sqrt(x / a);
  const auto advance = [=](double k, double& term, double& log_slope) {
    term *= x / (a + k + 1);
    log_slope -= 1 / (a + k + 1);
  };
  return -x / a * series_slope(std::log(x) - psi - 1 / a, advance);
}

double beta_slope_at(double x, double a, double b, double psi) {
  if (b <= 0) return 0;
  if (std::min(a, b) > huge_concentration) return x / a;
  // The series converges as x^k, so beyond a half it is that of 1 - x, with `a` as the second parameter.
  const bool mirrored = x > 0.5;
  const auto advance = [=](double k, double& term, double& log_slope) {
    term *= mirrored ? (1 - x) * (a + b + k) / (b + k + 1) : x * (a + b + k) / (a + k + 1);
    log_slope += 1 / (a + b + k) - (mirrored ? 0 : 1 / (a + k + 1));
  };
  if (mirrored) return x / b * series_slope(std::log(x) + psi, advance);
  return -x / a * series_slope(std::log(x) + psi - 1 / a, advance);
}

void run_gamma_slope(Output out, const Array& x, const Array& a, const Array& psi) {
  map_doubles(out, gamma_slope_at, x, a, psi);
}

void run_beta_slope(Output out, const Array& x, const Array& a, const Array& b, const Array& psi) {
  map_doubles(out, beta_slope_at, x, a, b, psi);
}

}  // namespace

constinit decltype(kernels::refuse_saying) kernels::refuse_saying{"refuse", run_refuse_saying};
constinit decltype(kernels::draw_gamma) kernels::draw_gamma{"draw_gamma", run_draw<next_gamma>};
constinit decltype(kernels::draw_poisson) kernels::draw_poisson{"draw_poisson", run_draw<next_poisson>};
constinit decltype(kernels::gamma_slope) kernels::gamma_slope{"gamma_slope", run_gamma_slope};
constinit decltype(kernels::beta_slope) kernels::beta_slope{"beta_slope", run_beta_slope};

}  // namespace xgrad::detail
