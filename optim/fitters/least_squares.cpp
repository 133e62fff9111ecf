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

double K(const char* name, double v) { const char* t = getenv(name); return t ? atof(t) : v; }

enum class Loss : std::uint8_t { linear, soft_l1, huber, cauchy, arctan };

/// A loss `rho(z)` of each `z = (r / f_scale)²`: the cost, and its first two derivatives by `r` as weights.
struct Weighted {
  double cost;
  /// `rho'`, which is 1 for an inlier, and `rho' + 2 z rho''`.
  Tensor slope{}, curvature{};
};

Weighted weigh(Loss loss, double f_scale, const Tensor& r) {
  if (loss == Loss::linear) return {inner(r, r) / 2};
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
  Subproblem(const Tensor& a, const Tensor& b, const Tensor& held, double cutoff) : held_(held) {
    const auto [u, s, vh] = linalg::svd(a.masked_fill(held, 0), {.full_matrices = false});
    const auto rank = (s > cutoff * s[0]).sum().item<std::int64_t>();
    values_ = s.narrow(0, 0, rank);
    vectors_ = vh.narrow(0, 0, rank);
    components_ = b.matmul(u).narrow(0, 0, rank);
  }

  /// What a step of any length could take off the cost.
  double full_gain() const { return inner(components_, components_) / 2; }
  double full_length() const { return norm_of(components_ / values_); }

  /// The step is `-(aᵀa + damping)⁻¹ aᵀb`. Newton's method on `1 / length` finds the damping, from below.
  Tensor step(double radius) const {
    double damping = 0;
    Tensor step = components_ / values_;
    for (int i = 0; i < 30 && norm_of(step) > 1.01 * radius; ++i) {
      const Tensor unit = step / norm_of(step);
      damping += (norm_of(step) / radius - 1) / inner(unit, unit / (values_.square() + damping));
      step = values_ * components_ / (values_.square() + damping);
    }
    return -step.matmul(vectors_).masked_fill(held_, 0);
  }

 private:
  Tensor held_, values_, vectors_, components_;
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
    complaint = message("the data cannot determine {}: the Jacobian is singular, so other values fit as well", listed(names));
  }

  Tensor free, norms, values, vectors;
  /// Empty if all parameters are determined.
  std::string complaint;
};

class TrustRegion {
 public:
  TrustRegion(FitProblem& problem, const LeastSquaresOptions& options, Loss loss)
      : problem_(problem), options_(options), loss_(loss), x_(problem.start) {
    max_nfev_ = options.max_nfev.value_or(2000 + 100 * x_.numel());
    result_.nfev = 1;
    adopt(problem.linearize_start(x_, "residual"));
    if (!std::isfinite(weights_.cost)) fail("least_squares: the start gives residuals whose squares overflow to infinity");
  }

  LeastSquaresResult run() {
    problem_.report(result_, x_, solve(*this));
    const DType dtype = result_.x.dtype();
    result_.cost = weights_.cost;
    result_.fun = problem_.shaped_values(at_.values);
    result_.grad = problem_.shaped(gradient_);
    result_.jac = (loss_ == Loss::linear ? at_.jacobian : at_.jacobian * row_weights(1e-16).unsqueeze(1)).to(dtype);
    result_.fixed = (problem_.lower == problem_.upper).reshape_as(result_.x);
    if (std::isfinite(largest(result_.jac))) {
      if (const Identification found(result_); !found.complaint.empty()) result_.message += "; " + found.complaint;
    }
    return result_;
  }

  /// Takes one step, or says why not.
  std::optional<Stop> iterate();

  bool restart_if_changed() {
    if (!problem_.has_changed(x_, at_)) return false;
    adopt(problem_.linearize(x_));
    radius_ = 0;
    last_gain_ = INFINITY;
    return true;
  }

 private:
  void adopt(Linearization at) {
    ++result_.njev;
    at_ = std::move(at);
    weights_ = weigh(loss_, options_.f_scale, at_.values);
    gradient_ = (loss_ == Loss::linear ? at_.values : at_.values * weights_.slope).matmul(at_.jacobian);
  }

  /// The roots of a robust loss's curvatures, which are raised to at least `floor` times its slopes.
  Tensor row_weights(double floor) const { return weights_.curvature.maximum(floor * weights_.slope).sqrt().clamp(1e-150); }

  /// About how far rounding moves the residuals: they are differences of terms as large as `J x`.
  double residual_noise() const { return 4 * problem_.epsilon() * (norm_of(at_.values) + norm_of(column_norms(at_.jacobian) * x_)); }

