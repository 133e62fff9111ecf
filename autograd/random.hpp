#pragma once

#include <xgrad/autograd/tensor.hpp>

// Random tensors. From the same seed, each draws the numbers that PyTorch draws on a CPU.

namespace xgrad {

/// Uniform on [0, 1).
Tensor rand(const Shape& shape, const RandomOptions& options = {});
Tensor rand_like(const Tensor& x, const RandomOptions& options = {});
/// Standard normal.
Tensor randn(const Shape& shape, const RandomOptions& options = {});
Tensor randn_like(const Tensor& x, const RandomOptions& options = {});
/// Integers from `low` (or 0) up to but without `high`; int64 unless a dtype is named.
Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, const RandomOptions& options = {});
Tensor randint(std::int64_t high, std::initializer_list<detail::Integer> shape, const RandomOptions& options = {});
Tensor randint(std::int64_t high, const Shape& shape, const RandomOptions& options = {});
/// The integers from 0 to `n - 1` in random order.
Tensor randperm(std::int64_t n, const RandomOptions& options = {});
/// 1 with each of the given probabilities, and otherwise 0.
Tensor bernoulli(const Tensor& probabilities, const GeneratorOptions& options = {});

/// The keyword arguments of `multinomial`.
struct MultinomialOptions {
  bool replacement = false;
  std::optional<Generator> generator{};
};
/// `num_samples` positions from a vector of weights, or from each row of a matrix, with chances in their proportion.
Tensor multinomial(const Tensor& weights, std::int64_t num_samples, const MultinomialOptions& options = {});

}  // namespace xgrad
