#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::optim::detail {

/// The loss and its gradient at the distance `t` along a direction.
struct LinePoint {
  double t = 0, loss = 0, slope = 0;
  Tensor grad;
};

/// Algorithms 3.5 and 3.6 of Nocedal and Wright, with PyTorch's constants and safeguards: widens an interval until it
/// holds a point that meets the strong Wolfe conditions, and then narrows it, down to a width of `narrowest`. It
/// probes at most `budget + 1` points.
LinePoint strong_wolfe(const std::function<LinePoint(double)>& probe, const LinePoint& start, double t,
                       double narrowest, std::int64_t budget);

/// The largest magnitude among the elements, or 0 if there are none.
inline double largest(const Tensor& x) { return x.numel() == 0 ? 0 : x.abs().max().item<double>(); }

/// The last moves, and the changes of the gradient over them: the estimate of the inverse Hessian in L-BFGS.
struct CurvatureHistory {
  /// Keeps a pair if its inner product is above `least_curvature`, and at most `size` pairs.
  void remember(const Tensor& move, const Tensor& change, std::int64_t size, double least_curvature);
  /// The estimate times minus the gradient, by the two-loop recursion.
  Tensor descent(const Tensor& gradient) const;

  double scale = 1;
  std::vector<Tensor> grad_changes, moves;
  std::vector<double> inverse_curvatures;
};

}  // namespace xgrad::optim::detail