  /// Sets `a_` and `b_`, so that the cost after a step of `scaled` is about `|a_ scaled + b_|² / 2` and a constant.
  void build_model() {
    Tensor both = cat({at_.jacobian, at_.values.unsqueeze(1)}, 1);
    if (loss_ != Loss::linear) {
      const Tensor weights = row_weights(curvature_floor_);
      both = both * weights.unsqueeze(1);
      both.select(1, -1) = at_.values * weights_.slope / weights;
    }
    // One QR leaves a small problem with the same solutions, at no cost in digits.
    both = linalg::qr(both, {.mode = "r"}).R;
    const Tensor triangle = both.narrow(1, 0, x_.numel());
    const Tensor norms = column_norms(triangle);
    // A column that shrinks keeps its old scale for a while, or its parameter would run off where it matters least.
    scale_ = scale_.defined() ? norms.maximum((K("DECAY", 0.5) * scale_).minimum(K("CAP", 1e6) * norms)) : norms;
    scale_ = scale_.masked_fill(scale_ == 0, 1);
    a_ = triangle / scale_;
    b_ = both.select(1, -1).contiguous();
  }

  double predicted_gain(const Tensor& trial) const {
    const Tensor change = a_.mv((trial - x_) * scale_);
    return -inner(change, b_ + change / 2);
  }

  /// The next point to try, and whether a bound has cut the step short.
  std::pair<Tensor, bool> propose(Subproblem subproblem, Tensor held) const {
    Tensor step = subproblem.step(radius_) / scale_;
    for (Tensor more; (more = problem_.blocked(x_, step) & ~held & (step != 0)).any().item<bool>();) {
      held = held | more;
      step = Subproblem(a_, b_, held, cutoff()).step(radius_) / scale_;
    }
    const Tensor bound = where(step < 0, problem_.lower, problem_.upper);
    const Tensor reach = ((bound - x_) / step).masked_fill(step == 0, INFINITY);
    const double share = reach.min().item<double>();
    const Tensor projected = problem_.project(x_ + step);
    if (!(share < 1)) return {projected, false};
    // Stopping at the first bound always gains. Sliding along the bounds often gains more.
    const Tensor stopped = problem_.project(where(reach <= share, bound, x_ + share * step));
    return {predicted_gain(projected) > predicted_gain(stopped) ? projected : stopped, true};
  }

  double cutoff() const { return rank_cutoff(a_.shape(), problem_.epsilon()); }

