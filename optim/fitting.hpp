#pragma once

#include <xgrad/autograd/tensor.hpp>

// Fitters, with the names of `scipy.optimize`. They take a function of one tensor of any shape, which may branch and
// read values on the host. It is called in the dtype of the start, within the bounds, and no `grad()` changes. Where
// it gives NaN or an infinity they step back, and what it throws passes through.

namespace xgrad::optim {

/// The keyword arguments of `least_squares`.
struct LeastSquaresOptions {
  /// They broadcast to `x`, and may be infinite or left out. Where the two are equal, the parameter is fixed.
  Tensor lower{};
  Tensor upper{};
  /// It stops when a full step lowers the cost by less than this share of it,
  double ftol = 0;
  /// when a full step changes each parameter by less than this share of it,
  double xtol = 1e-10;
  /// or when the cosine of the angle between the residuals and the Jacobian's range is below this.
  double gtol = 1e-10;
  /// "linear", or against outliers "soft_l1", "huber", "cauchy" or "arctan", from the mildest to the strongest.
  std::string loss = "linear";
  /// The size from which such a loss takes a residual for an outlier.
  double f_scale = 1;
  /// The most trial points. Unset, it is 2000 and 100 more for each parameter.
  std::optional<std::int64_t> max_nfev{};
};

/// What both fitters report.
struct FitResult {
  /// The best point found, in the shape and dtype of the start.
  Tensor x;
  /// Whether the gradient vanishes there, as far as the bounds allow, and why the fit stopped.
  bool success = false;
  std::string message;
  /// SciPy's codes. `least_squares`: 1 `gtol`, 2 `ftol`, 3 `xtol` or the limit of rounding, 0 out of evaluations, and
  /// -1 no way down although the gradient is not zero. `minimize`: 0 converged, 1 out of iterations, and 2 no way down.
  int status = 0;
  /// Steps taken, trial points, and Jacobians or gradients.
  std::int64_t nit = 0, nfev = 0, njev = 0;
  /// int64 in the shape of `x`: -1 on the lower bound, 1 on the upper, and otherwise 0.
  Tensor active_mask;
};

/// The keyword argument of `LeastSquaresResult::covariance`.
struct CovarianceOptions {
  /// The residuals are divided by their known standard deviations, so their scatter is not estimated from the fit.
  bool absolute_sigma = false;
};

/// What `least_squares` returns, for m residuals and n parameters.
struct LeastSquaresResult : FitResult {
  /// `inv(JᵀJ) Σr² / (m - n)`, of shape [n, n]. The roots of its diagonal are the standard errors. Fixed parameters
  /// do not count, and have zeros. It throws if the data cannot determine a parameter, and names that.
  Tensor covariance(const CovarianceOptions& options = {}) const;

  /// Half the sum of squares, or of the robust loss.
  double cost = 0;
  /// The residuals in their own shape; their Jacobian [m, n], weighted by a robust loss; and the cost's gradient.
  Tensor fun, jac, grad;
  /// Booleans in the shape of `x`: where the bounds are equal.
  Tensor fixed;
};

/// Minimises the sum of the squares of `residuals(x)` from `start`, by Levenberg-Marquardt in a trust region. A start
/// outside the bounds, or with residuals that are not finite, is an error.
LeastSquaresResult least_squares(const std::function<Tensor(const Tensor&)>& residuals, const Tensor& start,
                                 const LeastSquaresOptions& options = {});

/// The keyword arguments of `minimize`.
struct MinimizeOptions {
  /// As for `least_squares`.
  Tensor lower{};
  Tensor upper{};
  /// How many moves the estimate of the curvature remembers.
  std::int64_t maxcor = 30;
  /// It stops when a step lowers the function by less than this share of it, or when no element of the gradient
  /// along which `x` may move is above `gtol`. With zeros it goes on until rounding ends its progress.
  double ftol = 0;
  double gtol = 0;
  std::int64_t maxiter = 15000;
};

/// What `minimize` returns.
struct MinimizeResult : FitResult {
  /// The function's value at `x`, and its gradient there.
  double fun = 0;
  Tensor jac;
};

/// Minimises a function with a one-element output from `start`, by L-BFGS on the parameters that no bound holds. A
/// start outside the bounds is moved onto them.
MinimizeResult minimize(const std::function<Tensor(const Tensor&)>& function, const Tensor& start,
                        const MinimizeOptions& options = {});

}  // namespace xgrad::optim
