// Levenberg-Marquardt as a trust-region method (Moré, 1978). Each iteration minimises the linearised cost within a
// radius, in units in which the Jacobian's columns have length 1, and on the parameters that no bound holds.

#include <algorithm>
#include <cmath>
#include <xgrad/autograd/linalg.hpp>
#include <xgrad/optim/internal/problem.hpp>
#include <xgrad/tensor/internal/epsilon.hpp>

namespace xgrad::optim {
namespace detail {
namespace {

enum class Loss : std::uint8_t { linear, soft_l1, huber, cauchy, arctan };

/// A loss `rho(z)` of each `z = (r / f_scale)²`: the cost, and its first two derivatives by `r` as weights.
struct Weighted {
  double cost;
  /// `rho'`, which is 1 for an inlier, and `rho' + 2 z rho''`.
  Tensor slope, curvature;
};

Weighted weigh(Loss loss, double f_scale, const Tensor& r) {
  if (loss == Loss::linear) return {inner(r, r) / 2, ones({1}, {.dtype = float64}), ones({1}, {.dtype = float64})};
  const Tensor z = (r / f_scale).square();
  const auto total = [&](const Tensor& rho) {
    return std::isfinite(largest(z)) ? f_scale * f_scale / 2 * rho.sum().item<double>() : NAN;
  };
  switch (loss) {
    case Loss::soft_l1: return {total(2 * z / (sqrt(1 + z) + 1)), rsqrt(1 + z), pow(1 + z, -1.5)};
    case Loss::huber: return {total(where(z <= 1, z, 2 * z.sqrt() - 1)), z.clamp(1).rsqrt(), (z <= 1).to(float64)};
    case Loss::cauchy: return {total(log1p(z)), 1 / (1 + z), (1 - z).relu() / (1 + z).square()};
    default: return {total(atan(z)), 1 / (1 + z * z), (1 - 3 * z * z).relu() / (1 + z * z).square()};
  }
}

/// The Euclidean lengths of the columns, without overflow or underflow in their squares.
Tensor column_norms(const Tensor& a) {
  const Tensor top = a.abs().amax(0).clamp(1e-300);
  return (a / top).square().sum(0).sqrt() * top;
}

/// The share of the largest singular value up to which one is only rounding, in a matrix with unit columns.
double rank_cutoff(const Shape& shape, double epsilon) {
  return std::max(4 * epsilon, epsilon_of(float64) * static_cast<double>(std::max(shape[0], shape[1])));
}

/// The problem of minimising `|a step + b|` within a radius, solved for any radius from one SVD.
class Subproblem {
 public:
  /// The columns of `held` are left out.
  Subproblem(const Tensor& a, const Tensor& b, const Tensor& held, double epsilon) : held_(held) {
    const auto [u, s, vh] = linalg::svd(a.masked_fill(held, 0), {.full_matrices = false});
    const auto rank = (s > rank_cutoff(a.shape(), epsilon) * s[0]).sum().item<std::int64_t>();
    const Tensor components = b.matmul(u).narrow(0, 0, rank);
    squares_ = s.narrow(0, 0, rank).square();
    vectors_ = vh.narrow(0, 0, rank);
    slopes_ = s.narrow(0, 0, rank) * components;
    full_gain_ = inner(components, components) / 2;
  }

  /// What a step of any length could take off the cost.
  double full_gain() const { return full_gain_; }

  /// The damping at which the step is no longer than `radius`, by Newton's method on `1 / length`, from below.
  double damping_for(double radius) const {
    double damping = 0;
    for (int i = 0; i < 30; ++i) {
      const Tensor damped = squares_ + damping;
      const Tensor step = slopes_ / damped;
      const double length = norm_of(step);
      if (length <= 1.01 * radius) break;
      const Tensor unit = step / length;
      damping += (length / radius - 1) / inner(unit, unit / damped);
    }
    return damping;
  }

