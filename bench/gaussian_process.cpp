// xgrad's side of table_gaussian_process.py. gaussian_process.py is the same in PyTorch.

#include <xgrad/autograd/autograd.hpp>

#include "xgrad_side.hpp"

namespace xg = xgrad;
namespace linalg = xg::linalg;

namespace {

/// The gradient of the likelihood by three length scales, the amplitude and the noise. `sizes` holds the points, and
/// the bits of the dtype.
class Likelihood : public bench::Workload {
 public:
  Likelihood(const std::string& method, const bench::Sizes& sizes)
      : by_cholesky_(method == "cholesky"),
        dtype_(sizes.at(1) == 64 ? xg::float64 : xg::float32),
        x_(xg::rand({sizes.at(0), 3}, {.dtype = dtype_})),
        y_(xg::sin(3 * x_.sum(1, true))),
        logarithms_(xg::full({5}, -1, {.dtype = dtype_, .requires_grad = true})) {}

  void step() override {
    const xg::Tensor scales = logarithms_.exp();
    const xg::Tensor z = x_ / scales.narrow(0, 0, 3);
    const xg::Tensor k =
        scales[3] * xg::exp(-0.5 * xg::cdist(z, z).square()) + scales[4] * xg::eye(z.size(0), {.dtype = dtype_});
    xg::Tensor loss;
    if (by_cholesky_) {
      const xg::Tensor lower = linalg::cholesky(k);
      loss = linalg::solve_triangular(lower, y_, {.upper = false}).square().sum() / 2 + lower.diagonal().log().sum();
    } else {
      loss = ((y_ * linalg::solve(k, y_)).sum() + linalg::slogdet(k).logabsdet) / 2;
    }
    gradient_ = xg::grad(loss, {logarithms_})[0];
  }
  double loss() override { return gradient_.norm().item<double>(); }

 private:
  bool by_cholesky_;
  xg::DType dtype_;
  xg::Tensor x_, y_, logarithms_, gradient_;
};

std::unique_ptr<bench::Workload> load(const std::string& kind, const bench::Sizes& sizes) {
  xg::manual_seed(0);
  return std::make_unique<Likelihood>(kind, sizes);
}

}  // namespace

int main(int argc, char** argv) { return bench::serve(bench::xgrad_side(load), argc, argv); }
