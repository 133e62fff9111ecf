#pragma once

#include <cmath>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/train/plot.hpp>

namespace example {

/// Points to plot. A gap after each one leaves it a dot.
inline xgrad::train::Curve dots(const std::string& label, const xgrad::Tensor& x, const xgrad::Tensor& y) {
  const auto apart = [](const xgrad::Tensor& values) {
    return xgrad::stack({values, xgrad::full_like(values, NAN)}, 1).to_vector<double>();
  };
  return {label, apart(y), apart(x)};
}

}  // namespace example
