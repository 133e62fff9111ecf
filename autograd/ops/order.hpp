#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Ops that find elements by rank. NaN ranks above every number, and among equals the first one wins.

namespace xgrad {

/// The position of the largest element along `dim`, or in the flattened tensor.
Tensor argmax(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false);
/// The position of the smallest element (or of the first NaN) along `dim`, or in the flattened tensor.
Tensor argmin(const Tensor& x, std::optional<std::int64_t> dim = {}, bool keepdim = false);
/// The largest of all elements.
Tensor max(const Tensor& x);
/// The smallest of all elements.
Tensor min(const Tensor& x);
/// `maximum` of two tensors.
Tensor max(const Tensor& a, const Tensor& b);
/// `minimum` of two tensors.
Tensor min(const Tensor& a, const Tensor& b);
/// The largest elements along `dim`, and where they are.
ValuesAndIndices max(const Tensor& x, std::int64_t dim, bool keepdim = false);
/// The smallest elements along `dim`, and where they are.
ValuesAndIndices min(const Tensor& x, std::int64_t dim, bool keepdim = false);
/// The middle element, of all or along `dim`. Of two it is the lower, and if there is a NaN it is that.
Tensor median(const Tensor& x);
ValuesAndIndices median(const Tensor& x, std::int64_t dim, bool keepdim = false);

/// The keyword arguments of `sort` and `argsort`.
struct SortOptions {
  std::int64_t dim = -1;
  bool descending = false;
};
/// A stable sort along a dimension.
ValuesAndIndices sort(const Tensor& x, const SortOptions& options = {});
/// The indices of `sort`.
Tensor argsort(const Tensor& x, const SortOptions& options = {});

/// The keyword arguments of `topk`.
struct TopkOptions {
  std::int64_t dim = -1;
  bool largest = true;
};
/// The `k` largest or smallest elements along a dimension, in order.
ValuesAndIndices topk(const Tensor& x, std::int64_t k, const TopkOptions& options = {});

/// The keyword arguments of `quantile`.
struct QuantileOptions {
  bool keepdim = false;
  /// What lies between two elements: "linear", "lower", "higher", "nearest" or "midpoint".
  std::string interpolation = "linear";
};
/// The value below which the part `q` of the elements lies, of all or along `dim`. A vector `q` adds a first dimension.
Tensor quantile(const Tensor& x, Operand q, std::optional<std::int64_t> dim = {}, const QuantileOptions& options = {});
Tensor quantile(const Tensor& x, Operand q, const QuantileOptions& options);
/// A flag or a second `q` would be taken for the dimension.
template <class T>
requires std::same_as<T, bool> || std::floating_point<T>
void quantile(const Tensor& x, Operand q, T dim, const QuantileOptions& options = {}) = delete;

/// The keyword argument of `searchsorted` and `bucketize`.
struct SearchOptions {
  /// A value goes after those that equal it, and not before.
  bool right = false;
};
/// Where each value would go in an ascending vector, or in its own row of a tensor with the same leading dimensions.
Tensor searchsorted(const Tensor& sorted, Operand values, const SearchOptions& options = {});
/// `searchsorted` in a vector, with the arguments the other way round.
Tensor bucketize(Operand values, const Tensor& boundaries, const SearchOptions& options = {});

}  // namespace xgrad
