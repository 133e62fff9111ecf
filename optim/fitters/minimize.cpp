// Projected L-BFGS. A parameter is held while it is on a bound and the gradient pushes it outwards. The others take the
// quasi-Newton direction, and the line search follows the bounds that it meets.
//
// L-BFGS stalls where parameters differ much in size. So it runs in rounds, each until it stalls, which measure the
// parameters in turn as they are and by their sizes. The first round that gains nothing ends the fit.

#include <cmath>
#include <map>
#include <xgrad/optim/internal/problem.hpp>

namespace xgrad::optim {
namespace detail {
namespace {

/// How many steps in a row may gain no more than rounding before a round ends.
constexpr int patience = 10;
constexpr std::int64_t probes_per_search = 60;

class Descent {
 public:
  Descent(FitProblem& problem, const MinimizeOptions& options)
      : problem_(problem), options_(options), x_(problem.project(problem.start)) {
    here_ = point_of(problem.linearize_start(x_, "the value"));
  }

  MinimizeResult run() {
    const Stop stop = solve(*this);
    problem_.report(result_, x_, stop);
    result_.status = result_.success ? 0 : stop.status == out_of_budget ? 1 : 2;
    result_.fun = here_.loss;
    result_.jac = problem_.shaped(here_.grad);
    return result_;
  }

  /// Takes one step, or says why not.
  std::optional<Stop> iterate() {
    if (std::isnan(here_.loss)) return Stop{stuck, "the function or its gradient is NaN or infinite at x"};
    const Tensor held = problem_.blocked(x_, -here_.grad);
    const Tensor gradient = here_.grad.masked_fill(held, 0);
    if (largest(gradient) <= options_.gtol) return Stop{met_gtol, "the gradient is zero within gtol"};
    if (idle_steps_ >= patience) return end_round(gradient);
    if (result_.nit >= options_.maxiter) {
      return Stop{out_of_budget, message("it has used all {} iterations of maxiter", options_.maxiter)};
    }

    const Tensor scaled = gradient * units_;
    const double first_length = std::max(1.0, 1e-3 * largest(x_ / units_));
    const Tensor descent =
        units_ * (history_.moves.empty() ? scaled / -norm_of(scaled) * first_length : history_.descent(scaled));
    const Tensor direction = descent.masked_fill(held | problem_.blocked(x_, descent), 0);
    const auto [next, loss] = search(direction);
    const Tensor x = problem_.project(x_ + next.t * direction);
    if (!(next.loss < 0) || x.equal(x_)) return end_round(gradient);
    ++result_.nit;
    const Tensor change = (next.grad - here_.grad).masked_fill(direction == 0, 0);
    history_.remember((x - x_) / units_, change * units_, options_.maxcor, 0);
    idle_steps_ = -next.loss <= noise() ? idle_steps_ + 1 : 0;
    x_ = x;
    here_ = {.loss = loss, .grad = next.grad};
    if (-next.loss < options_.ftol * std::abs(loss)) return Stop{met_ftol, "the function falls by less than ftol"};
    return {};
  }

  bool restart_if_changed() {
    if (!problem_.has_changed(x_, {full({1}, here_.loss, {.dtype = float64}), here_.grad.unsqueeze(0)})) return false;
    here_ = point_of(problem_.linearize(x_));
    round_start_ = INFINITY;
    end_round({});
    return true;
  }

 private:
  LinePoint point_of(const Linearization& at) {
    result_.njev = ++result_.nfev;
    const auto loss = at.values.item<double>();
    return {.loss = std::isfinite(loss + largest(at.jacobian)) ? loss : NAN, .grad = at.jacobian.flatten()};
  }

  /// The sizes of the parameters. One that is on its way to 0 keeps a small share of its first size.
  Tensor sizes() const { return x_.abs() + std::sqrt(problem_.epsilon()) * problem_.start.abs(); }
  /// About how far the rounding of the result and of `x` moves the loss.
  double noise() const { return 8 * problem_.epsilon() * (std::abs(here_.loss) + inner(here_.grad.abs(), sizes())); }

