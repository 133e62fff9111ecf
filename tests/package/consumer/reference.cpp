// Trains one Linear layer with AdamW, and fails unless the weights end within 1e-6 of PyTorch's.

#include <cstdio>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;

int main() {
  xg::manual_seed(42);
  xg::nn::Linear model(3, 2, {.bias = false});
  xg::optim::AdamW opt(model.parameters(), {.lr = 1e-3, .betas = {0.9, 0.999}, .eps = 1e-8, .weight_decay = 0.01});
  for (int i = 0; i < 1000; ++i) {
    opt.zero_grad();
    const xg::Tensor x = xg::rand({3});
    const xg::Tensor y = xg::stack({x[0] + x[1], -x[2]});
    (y - model(x)).pow(2).sum().backward();
    opt.step();
  }

  const xg::Tensor pytorch =
      xg::tensor({{0.864256203, 0.882201016, 0.207573846}, {0.0553457066, -0.521911621, -0.390390068}});
  const auto distance = (model.weight - pytorch).abs().max().item<double>();
  std::printf("xgrad %d.%d ends %g from PyTorch\n", xg::version_major, xg::version_minor, distance);
  return distance <= 1e-6 ? 0 : 1;
}
