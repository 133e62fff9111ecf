// xgrad's side of table_fitting.py. It prints one line of numbers for each case:
//
//   bench_fitting nist          fits the problems on the standard input, which nist.py describes
//   bench_fitting ode           the seconds of a compiled step, and of the Jacobian in four ways
//   bench_fitting poisson SEED  SSBroyden's relative error after 3000 iterations, and its seconds

#include <chrono>
#include <iostream>
#include <map>
#include <numbers>
#include <xgrad/autograd/compile.hpp>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;
namespace nn = xg::nn;
namespace optim = xg::optim;
using xg::Tensor;

namespace {

constexpr double pi = std::numbers::pi;

/// The least of a few times.
double seconds_of(int repeats, const std::function<void()>& action) {
  double least = INFINITY;
  for (int i = 0; i < repeats; ++i) {
    const auto start = std::chrono::steady_clock::now();
    action();
    least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return least;
}

using Model = Tensor (*)(const Tensor& b, const Tensor& x);
#define MODEL(...) [](const Tensor& b, const Tensor& x) { return __VA_ARGS__; }

Tensor peak(const Tensor& b, const Tensor& x, int i) { return b[i] * exp(-((x - b[i + 1]) / b[i + 2]).square()); }
Tensor wave(const Tensor& b, const Tensor& angle, int i) { return b[i] * cos(angle) + b[i + 1] * sin(angle); }
Tensor cubic_ratio(const Tensor& b, const Tensor& x) {
  return (b[0] + x * (b[1] + x * (b[2] + x * b[3]))) / (1 + x * (b[4] + x * (b[5] + x * b[6])));
}

/// By the start of the problem's name.
const std::map<std::string, Model> models = {
    {"Bennett5", MODEL(b[0] * pow(b[1] + x, -1 / b[2]))},
    {"BoxBOD", MODEL(b[0] * (1 - exp(-b[1] * x)))},
    {"Chwirut", MODEL(exp(-b[0] * x) / (b[1] + b[2] * x))},
    {"DanWood", MODEL(b[0] * pow(x, b[1]))},
    {"ENSO", MODEL(b[0] + wave(b, 2 * pi * x / 12, 1) + wave(b, 2 * pi * x / b[3], 4) + wave(b, 2 * pi * x / b[6], 7))},
    {"Eckerle4", MODEL(b[0] / b[1] * exp(-0.5 * ((x - b[2]) / b[1]).square()))},
    {"Gauss", MODEL(b[0] * exp(-b[1] * x) + peak(b, x, 2) + peak(b, x, 5))},
    {"Hahn1", cubic_ratio},
    {"Kirby2", MODEL((b[0] + x * (b[1] + x * b[2])) / (1 + x * (b[3] + x * b[4])))},
    {"Lanczos", MODEL(b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x))},
    {"MGH09", MODEL(b[0] * x * (x + b[1]) / (x * (x + b[2]) + b[3]))},
    {"MGH10", MODEL(b[0] * exp(b[1] / (x + b[2])))},
    {"MGH17", MODEL(b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]))},
    {"Misra1a", MODEL(b[0] * (1 - exp(-b[1] * x)))},
    {"Misra1b", MODEL(b[0] * (1 - pow(1 + b[1] * x / 2, -2)))},
    {"Misra1c", MODEL(b[0] * (1 - pow(1 + 2 * b[1] * x, -0.5)))},
    {"Misra1d", MODEL(b[0] * b[1] * x / (1 + b[1] * x))},
    {"Nelson", MODEL(b[0] - b[1] * x[0] * exp(-b[2] * x[1]))},
    {"Rat42", MODEL(b[0] / (1 + exp(b[1] - b[2] * x)))},
    {"Rat43", MODEL(b[0] / pow(1 + exp(b[1] - b[2] * x), 1 / b[3]))},
    {"Roszman1", MODEL(b[0] - b[1] * x - atan(b[2] / (x - b[3])) / pi)},
    {"Thurber", cubic_ratio}};

Tensor read_vector() {
  std::size_t size = 0;
  std::cin >> size;
  std::vector<double> values(size);
  for (double& value : values) std::cin >> value;
  return xg::from_vector(values);
}

void nist() {
  for (std::string name; std::cin >> name;) {
    const Model model = std::prev(models.upper_bound(name))->second;
    const Tensor start = read_vector();
    const Tensor y = read_vector();
    const Tensor x = read_vector().view({-1, y.numel()}).squeeze(0);
    optim::LeastSquaresResult fit;
    Tensor errors = xg::zeros_like(start);
    std::cout << seconds_of(
        3, [&] { fit = optim::least_squares([&](const Tensor& b) { return model(b, x) - y; }, start); });
    try {
      errors = fit.covariance().diagonal().sqrt();
    } catch (const xg::Error& error) {
      std::cerr << name << ": " << error.what() << '\n';
    }
    if (!fit.success) std::cerr << name << ": " << fit.message << '\n';
    std::cout << ' ' << fit.nfev;
    for (const double value : xg::cat({fit.x, errors}).to_vector<double>()) std::cout << ' ' << value;
    std::cout << '\n';
  }
}