  std::optional<Stop> end_round(const Tensor& gradient) {
    if (std::exchange(round_start_, here_.loss) - here_.loss <= patience * noise()) return verdict(gradient);
    history_ = {};
    idle_steps_ = 0;
    is_by_size_ = !is_by_size_;
    units_ = is_by_size_ ? sizes().masked_fill(sizes() == 0, 1) : ones_like(x_);
    return {};
  }

  /// A strong Wolfe search along the projected line. It gives a point whose loss counts from the present one, and the
  /// function's own value there.
  std::pair<LinePoint, double> search(const Tensor& direction) {
    const LinePoint start{0, 0, inner(here_.grad, direction), here_.grad};
    if (!(start.slope < 0)) return {start, here_.loss};
    std::map<double, double> losses;
    const auto probe = [&](double t) {
      Tensor x = problem_.project(x_ + t * direction);
      LinePoint found = point_of(problem_.linearize(x));
      const auto move_to = [&](const Tensor& inside) {
        found = point_of(problem_.linearize(inside));
        return !std::isnan(found.loss);
      };
      if (std::isnan(found.loss) && problem_.open_bounds(x_, x, move_to)) x = problem_.project(x);
      losses[t] = found.loss;
      double rise = found.loss - here_.loss;
      // Where rounding hides the change of the loss, the gradients still show it (Hager and Zhang, 2005).
      if (std::abs(rise) <= noise()) rise = inner(here_.grad + found.grad, x - x_) / 2;
      return LinePoint{t, rise, inner(found.grad, direction.masked_fill(problem_.blocked(x, direction), 0)),
                       found.grad};
    };
    const auto shortest = (x_.abs().masked_fill(direction == 0, INFINITY) / direction.abs()).min().item<double>();
    const LinePoint found = strong_wolfe(probe, start, 1, problem_.epsilon() * shortest, probes_per_search);
    return {found, losses[found.t]};
  }

  /// Why no step helps. At a smooth minimum the gradient is small beside the loss, or beside the gradient nearby.
  Stop verdict(const Tensor& gradient) {
    const Tensor reach = x_.abs().maximum(problem_.start.abs());
    const Tensor nudge = std::cbrt(problem_.epsilon()) * reach.masked_fill(reach == 0, 1) * gradient.sign();
    const LinePoint nearby = point_of(problem_.linearize(problem_.project(x_ - nudge)));
    if (std::isnan(nearby.loss)) {
      return {stuck, "the function falls towards NaN or an infinity: it may have no minimum, or need bounds"};
    }
    const double gain = inner(gradient, nudge);
    const double bend = inner((nearby.grad - here_.grad).abs(), nudge.abs());
    const bool is_smooth = 10 * gain <= bend && std::abs(nearby.loss - here_.loss) <= 10 * bend + 100 * noise();
    return gain <= 100 * noise() || is_smooth ? Stop{met_xtol, lost_in_rounding} : Stop{stuck, no_way_down};
  }

  FitProblem& problem_;
  const MinimizeOptions& options_;
  MinimizeResult result_;
  Tensor x_;
  LinePoint here_;
  CurvatureHistory history_;
  /// The present round: its units, the loss at its start, and its last steps that gained no more than rounding.
  bool is_by_size_ = false;
  Tensor units_ = ones_like(x_);
  double round_start_ = INFINITY;
  int idle_steps_ = 0;
};

}  // namespace
}  // namespace detail

MinimizeResult minimize(const std::function<Tensor(const Tensor&)>& function, const Tensor& start,
                        const MinimizeOptions& options) {
  const char* op = "minimize";
  detail::check_range(op, "maxcor", static_cast<double>(options.maxcor), positive);
  detail::check_range(op, "ftol", options.ftol, non_negative);
  detail::check_range(op, "gtol", options.gtol, non_negative);
  detail::check_range(op, "maxiter", static_cast<double>(options.maxiter), non_negative);
  if (!function) detail::fail("minimize: the function is empty");
  const detail::FitProblem::Function checked = [&](const Tensor& x) {
    Tensor y = function(x);
    if (y.defined() && y.numel() != 1) {
      detail::fail(
          "minimize: the function must return one element, but returned shape {}; for residuals, use least_squares",
          y.shape());
    }
    return y;
  };
  const NoGradGuard no_grad;
  detail::FitProblem problem(op, checked, start, options.lower, options.upper);
  return detail::Descent(problem, options).run();
}

}  // namespace xgrad::optim
