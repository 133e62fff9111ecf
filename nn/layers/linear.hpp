#pragma once

#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/module.hpp>

namespace xgrad::nn {
class Dropout;
class Linear;
}  // namespace xgrad::nn

namespace xgrad::detail {

/// The low-rank adapter that `add_lora` gives a `Linear`. Its layers are children of that one.
struct Adapter {
  /// `y`, the layer's own result for `x`, plus the adapter's.
  Tensor add_to(const Tensor& y, const Tensor& x) const;

  nn::Dropout* dropout = nullptr;
  nn::Linear* a = nullptr;
  nn::Linear* b = nullptr;
  double alpha = 0;
  bool is_rank_stabilised = false;
};
struct AdapterAccess;

}  // namespace xgrad::detail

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
  Tensor forward(const Tensor& x) override {
    return adapter_ ? adapter_->add_to(linear(x, weight, bias), x) : linear(x, weight, bias);
  }
  std::string extra_repr() const override;

  std::int64_t in_features;
  std::int64_t out_features;
  /// [out_features, in_features]
  Tensor weight;
  /// [out_features], or undefined
  Tensor bias;

 private:
  friend struct detail::AdapterAccess;
  std::unique_ptr<detail::Adapter> adapter_;
};

}  // namespace xgrad::nn
