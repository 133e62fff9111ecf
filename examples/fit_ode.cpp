// Fits the four rates of Lotka and Volterra's equations for prey and predators,
//   prey' = a prey - b prey predators,   predators' = c prey predators - d predators,
// to noisy counts. The solver is a plain loop over scalar tensors, which `compile` makes a few hundred times quicker.

#include <chrono>
#include <cstdio>
#include <iostream>
#include <xgrad/xgrad.hpp>

#include "support/dots.hpp"
#include "support/flags.hpp"

namespace xg = xgrad;
using xg::Tensor;

namespace {

constexpr int steps = 400;
constexpr int steps_between_counts = 10;
constexpr double duration = 10;

/// Both populations at every `stride`-th step of the classical Runge-Kutta method, as [times, 2].
Tensor solve(const Tensor& rates, int stride) {
  const std::vector<Tensor> k = rates.unbind();
  const auto slope = [&](const Tensor& x, const Tensor& y) {
    return std::pair(k[0] * x - k[1] * x * y, k[2] * x * y - k[3] * y);
  };
  const double h = duration / steps;
  Tensor x = xg::full({}, 2.0);
  Tensor y = xg::full({}, 1.0);
  std::vector<Tensor> path{x, y};
  for (int step = 1; step <= steps; ++step) {
    const auto [x1, y1] = slope(x, y);
    const auto [x2, y2] = slope(x + h / 2 * x1, y + h / 2 * y1);
    const auto [x3, y3] = slope(x + h / 2 * x2, y + h / 2 * y2);
    const auto [x4, y4] = slope(x + h * x3, y + h * y3);
    x = x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4);
    y = y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4);
    if (step % stride == 0) path.insert(path.end(), {x, y});
  }
  return xg::stack(path).view({-1, 2});
}

void plot(const std::string& path, const Tensor& counts, const Tensor& fitted) {
  std::vector<xg::train::Curve> curves;
  for (const int species : {0, 1}) {
    const std::string name = species == 0 ? "prey" : "predators";
    curves.push_back(example::dots(name, xg::linspace(0, duration, counts.size(0)), counts.select(1, species)));
    curves.push_back({name + ", fitted", fitted.select(1, species).to_vector<double>(),
                      xg::linspace(0, duration, fitted.size(0)).to_vector<double>()});
  }
  xg::train::save_plot(path, curves, {.title = "Lotka-Volterra", .xlabel = "time", .ylabel = "population"});
}

}  // namespace

int main(int argc, char** argv) try {
  int seed = 0;
  int iterations = 1500;
  double noise = 0.1;
  bool shows_plan = false;
  std::string picture = "fit_ode.svg";
  example::Flags flags("Fits the constants of a differential equation to noisy observations, with a compiled step.");
  flags.add("--seed", &seed, "Seed of the noise");
  flags.add("--noise", &noise, "Standard deviation of the counts' logarithms");
  flags.add("--iterations", &iterations, "Steps of Adam");
  flags.add("--plan", &shows_plan, "Print the compiled step's plan");
  flags.add("--plot", &picture, "The SVG file to write");
  flags.parse(argc, argv);

  xg::manual_seed(seed);
  xg::set_default_dtype(xg::float64);
  const Tensor truth = xg::tensor({1.1, 0.6, 0.4, 0.9});
  const Tensor exact = solve(truth, steps_between_counts);
  const Tensor counts = exact * (noise * xg::randn_like(exact)).exp();

  // Their logarithms, so that the rates stay positive.
  const Tensor log_rates = xg::zeros({4}, {.requires_grad = true});
  xg::optim::Adam optimizer({log_rates}, {.lr = 0.02});
  const auto step = xg::compile([&] {
    Tensor loss = xg::nn::mse_loss(solve(log_rates.exp(), steps_between_counts).log(), counts.log());
    loss.backward();
    return loss;
  });

  for (int i = 1; i <= iterations; ++i) {
    optimizer.zero_grad();
    const auto start = std::chrono::steady_clock::now();
    const Tensor loss = step();
    const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;
    optimizer.step();
    if (i <= 2 || i % 300 == 0) std::printf("step %4d  loss %.5f  %.3f ms\n", i, loss.item<double>(), taken.count());
  }
  if (shows_plan) std::cout << step;

  const Tensor rates = log_rates.detach().exp();
  std::cout << "true rates   " << truth << "\nfitted rates " << rates << '\n';
  plot(picture, counts, solve(rates, 1));
  std::cout << "wrote " << picture << '\n';
} catch (const std::exception& error) {
  return example::report(error);
}
