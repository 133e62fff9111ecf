// A user's rule is compiled with the user's flags. This program checks what the library adds to it under those flags:
// the pack's functions, the rounding to 16 bits and the last, partial pack. It tests for NaN only on the bits.

#include <bit>
#include <iostream>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/optim/elementwise.hpp>

namespace xg = xgrad;
namespace optim = xg::optim;

namespace {

enum Function : std::int64_t { copy, absolute, exponential, root, adam_like };

struct Apply {
  static constexpr const char* name = "Apply";
  struct Options {
    double lr = 1;
    std::int64_t function = copy;
  };
  static optim::Fields fields(Options& o) { return {{"function", o.function}}; }
  static optim::StateLayout state(const Options& /*o*/) { return {{"sum"}}; }

  std::int64_t function;
  Apply(const Options& o, std::int64_t /*step*/) : function(o.function) {}
  template <class P>
  void update(P& p, P g, P& sum) const {
    sum += g * g;
    if (function == copy) p = g;
    if (function == absolute) p = abs(g);
    if (function == exponential) p = exp(g);
    if (function == root) p = sqrt(g);
    if (function == adam_like) p = g / (sqrt(sum) + 1e-8);
  }
};

xg::Tensor applied(Function function, const xg::Tensor& g) {
  const xg::Tensor w = xg::zeros_like(g).requires_grad_();
  w.set_grad(g);
  optim::Elementwise<Apply>({w}, {.function = function}).step();
  return w.detach();
}

}  // namespace

int main() {
  int failures = 0;
  for (const auto target : xg::detail::supported_simd_targets()) {
    xg::detail::set_simd_target(target);
    const auto expect = [&](const char* what, const xg::Tensor& holds) {
      if (holds.all().item<bool>()) return;
      std::cout << what << " is wrong on " << to_string(target) << '\n';
      ++failures;
    };
    for (const xg::DType dtype : {xg::float32, xg::float64}) {
      const xg::Tensor x = xg::linspace(-80, 80, 37, {.dtype = dtype});
      const double tolerance = dtype == xg::float32 ? 5e-7 : 1e-15;
      expect("abs", applied(absolute, x) == x.abs());
      expect("exp", (applied(exponential, x) / x.exp() - 1).abs() < tolerance);
      expect("sqrt", (applied(root, x.abs()) - x.abs().sqrt()).abs() < 10 * tolerance);
      expect("a quotient", (applied(adam_like, x) - x / (x.abs() + 1e-8)).abs() < tolerance);
    }
    for (const xg::DType dtype : {xg::float16, xg::bfloat16}) {
      const xg::Tensor x = xg::linspace(0, 3, 37).to(dtype);
      expect("rounding", applied(exponential, x) == x.to(xg::float32).exp().to(dtype));
      const xg::Tensor nans = xg::from_vector(std::vector(37, std::bit_cast<float>(0x7FFFFFFF))).to(dtype);
      expect("a NaN", applied(copy, nans).isnan());
    }
  }
  return failures;
}
