#pragma once

// Sparse gradients. There is no sparse layout: a sparse table is an ordinary contiguous matrix whose storage lists the
// rows that may be other than zero. The list is stamped with the storage's version, so any write but those declared
// here makes the table dense again. All of these functions take dense arrays too.

#include <xgrad/tensor/kernels/kernel.hpp>

namespace xgrad::detail {

/// Rows of a table, in ascending order.
using RowList = PoolVector<std::int64_t>;

/// The memory of one weight's dropped gradients. The next gradient takes it, and has only the listed rows to clear.
struct SpareTables;

/// A sparse table of zeros. Its memory comes from `spares`, which is made if it is null, and goes back there.
Array sparse_zeros(const Shape& shape, DType dtype, std::shared_ptr<SpareTables>& spares);

/// The rows of a sparse table, or null for any other array.
const RowList* used_rows(const Array& x);
/// Makes a table sparse again, after a write that touched only the rows that it had listed.
void keep_used_rows(const Array& x);
/// Makes a table dense for good, as its memory may from now on be written unseen.
void forget_used_rows(const Array& x);
/// A copy of the listed rows of a sparse table, and any other array itself.
Array without_unused_rows(const Array& x);
/// Reads any array to find the slices of its first dimension that are not all zero.
RowList nonzero_rows(const Array& x);

namespace kernels {

/// Fills an array with zeros. A table from `sparse_zeros` is sparse afterwards.
extern const Kernel<void(Output table)> clear_rows;
/// Adds row `i` of `values` to row `positions[i]` of a contiguous matrix, in order.
extern const Kernel<void(Output table, const Array& values, const Array& positions)> add_rows;
/// `table += term`, for one shape and dtype.
extern const Kernel<void(Output table, const Array& term)> add_table;

}  // namespace kernels

}  // namespace xgrad::detail
