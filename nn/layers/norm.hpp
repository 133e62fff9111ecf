#pragma once

#include <xgrad/nn/functional/norm.hpp>
#include <xgrad/nn/module.hpp>

// Normalisations with their own weights, which start at 1, and biases, which start at 0.

namespace xgrad::nn {

/// The keyword arguments of the batch norms.
struct BatchNormOptions {
  double eps = 1e-5;
  /// How far each batch moves the running statistics. With `std::nullopt` they are the mean over all batches.
  std::optional<double> momentum = 0.1;
  /// Whether it has a weight, and may have a bias.
  bool affine = true;
  /// Without running statistics, it uses the batch's in evaluation too.
  bool track_running_stats = true;
  std::optional<DType> dtype{};
  bool bias = true;
};

/// The keyword arguments of the instance norms, which by default have neither weights nor running statistics.
struct InstanceNormOptions {
  double eps = 1e-5;
  double momentum = 0.1;
  bool affine = false;
  bool track_running_stats = false;
  std::optional<DType> dtype{};
  bool bias = true;
};

}  // namespace xgrad::nn

namespace xgrad::detail {

class BatchNorm : public nn::Layer {
 public:
  std::string extra_repr() const override;

  std::int64_t num_features;
  nn::BatchNormOptions options;
  Tensor weight;
  Tensor bias;
  Tensor running_mean;
  Tensor running_var;
  Tensor num_batches_tracked;

 protected:
  BatchNorm(const char* layer, std::int64_t num_features, const nn::BatchNormOptions& options);
  Tensor normalize(const Tensor& x);
  Tensor normalize_instances(const Tensor& x, std::int64_t spatial);
};

/// An instance norm has the state of a batch norm. This base tells the two apart.
class AnyInstanceNorm : public BatchNorm {
 protected:
  using BatchNorm::BatchNorm;
};

template <int Spatial>
class InstanceNorm : public AnyInstanceNorm {
 public:
  explicit InstanceNorm(std::int64_t features, const nn::InstanceNormOptions& o = {})
      : AnyInstanceNorm("InstanceNorm", features,
                        {o.eps, o.momentum, o.affine, o.track_running_stats, o.dtype, o.bias}) {}
  Tensor forward(const Tensor& x) override { return normalize_instances(x, Spatial); }
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `batch_norm` of [N, C] or [N, C, L]: by the batch's statistics in training, and by the running ones otherwise.
class BatchNorm1d : public detail::BatchNorm {
 public:
  explicit BatchNorm1d(std::int64_t features, const BatchNormOptions& settings = {})
      : BatchNorm("BatchNorm1d", features, settings) {}
  Tensor forward(const Tensor& x) override;
};

/// The same for [N, C, H, W].
class BatchNorm2d : public detail::BatchNorm {
 public:
  explicit BatchNorm2d(std::int64_t features, const BatchNormOptions& settings = {})
      : BatchNorm("BatchNorm2d", features, settings) {}
  Tensor forward(const Tensor& x) override;
};

/// The same for [N, C, D, H, W].
class BatchNorm3d : public detail::BatchNorm {
 public:
  explicit BatchNorm3d(std::int64_t features, const BatchNormOptions& settings = {})
      : BatchNorm("BatchNorm3d", features, settings) {}
  Tensor forward(const Tensor& x) override;
};

/// `instance_norm` of [N, C, L], or the same without N.
class InstanceNorm1d : public detail::InstanceNorm<1> {
  using InstanceNorm::InstanceNorm;
};

/// `instance_norm` of [N, C, H, W], or the same without N.
class InstanceNorm2d : public detail::InstanceNorm<2> {
  using InstanceNorm::InstanceNorm;
};

/// `instance_norm` of [N, C, D, H, W], or the same without N.
class InstanceNorm3d : public detail::InstanceNorm<3> {
  using InstanceNorm::InstanceNorm;
};

/// The keyword arguments of `LayerNorm`.
struct LayerNormOptions {
  double eps = 1e-5;
  /// Whether it has a weight, and may have a bias.
  bool elementwise_affine = true;
  bool bias = true;
  std::optional<DType> dtype{};
};

/// `layer_norm` over the last dimensions.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options = {});
  explicit LayerNorm(std::initializer_list<detail::Integer> sizes, const LayerNormOptions& settings = {})
      : LayerNorm(Shape(sizes), settings) {}
  template <std::integral T>
  explicit LayerNorm(T size, const LayerNormOptions& settings = {}) : LayerNorm(Shape{size}, settings) {}
  Tensor forward(const Tensor& x) override { return layer_norm(x, normalized_shape, {weight, bias, eps}); }
  std::string extra_repr() const override;

  Shape normalized_shape;
  double eps;
  Tensor weight;
  Tensor bias;
};

/// The keyword arguments of `RMSNorm`.
struct RMSNormOptions {
  std::optional<double> eps{};
  /// Whether it has a weight.
  bool elementwise_affine = true;
  std::optional<DType> dtype{};
};

/// `rms_norm` over the last dimensions.
class RMSNorm : public Layer {
 public:
  explicit RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options = {});
  explicit RMSNorm(std::initializer_list<detail::Integer> sizes, const RMSNormOptions& settings = {})
      : RMSNorm(Shape(sizes), settings) {}
  template <std::integral T>
  explicit RMSNorm(T size, const RMSNormOptions& settings = {}) : RMSNorm(Shape{size}, settings) {}
  Tensor forward(const Tensor& x) override { return rms_norm(x, normalized_shape, {weight, eps}); }
  std::string extra_repr() const override;

  Shape normalized_shape;
  std::optional<double> eps;
  Tensor weight;
};

/// The keyword arguments of `GroupNorm`.
struct GroupNormOptions {
  double eps = 1e-5;
  /// Whether it has a weight, and may have a bias.
  bool affine = true;
  std::optional<DType> dtype{};
  bool bias = true;
};

/// `group_norm` of [N, num_channels, ...].
class GroupNorm : public Layer {
 public:
  GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options = {});
  Tensor forward(const Tensor& x) override { return group_norm(x, num_groups, {weight, bias, eps}); }
  std::string extra_repr() const override;

  std::int64_t num_groups;
  std::int64_t num_channels;
  double eps;
  Tensor weight;
  Tensor bias;
};

}  // namespace xgrad::nn
