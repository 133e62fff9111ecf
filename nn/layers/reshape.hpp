#pragma once

#include <xgrad/nn/module.hpp>

// Layers that leave the elements as they are.

namespace xgrad::nn {

/// Returns its input.
class Identity : public Layer {
 public:
  Tensor forward(const Tensor& x) override { return x; }
};

/// Merges the dimensions from `start_dim` to `end_dim`: by default, all but the batch.
class Flatten : public Layer {
 public:
  explicit Flatten(std::int64_t first = 1, std::int64_t last = -1) : start_dim(first), end_dim(last) {}
  Tensor forward(const Tensor& x) override { return x.flatten(start_dim, end_dim); }
  std::string extra_repr() const override;

  std::int64_t start_dim;
  std::int64_t end_dim;
};

/// Splits one dimension into several.
class Unflatten : public Layer {
 public:
  Unflatten(std::int64_t which, const Shape& sizes) : dim(which), unflattened_size(sizes) {}
  Tensor forward(const Tensor& x) override { return x.unflatten(dim, unflattened_size); }
  std::string extra_repr() const override;

  std::int64_t dim;
  Shape unflattened_size;
};

}  // namespace xgrad::nn