/// Lotka-Volterra on scalars, in 1000 steps of RK4: both species at every tenth step.
Tensor observe(const Tensor& rates) {
  const std::vector<Tensor> k = rates.unbind();
  const auto slope = [&](const Tensor& u, const Tensor& v) {
    return std::pair(k[0] * u - k[1] * u * v, k[3] * u * v - k[2] * v);
  };
  constexpr double h = 0.01;
  Tensor u = xg::ones({}, {.dtype = rates.dtype()});
  Tensor v = u;
  std::vector<Tensor> seen;
  for (int step = 1; step <= 1000; ++step) {
    const auto [u1, v1] = slope(u, v);
    const auto [u2, v2] = slope(u + h / 2 * u1, v + h / 2 * v1);
    const auto [u3, v3] = slope(u + h / 2 * u2, v + h / 2 * v2);
    const auto [u4, v4] = slope(u + h * u3, v + h * v3);
    u = u + h / 6 * (u1 + 2 * u2 + 2 * u3 + u4);
    v = v + h / 6 * (v1 + 2 * v2 + 2 * v3 + v4);
    if (step % 10 == 0) seen.insert(seen.end(), {u, v});
  }
  return xg::stack(seen);
}

void ode() {
  const Tensor truth = xg::tensor({1.5, 1.0, 3.0, 1.0}, {.dtype = xg::float64});
  const Tensor data = observe(truth);
  const Tensor rates = (truth * 1.05).requires_grad_();
  const Tensor point = rates.detach();
  const Tensor units = xg::eye(4, {.dtype = xg::float64});
  const auto jacobian = [](const Tensor& k) { return xg::jacobian(observe, k, {.strategy = "forward-mode"}); };
  auto step = xg::compile([&] { nn::mse_loss(observe(rates), data).backward(); });
  auto column = xg::compile([](const Tensor& k, const Tensor& v) { return xg::jvp(observe, k, v).product; });
  auto whole = xg::compile(jacobian);
  Tensor by_columns, at_once, eager, fitted;
  std::cout << seconds_of(30, [&] { step(); }) << ' ';
  std::cout << seconds_of(30, [&] {
    by_columns = xg::stack(
        {column(point, units[0]), column(point, units[1]), column(point, units[2]), column(point, units[3])}, 1);
  }) << ' ';
  std::cout << seconds_of(30, [&] { at_once = whole(point); }) << ' ';
  std::cout << seconds_of(2, [&] { eager = jacobian(point); }) << ' ';
  std::cout << seconds_of(1, [&] {
    fitted = optim::least_squares([&](const Tensor& k) { return observe(k) - data; }, point).x;
  }) << '\n';
  if (!by_columns.allclose(eager) || !at_once.allclose(eager) || !fitted.allclose(truth))
    throw xg::Error("the results disagree");
}

/// -Δu = 2π² sin(πx) sin(πy) on the unit square, with u = 0 on its edge as a penalty.
void poisson(int seed) {
  xg::manual_seed(seed);
  xg::set_default_dtype(xg::float64);
  nn::Sequential model{nn::Linear(2, 24), nn::Tanh(), nn::Linear(24, 24), nn::Tanh(), nn::Linear(24, 1)};
  const auto exact = [](const Tensor& p) { return sin(pi * p).prod(1, true); };
  const auto square = [](std::int64_t side) {
    const Tensor t = xg::linspace(0, 1, side);
    return xg::stack({t.repeat({side}), t.repeat_interleave(side)}, 1);
  };
  const Tensor grid = square(24);
  const Tensor is_edge = ((grid == 0) | (grid == 1)).any(1);
  const Tensor edge = grid[is_edge];
  const Tensor source = 2 * pi * pi * exact(grid);
  optim::SSBroyden opt(model.parameters(), {.max_iter = 3000});
  const double seconds = seconds_of(1, [&] {
    opt.step([&] {
      opt.zero_grad();
      const Tensor p = grid.detach().requires_grad_();
      const auto slope = [&](const Tensor& u) { return xg::grad(u.sum(), {p}, {.create_graph = true})[0]; };
      const Tensor first = slope(model(p));
      const Tensor laplacian = slope(first.select(1, 0)).narrow(1, 0, 1) + slope(first.select(1, 1)).narrow(1, 1, 1);
      Tensor loss = (laplacian + source).square().mean() + model(edge).square().mean();
      loss.backward();
      return loss;
    });
  });
  const Tensor fine = square(101);
  std::cout << ((model(fine) - exact(fine)).norm() / exact(fine).norm()).item<double>() << ' ' << seconds << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  std::cout.precision(17);
  xg::set_num_threads(1);
  if (words == std::vector<std::string>{"nist"}) {
    nist();
  } else if (words == std::vector<std::string>{"ode"}) {
    ode();
  } else if (words.size() == 2 && words[0] == "poisson") {
    poisson(std::stoi(words[1]));
  } else {
    std::cerr << "usage: bench_fitting nist | ode | poisson SEED\n";
    return 1;
  }
}
