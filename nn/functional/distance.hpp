#pragma once

#include <xgrad/autograd/tensor.hpp>

// The lengths of vectors, and their distances and angles. Two inputs are broadcast.

namespace xgrad::nn {

/// The keyword arguments of `normalize`.
struct NormalizeOptions {
  double p = 2;
  std::int64_t dim = 1;
  double eps = 1e-12;
};
/// `x / max(norm(x), eps)` along a dimension.
Tensor normalize(const Tensor& x, const NormalizeOptions& options = {});

/// The keyword arguments of `cosine_similarity`.
struct CosineSimilarityOptions {
  std::int64_t dim = 1;
  double eps = 1e-8;
};
/// `dot(a, b) / (max(norm(a), eps) * max(norm(b), eps))` along a dimension.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityOptions& options = {});

/// The keyword arguments of `pairwise_distance`.
struct PairwiseDistanceOptions {
  double p = 2;
  double eps = 1e-6;
  bool keepdim = false;
};
/// `norm(a - b + eps)` along the last dimension.
Tensor pairwise_distance(const Tensor& a, const Tensor& b, const PairwiseDistanceOptions& options = {});

}  // namespace xgrad::nn
