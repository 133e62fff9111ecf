#pragma once

#include <xgrad/nn/functional/activation.hpp>
#include <xgrad/nn/module.hpp>

// Each layer calls the function of the same name.

namespace xgrad::nn {

class ReLU : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return relu(x); }
};

class Tanh : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return tanh(x); }
};

class Sigmoid : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return sigmoid(x); }
};

class SiLU : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return silu(x); }
};

class GELU : public Layer {
 public:
  explicit GELU(GELUOptions settings = {});
  Tensor forward(const Tensor& x) override { return gelu(x, options); }
  std::string extra_repr() const override;

  GELUOptions options;
};

class LeakyReLU : public Layer {
 public:
  explicit LeakyReLU(double slope = 0.01) : negative_slope(slope) {}
  Tensor forward(const Tensor& x) override { return leaky_relu(x, negative_slope); }
  std::string extra_repr() const override;

  double negative_slope;
};

class ELU : public Layer {
 public:
  explicit ELU(double scale = 1) : alpha(scale) {}
  Tensor forward(const Tensor& x) override { return elu(x, alpha); }
  std::string extra_repr() const override;

  double alpha;
};

class Softplus : public Layer {
 public:
  explicit Softplus(const SoftplusOptions& settings = {}) : options(settings) {}
  Tensor forward(const Tensor& x) override { return softplus(x, options); }
  std::string extra_repr() const override;

  SoftplusOptions options;
};

class Softmax : public Layer {
 public:
  explicit Softmax(std::int64_t along) : dim(along) {}
  Tensor forward(const Tensor& x) override { return softmax(x, dim); }
  std::string extra_repr() const override;

  std::int64_t dim;
};

class LogSoftmax : public Layer {
 public:
  explicit LogSoftmax(std::int64_t along) : dim(along) {}
  Tensor forward(const Tensor& x) override { return log_softmax(x, dim); }
  std::string extra_repr() const override;

  std::int64_t dim;
};

}  // namespace xgrad::nn