  /// `-(aᵀa + damping)⁻¹ aᵀb`, and the same with another gradient in the place of `aᵀb`.
  Tensor step(double damping) const { return descend(slopes_, damping); }
  Tensor step(double damping, const Tensor& gradient) const { return descend(vectors_.mv(gradient), damping); }

 private:
  Tensor descend(const Tensor& slopes, double damping) const {
    return -(slopes / (squares_ + damping)).matmul(vectors_).masked_fill(held_, 0);
  }

  /// The squares of the singular values, their right vectors as rows, and the gradient along those.
  Tensor held_, squares_, vectors_, slopes_;
  double full_gain_;
};

/// The factors of a Jacobian whose columns are scaled to length 1, without those of the fixed parameters.
struct Identification {
  explicit Identification(const LeastSquaresResult& fit) : free((~fit.fixed.flatten()).nonzero().flatten()) {
    const Tensor jacobian = fit.jac.to(float64).index_select(1, free);
    norms = column_norms(jacobian).clamp(1e-300);
    const auto [u, s, vh] = linalg::svd(linalg::qr(jacobian / norms, {.mode = "r"}).R, {.full_matrices = false});
    values = s;
    vectors = vh;
    if (free.numel() == 0) return;
    // A parameter is determined if its axis lies wholly in the span of the rows.
    const double cutoff = rank_cutoff(jacobian.shape(), epsilon_of(std::min(fit.x.dtype(), fit.fun.dtype())));
    const Tensor covered = (vh.square() * (s > cutoff * s[0]).unsqueeze(1)).sum(0);
    std::vector<std::string> names;
    for (const std::int64_t i : free.masked_select(covered < 1 - 1e-6).to_vector<std::int64_t>()) {
      if (names.size() <= 8) names.push_back(names.size() < 8 ? "x" + index_text(i, fit.x.shape()) : "more");
    }
    if (names.empty()) return;
    complaint =
        message("the data cannot determine {}: the Jacobian is singular, so other values fit as well", listed(names));
  }

  Tensor free, norms, values, vectors;
  /// Empty if all parameters are determined.
  std::string complaint;
};

class TrustRegion {
 public:
  TrustRegion(FitProblem& problem, const LeastSquaresOptions& options, Loss loss)
      : problem_(problem), options_(options), loss_(loss), x_(problem.start) {
    result_.nfev = 1;
    adopt(problem.linearize_start(x_, "residual"));
    if (!std::isfinite(weights_.cost)) fail("least_squares: the start gives residuals whose squares are infinite");
  }

  LeastSquaresResult run() {
    const bool is_singular = converge();
    if (!is_singular || !result_.success || weights_.cost <= noise_) return result_;
    // Terms that can stand in for one another, and start out equal, stay equal and end on a saddle. A nudge parts them.
    LeastSquaresResult first = result_;
    const double margin = 100 * noise_ + 1e-6 * weights_.cost;
    const Tensor shares = 1e-3 * arange(1, x_.numel() + 1, {.dtype = float64}).sin();
    x_ = problem_.project(x_ + shares * x_.abs().masked_fill(x_ == 0, 1));
    start_afresh();
    converge();
    if (result_.cost < first.cost - margin) return result_;
    std::tie(first.nit, first.nfev, first.njev) = std::tie(result_.nit, result_.nfev, result_.njev);
    return first;
  }

  /// Iterates and fills in the result. It says whether the Jacobian is singular there.
  bool converge() {
    problem_.report(result_, x_, solve(*this));
    result_.cost = weights_.cost;
    result_.fun = problem_.shaped_values(at_.values);
    result_.grad = problem_.shaped(gradient_);
    curvature_floor_ = epsilon_of(float64);
    result_.jac = (at_.jacobian * curvatures().sqrt().unsqueeze(1)).type_as(result_.x);
    result_.fixed = (problem_.lower == problem_.upper).reshape_as(result_.x);
    if (!std::isfinite(largest(result_.jac))) return false;
    const Identification found(result_);
    if (found.complaint.empty()) return false;
    result_.message += "; " + found.complaint + problem_.precision_advice();
    if (at_.values.numel() == 1) result_.message += "; there is one residual, and a summed loss belongs to minimize";
    return true;
  }

