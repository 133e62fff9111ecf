#pragma once

// Kernels for probability distributions. But for `refuse_saying`, all arrays are contiguous float64 of one shape.

#include <xgrad/tensor/generator.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::detail::kernels {

/// `refuse` with a pattern that is no literal.
extern const Kernel<void(const Array& wrong, const Array& values, const std::string& pattern)> refuse_saying;

/// The numbers that PyTorch would draw from Gamma(concentration, 1), and from Poisson(rate).
extern const Kernel<void(Output out, const Generator& generator, const Array& concentration)> draw_gamma;
extern const Kernel<void(Output out, const Generator& generator, const Array& rate)> draw_poisson;

/// How a draw `x` of Gamma(a, 1) moves with `a` while its quantile stays: `-(d cdf / da) / pdf`. `psi` is `digamma(a)`.
extern const Kernel<void(Output out, const Array& x, const Array& a, const Array& psi)> gamma_slope;
/// The same for Beta(a, b), divided by `1 - x`. `psi` is `digamma(a + b) - digamma(a)`.
extern const Kernel<void(Output out, const Array& x, const Array& a, const Array& b, const Array& psi)> beta_slope;

}  // namespace xgrad::detail::kernels
