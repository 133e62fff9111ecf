// Regression with a Gaussian process (Rasmussen and Williams, "Gaussian Processes for Machine Learning", 2006). LBFGS
// finds the kernel's length scale, its amplitude and the noise that make the data most likely, by gradients through a
// Cholesky factorization. The plot shows the prediction with a band of two standard deviations.
//
//   gaussian_process                                   on a noisy curve of its own
//   gaussian_process readings.csv --x time --y level   on two columns of a table

#include <iostream>
#include <numbers>
#include <xgrad/xgrad.hpp>

#include "support/flags.hpp"

namespace xg = xgrad;
namespace linalg = xg::linalg;
using xg::Tensor;

namespace {

/// A process with a squared-exponential kernel, for inputs and values that have a mean of 0 and a variance of 1.
class Process {
 public:
  Process(Tensor x, const Tensor& y, double first_length)
      : x_(std::move(x)),
        y_(y.unsqueeze(1)),
        logarithms_(xg::tensor({first_length, 1.0, 0.3}).log().requires_grad_()) {}

  Tensor length() const { return logarithms_[0].exp(); }
  Tensor amplitude() const { return logarithms_[1].exp(); }
  /// With a floor, which keeps the covariance positive definite on data that have no noise.
  Tensor noise() const { return logarithms_[2].exp() + 1e-4 * amplitude(); }

  /// Minus the logarithm of the marginal likelihood, for each point.
  Tensor loss() const {
    const Tensor lower = factor();
    const Tensor whitened = linalg::solve_triangular(lower, y_, {.upper = false});
    return whitened.square().mean() / 2 + lower.diagonal().log().mean() + std::log(2 * std::numbers::pi) / 2;
  }

  void fit() {
    xg::optim::LBFGS opt({logarithms_}, {.max_iter = 100, .line_search_fn = "strong_wolfe"});
    opt.step([&] {
      opt.zero_grad();
      Tensor value = loss();
      value.backward();
      return value;
    });
  }

  /// The mean and the standard deviation of the function at new inputs.
  std::pair<Tensor, Tensor> predict(const Tensor& inputs) const {
    const xg::NoGradGuard no_grad;
    const Tensor lower = factor();
    const Tensor cross = kernel(x_, inputs);
    const Tensor explained = linalg::solve_triangular(lower, cross, {.upper = false}).square().sum(0);
    return {cross.t().matmul(xg::cholesky_solve(y_, lower)).squeeze(1),
            (amplitude().square() - explained).clamp(0).sqrt()};
  }

 private:
  Tensor kernel(const Tensor& a, const Tensor& b) const {
    return amplitude().square() * xg::exp((a.unsqueeze(1) - b).square() * (-0.5 / length().square()));
  }
  Tensor factor() const { return linalg::cholesky(kernel(x_, x_) + noise().square() * xg::eye(x_.size(0))); }

  Tensor x_, y_, logarithms_;
};

}  // namespace

int main(int argc, char** argv) try {
  std::string file, x_name = "x", y_name = "y", plot = "gaussian_process.svg";
  double length = 0.2;
  example::Flags flags("Fits a Gaussian process to points, and plots its prediction.");
  flags.add("FILE", &file, "A CSV or TSV file; without one, 80 points of sin(x) + x / 5 with a noise of 0.2");
  flags.add("--x", &x_name, "The column of the inputs");
  flags.add("--y", &y_name, "The column of the values");
  flags.add("--length", &length, "The length scale to start from, in standard deviations of the inputs");
  flags.add("--plot", &plot, "The SVG file to write");
  flags.parse(argc, argv);
  if (!(length > 0)) throw xg::Error("--length must be positive");

  xg::manual_seed(0);
  xg::set_default_dtype(xg::float64);
  Tensor x = 10 * xg::rand({80});
  Tensor y = x.sin() + x / 5 + 0.2 * xg::randn({80});
  if (!file.empty()) {
    const xg::io::Table table = xg::io::read_csv(file);
    x = table.numbers(x_name);
    y = table.numbers(y_name);
  }
  if (x.numel() > 5000) throw xg::Error("the time grows with the cube of the points: give at most 5000");
  const double x_unit = x.std().item<double>(), y_unit = y.std().item<double>();
  if (!(x_unit > 0 && y_unit > 0)) throw xg::Error("each column needs finite values, and two that differ");

  Process process((x - x.mean()) / x_unit, (y - y.mean()) / y_unit, length);
  process.fit();
  std::cout << "length scale " << process.length().item<double>() * x_unit << '\n'
            << "amplitude    " << process.amplitude().item<double>() * y_unit << '\n'
            << "noise        " << process.noise().item<double>() * y_unit << '\n';

  const Tensor grid = xg::linspace(x.min().item<double>() - x_unit / 2, x.max().item<double>() + x_unit / 2, 400);
  const auto [mean, deviation] = process.predict((grid - x.mean()) / x_unit);
  const auto curve = [&](const std::string& label, const Tensor& values) {
    return xg::train::Curve{label, (values * y_unit + y.mean()).to_vector<double>(), grid.to_vector<double>()};
  };
  const auto [sorted, order] = x.sort();
  xg::train::save_plot(plot,
                       {{"data", y[order].to_vector<double>(), sorted.to_vector<double>()},
                        curve("mean", mean),
                        curve("mean + 2 sd", mean + 2 * deviation),
                        curve("mean - 2 sd", mean - 2 * deviation)},
                       {.title = "Gaussian process", .xlabel = x_name, .ylabel = y_name});
  std::cout << "wrote " << plot << '\n';
} catch (const std::exception& error) {
  return example::report(error);
}