  /// Takes one step, or says why not.
  std::optional<Stop> iterate() {
    const double cost = weights_.cost;
    if (!std::isfinite(cost + largest(gradient_)))
      return Stop{stuck, "the cost or its gradient is NaN or infinite at x"};
    build_model();
    const Tensor held = problem_.blocked(x_, -gradient_);
    const Subproblem subproblem(a_, b_, held, problem_.epsilon());
    const double gain = subproblem.full_gain();
    if (gain <= options_.gtol * options_.gtol * cost) return Stop{met_gtol, "the gradient is zero within gtol"};
    // Near the end the costs differ by rounding alone. Steps then go by the model, as long as its gain keeps falling.
    const bool is_near_end = gain <= noise_;
    if (is_near_end && gain >= last_gain_) return Stop{met_xtol, lost_in_rounding};
    const double slope = norm_of(gradient_.masked_fill(held, 0) / scale_);
    if (radius_ == 0) radius_ = largest(x_) > 0 ? norm_of(scale_ * x_) : norm_of(b_);
    radius_ = std::max(radius_, 10 * noise_ / slope);

    const auto is_finite_at = [&](const Tensor& x) {
      return result_.nfev < max_nfev_ && std::isfinite(gain_of(problem_.values(x)));
    };
    while (result_.nfev < max_nfev_) {
      const Trial trial = try_step(subproblem, held);
      if (!std::isfinite(trial.actual) && problem_.open_bounds(x_, trial.x, is_finite_at)) continue;
      const bool is_measurable = trial.predicted > noise_;
      const bool is_trusted = (is_near_end || trial.is_cut) && trial.actual >= -noise_;
      const double ratio = is_measurable ? trial.actual / trial.predicted : is_trusted ? 1 : 0;
      if (!(ratio >= 0.25)) radius_ = std::min(radius_, trial.length) / 3;
      if (ratio > 0.75) radius_ = std::max(radius_, 2 * trial.length);
      if (is_measurable)
        curvature_floor_ = std::clamp(curvature_floor_ * (ratio > 1.1 ? 0.25 : ratio > 0.5 ? 1 : 4), 1e-6, 1.0);
      if (ratio > 1e-4) {
        last_gain_ = trial.is_cut ? INFINITY : gain;
        return accept(trial, /*tests_ftol=*/is_measurable && ratio > 0.25);
      }
      if (is_measurable) continue;
      if (!std::isfinite(trial.actual))
        return Stop{stuck, "every step from x gives NaN or an infinity; it may need bounds"};
      if (slope * slope <= 1e4 * noise_ + 1e-8 * cost) return Stop{met_xtol, lost_in_rounding};
      return Stop{stuck, no_way_down};
    }
    return Stop{out_of_budget, message("it has used all {} evaluations of max_nfev", max_nfev_)};
  }

  bool restart_if_changed() {
    if (!problem_.has_changed(x_, at_)) return false;
    start_afresh();
    return true;
  }

 private:
  void start_afresh() {
    adopt(problem_.linearize(x_));
    radius_ = 0;
    last_gain_ = INFINITY;
    curvature_floor_ = 1;
  }

  struct Trial {
    Tensor x;
    /// Whether a bound has cut the step short, and whether neither a bound nor the radius has.
    bool is_cut = false, is_full = false;
    /// The scaled length of the step, and what it takes off the cost: by the model, and in fact.
    double length = 0, predicted = 0, actual = 0;
  };

  void adopt(Linearization at) {
    ++result_.njev;
    at_ = std::move(at);
    weights_ = weigh(loss_, options_.f_scale, at_.values);
    gradient_ = (at_.values * weights_.slope).matmul(at_.jacobian);
  }

  /// With its slopes in the place of its curvatures, the model of a robust loss is safe but slow. So they are a floor,
  /// which sinks while the model promises too little.
  Tensor curvatures() const { return weights_.curvature.maximum(curvature_floor_ * weights_.slope).clamp(1e-300); }

