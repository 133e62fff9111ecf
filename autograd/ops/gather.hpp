#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Ops that read or write at positions held in an int64 or int32 tensor. A position out of range is an error.

namespace xgrad {

/// The slices along `dim` that the vector `index` names.
Tensor index_select(const Tensor& x, std::int64_t dim, const Tensor& index);
/// `x` with slice `i` of `source` added to slice `index[i]`, along `dim`.
Tensor index_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source);
/// The same, but they are written over those slices. The last write to a place wins.
Tensor index_copy(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source);
/// For `dim` 1: `out[i][j] = x[i][index[i][j]]`.
Tensor gather(const Tensor& x, std::int64_t dim, const Tensor& index);
/// For `dim` 1: a copy of `x` with `out[i][index[i][j]] = source[i][j]`. The last write to a place wins.
Tensor scatter(const Tensor& x, std::int64_t dim, const Tensor& index, Operand source);
/// For `dim` 1: a copy of `x` with `out[i][index[i][j]] += source[i][j]`.
Tensor scatter_add(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source);

/// The keyword argument of `scatter_reduce`.
struct ScatterReduceOptions {
  /// If false, an element of `x` counts only where the index names none of `source`.
  bool include_self = true;
};
/// `scatter_add` with any of "sum", "prod", "mean", "amax" and "amin".
Tensor scatter_reduce(const Tensor& x, std::int64_t dim, const Tensor& index, const Tensor& source,
                      std::string_view reduce, const ScatterReduceOptions& options = {});

/// The elements where the boolean `mask` holds, as a vector.
Tensor masked_select(const Tensor& x, const Tensor& mask);
/// The coordinates of the elements that are not zero, one row each.
Tensor nonzero(const Tensor& x);
/// An int64 tensor with a new last dimension that is 1 at each class. -1 takes the largest class plus one.
Tensor one_hot(const Tensor& classes, std::int64_t num_classes = -1);

}  // namespace xgrad
