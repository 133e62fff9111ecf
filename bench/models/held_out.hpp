#pragma once

// Models that were written after the library had been tuned. They show what a new model can expect.

#include "model.hpp"

namespace bench {

/// Gated causal convolutions with growing dilations, which predict a class at each step.
struct WaveNet : Model {
  Tensor signal = xg::randn({8, 32, 512});
  Tensor labels = xg::randint(16, {8, 512});
  nn::ModuleList<nn::Conv1d>& layers = register_module("layers", nn::ModuleList<nn::Conv1d>());

  WaveNet() {
    for (const int dilation : {1, 2, 4, 8}) {
      layers.push_back(nn::Conv1d(32, 64, 2, {.dilation = dilation}));
      layers.push_back(nn::Conv1d(32, 32, 1));
    }
    layers.push_back(nn::Conv1d(32, 16, 1));
  }

  Tensor loss() override {
    Tensor x = signal;
    for (int i = 0; i < 4; ++i) {
      const auto halves = layers[2 * i](xg::pad(x, {1 << i, 0})).chunk(2, 1);
      x = x + layers[2 * i + 1](halves[0].tanh() * halves[1].sigmoid());
    }
    return nn::cross_entropy(layers[8](x.relu()), labels);
  }
};

struct MixerBlock : nn::Layer {
  nn::LayerNorm& norm1 = register_module("norm1", nn::LayerNorm({96}));
  nn::Sequential& across =
      register_module("across", nn::Sequential{nn::Linear(49, 64), nn::GELU(), nn::Linear(64, 49)});
  nn::LayerNorm& norm2 = register_module("norm2", nn::LayerNorm({96}));
  nn::Sequential& within =
      register_module("within", nn::Sequential{nn::Linear(96, 192), nn::GELU(), nn::Linear(192, 96)});

  Tensor forward(const Tensor& x) override {
    const Tensor y = x + across(norm1(x).transpose(1, 2)).transpose(1, 2);
    return y + within(norm2(y));
  }
};

/// An MLP-Mixer on 49 patches.
struct Mixer : Model {
  Tensor patches = xg::randn({32, 49, 16});
  Tensor labels = xg::randint(10, {32});
  nn::Linear& embed = register_module("embed", nn::Linear(16, 96));
  nn::Sequential& blocks = register_module("blocks", nn::Sequential{MixerBlock(), MixerBlock()});
  nn::Linear& head = register_module("head", nn::Linear(96, 10));

  Tensor loss() override { return nn::cross_entropy(head(blocks(embed(patches)).mean(1)), labels); }
};

/// The negative log-likelihood of points under six affine coupling layers.
struct Flow : Model {
  Tensor points = xg::randn({1024, 6});
  nn::ModuleList<>& couplings = register_module("couplings", nn::ModuleList<>());

  Flow() {
    for (int i = 0; i < 6; ++i) couplings.push_back(nn::Sequential{nn::Linear(3, 48), nn::SiLU(), nn::Linear(48, 6)});
  }

  Tensor loss() override {
    Tensor x = points;
    Tensor log_volume = xg::zeros({1024});
    for (nn::Layer& coupling : couplings) {
      const auto halves = x.chunk(2, 1);
      const auto terms = coupling(halves[0]).chunk(2, 1);
      const Tensor log_scale = terms[0].tanh();
      x = xg::cat({halves[1] * log_scale.exp() + terms[1], halves[0]}, 1);
      log_volume = log_volume + log_scale.sum(1);
    }
    return (0.5 * x.square().sum(1) - log_volume).mean();
  }
};

/// A U-Net of three levels, which gives each pixel a class.
struct UNet : Model {
  Tensor images = xg::randn({8, 3, 48, 48});
  Tensor labels = xg::randint(4, {8, 48, 48});
  nn::ModuleList<>& levels = register_module("levels", nn::ModuleList<>());

  UNet() {
    for (const auto& [inputs, outputs] : {std::pair{3, 16}, {16, 32}, {32, 64}, {96, 32}, {48, 16}}) {
      levels.push_back(
          nn::Sequential{nn::Conv2d(inputs, outputs, 3, {.padding = 1}), nn::GroupNorm(4, outputs), nn::SiLU()});
    }
    levels.push_back(nn::Conv2d(16, 4, 1));
  }

  Tensor loss() override {
    const auto joined = [](const Tensor& coarse, const Tensor& fine) {
      return xg::cat({nn::interpolate(coarse, {.scale_factor = 2}), fine}, 1);
    };
    const Tensor top = levels[0](images);
    const Tensor middle = levels[1](nn::avg_pool2d(top, 2));
    const Tensor bottom = levels[2](nn::avg_pool2d(middle, 2));
    return nn::cross_entropy(levels[5](levels[4](joined(levels[3](joined(bottom, middle)), top))), labels);
  }
};

}  // namespace bench