  /// Sets `a_` and `b_`, so that a move of `x` changes the cost about as it changes `|a_ (scale_ move) + b_|² / 2`.
  void build_model() {
    const Tensor roots = curvatures().sqrt();
    const Tensor pulls = at_.values * weights_.slope;
    // One QR leaves a small problem with the same solutions, at no cost in digits.
    const Tensor both = cat({at_.jacobian * roots.unsqueeze(1), (pulls / roots).unsqueeze(1)}, 1);
    const Tensor triangle = linalg::qr(both, {.mode = "r"}).R;
    const Tensor columns = triangle.narrow(1, 0, x_.numel());
    const Tensor norms = column_norms(columns);
    // A column that shrinks keeps its scale, or its parameter would run off to where it matters least. But it must not
    // sink below the rounding of the others.
    scale_ = scale_.defined() ? scale_.clamp(norms, norms / std::sqrt(problem_.epsilon())) : norms;
    scale_ = scale_.masked_fill(scale_ == 0, 1);
    a_ = columns / scale_;
    b_ = triangle.select(1, -1).contiguous();
    // A residual is a difference of terms about as large as those of `J x`, and is rounded as they are.
    const Tensor terms = at_.values.abs() + at_.jacobian.abs().mv(x_.abs());
    noise_ = 2 * problem_.epsilon() * (inner(pulls.abs(), terms) + weights_.cost);
  }

  double predicted_gain(const Tensor& x) const {
    const Tensor change = a_.mv((x - x_) * scale_);
    return -inner(change, b_ + change / 2);
  }

  /// Where a scaled step leads within the bounds.
  Trial bounded(const Tensor& scaled, Tensor held) const {
    Tensor step = scaled / scale_;
    if (((x_ + step >= problem_.lower) & (x_ + step <= problem_.upper)).all().item<bool>())
      return {problem_.project(x_ + step)};
    // A parameter that the step would push through the bound that it is on is held too.
    for (Tensor more; (more = problem_.blocked(x_, step) & (step != 0)).any().item<bool>();) {
      held = held | more;
      const Subproblem narrower(a_, b_, held, problem_.epsilon());
      step = narrower.step(narrower.damping_for(radius_)) / scale_;
    }
    const Tensor bound = where(step < 0, problem_.lower, problem_.upper);
    const Tensor reach = (bound - x_).abs().masked_fill(step == 0, INFINITY) / step.abs();
    const auto share = reach.min().item<double>();
    const Tensor projected = problem_.project(x_ + step);
    if (!(share < 1)) return {projected};
    // Stopping at the first bound always gains. Sliding along the bounds often gains more.
    const Tensor stopped = problem_.project(where(reach <= share, bound, x_ + share * step));
    return {predicted_gain(projected) > predicted_gain(stopped) ? projected : stopped, /*is_cut=*/true};
  }

  Trial try_step(const Subproblem& subproblem, const Tensor& held) {
    const double damping = subproblem.damping_for(radius_);
    Trial trial = bounded(subproblem.step(damping), held);
    const Tensor move = trial.x - x_;
    trial.is_full = damping == 0 && !trial.is_cut;
    trial.length = norm_of(move * scale_);
    trial.predicted = predicted_gain(trial.x);
    const Tensor values = problem_.values(trial.x);
    trial.actual = gain_of(values);
    if (trial.is_cut || trial.predicted <= noise_ || !(trial.actual < 0.75 * trial.predicted)) return trial;

    // In a curved valley the step has run up the side. What the residuals did beyond the linear model shows by how
    // much, and a second step takes that back (after Transtrum and Sethna's geodesic acceleration, 2012).
    const Tensor bend = (values - at_.values - at_.jacobian.mv(move)) * curvatures();
    const Tensor correction = subproblem.step(damping, bend.matmul(at_.jacobian) / scale_);
    if (!(norm_of(correction) <= trial.length / 4) || result_.nfev == max_nfev_) return trial;
    const Tensor corrected = problem_.project(trial.x + correction / scale_);
    if (const double gain = gain_of(problem_.values(corrected)); gain > trial.actual) {
      trial.x = corrected;
      trial.actual = gain;
    }
    return trial;
  }

