#pragma once

#include <xgrad/nn/functional/dropout.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::nn {

/// `dropout` in training mode, and nothing otherwise.
class Dropout : public Layer {
 public:
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& x) override { return dropout(x, p, is_training()); }
  std::string extra_repr() const override;

  double p;
};

}  // namespace xgrad::nn
