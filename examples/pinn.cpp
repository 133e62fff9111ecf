// A physics-informed network. It learns the motion of a damped oscillator from the differential equation alone,
//   u'' + 2 damping u' + frequency^2 u = 0,   u(0) = 1,   u'(0) = 0,
// first with Adam and then with LBFGS, and is compared with the exact solution.

#include <cmath>
#include <iostream>
#include <xgrad/xgrad.hpp>

#include "support/flags.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;
namespace optim = xg::optim;

namespace {

constexpr double damping = 1;
constexpr double frequency = 10;

xg::Tensor exact_solution(const xg::Tensor& t) {
  const double damped = std::sqrt(frequency * frequency - damping * damping);
  return xg::exp(-damping * t) * (xg::cos(damped * t) + damping / damped * xg::sin(damped * t));
}

/// Each row of `u` depends only on that row of `t`, so the gradient of the sum holds every row's derivative.
xg::Tensor derivative(const xg::Tensor& u, const xg::Tensor& t) {
  return xg::grad(u.sum(), {t}, {.create_graph = true})[0];
}

xg::Tensor physics_loss(nn::Layer& model, const xg::Tensor& times) {
  const xg::Tensor t = times.detach().requires_grad_();
  const xg::Tensor u = model(t);
  // In units of the frequency, all the terms have one scale.
  const xg::Tensor velocity = derivative(u, t) / frequency;
  const xg::Tensor acceleration = derivative(velocity, t) / frequency;
  const xg::Tensor residual = acceleration + 2 * damping / frequency * velocity + u;
  return 10 * residual.square().mean() + ((u[0] - 1).square() + velocity[0].square()).sum();
}

}  // namespace

int main(int argc, char** argv) try {
  int seed = 0;
  int adam_steps = 1000;
  int lbfgs_steps = 1000;
  example::Flags flags("Solves a differential equation with a network.");
  flags.add("--seed", &seed, "Seed of the initial weights");
  flags.add("--adam-steps", &adam_steps, "Steps of Adam");
  flags.add("--lbfgs-steps", &lbfgs_steps, "Most iterations of LBFGS");
  flags.parse(argc, argv);

  xg::manual_seed(seed);
  xg::set_default_dtype(xg::float64);
  nn::Sequential model{nn::Linear(1, 32), nn::Tanh(), nn::Linear(32, 32), nn::Tanh(), nn::Linear(32, 1)};
  const xg::Tensor times = xg::linspace(0, 1, 64).unsqueeze(1);
  const auto train = [&](optim::Optimizer& opt) {
    opt.step([&] {
      opt.zero_grad();
      xg::Tensor loss = physics_loss(model, times);
      loss.backward();
      return loss;
    });
  };

  optim::Adam adam(model.parameters(), {.lr = 1e-2});
  for (int step = 0; step < adam_steps; ++step) train(adam);
  std::cout << "loss after Adam  " << physics_loss(model, times).item<double>() << '\n';

  optim::LBFGS lbfgs(model.parameters(),
                     {.max_iter = lbfgs_steps, .tolerance_change = 1e-14, .line_search_fn = "strong_wolfe"});
  train(lbfgs);
  std::cout << "loss after LBFGS " << physics_loss(model, times).item<double>() << '\n';

  const xg::NoGradGuard no_grad;
  const xg::Tensor t = xg::linspace(0, 1, 1001).unsqueeze(1);
  std::cout << "largest error " << (model(t) - exact_solution(t)).abs().max().item<double>() << '\n';
} catch (const std::exception& error) {
  return example::report(error);
}
