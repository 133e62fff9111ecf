// Batch norm and group norm of [N, C, ...]: a set of planes shares its statistics, and each channel has its own weight.

#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/nn/functional/norm.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/norm.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

struct ChannelNorm {
  Around sizes;
  /// 0 for batch norm, whose sets are the channels.
  std::int64_t groups;
  double eps;
  /// The statistics are those of the input, and not given.
  bool measures;

  std::int64_t sets() const { return groups == 0 ? sizes.length : sizes.outer * groups; }
  std::int64_t members() const { return groups == 0 ? sizes.outer : sizes.length / groups; }
  double set_size() const { return static_cast<double>(members() * sizes.inner); }

  template <class Body>
  void for_sets(const Body& body) const {
    parallel_for(sets(), grain_for(2 * members() * sizes.inner), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t set = begin; set < end; ++set) body(set);
    });
  }

  /// Calls `body(plane, offset, channel)` for the planes of a set.
  template <class Body>
  void for_planes(std::int64_t set, const Body& body) const {
    for (std::int64_t i = 0, count = members(); i < count; ++i) {
      const std::int64_t plane = groups == 0 ? i * sizes.length + set : set * count + i;
      body(plane, plane * sizes.inner, groups == 0 ? set : plane % sizes.length);
    }
  }

  /// `statistics` is [sets, 2]: the mean and the variance. They are written if it measures, and else read.
  template <class T>
  void forward(T* y, T* statistics, const T* x, const T* weight, const T* bias) const {
    const NormKernels<T>& kernels = norm_kernels.of<T>();
    for_sets([&](std::int64_t set) {
      T& mean = statistics[2 * set];
      T& variance = statistics[2 * set + 1];
      if (measures) {
        double total = 0;
        for_planes(set, [&](auto, auto at, auto) { total += kernels.sum(x + at, 0, sizes.inner); });
        mean = static_cast<T>(total / set_size());
        total = 0;
        for_planes(set,
                   [&](auto, auto at, auto) { total += kernels.sum_products(nullptr, x + at, mean, sizes.inner); });
        variance = static_cast<T>(total / set_size());
      }
      const auto scale = static_cast<T>(1 / std::sqrt(variance + eps));
      for_planes(set, [&](auto, auto at, auto c) {
        kernels.affine(y + at, x + at, {mean, scale * weight[c]}, bias[c], nullptr, 0, sizes.inner);
      });
    });
  }

  /// Writes the input's gradient, and each plane's share of those of the weight and the bias.
  template <class T>
  void backward(T* out, T* d_weight, T* d_bias, const T* g, const T* statistics, const T* x, const T* weight) const {
    const NormKernels<T>& kernels = norm_kernels.of<T>();
    for_sets([&](std::int64_t set) {
      const T mean = statistics[2 * set];
      const double scale = 1 / std::sqrt(statistics[2 * set + 1] + eps);
      double level = 0;
      double slope = 0;
      for_planes(set, [&](auto plane, auto at, auto c) {
        d_bias[plane] = kernels.sum(g + at, 0, sizes.inner);
        d_weight[plane] = static_cast<T>(kernels.sum_products(g + at, x + at, mean, sizes.inner) * scale);
        level += weight[c] * d_bias[plane];
        slope += weight[c] * d_weight[plane];
      });
      const auto x_scale = static_cast<T>(measures ? -slope * scale * scale / set_size() : 0);
      const auto offset = static_cast<T>(measures ? -level * scale / set_size() : 0);
      for_planes(set, [&](auto, auto at, auto c) {
        kernels.affine(out + at, x + at, {mean, x_scale}, offset, g + at, static_cast<T>(scale * weight[c]),
                       sizes.inner);
      });
    });
  }

  /// The inputs are the tensor, the weight and the bias.
  Tensor composite(const std::vector<Tensor>& in, const Tensor& statistics) const {
    const Shape planes{sizes.outer, sizes.length, sizes.inner};
    const Dims dims = groups == 0 ? Dims{0, 2} : Dims{2};
    Tensor x = in[0].reshape(groups == 0 ? planes : Shape{sizes.outer, groups, -1});
    x = x - (measures ? x.mean(dims, true) : statistics.narrow(1, 0, 1));
    x = x * rsqrt((measures ? x.square().mean(dims, true) : statistics.narrow(1, 1, 1)) + eps);
    return (x.reshape(planes) * in[1].unsqueeze(1) + in[2].unsqueeze(1)).reshape(in[0].shape());
  }
};

