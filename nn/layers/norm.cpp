#include <xgrad/autograd/internal/second_pass.hpp>
#include <xgrad/nn/internal/layer.hpp>
#include <xgrad/nn/internal/slide.hpp>
#include <xgrad/nn/layers/norm.hpp>

namespace xgrad::detail {
namespace {

/// Gives a layer its weight and bias, each if asked for.
template <class Norm>
void add_affine(Norm& norm, const Shape& shape, DType dtype, bool weight, bool bias) {
  if (weight) norm.weight = ones(shape, {.dtype = dtype});
  if (weight && bias) norm.bias = zeros(shape, {.dtype = dtype});
  ModuleTree::add_member(norm, "weight", norm.weight);
  ModuleTree::add_member(norm, "bias", norm.bias);
}

const Shape& checked_normalized_shape(const char* layer, const Shape& shape) {
  if (shape.empty()) fail("{}: normalized_shape must have at least one size, but is []", layer);
  for (const std::int64_t size : shape) at_least(layer, "each size of normalized_shape", size, 0);
  return shape;
}

}  // namespace

BatchNorm::BatchNorm(const char* layer, std::int64_t num_features, const nn::BatchNormOptions& options)
    : num_features(at_least(layer, "num_features", num_features, 1)), options(options) {
  epsilon(layer, options.eps);
  probability(layer, "momentum", options.momentum.value_or(0));
  const DType dtype = weight_dtype(layer, options.dtype);
  add_affine(*this, {num_features}, dtype, options.affine, options.bias);
  if (options.track_running_stats) {
    running_mean = zeros({num_features}, {.dtype = dtype});
    running_var = ones({num_features}, {.dtype = dtype});
    num_batches_tracked = zeros({}, {.dtype = int64});
  }
  ModuleTree::add_member(*this, "running_mean", running_mean, Role::buffer);
  ModuleTree::add_member(*this, "running_var", running_var, Role::buffer);
  // Older checkpoints lack the count, and PyTorch loads them too.
  ModuleTree::add_member(*this, "num_batches_tracked", num_batches_tracked, Role::optional_buffer);
}

Tensor BatchNorm::normalize(const Tensor& x) {
  if (x.size(1) != num_features) fail("{}: expected {} channels, but the input is {}", name(), num_features, x.shape());
  const bool tracks = is_training() && options.track_running_stats && num_batches_tracked.defined();
  const bool counts = tracks && x.numel() > 0 && !SecondPass::is_running();
  Tensor mean, var;
  if (tracks || !is_training()) mean = running_mean, var = running_var;
  // The share of a cumulative mean depends on the count, which is a tensor. So the batch's own statistics are taken
  // first, with a momentum of 1.
  const bool cumulative = tracks && !options.momentum && mean.defined() && var.defined();
  if (cumulative) mean = zeros_like(mean), var = ones_like(var);
  Tensor y = nn::batch_norm(
      x, mean, var, {weight, bias, is_training() || !mean.defined(), options.momentum.value_or(1), options.eps});
  if (counts) num_batches_tracked.add_(1);
  if (counts && cumulative) {
    const Tensor share = num_batches_tracked.to(float64).reciprocal();
    running_mean.lerp_(mean, share);
    running_var.lerp_(var, share);
  }
  return y;
}

Tensor BatchNorm::normalize_instances(const Tensor& x, std::int64_t spatial) {
  check_image("InstanceNorm", x, spatial);
  if (x.dim() == spatial + 1) return normalize_instances(x.unsqueeze(0), spatial).squeeze(0);
  return nn::instance_norm(x, {running_mean, running_var, weight, bias, is_training() || !options.track_running_stats,
                               options.momentum.value_or(0), options.eps});
}

std::string BatchNorm::extra_repr() const {
  return message("{}, eps={}, momentum={}, affine={}, bias={}, track_running_stats={}", num_features,
                 python(options.eps), python(options.momentum), python(weight.defined()), python(bias.defined()),
                 python(options.track_running_stats));
}

}  // namespace xgrad::detail

namespace xgrad::nn {

Tensor BatchNorm1d::forward(const Tensor& x) {
  if (x.dim() != 2 && x.dim() != 3)
    detail::fail("BatchNorm1d: the input must be [N, C] or [N, C, L], but is {}", x.shape());
  return normalize(x);
}

Tensor BatchNorm2d::forward(const Tensor& x) {
  if (x.dim() != 4) detail::fail("BatchNorm2d: the input must be [N, C, H, W], but is {}", x.shape());
  return normalize(x);
}

Tensor BatchNorm3d::forward(const Tensor& x) {
  if (x.dim() != 5) detail::fail("BatchNorm3d: the input must be [N, C, D, H, W], but is {}", x.shape());
  return normalize(x);
}

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options)
    : normalized_shape(detail::checked_normalized_shape("LayerNorm", normalized_shape)),
      eps(detail::epsilon("LayerNorm", options.eps)) {
  detail::add_affine(*this, normalized_shape, detail::weight_dtype("LayerNorm", options.dtype),
                     options.elementwise_affine, options.bias);
}

std::string LayerNorm::extra_repr() const {
  return detail::message("{}, eps={}, elementwise_affine={}, bias={}", detail::python(normalized_shape),
                         detail::python(eps), detail::python(weight.defined()), detail::python(bias.defined()));
}

RMSNorm::RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options)
    : normalized_shape(detail::checked_normalized_shape("RMSNorm", normalized_shape)), eps(options.eps) {
  detail::epsilon("RMSNorm", eps.value_or(0));
  const DType dtype = detail::weight_dtype("RMSNorm", options.dtype);
  if (options.elementwise_affine) weight = ones(normalized_shape, {.dtype = dtype});
  detail::ModuleTree::add_member(*this, "weight", weight);
}

std::string RMSNorm::extra_repr() const {
  return detail::message("{}, eps={}, elementwise_affine={}", detail::python(normalized_shape), detail::python(eps),
                         detail::python(weight.defined()));
}

GroupNorm::GroupNorm(std::int64_t num_groups, std::int64_t num_channels, const GroupNormOptions& options)
    : num_groups(detail::at_least("GroupNorm", "num_groups", num_groups, 1)),
      num_channels(detail::at_least("GroupNorm", "num_channels", num_channels, 1)),
      eps(detail::epsilon("GroupNorm", options.eps)) {
  if (num_channels % num_groups != 0) {
    detail::fail("GroupNorm: num_groups ({}) must divide num_channels ({})", num_groups, num_channels);
  }
  detail::add_affine(*this, {num_channels}, detail::weight_dtype("GroupNorm", options.dtype), options.affine,
                     options.bias);
}

std::string GroupNorm::extra_repr() const {
  return detail::message("{}, {}, eps={}, affine={}, bias={}", num_groups, num_channels, detail::python(eps),
                         detail::python(weight.defined()), detail::python(bias.defined()));
}

}  // namespace xgrad::nn
