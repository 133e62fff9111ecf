// The reference test in LibTorch, for the weight table. xgrad's is tests/package/consumer/reference.cpp.

#include <torch/torch.h>

#include <cstdio>

int main() {
  torch::manual_seed(42);
  torch::nn::Linear model(torch::nn::LinearOptions(3, 2).bias(false));
  torch::optim::AdamW opt(model->parameters());
  for (int i = 0; i < 1000; ++i) {
    opt.zero_grad();
    const torch::Tensor x = torch::rand({3});
    const torch::Tensor y = torch::stack({x[0] + x[1], -x[2]});
    (y - model(x)).pow(2).sum().backward();
    opt.step();
  }
  std::printf("%g\n", model->weight[0][0].item<double>());
}