template <class T>
Tensor normalise_channels(const char* op, const ChannelNorm& norm, const Tensor& x, const Tensor& weight,
                          const Tensor& bias, const Tensor& statistics) {
  const auto data = [](const Tensor& tensor) { return array(tensor).as<T>(); };
  Tensor y = make_tensor(x.shape(), x.dtype());
  norm.forward(data(y), data(statistics), data(x), data(weight), data(bias));
  record(op, y, {x, weight, bias}, {x, weight, bias, statistics}, [=](Backward& pass) {
    const Tensor kept = pass.saved(3);
    if (is_grad_enabled()) return backward_through(pass, 3, [&](const auto& in) { return norm.composite(in, kept); });
    Tensor result = reusable_gradient(pass);
    const Tensor shares = make_tensor(Shape{2, norm.sizes.outer, norm.sizes.length}, result.dtype());
    norm.backward(data(result), data(shares[0]), data(shares[1]), data(pass.grad().contiguous()), data(kept),
                  data(pass.saved(0)), data(pass.saved(1)));
    pass.give(0, std::move(result));
    for (const int input : {1, 2}) pass.give(input, shares[input - 1]);
  });
  return y;
}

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
  return given.to(wide).contiguous();
}

Tensor run_channel_norm(const char* op, const Tensor& x, std::int64_t groups, const NormFuncOptions& options,
                        bool measures, const Tensor& statistics) {
  const Tensor weight = per_channel(op, "the weight", options.weight, x, 1);
  const Tensor bias = per_channel(op, "the bias", options.bias, x, 0);
  if (x.numel() == 0) return (x.transpose(1, -1) * weight + bias).transpose(1, -1).to(x.dtype());
  const ChannelNorm norm{{x.shape(), 1}, groups, options.eps, measures};
  if (groups == 0 && norm.sizes.inner < 16 && norm.sizes.outer > 1) {
    // Tiny planes would leave the kernels' lanes empty, so the batch joins them.
    const Tensor joined = x.transpose(0, 1).reshape({1, x.size(1), -1});
    return run_channel_norm(op, joined, 0, options, measures, statistics)
        .view(x.transpose(0, 1).shape())
        .transpose(0, 1)
        .contiguous();
  }
  return visit_real(x.dtype(), [&]<class T>() {
    return normalise_channels<T>(op, norm, x.to(dtype_of<T>).contiguous(), weight, bias, statistics).to(x.dtype());
  });
}

}  // namespace

Tensor batch_norm(const Tensor& x, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options) {
  const OpScope scope("batch_norm");
  constexpr const char* op = "batch_norm";
  check_channel_input(op, x, options.eps);
  if (running_mean.defined() != running_var.defined() || (!options.training && !running_mean.defined())) {
    fail("batch_norm: running_mean and running_var are both needed, though in training both may be left out");
  }
  if (is_tracked(running_mean) || is_tracked(running_var))
    fail("batch_norm: running statistics cannot require gradients");
  const bool updates = options.training && running_mean.defined() && x.numel() > 0;
  const std::int64_t count = x.size(0) * Around(x.shape(), 1).inner;
  if (options.training && count == 1) {
    fail("batch_norm: training needs more than 1 value for each channel, but the input has shape {}", x.shape());
  }
  if (updates) {
    if (!(options.momentum >= 0 && options.momentum <= 1))
      fail("batch_norm: momentum {} is out of range [0, 1]", options.momentum);
    check_writable(op, array(running_mean));
    check_writable(op, array(running_var));
  }
  const Tensor statistics = stack(
      {per_channel(op, "running_mean", running_mean, x, 0), per_channel(op, "running_var", running_var, x, 1)}, 1);
  Tensor y = run_channel_norm(op, x, 0, {options.weight, options.bias, options.eps}, options.training, statistics);
  if (updates) {
    const NoGradGuard no_grad;
    const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
    running_mean.lerp_(statistics.select(1, 0), options.momentum);
    running_var.lerp_(statistics.select(1, 1) * unbiased, options.momentum);
  }
  return y;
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