  double gain_of(const Tensor& trial_values) {
    ++result_.nfev;
    return weights_.cost - weigh(loss_, options_.f_scale, trial_values).cost;
  }

  std::optional<Stop> accept(const Trial& trial, bool tests_ftol) {
    const bool gains_little = tests_ftol && trial.actual < options_.ftol * weights_.cost;
    const Tensor move = trial.x - std::exchange(x_, trial.x);
    ++result_.nit;
    adopt(problem_.linearize(x_));
    if (!trial.is_full) return {};
    if (gains_little) return Stop{met_ftol, "the cost falls by less than ftol"};
    const Tensor allowed = options_.xtol * (x_.abs() + options_.xtol * problem_.start.abs());
    if ((move.abs() <= allowed).all().item<bool>()) return Stop{met_xtol, "the step is below xtol"};
    return {};
  }

  FitProblem& problem_;
  const LeastSquaresOptions& options_;
  Loss loss_;
  /// The point, and what is known there.
  Tensor x_;
  Linearization at_;
  Weighted weights_{};
  Tensor gradient_, scale_, a_, b_;
  /// About how far rounding moves the cost.
  double noise_ = 0;
  double radius_ = 0, last_gain_ = INFINITY, curvature_floor_ = 1;
  std::int64_t max_nfev_ = options_.max_nfev.value_or(2000 + 100 * x_.numel());
  LeastSquaresResult result_;
};

}  // namespace
}  // namespace detail

Tensor LeastSquaresResult::covariance(const CovarianceOptions& options) const {
  if (!jac.defined() || !std::isfinite(detail::largest(jac)))
    detail::fail("covariance: the fit has no finite Jacobian");
  const detail::Identification found(*this);
  if (!found.complaint.empty()) detail::fail("covariance: {}", found.complaint);
  const std::int64_t spare = jac.size(0) - found.free.numel();
  if (spare <= 0 && !options.absolute_sigma) {
    detail::fail(
        "covariance: {} residuals for {} parameters cannot determine the scatter; it needs more data, or "
        "absolute_sigma",
        jac.size(0), found.free.numel());
  }
  const double scatter = options.absolute_sigma ? 1 : std::sqrt(2 * cost / static_cast<double>(spare));
  const Tensor part = found.vectors / found.values.unsqueeze(1) * (scatter / found.norms);
  const Tensor root = zeros({part.size(0), x.numel()}, {.dtype = float64}).index_add(1, found.free, part);
  return root.t().mm(root).type_as(x);
}

LeastSquaresResult least_squares(const std::function<Tensor(const Tensor&)>& residuals, const Tensor& start,
                                 const LeastSquaresOptions& options) {
  const char* op = "least_squares";
  const auto loss =
      detail::choice_of<detail::Loss>(op, "loss", options.loss, {"linear", "soft_l1", "huber", "cauchy", "arctan"});
  detail::check_range(op, "ftol", options.ftol, non_negative);
  detail::check_range(op, "xtol", options.xtol, non_negative);
  detail::check_range(op, "gtol", options.gtol, non_negative);
  detail::check_range(op, "f_scale", options.f_scale, positive);
  detail::check_range(op, "max_nfev", static_cast<double>(options.max_nfev.value_or(1)), positive);
  const NoGradGuard no_grad;
  detail::FitProblem problem(op, residuals, start, options.lower, options.upper);
  if (const Tensor outside = (problem.project(problem.start) != problem.start).nonzero(); outside.numel() > 0) {
    const auto i = outside[0].item<std::int64_t>();
    detail::fail("{}: the start is outside the bounds: x{} is {}, and not in [{}, {}]", op,
                 detail::index_text(i, start.shape()), problem.start[i].item<double>(), problem.lower[i].item<double>(),
                 problem.upper[i].item<double>());
  }
  return detail::TrustRegion(problem, options, loss).run();
}

}  // namespace xgrad::optim
