#pragma once

#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::nn {

/// The keyword arguments of `Linear`.
struct LinearOptions {
  bool bias = true;
  std::optional<DType> dtype{};
};

/// `linear` with its own weights, which start uniform within `1 / sqrt(in_features)` of 0.
class Linear : public Layer {
 public:
  Linear(std::int64_t in_features, std::int64_t out_features, const LinearOptions& options = {});
  Tensor forward(const Tensor& x) override { return linear(x, weight, bias); }
  std::string extra_repr() const override;

  std::int64_t in_features;
  std::int64_t out_features;
  /// [out_features, in_features]
  Tensor weight;
  /// [out_features], or undefined
  Tensor bias;
};

}  // namespace xgrad::nn
