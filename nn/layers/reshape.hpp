#pragma once

#include <xgrad/nn/functional/patches.hpp>
#include <xgrad/nn/module.hpp>

// Layers that move elements and leave their values as they are, but for the sums of `Fold`.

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

/// `pixel_shuffle` as a layer.
class PixelShuffle : public Layer {
 public:
  explicit PixelShuffle(std::int64_t factor) : upscale_factor(factor) {}
  Tensor forward(const Tensor& x) override { return pixel_shuffle(x, upscale_factor); }
  std::string extra_repr() const override;

  std::int64_t upscale_factor;
};

/// `pixel_unshuffle` as a layer.
class PixelUnshuffle : public Layer {
 public:
  explicit PixelUnshuffle(std::int64_t factor) : downscale_factor(factor) {}
  Tensor forward(const Tensor& x) override { return pixel_unshuffle(x, downscale_factor); }
  std::string extra_repr() const override;

  std::int64_t downscale_factor;
};

/// `unfold` as a layer.
class Unfold : public Layer {
 public:
  explicit Unfold(Size2 kernel, const FoldOptions& settings = {}) : kernel_size(kernel), options(settings) {}
  Tensor forward(const Tensor& x) override { return unfold(x, kernel_size, options); }

  Size2 kernel_size;
  FoldOptions options;
};

/// `fold` as a layer.
class Fold : public Layer {
 public:
  Fold(Size2 output, Size2 kernel, const FoldOptions& settings = {})
      : output_size(output), kernel_size(kernel), options(settings) {}
  Tensor forward(const Tensor& x) override { return fold(x, output_size, kernel_size, options); }

  Size2 output_size;
  Size2 kernel_size;
  FoldOptions options;
};

}  // namespace xgrad::nn
