#pragma once

#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/compile.hpp>
#include <xgrad/optim/fitting.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/internal/line_search.hpp>

namespace xgrad::detail {

/// The recordings of a function that is given anew with each call.
struct Replays : CompiledBase {
  Replays() : CompiledBase({}) {}
  using CompiledBase::call;
};

}  // namespace xgrad::detail

namespace xgrad::optim::detail {

/// A function's values [m] at a point, and their Jacobian [m, n].
struct Linearization {
  Tensor values;
  Tensor jacobian;
};

/// The values of `FitResult::status` for `least_squares`.
enum FitStatus : std::int8_t { stuck = -1, out_of_budget, met_gtol, met_ftol, met_xtol };

struct Stop {
  FitStatus status;
  std::string why;
};

constexpr const char* lost_in_rounding = "further steps are lost in rounding";
constexpr const char* no_way_down =
    "no step leads down, although the gradient is not zero: there may be a kink or a jump at x";

/// Calls `solver.iterate()` until that gives a `Stop`. If the function has changed under the fit, that verdict is about
/// another problem: so it goes on if `solver.restart_if_changed()`, a few times.
Stop solve(auto& solver) {
  for (int restarts = 0; restarts < 10;) {
    const std::optional<Stop> stop = solver.iterate();
    if (!stop) continue;
    if (stop->status == out_of_budget || !solver.restart_if_changed()) return *stop;
    ++restarts;
  }
  return {stuck, "the function keeps giving other values at the same x; it may be random, or hold state"};
}

/// A user's function within its bounds, as the fitters see it: from float64 vectors to float64 vectors.
///
/// Values always come from the function itself. If it is a long run of small ops, Jacobians come from a compiled
/// product, but only while that gives the same values: so branches and C++ state cost speed, and nothing else.
class FitProblem {
 public:
  using Function = std::function<Tensor(const Tensor&)>;
  FitProblem(const char* op, const Function& function, const Tensor& x, const Tensor& low, const Tensor& high);

  /// The nearest point within the bounds that the function's dtype can hold.
  Tensor project(const Tensor& x) const { return x.to(dtype_).to(float64).maximum(lower).minimum(upper); }
  /// Marks the parameters that are on a bound, and that `move` does not take off it.
  Tensor blocked(const Tensor& x, const Tensor& move) const {
    return ((x <= lower) & (move <= 0)) | ((x >= upper) & (move >= 0));
  }

  /// For a step from `x` to `trial`, where the function is not finite. If the cause is only that `trial` lies exactly
  /// on bounds, as with a variance of 0, this moves those bounds in by a hair and returns true. The caller
  /// evaluates the function there, in `is_finite_at`.
  bool open_bounds(const Tensor& x, const Tensor& trial, const std::function<bool(const Tensor&)>& is_finite_at);

  Tensor values(const Tensor& x) { return flat(call(shaped(x))); }
  /// Where a derivative is not finite but the value is, as from 0 times infinity, a finite difference stands in.
  Linearization linearize(const Tensor& x);
  /// The same for the first point, where all must be finite. `noun` is what errors call a value.
  Linearization linearize_start(const Tensor& x, const char* noun);

  /// Whether the function no longer gives these values at `x`.
  bool has_changed(const Tensor& x, const Linearization& at) { return differ(values(x), x, at, std::sqrt(epsilon())); }

  /// The rounding of the coarser of the function's input and output.
  double epsilon() const;
  /// A vector in the shape and dtype of the start; values in those of the function's output.
  Tensor shaped(const Tensor& x) const { return x.to(dtype_).reshape(shape_).clone(); }
  Tensor shaped_values(const Tensor& values) const { return values.reshape_as(output_).type_as(output_); }
  /// The end of a message about a poor result, if low precision may be its cause.
  const char* precision_advice() const;
  /// Fills in what all results have, but for the counts.
  void report(FitResult& result, const Tensor& x, const Stop& stop) const;

  Tensor start, lower, upper;

 private:
  static Tensor flat(const Tensor& y) { return y.detach().to(float64).flatten().clone(); }
  /// Whether `values` are off those of `at` by more than a share of the terms that they are computed from.
  static bool differ(const Tensor& values, const Tensor& x, const Linearization& at, double share);
  Tensor call(const Tensor& x);
  Linearization differentiate(const Tensor& x);
  std::optional<Linearization> replay(const Tensor& x);

  const char* op_;
  const Function& function_;
  Shape shape_;
  DType dtype_;
  /// The first output, for its shape and dtype.
  Tensor output_;
  bool is_forward_ = false;
  /// Of the output and its product with a vector, on the side that `is_forward_` says. Empty unless that pays and
  /// holds.
  std::optional<Replays> compiled_;
  /// The function's captures are known to lie above this frame. So what it does to its locals in the plain calls,
  /// which come from other depths of the stack, does not end the recording.
  const void* frame_;
  /// The fitter's own arithmetic masks floating-point traps. The function runs in the host's mode.
  std::optional<FloatModeGuard> float_mode_{std::in_place};
};

/// "[1]" or "[0, 2]": the index in `shape` of the element at a flat position.
std::string index_text(std::int64_t position, const Shape& shape);

}  // namespace xgrad::optim::detail
