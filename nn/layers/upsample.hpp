#pragma once

#include <xgrad/nn/functional/interpolate.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::nn {

/// `interpolate` as a layer: `nn::Upsample({.scale_factor = 2})`.
class Upsample : public Layer {
 public:
  explicit Upsample(InterpolateOptions settings);
  Tensor forward(const Tensor& x) override { return interpolate(x, options); }
  std::string extra_repr() const override;

  InterpolateOptions options;
};

}  // namespace xgrad::nn
