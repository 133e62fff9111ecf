// Batch norm and group norm of [N, C, ...]: a set of planes shares its statistics, and each channel has its own weight.

#include <cmath>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/autograd/internal/second_pass.hpp>
#include <xgrad/nn/functional/norm.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

/// The inputs are the tensor, the weight and the bias.
struct ChannelNorm : NormOptions {
  /// [sets, 2]: the mean and the variance. It is the caller's own, and nothing writes it afterwards.
  Tensor statistics;

  FusedResult forward(TensorList in) const {
    Tensor y = make_tensor(in[0].shape(), in[0].dtype());
    kernels::channel_norm(array(y), array(statistics), array(in[0]), array(in[1]), array(in[2]), *this);
    return {std::move(y)};
  }

  void backward(Backward& pass) const {
    Tensor d_x = reusable_gradient(pass);
    const Tensor shares = make_tensor(Shape{2, d_x.size(0), d_x.size(1)}, d_x.dtype());
    kernels::channel_norm_backward(array(d_x), array(shares), array(pass.grad()), array(pass.saved(0)),
                                   array(pass.saved(1)), array(statistics), *this);
    pass.give(0, std::move(d_x));
    for (const int input : {1, 2}) pass.give(input, shares[input - 1]);
  }

  Tensor composite(TensorList in) const {
    const SplitShape sizes(in[0].shape(), 1);
    const Shape planes{sizes.outer, sizes.length, sizes.inner};
    const Dims dims = groups == 0 ? Dims{0, 2} : Dims{2};
    Tensor x = in[0].reshape(groups == 0 ? planes : Shape{sizes.outer, groups, -1});
    x = x - (measures ? x.mean(dims, true) : statistics.narrow(1, 0, 1));
    x = x * rsqrt((measures ? x.square().mean(dims, true) : statistics.narrow(1, 1, 1)) + eps);
    return (x.reshape(planes) * in[1].unsqueeze(1) + in[2].unsqueeze(1)).reshape(in[0].shape());
  }
};

void check_channel_input(const char* op, const Tensor& x, double eps) {
  common_floating_dtype(op, x);
  if (x.dim() < 2) fail("{}: the input has shape {}, not [N, C, ...]", op, x.shape());
  if (!(eps >= 0)) fail("{}: eps {} is out of range [0, inf)", op, eps);
}

/// One number for each channel of `x`, in the dtype of the kernels.
Tensor per_channel(const char* op, const char* name, const Tensor& given, const Tensor& x, int otherwise) {
  const DType wide = compute_type(x.dtype());
  if (!given.defined()) return full({x.size(1)}, otherwise, {.dtype = wide});
  if (given.shape() != Shape{x.size(1)}) {
    fail("{}: the input {} has {} channels, but {} has shape {}", op, x.shape(), x.size(1), name, given.shape());
  }
  if (given.dtype() != wide) common_floating_dtype(op, x, {given});
  return given.to(wide);
}

Tensor run_channel_norm(const char* op, const Tensor& x, std::int64_t groups, const NormFuncOptions& options,
                        bool measures, const Tensor& statistics) {
  const Tensor weight = per_channel(op, "the weight", options.weight, x, 1);
  const Tensor bias = per_channel(op, "the bias", options.bias, x, 0);
  if (x.numel() == 0) return (x.transpose(1, -1) * weight + bias).transpose(1, -1).to(x.dtype());
  if (groups == 0 && SplitShape(x.shape(), 1).inner < 16 && x.size(0) > 1) {
    // Tiny planes would leave the kernels' lanes empty, so the batch joins them.
    const Tensor joined = x.transpose(0, 1).reshape({1, x.size(1), -1});
    return run_channel_norm(op, joined, 0, options, measures, statistics)
        .view(x.transpose(0, 1).shape())
        .transpose(0, 1)
        .contiguous();
  }
  return fused(op, ChannelNorm{{.eps = options.eps, .groups = groups, .measures = measures}, statistics},
               {x, weight, bias});
}

struct RunningStatistics {
  const Tensor& mean;
  const Tensor& var;
  double momentum;
};

/// Batch norm, or with a group for each channel instance norm. If it `measures`, it updates the running statistics.
Tensor normalize_channels(const char* op, const Tensor& x, std::int64_t groups, const NormFuncOptions& options,
                          bool measures, RunningStatistics running) {
  if (running.mean.defined() != running.var.defined() || (!measures && !running.mean.defined())) {
    fail("{}: running_mean and running_var are both needed, though in training both may be left out", op);
  }
  if (is_tracked(running.mean) || is_tracked(running.var)) fail("{}: running statistics cannot require gradients", op);
  const bool updates = measures && running.mean.defined() && x.numel() > 0 && !SecondPass::is_running();
  const std::int64_t count = (groups == 0 ? x.size(0) : 1) * SplitShape(x.shape(), 1).inner;
  if (measures && count == 1) {
    fail("{}: training needs more than 1 value for each channel, but the input has shape {}", op, x.shape());
  }
  if (updates) {
    if (!(running.momentum >= 0 && running.momentum <= 1))
      fail("{}: momentum {} is out of range [0, 1]", op, running.momentum);
    check_writable(op, array(running.mean));
    check_writable(op, array(running.var));
  }
  Tensor statistics = stack(
      {per_channel(op, "running_mean", running.mean, x, 0), per_channel(op, "running_var", running.var, x, 1)}, 1);
  if (groups > 0) statistics = make_tensor(Shape{x.size(0), groups, 2}, statistics.dtype());
  Tensor y = run_channel_norm(op, x, groups, options, measures, statistics);
  if (updates) {
    const NoGradGuard no_grad;
    if (groups > 0) statistics = statistics.mean(0);
    const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
    running.mean.lerp_(statistics.select(1, 0), running.momentum);
    running.var.lerp_(statistics.select(1, 1) * unbiased, running.momentum);
  }
  return y;
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options) {
  const OpScope scope("batch_norm");
  check_channel_input("batch_norm", x, options.eps);
  return normalize_channels("batch_norm", x, 0, {options.weight, options.bias, options.eps}, options.training,
                            {running_mean, running_var, options.momentum});
}

Tensor instance_norm(const Tensor& x, const InstanceNormFuncOptions& options) {
  const OpScope scope("instance_norm");
  check_channel_input("instance_norm", x, options.eps);
  return normalize_channels("instance_norm", x, options.use_input_stats ? x.size(1) : 0,
                            {options.weight, options.bias, options.eps}, options.use_input_stats,
                            {options.running_mean, options.running_var, options.momentum});
}

Tensor group_norm(const Tensor& x, std::int64_t num_groups, const NormFuncOptions& options) {
  const OpScope scope("group_norm");
  check_channel_input("group_norm", x, options.eps);
  if (num_groups < 1 || x.size(1) % num_groups != 0) {
    fail("group_norm: the {} channels of shape {} cannot be divided into {} groups", x.size(1), x.shape(), num_groups);
  }
  const Tensor statistics = make_tensor(Shape{x.size(0), num_groups, 2}, compute_type(x.dtype()));
  return run_channel_norm("group_norm", x, num_groups, options, true, statistics);
}

}  // namespace xgrad::nn
