// Fits a linear map with AdamW, as the first assignment of Stanford's CS336 does. From the seed alone it reaches
// PyTorch's weights, and with two options those that the course expects.

#include <iostream>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;

xg::Tensor fit(const xg::optim::AdamWOptions& options) {
  xg::manual_seed(42);
  xg::nn::Linear model(3, 2, {.bias = false});
  xg::optim::AdamW opt(model.parameters(), options);
  for (int i = 0; i < 1000; ++i) {
    opt.zero_grad();
    const xg::Tensor x = xg::rand({3});
    const xg::Tensor y = xg::stack({x[0] + x[1], -x[2]});
    (y - model(x)).pow(2).sum().backward();
    opt.step();
  }
  return model.weight.detach();
}

int main() {
  const xg::Tensor pytorch =
      xg::tensor({{0.864256203, 0.882201016, 0.207573846}, {0.0553457066, -0.521911621, -0.390390068}});
  const xg::Tensor course =
      xg::tensor({{0.864259839, 0.882203758, 0.207571}, {0.0553511828, -0.521915555, -0.390389055}});

  const xg::Tensor usual = fit({.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0.01});
  const xg::Tensor variant = fit({.lr = 1e-3, .weight_decay = 0.01, .eps_hat = true, .decay_after_step = true});

  std::cout << usual << '\n'
            << "distance to PyTorch's result: " << (usual - pytorch).abs().max().item<float>() << '\n'
            << "distance to the course's, with eps_hat and decay_after_step: "
            << (variant - course).abs().max().item<float>() << '\n';
}
