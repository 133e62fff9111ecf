// Adds an op that xgrad lacks, the inverse hyperbolic sine: the forward pass in xtensor, the backward pass in xgrad's
// own ops, which gives it higher derivatives too.

#include <iostream>
#include <xgrad/xgrad.hpp>
#include <xgrad/xtensor.hpp>

#include "support/flags.hpp"

namespace xg = xgrad;

namespace {

xg::Tensor arcsinh(const xg::Tensor& x) {
  xg::Tensor y = x.dtype() == xg::float64 ? xg::from_xtensor(xt::asinh(xg::as_xtensor<double>(x)))
                                          : xg::from_xtensor(xt::asinh(xg::as_xtensor<float>(x)));
  xg::record("arcsinh", y, /*inputs=*/{x}, /*saved=*/{x},
             [](xg::Backward& pass) { pass.give(0, pass.grad() * xg::rsqrt(pass.saved(0).square() + 1)); });
  return y;
}

}  // namespace

int main(int argc, char** argv) try {
  example::Flags("Defines a differentiable op, checks it and uses it.").parse(argc, argv);

  // Each check throws if the formula disagrees with finite differences.
  const xg::Tensor sample = xg::randn({2, 3}, {.dtype = xg::float64, .requires_grad = true});
  const auto op = [](const std::vector<xg::Tensor>& inputs) { return arcsinh(inputs[0]); };
  xg::gradcheck(op, {sample});
  xg::gradgradcheck(op, {sample});
  std::cout << "first and second derivatives agree with finite differences\n";

  const xg::Tensor x = xg::tensor({-2.0, 0.0, 0.75}, {.requires_grad = true});
  const xg::Tensor y = arcsinh(x);
  y.sum().backward();
  std::cout << "arcsinh  " << y << "\ngradient " << x.grad() << '\n';
} catch (const std::exception& error) {
  return example::report(error);
}
