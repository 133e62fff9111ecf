#pragma once

#include <xgrad/nn/functional/activation.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::nn {

/// `relu` as a layer.
class ReLU : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return relu(x); }
};

/// `tanh` as a layer.
class Tanh : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return tanh(x); }
};

/// `sigmoid` as a layer.
class Sigmoid : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return sigmoid(x); }
};

/// `silu` as a layer.
class SiLU : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return silu(x); }
};

/// `gelu` as a layer.
class GELU : public Layer {
 public:
  explicit GELU(GELUOptions settings = {});
  Tensor forward(const Tensor& x) override { return gelu(x, options); }
  std::string extra_repr() const override;

  GELUOptions options;
};

/// `leaky_relu` as a layer.
class LeakyReLU : public Layer {
 public:
  explicit LeakyReLU(double slope = 0.01) : negative_slope(slope) {}
  Tensor forward(const Tensor& x) override { return leaky_relu(x, negative_slope); }
  std::string extra_repr() const override;

  double negative_slope;
};

/// `elu` as a layer.
class ELU : public Layer {
 public:
  explicit ELU(double scale = 1) : alpha(scale) {}
  Tensor forward(const Tensor& x) override { return elu(x, alpha); }
  std::string extra_repr() const override;

  double alpha;
};

/// `softplus` as a layer.
class Softplus : public Layer {
 public:
  explicit Softplus(const SoftplusOptions& settings = {}) : options(settings) {}
  Tensor forward(const Tensor& x) override { return softplus(x, options); }
  std::string extra_repr() const override;

  SoftplusOptions options;
};

/// `softmax` as a layer.
class Softmax : public Layer {
 public:
  explicit Softmax(std::int64_t along) : dim(along) {}
  Tensor forward(const Tensor& x) override { return softmax(x, dim); }
  std::string extra_repr() const override;

  std::int64_t dim;
};

/// `log_softmax` as a layer.
class LogSoftmax : public Layer {
 public:
  explicit LogSoftmax(std::int64_t along) : dim(along) {}
  Tensor forward(const Tensor& x) override { return log_softmax(x, dim); }
  std::string extra_repr() const override;

  std::int64_t dim;
};

}  // namespace xgrad::nn
