#pragma once

#include <limits>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/linalg.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/epsilon.hpp>
#include <xgrad/tensor/kernels/distributions.hpp>

// What the files of distributions/ share.

namespace xgrad::detail {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double log_sqrt_two_pi = 0.9189385332046727;

/// Throws with the first of `values` that is `wrong`, or that is not `valid`. `pattern` is a literal with one `{}`.
inline void refuse(const Tensor& wrong, const Tensor& values, const char* pattern) {
  kernels::refuse(array(wrong), array(values), pattern);
}
inline void require(const Tensor& valid, const Tensor& values, const char* pattern) { refuse(~valid, values, pattern); }

inline Shape joined(Shape first, const Shape& second) {
  for (const std::int64_t size : second) first.push_back(size);
  return first;
}

/// The shape without its last `count` sizes.
inline Shape leading(const Shape& shape, std::int64_t count) { return std::vector(shape.begin(), shape.end() - count); }

/// The sum over the last `count` dimensions.
inline Tensor sum_last(const Tensor& x, std::int64_t count) { return count == 0 ? x : x.flatten(-count).sum(-1); }

/// The logarithm of the beta function of the values along the last dimension.
inline Tensor log_beta(const Tensor& x) { return lgamma(x).sum(-1) - lgamma(x.sum(-1)); }
/// Half the log-determinant of `L Lᵀ`.
inline Tensor half_log_det(const Tensor& lower) { return lower.diagonal(0, -2, -1).log().sum(-1); }
/// `xᵀ (L Lᵀ)⁻¹ x` for the vectors along the last dimension.
Tensor mahalanobis(const Tensor& lower, const Tensor& x);

}  // namespace xgrad::detail
