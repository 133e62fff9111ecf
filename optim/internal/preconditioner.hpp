#pragma once

#include <xgrad/optim/internal/core.hpp>

// What SOAP and Shampoo share. Both keep Adam's two moments, and after them two matrices for each dimension that they
// precondition: the moving average of the gradient's Gram matrix, and one that is made from it every few steps.

namespace xgrad::optim::detail {

/// The two matrices of one dimension. Both are undefined if it has none.
struct Factor {
  Tensor gram;
  /// SOAP's basis, or Shampoo's inverse root.
  Tensor transform;
};

/// The layout for factors of these sizes, whose keys are `<name>.<position in sizes>`. A size of 0 has no factor.
StateLayout factor_layout(const std::vector<std::int64_t>& sizes, const char* gram_name, const char* transform_name);
/// The factor at that position.
inline Factor factor_at(const BufferList& state, std::size_t position) {
  return {state[2 + 2 * position], state[3 + 2 * position]};
}

/// Takes `g`, contracted with itself over all other dimensions, into the moving average of each dimension's factor.
void update_grams(std::span<const Factor> factors, const Tensor& g, double beta);
/// `x` with each dimension multiplied from the right by its factor's transform, or by the transpose. It is contiguous.
Tensor transformed(const Tensor& x, std::span<const Factor> factors, bool transposed = false);

/// Updates Adam's moments with `g`, and returns `m / (sqrt(v) * root_scale + eps)`.
Tensor adam_direction(const Tensor& g, const BufferList& state, std::array<double, 2> betas, double eps,
                      double root_scale);

/// A Gram matrix divided by its norm. It is undefined if that is 0 or not finite, and so tells of no direction.
Tensor normalized_gram(const Factor& factor);
/// The ascending eigenvalues of a symmetric matrix, and its eigenvectors as columns.
std::pair<Tensor, Tensor> eigenpairs(const char* op, const Tensor& matrix);

/// Work on one n×n matrix, which touches nothing that other such work does.
struct Decomposition {
  std::int64_t size;
  std::function<void()> run;
};
/// Spreads the decompositions over the threads.
void run_decompositions(std::vector<Decomposition> work);

}  // namespace xgrad::optim::detail
