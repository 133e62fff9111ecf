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

/// The same with `dropout1d`.
class Dropout1d : public Dropout {
 public:
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) override { return dropout1d(x, p, is_training()); }
};

/// The same with `dropout2d`.
class Dropout2d : public Dropout {
 public:
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) override { return dropout2d(x, p, is_training()); }
};

/// The same with `dropout3d`.
class Dropout3d : public Dropout {
 public:
  using Dropout::Dropout;
  Tensor forward(const Tensor& x) override { return dropout3d(x, p, is_training()); }
};

}  // namespace xgrad::nn
