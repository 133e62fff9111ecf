#pragma once

#include <xgrad/nn/functional/pool.hpp>
#include <xgrad/nn/module.hpp>

// Each layer calls the function of the same name.

namespace xgrad::detail {

template <class Size, class Options, Tensor (*Function)(const Tensor&, Size, const Options&)>
class Pool : public nn::Layer {
 public:
  explicit Pool(Size kernel, const Options& settings = {}) : kernel_size(kernel), options(settings) {}
  Tensor forward(const Tensor& x) override { return Function(x, kernel_size, options); }
  std::string extra_repr() const override;

  Size kernel_size;
  Options options;
};

template <class Size, Tensor (*Function)(const Tensor&, Size)>
class AdaptivePool : public nn::Layer {
 public:
  explicit AdaptivePool(Size size) : output_size(size) {}
  Tensor forward(const Tensor& x) override { return Function(x, output_size); }
  std::string extra_repr() const override;

  Size output_size;
};

}  // namespace xgrad::detail

namespace xgrad::nn {

/// `MaxPool1d(kernel_size, options)`
class MaxPool1d : public detail::Pool<std::int64_t, MaxPoolOptions<std::int64_t>, max_pool1d> {
  using Pool::Pool;
};

/// `MaxPool2d(kernel_size, options)`
class MaxPool2d : public detail::Pool<Size2, MaxPoolOptions<Size2>, max_pool2d> {
  using Pool::Pool;
};

/// `MaxPool3d(kernel_size, options)`
class MaxPool3d : public detail::Pool<Size3, MaxPoolOptions<Size3>, max_pool3d> {
  using Pool::Pool;
};

/// `AvgPool1d(kernel_size, options)`
class AvgPool1d : public detail::Pool<std::int64_t, AvgPoolOptions<std::int64_t>, avg_pool1d> {
  using Pool::Pool;
};

/// `AvgPool2d(kernel_size, options)`
class AvgPool2d : public detail::Pool<Size2, AvgPoolOptions<Size2>, avg_pool2d> {
  using Pool::Pool;
};

/// `AvgPool3d(kernel_size, options)`
class AvgPool3d : public detail::Pool<Size3, AvgPoolOptions<Size3>, avg_pool3d> {
  using Pool::Pool;
};

/// `AdaptiveAvgPool1d(output_size)`
class AdaptiveAvgPool1d : public detail::AdaptivePool<std::int64_t, adaptive_avg_pool1d> {
  using AdaptivePool::AdaptivePool;
};

/// `AdaptiveAvgPool2d(output_size)`
class AdaptiveAvgPool2d : public detail::AdaptivePool<Size2, adaptive_avg_pool2d> {
  using AdaptivePool::AdaptivePool;
};

/// `AdaptiveAvgPool3d(output_size)`
class AdaptiveAvgPool3d : public detail::AdaptivePool<Size3, adaptive_avg_pool3d> {
  using AdaptivePool::AdaptivePool;
};

/// `AdaptiveMaxPool1d(output_size)`
class AdaptiveMaxPool1d : public detail::AdaptivePool<std::int64_t, adaptive_max_pool1d> {
  using AdaptivePool::AdaptivePool;
};

/// `AdaptiveMaxPool2d(output_size)`
class AdaptiveMaxPool2d : public detail::AdaptivePool<Size2, adaptive_max_pool2d> {
  using AdaptivePool::AdaptivePool;
};

/// `AdaptiveMaxPool3d(output_size)`
class AdaptiveMaxPool3d : public detail::AdaptivePool<Size3, adaptive_max_pool3d> {
  using AdaptivePool::AdaptivePool;
};

}  // namespace xgrad::nn
