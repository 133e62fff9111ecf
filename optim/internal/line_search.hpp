#pragma once

#include <xgrad/autograd/tensor.hpp>

namespace xgrad::optim::detail {

/// The loss and its gradient at the distance `t` along a direction.
struct Probe {
  double t = 0, loss = 0, slope = 0;
  Tensor grad;
};

/// Algorithms 3.5 and 3.6 of Nocedal and Wright, with PyTorch's constants and safeguards: widens an interval until it
/// holds a point that meets the strong Wolfe conditions, and then narrows it. `reach` is the direction's largest
/// element.
Probe strong_wolfe(const std::function<Probe(double)>& probe, const Probe& start, double t, double reach,
                   std::int64_t budget);

}  // namespace xgrad::optim::detail
