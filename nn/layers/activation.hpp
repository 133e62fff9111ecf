#pragma once

#include <xgrad/nn/functional/activation.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::detail {

template <Tensor (*Function)(const Tensor&)>
class Activation : public nn::Layer {
 public:
  Tensor forward(const Tensor& x) override { return Function(x); }
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `relu` as a layer.
class ReLU : public detail::Activation<relu> {};
/// `relu6` as a layer.
class ReLU6 : public detail::Activation<relu6> {};
/// `tanh` as a layer.
class Tanh : public detail::Activation<tanh> {};
/// `sigmoid` as a layer.
class Sigmoid : public detail::Activation<sigmoid> {};
/// `logsigmoid` as a layer.
class LogSigmoid : public detail::Activation<logsigmoid> {};
/// `silu` as a layer.
class SiLU : public detail::Activation<silu> {};
/// `mish` as a layer.
class Mish : public detail::Activation<mish> {};
/// `selu` as a layer.
class SELU : public detail::Activation<selu> {};
/// `hardswish` as a layer.
class Hardswish : public detail::Activation<hardswish> {};
/// `hardsigmoid` as a layer.
class Hardsigmoid : public detail::Activation<hardsigmoid> {};
/// `softsign` as a layer.
class Softsign : public detail::Activation<softsign> {};
/// `tanhshrink` as a layer.
class Tanhshrink : public detail::Activation<tanhshrink> {};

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

/// `celu` as a layer.
class CELU : public Layer {
 public:
  explicit CELU(double scale = 1) : alpha(scale) {}
  Tensor forward(const Tensor& x) override { return celu(x, alpha); }
  std::string extra_repr() const override;

  double alpha;
};

/// `hardtanh` as a layer.
class Hardtanh : public Layer {
 public:
  explicit Hardtanh(double low = -1, double high = 1) : min_val(low), max_val(high) {}
  Tensor forward(const Tensor& x) override { return hardtanh(x, min_val, max_val); }
  std::string extra_repr() const override;

  double min_val;
  double max_val;
};

/// `glu` as a layer.
class GLU : public Layer {
 public:
  explicit GLU(std::int64_t along = -1) : dim(along) {}
  Tensor forward(const Tensor& x) override { return glu(x, dim); }
  std::string extra_repr() const override;

  std::int64_t dim;
};

/// The keyword arguments of `PReLU`.
struct PReLUOptions {
  double init = 0.25;
  std::optional<DType> dtype{};
};

/// `prelu` with its own slopes: one, or one for each channel.
class PReLU : public Layer {
 public:
  explicit PReLU(std::int64_t slopes = 1, const PReLUOptions& options = {});
  Tensor forward(const Tensor& x) override { return prelu(x, weight); }
  std::string extra_repr() const override;

  Tensor weight;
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
