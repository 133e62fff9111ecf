#pragma once

// The models of scientific computing: pinn, gnn, simulator, pairs and ode.

#include <numbers>

#include "model.hpp"

namespace bench {

/// Burgers' equation u_t + u u_x = (0.01 / pi) u_xx, from u(x, 0) = -sin(pi x).
struct Pinn : Model {
  Tensor places = xg::rand({2048, 1}) * 2 - 1;
  Tensor times = xg::rand({2048, 1});
  Tensor start = xg::cat({xg::rand({128, 1}) * 2 - 1, xg::zeros({128, 1})}, 1);
  Tensor start_values = -(std::numbers::pi * start.narrow(1, 0, 1)).sin();
  nn::Sequential& net = register_module(
      "net", nn::Sequential{nn::Linear(2, 32), nn::Tanh(), nn::Linear(32, 32), nn::Tanh(), nn::Linear(32, 32),
                            nn::Tanh(), nn::Linear(32, 32), nn::Tanh(), nn::Linear(32, 1)});

  Tensor loss() override {
    const Tensor x = places.detach().requires_grad_();
    const Tensor t = times.detach().requires_grad_();
    const Tensor u = net(xg::cat({x, t}, 1));
    const auto slopes = xg::grad(u.sum(), {x, t}, {.create_graph = true});
    const Tensor u_xx = xg::grad(slopes[0].sum(), {x}, {.create_graph = true})[0];
    const Tensor residual = slopes[1] + u * slopes[0] - 0.01 / std::numbers::pi * u_xx;
    return residual.pow(2).mean() + nn::mse_loss(net(start), start_values);
  }
};

/// One round of message passing, and a class for each node.
struct Gnn : Model {
  Tensor nodes = xg::randn({5000, 32});
  Tensor senders = xg::randint(5000, {50000});
  Tensor receivers = xg::randint(5000, {50000});
  Tensor labels = xg::randint(10, {5000});
  nn::Linear& encoder = register_module("encoder", nn::Linear(32, 32));
  nn::Sequential& message =
      register_module("message", nn::Sequential{nn::Linear(64, 32), nn::ReLU(), nn::Linear(32, 32)});
  nn::Linear& head = register_module("head", nn::Linear(32, 10));

  Tensor loss() override {
    const Tensor h = encoder(nodes);
    const Tensor messages = message(xg::cat({h.index_select(0, senders), h.index_select(0, receivers)}, 1));
    return nn::cross_entropy(head(h.index_add(0, receivers, messages).relu()), labels);
  }
};

/// Fits each damped pendulum's constants to the angle at which it should end.
struct Simulator : Model {
  Tensor start = xg::rand({4096}) * 2 - 1;
  Tensor targets = xg::rand({4096}) * 2 - 1;
  Tensor& stiffness = register_parameter("stiffness", xg::rand({4096}) + 9);
  Tensor& damping = register_parameter("damping", xg::rand({4096}));

  Tensor loss() override {
    Tensor angle = start;
    Tensor speed = xg::zeros_like(start);
    for (int step = 0; step < 100; ++step) {
      speed = speed - 0.01 * (stiffness * angle.sin() + damping * speed);
      angle = angle + 0.01 * speed;
    }
    return nn::mse_loss(angle, targets);
  }
};

/// The Morse energy per point, of the pairs within a cut-off.
struct Pairs : Model {
  Tensor& points = register_parameter("points", xg::rand({300, 3}) * 7);
  /// Puts each point's distance from itself beyond the cut-off, and keeps the root's derivative finite.
  Tensor diagonal = xg::eye(300) * 100;

  Tensor loss() override {
    const Tensor offsets = points.unsqueeze(0) - points.unsqueeze(1);
    const Tensor distances = (offsets.pow(2).sum(-1) + diagonal).sqrt();
    const Tensor energies = (1 - (-1.5 * (distances - 1)).exp()).pow(2) - 1;
    return xg::where(distances < 2.5, energies, 0.0).sum() / 600;
  }
};

/// Lotka and Volterra's equations on scalars, solved by RK4 in a plain loop. It fits their four rates to the end point.
struct Ode : Model {
  explicit Ode(std::int64_t count) : steps(count) {}

  std::int64_t steps;
  Tensor start = xg::rand({2}) + 1;
  Tensor& rates = register_parameter("rates", xg::rand({4}) + 0.5);

  Tensor loss() override {
    const std::vector<Tensor> k = rates.unbind();
    const auto slope = [&](const Tensor& x, const Tensor& y) {
      return std::pair(k[0] * x - k[1] * x * y, k[2] * x * y - k[3] * y);
    };
    const double h = 10.0 / static_cast<double>(steps);
    Tensor x = start[0];
    Tensor y = start[1];
    for (std::int64_t step = 0; step < steps; ++step) {
      const auto [x1, y1] = slope(x, y);
      const auto [x2, y2] = slope(x + h / 2 * x1, y + h / 2 * y1);
      const auto [x3, y3] = slope(x + h / 2 * x2, y + h / 2 * y2);
      const auto [x4, y4] = slope(x + h * x3, y + h * y3);
      x = x + h / 6 * (x1 + 2 * x2 + 2 * x3 + x4);
      y = y + h / 6 * (y1 + 2 * y2 + 2 * y3 + y4);
    }
    return (x - 3).square() + (y - 3).square();
  }
};

}  // namespace bench
