// Fits a matrix by a product of two thin ones, with a compiled step and SOAP. It fails unless the error is the least
// possible, which is the sum of the squares of the singular values that are left out.

#include <cstdio>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;

int main() {
  xg::manual_seed(0);
  const xg::Tensor target = xg::randn({8, 6});
  const xg::Tensor left = xg::randn({8, 2}, {.requires_grad = true});
  const xg::Tensor right = xg::randn({2, 6}, {.requires_grad = true});
  xg::optim::SOAP opt({left, right}, {.lr = 0.1, .weight_decay = 0});
  xg::schedule::Scheduler scheduler(opt, xg::schedule::CosineAnnealingLR{.T_max = 500});
  const auto step = xg::compile([&] {
    xg::Tensor error = (left.mm(right) - target).square().sum();
    error.backward();
    return error;
  });

  double error = 0;
  for (int i = 0; i < 500; ++i) {
    opt.zero_grad();
    error = step().item<double>();
    opt.step();
    scheduler.step();
  }
  const auto least = xg::linalg::svdvals(target).narrow(0, 2, 4).square().sum().item<double>();
  std::printf("the error is %g, and the least possible %g\n", error, least);
  return error < 1.001 * least && step.replays() == 499 ? 0 : 1;
}