  FitProblem& problem_;
  const LeastSquaresOptions& options_;
  Loss loss_;
  std::int64_t max_nfev_;
  LeastSquaresResult result_;
  /// The point, and what is known there.
  Tensor x_;
  Linearization at_;
  Weighted weights_{};
  Tensor gradient_, scale_, a_, b_;
  double radius_ = 0, last_gain_ = INFINITY, curvature_floor_ = 1;
};

  std::optional<Stop> TrustRegion::iterate() {
    const double cost = weights_.cost;
    if (!std::isfinite(cost + largest(at_.jacobian))) return Stop{stuck, "the residuals or their derivatives are NaN or infinite at x"};
    build_model();
    const Tensor held = problem_.blocked(x_, -gradient_);
    const Subproblem subproblem(a_, b_, held, cutoff());
    const double gain = subproblem.full_gain();
    if (gain <= options_.gtol * options_.gtol * cost) return Stop{met_gtol, "the gradient is zero within gtol"};
    // Near the end the costs differ by rounding alone. Steps then go by the model, as long as its gain keeps falling.
    const double noise = residual_noise() * norm_of(loss_ == Loss::linear ? at_.values : at_.values * weights_.slope) + 4 * problem_.epsilon() * cost;
    const Stop at_limit{met_xtol, "further steps are lost in rounding"};
    if (gain <= noise && gain >= last_gain_) return at_limit;
    const double slope = norm_of(gradient_.masked_fill(held, 0) / scale_);
    if (radius_ == 0) radius_ = K("R0", 1) * norm_of(scale_ * x_);
    if (radius_ == 0) radius_ = norm_of(b_);
    radius_ = std::max(radius_, 10 * noise / slope);

    while (result_.nfev < max_nfev_) {
      const auto [trial, is_cut] = propose(subproblem, held);
      const bool is_full = !is_cut && subproblem.full_length() <= 1.01 * radius_;
      const double predicted = predicted_gain(trial);
      ++result_.nfev;
      const double actual = cost - weigh(loss_, options_.f_scale, problem_.values(trial)).cost;
      const bool is_measurable = predicted > noise;
      const double ratio = is_measurable ? actual / predicted : (gain <= noise || is_cut) && actual >= -noise ? 1 : 0;
      const double length = norm_of((trial - x_) * scale_);
      if (!(ratio >= 0.25)) radius_ = K("SHRINK", 0.25) * length;
      if (ratio > 0.75) radius_ = std::max(radius_, K("GROW", 2) * length);
      // With the slopes as curvatures, the model of a robust loss is safe but slow. The true ones take over gradually.
      if (is_measurable) curvature_floor_ = std::clamp(curvature_floor_ * (ratio > 1.1 ? 0.25 : ratio > 0.5 ? 1 : 4), 1e-6, 1.0);
      if (ratio > 1e-4) {
        const Tensor allowed = options_.xtol * (x_.abs() + options_.xtol * problem_.start.abs());
        const bool is_small = ((trial - x_).abs() <= allowed).all().item<bool>();
        last_gain_ = is_cut ? INFINITY : gain;
        x_ = trial;
        ++result_.nit;
        adopt(problem_.linearize(x_));
        if (is_full && is_small) return Stop{met_xtol, "the step is below xtol"};
        if (is_full && ratio > 0.25 && is_measurable && actual < options_.ftol * cost) return Stop{met_ftol, "the cost falls by less than ftol"};
        return {};
      }
      if (is_measurable) continue;
      if (!std::isfinite(actual)) return Stop{stuck, "every step from x gives NaN or an infinity; bounds could keep it away"};
      // The least that a step along the gradient should gain.
      if (slope * slope <= 1e4 * noise + 1e-8 * cost) return at_limit;
      return Stop{stuck, "no step lowers the cost, although the gradient is not zero: the residuals may have a kink or a jump at x"};
    }
    return Stop{out_of_budget, message("it has used all {} evaluations of max_nfev", max_nfev_)};
  }

}  // namespace
}  // namespace detail

Tensor LeastSquaresResult::covariance(const CovarianceOptions& options) const {
  if (!jac.defined() || !std::isfinite(detail::largest(jac))) detail::fail("covariance: the fit has no finite Jacobian");
  const detail::Identification found(*this);
  if (!found.complaint.empty()) detail::fail("covariance: {}", found.complaint);
  const std::int64_t spare = jac.size(0) - found.free.numel();
  if (spare <= 0 && !options.absolute_sigma) {
    detail::fail("covariance: {} residuals for {} parameters cannot determine the scatter; it needs more data, or absolute_sigma", jac.size(0), found.free.numel());
  }
  const double scatter = options.absolute_sigma ? 1 : std::sqrt(2 * cost / static_cast<double>(spare));
  const Tensor part = found.vectors / found.values.unsqueeze(1) * (scatter / found.norms);
  const Tensor root = zeros({part.size(0), x.numel()}, {.dtype = float64}).index_add(1, found.free, part);
  return root.t().mm(root).type_as(x);
}

LeastSquaresResult least_squares(const std::function<Tensor(const Tensor&)>& residuals, const Tensor& start,
                                 const LeastSquaresOptions& options) {
  const char* op = "least_squares";
  const auto loss = detail::choice_of<detail::Loss>(op, "loss", options.loss, {"linear", "soft_l1", "huber", "cauchy", "arctan"});
  detail::check_range(op, "ftol", options.ftol, non_negative);
  detail::check_range(op, "xtol", options.xtol, non_negative);
  detail::check_range(op, "gtol", options.gtol, non_negative);
  detail::check_range(op, "f_scale", options.f_scale, positive);
  detail::check_range(op, "max_nfev", static_cast<double>(options.max_nfev.value_or(1)), positive);
  const NoGradGuard no_grad;
  detail::FitProblem problem(op, residuals, start, options.lower, options.upper);
  if (const Tensor outside = (problem.project(problem.start) != problem.start).nonzero(); outside.numel() > 0) {
    const auto i = outside[0].item<std::int64_t>();
    detail::fail("{}: the start is outside the bounds: x{} is {}, and not in [{}, {}]", op, detail::index_text(i, start.shape()),
                 problem.start[i].item<double>(), problem.lower[i].item<double>(), problem.upper[i].item<double>());
  }
  return detail::TrustRegion(problem, options, loss).run();
}

}  // namespace xgrad::optim
