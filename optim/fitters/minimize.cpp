// Projected L-BFGS. A parameter is held while it is on a bound and the gradient pushes it outwards. The others take the
// quasi-Newton direction, and the line search follows the bounds that it meets.

#include <cmath>
#include <map>
#include <xgrad/optim/internal/problem.hpp>

namespace xgrad::optim {
namespace detail {
namespace {

/// How many steps in a row may gain no more than rounding before the fit ends.
constexpr int patience = 10;
constexpr std::int64_t probes_per_search = 60;

class Descent {
 public:
  Descent(FitProblem& problem, const MinimizeOptions& options)
      : problem_(problem), options_(options), x_(problem.project(problem.start)) {
    here_ = point_of(problem.linearize_start(x_, "the value"));
  }

  MinimizeResult run() {
    problem_.report(result_, x_, solve(*this));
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
    if (idle_steps_ >= patience) return verdict(gradient);
    if (result_.nit >= options_.maxiter) {
      return Stop{out_of_budget, message("it has used all {} iterations of maxiter", options_.maxiter)};
    }

    const bool is_fresh = history_.moves.empty();
    const Tensor descent = is_fresh ? gradient / -norm_of(gradient) * std::max(1.0, 1e-3 * largest(x_)) : history_.descent(gradient);
    const Tensor direction = descent.masked_fill(held | problem_.blocked(x_, descent), 0);
    const auto [next, loss] = search(direction);
    const Tensor x = problem_.project(x_ + next.t * direction);
    if (!(next.loss < 0) || x.equal(x_)) {
      history_ = {};
      return is_fresh ? std::optional(verdict(gradient)) : std::nullopt;
    }
    ++result_.nit;
    history_.remember(x - x_, (next.grad - here_.grad).masked_fill(direction == 0, 0), options_.maxcor, 0);
    idle_steps_ = -next.loss <= noise() ? idle_steps_ + 1 : 0;
    x_ = x;
    here_ = {.loss = loss, .grad = next.grad};
    if (-next.loss < options_.ftol * std::abs(loss)) return Stop{met_ftol, "the function falls by less than ftol"};
    return {};
  }

  bool restart_if_changed() {
    if (!problem_.has_changed(x_, {full({1}, here_.loss, {.dtype = float64}), here_.grad.unsqueeze(0)})) return false;
    here_ = point_of(problem_.linearize(x_));
    history_ = {};
    idle_steps_ = 0;
    return true;
  }

 private:
  LinePoint point_of(const Linearization& at) {
    result_.njev = ++result_.nfev;
    const auto loss = at.values.item<double>();
    return {.loss = std::isfinite(loss + largest(at.jacobian)) ? loss : NAN, .grad = at.jacobian.flatten()};
  }

  /// About how far the rounding of the result and of `x` moves the loss.
  double noise() const { return 8 * problem_.epsilon() * (std::abs(here_.loss) + inner(here_.grad.abs(), x_.abs())); }

  /// A strong Wolfe search along the projected line. It gives a point whose loss counts from the present one, and the
  /// function's own value there.
  std::pair<LinePoint, double> search(const Tensor& direction) {
    const LinePoint start{0, 0, inner(here_.grad, direction), here_.grad};
    if (!(start.slope < 0)) return {start, here_.loss};
    std::map<double, double> losses;
    const auto probe = [&](double t) {
      const Tensor x = problem_.project(x_ + t * direction);
      const LinePoint found = point_of(problem_.linearize(x));
      losses[t] = found.loss;
      double rise = found.loss - here_.loss;
      // Where rounding hides the change of the loss, the gradients still show it (Hager and Zhang, 2005).
      if (std::abs(rise) <= noise()) rise = inner(here_.grad + found.grad, x - x_) / 2;
      return LinePoint{t, rise, inner(found.grad, direction.masked_fill(problem_.blocked(x, direction), 0)), found.grad};
    };
    const auto shortest = (x_ / direction).abs().masked_fill(direction == 0, INFINITY).min().item<double>();
    const LinePoint found = strong_wolfe(probe, start, 1, problem_.epsilon() * shortest, probes_per_search);
    return {found, losses[found.t]};
  }

  /// Why no step helps. At a smooth minimum the gradient is small beside the loss, or beside the gradient nearby.
  Stop verdict(const Tensor& gradient) {
    const Tensor sizes = x_.abs().maximum(problem_.start.abs());
    const Tensor nudge = std::cbrt(problem_.epsilon()) * sizes.masked_fill(sizes == 0, 1) * gradient.sign();
    const LinePoint nearby = point_of(problem_.linearize(problem_.project(x_ - nudge)));
    if (std::isnan(nearby.loss)) {
      return {stuck, "the function falls towards NaN or an infinity: it may have no minimum, or need bounds"};
    }
    const double gain = inner(gradient, nudge);
    if (gain <= 100 * noise() || 10 * gain <= inner((nearby.grad - here_.grad).abs(), nudge.abs())) {
      return {met_xtol, "further steps are lost in rounding"};
    }
    return {stuck, "no step lowers the function, although the gradient is not zero: it may have a kink or a jump at x"};
  }

  FitProblem& problem_;
  const MinimizeOptions& options_;
  MinimizeResult result_;
  Tensor x_;
  LinePoint here_;
  CurvatureHistory history_;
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
      detail::fail("minimize: the function must return one element, but returned shape {}; for residuals, use least_squares", y.shape());
    }
    return y;
  };
  const NoGradGuard no_grad;
  detail::FitProblem problem(op, checked, start, options.lower, options.upper);
  return detail::Descent(problem, options).run();
}

}  // namespace xgrad::optim
