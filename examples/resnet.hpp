#pragma once

// ResNet-18 (He et al., 2015), after torchvision's resnet.py. The members' names give the keys of its weights.

#include <xgrad/xgrad.hpp>

namespace resnet {

namespace xg = xgrad;
namespace nn = xg::nn;
using xg::Tensor;

inline nn::Conv2d conv(std::int64_t in, std::int64_t out, std::int64_t kernel, std::int64_t stride) {
  return {in, out, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}};
}

struct BasicBlock : nn::Layer {
  BasicBlock(std::int64_t in, std::int64_t out, std::int64_t stride, nn::Sequential shortcut = {})
      : conv1(register_module("conv1", conv(in, out, 3, stride))),
        bn1(register_module("bn1", nn::BatchNorm2d(out))),
        conv2(register_module("conv2", conv(out, out, 3, 1))),
        bn2(register_module("bn2", nn::BatchNorm2d(out))),
        downsample(register_module("downsample", std::move(shortcut))) {}

  Tensor forward(const Tensor& x) override {
    const Tensor y = bn2(conv2(xg::relu(bn1(conv1(x)))));
    return xg::relu(y + downsample(x));
  }

  nn::Conv2d& conv1;
  nn::BatchNorm2d& bn1;
  nn::Conv2d& conv2;
  nn::BatchNorm2d& bn2;
  /// Where the shape stays it is empty, and so passes its input on.
  nn::Sequential& downsample;
};

inline nn::Sequential stage(std::int64_t in, std::int64_t out, std::int64_t stride) {
  nn::Sequential shortcut;
  if (stride != 1 || in != out) shortcut = nn::Sequential{conv(in, out, 1, stride), nn::BatchNorm2d(out)};
  return {BasicBlock(in, out, stride, std::move(shortcut)), BasicBlock(out, out, 1)};
}

struct ResNet18 : nn::Layer {
  nn::Conv2d& conv1 = register_module("conv1", conv(3, 64, 7, 2));
  nn::BatchNorm2d& bn1 = register_module("bn1", nn::BatchNorm2d(64));
  nn::MaxPool2d& maxpool = register_module("maxpool", nn::MaxPool2d(3, {.stride = 2, .padding = 1}));
  nn::Sequential& layer1 = register_module("layer1", stage(64, 64, 1));
  nn::Sequential& layer2 = register_module("layer2", stage(64, 128, 2));
  nn::Sequential& layer3 = register_module("layer3", stage(128, 256, 2));
  nn::Sequential& layer4 = register_module("layer4", stage(256, 512, 2));
  nn::AdaptiveAvgPool2d& avgpool = register_module("avgpool", nn::AdaptiveAvgPool2d(1));
  nn::Linear& fc = register_module("fc", nn::Linear(512, 1000));

  Tensor forward(const Tensor& x) override {
    const Tensor stem = maxpool(xg::relu(bn1(conv1(x))));
    return fc(avgpool(layer4(layer3(layer2(layer1(stem))))).flatten(1));
  }

  /// A batch norm that is frozen keeps its running statistics too.
  void train(bool mode = true) override {
    nn::Layer::train(mode);
    apply([](nn::Module& module) {
      auto* const norm = dynamic_cast<nn::BatchNorm2d*>(&module);
      if (norm != nullptr && !norm->weight.requires_grad()) norm->eval();
    });
  }
};

}  // namespace resnet
