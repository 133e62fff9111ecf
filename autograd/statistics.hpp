#pragma once

#include <xgrad/autograd/tensor.hpp>

// Counts, covariances and distances of samples.

namespace xgrad {

/// The keyword arguments of `unique`.
struct UniqueOptions {
  bool return_inverse = false;
  bool return_counts = false;
};
/// What `unique` returns with options. What was not asked for is undefined.
struct UniqueResult {
  Tensor values;
  /// For each element, its position among the values.
  Tensor inverse_indices;
  Tensor counts;
};
/// The different elements in ascending order, outside the graph. Each NaN differs from all others.
Tensor unique(const Tensor& x);
UniqueResult unique(const Tensor& x, const UniqueOptions& options);

/// The keyword arguments of `bincount`.
struct BincountOptions {
  /// What each element adds to its bin, in place of 1.
  Tensor weights{};
  std::int64_t minlength = 0;
};
/// How often each of 0, 1, 2 ... occurs in a vector of integers, up to the largest.
Tensor bincount(const Tensor& x, const BincountOptions& options = {});

/// The keyword arguments of `cov`.
struct CovOptions {
  /// The sums of products are divided by the count less this.
  double correction = 1;
  /// For each observation, how often it occurred, in integers; and how much it counts.
  Tensor fweights{};
  Tensor aweights{};
};
/// The covariances of variables, which are the rows, from observations, which are the columns.
Tensor cov(const Tensor& x, const CovOptions& options = {});
/// Their correlation coefficients.
Tensor corrcoef(const Tensor& x);

/// The keyword arguments of `cdist`.
struct CdistOptions {
  double p = 2;
  /// For `p` = 2 a matrix product is faster, but leaves near points half their digits. This uses one beyond 25 rows;
  /// "use_mm_for_euclid_dist" always does, and "donot_use_mm_for_euclid_dist" never.
  std::string compute_mode = "use_mm_for_euclid_dist_if_necessary";
};
/// The `p`-norm distance from each row of [..., m, d] to each row of [..., n, d], as [..., m, n].
Tensor cdist(const Tensor& a, const Tensor& b, const CdistOptions& options = {});

}  // namespace xgrad
