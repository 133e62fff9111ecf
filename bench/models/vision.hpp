#pragma once

// The convolutional models: resnet and mobilenet.

#include "model.hpp"

namespace bench {

inline nn::Sequential conv_norm(std::int64_t in, std::int64_t out, std::int64_t kernel, std::int64_t stride = 1,
                                std::int64_t groups = 1) {
  return {nn::Conv2d(in, out, kernel, {.stride = stride, .padding = kernel / 2, .groups = groups, .bias = false}),
          nn::BatchNorm2d(out)};
}

struct ResidualBlock : nn::Layer {
  nn::Sequential& first;
  nn::Sequential& second;
  nn::Sequential& shortcut;

  ResidualBlock(std::int64_t in, std::int64_t out, std::int64_t stride)
      : first(register_module("first", conv_norm(in, out, 3, stride))),
        second(register_module("second", conv_norm(out, out, 3))),
        shortcut(register_module("shortcut", stride == 1 ? nn::Sequential() : conv_norm(in, out, 1, stride))) {}

  Tensor forward(const Tensor& x) override { return (second(first(x).relu()) + shortcut(x)).relu(); }
};

struct ResNet : Model {
  Tensor images = xg::randn({32, 3, 32, 32});
  Tensor labels = xg::randint(10, {32});
  nn::Sequential& stem = register_module("stem", conv_norm(3, 16, 3));
  nn::Sequential& blocks =
      register_module("blocks", nn::Sequential{ResidualBlock(16, 16, 1), ResidualBlock(16, 32, 2),
                                               ResidualBlock(32, 64, 2), ResidualBlock(64, 128, 2)});
  nn::Linear& head = register_module("head", nn::Linear(128, 10));

  Tensor loss() override { return nn::cross_entropy(head(blocks(stem(images).relu()).mean({2, 3})), labels); }
};

struct InvertedBlock : nn::Layer {
  nn::Sequential& expand;
  nn::Sequential& depthwise;
  nn::Sequential& project;

  InvertedBlock(std::int64_t in, std::int64_t out, std::int64_t stride)
      : expand(register_module("expand", conv_norm(in, 4 * in, 1))),
        depthwise(register_module("depthwise", conv_norm(4 * in, 4 * in, 3, stride, 4 * in))),
        project(register_module("project", conv_norm(4 * in, out, 1))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor y = project(depthwise(expand(x).clamp(0, 6)).clamp(0, 6));
    return y.shape() == x.shape() ? x + y : y;
  }
};

struct MobileNet : Model {
  Tensor images = xg::randn({32, 3, 32, 32});
  Tensor labels = xg::randint(10, {32});
  nn::Sequential& stem = register_module("stem", conv_norm(3, 24, 3, 2));
  nn::Sequential& blocks =
      register_module("blocks", nn::Sequential{InvertedBlock(24, 24, 1), InvertedBlock(24, 24, 1),
                                               InvertedBlock(24, 48, 2), InvertedBlock(48, 48, 1)});
  nn::Linear& head = register_module("head", nn::Linear(48, 10));

  Tensor loss() override { return nn::cross_entropy(head(blocks(stem(images).clamp(0, 6)).mean({2, 3})), labels); }
};

}  // namespace bench
