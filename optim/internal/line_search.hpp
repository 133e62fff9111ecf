#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::optim::detail {

/// The loss and its gradient at the distance `t` along a direction.
struct LinePoint {
  double t = 0, loss = 0, slope = 0;
  Tensor grad;
};

/// Algorithms 3.5 and 3.6 of Nocedal and Wright, with PyTorch's constants and safeguards: widens an interval until it
/// holds a point that meets the strong Wolfe conditions, and then narrows it. `reach` is the direction's largest
/// element.
LinePoint strong_wolfe(const std::function<LinePoint(double)>& probe, const LinePoint& start, double t, double reach,
                       std::int64_t budget);

}  // namespace xgrad::optim::detail
