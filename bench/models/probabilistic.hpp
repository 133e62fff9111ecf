#pragma once

// The models with a normal distribution in them: vae and ppo.

#include "model.hpp"

namespace bench {

struct Vae : Model {
  Tensor images = xg::rand({128, 784});
  nn::Linear& encoder = register_module("encoder", nn::Linear(784, 400));
  nn::Linear& to_mean = register_module("to_mean", nn::Linear(400, 20));
  nn::Linear& to_log_variance = register_module("to_log_variance", nn::Linear(400, 20));
  nn::Sequential& decoder =
      register_module("decoder", nn::Sequential{nn::Linear(20, 400), nn::ReLU(), nn::Linear(400, 784)});

  Tensor loss() override {
    const Tensor hidden = encoder(images).relu();
    const Tensor mean = to_mean(hidden);
    const Tensor log_variance = to_log_variance(hidden);
    const Tensor code = mean + (0.5 * log_variance).exp() * xg::randn_like(mean);
    const Tensor error = nn::binary_cross_entropy_with_logits(decoder(code), images, {.reduction = "sum"});
    const Tensor divergence = -0.5 * (1 + log_variance - mean.pow(2) - log_variance.exp()).sum();
    return (error + divergence) / 128;
  }
};

struct Ppo : Model {
  static nn::Sequential mlp(std::int64_t outputs) {
    return {nn::Linear(17, 64), nn::Tanh(), nn::Linear(64, 64), nn::Tanh(), nn::Linear(64, outputs)};
  }

  Tensor observations = xg::randn({64, 17});
  Tensor actions = xg::randn({64, 6});
  Tensor advantages = xg::randn({64});
  Tensor returns = xg::randn({64});
  Tensor old_log_prob = xg::distributions::Normal(0.0, 1.0).log_prob(actions).sum(-1);
  nn::Sequential& actor = register_module("actor", mlp(6));
  nn::Sequential& critic = register_module("critic", mlp(1));
  Tensor& log_std = register_parameter("log_std", xg::zeros({6}));

  Tensor loss() override {
    const xg::distributions::Normal policy(actor(observations), log_std.exp());
    const Tensor ratio = (policy.log_prob(actions).sum(-1) - old_log_prob).exp();
    const Tensor gain = (ratio * advantages).minimum(ratio.clamp(0.8, 1.2) * advantages).mean();
    const Tensor value_error = nn::mse_loss(critic(observations).squeeze(-1), returns);
    return 0.5 * value_error - gain - 0.01 * policy.entropy().sum(-1).mean();
  }
};

}  // namespace bench
