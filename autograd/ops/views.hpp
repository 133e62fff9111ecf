#pragma once

#include <xgrad/autograd/ops/arguments.hpp>

// Ops whose result shares memory with their input, so that writing into one changes the other.

namespace xgrad {

/// The same elements in another shape, of which one size may be -1. It is an error if that needs a copy.
Tensor view(const Tensor& x, const Shape& shape);
/// `view` where possible, and a copy otherwise.
Tensor reshape(const Tensor& x, const Shape& shape);
/// Merges the dimensions from `start_dim` to `end_dim`, as `reshape` would.
Tensor flatten(const Tensor& x, std::int64_t start_dim = 0, std::int64_t end_dim = -1);
/// Splits one dimension into `sizes`, of which one may be -1.
Tensor unflatten(const Tensor& x, std::int64_t dim, const Shape& sizes);
/// Drops those of `dims` that have size 1; without `dims`, all that have.
Tensor squeeze(const Tensor& x, const Dims& dims = {});
/// Inserts a dimension of size 1.
Tensor unsqueeze(const Tensor& x, std::int64_t dim);
/// Swaps two dimensions.
Tensor transpose(const Tensor& x, std::int64_t dim0, std::int64_t dim1);
/// The transpose of a matrix. Vectors and scalars stay as they are.
Tensor t(const Tensor& x);
/// Swaps the last two dimensions.
Tensor mT(const Tensor& x);
/// Moves dimensions to other places. The rest keep their order.
Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination);
/// Reorders the dimensions: the result's dimension `i` is `x`'s `dims[i]`.
Tensor permute(const Tensor& x, const Dims& dims);
/// Broadcasts to `shape`, in which -1 keeps a size.
Tensor expand(const Tensor& x, const Shape& shape);

/// The slice at `index` along `dim`, without that dimension.
Tensor select(const Tensor& x, std::int64_t dim, std::int64_t index);
/// `length` slices along `dim`, from `start`.
Tensor narrow(const Tensor& x, std::int64_t dim, std::int64_t start, std::int64_t length);
/// Windows of `size` along `dim`, one every `step`. The window is a new last dimension.
Tensor unfold(const Tensor& x, std::int64_t dim, std::int64_t size, std::int64_t step);
/// A diagonal of two dimensions, as a new last dimension.
Tensor diagonal(const Tensor& x, std::int64_t offset = 0, std::int64_t dim1 = 0, std::int64_t dim2 = 1);

/// Pieces of `size` along `dim`; the last may be shorter.
std::vector<Tensor> split(const Tensor& x, std::int64_t size, std::int64_t dim = 0);
/// Pieces of the given sizes along `dim`.
std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& sizes, std::int64_t dim = 0);
std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> sizes, std::int64_t dim = 0);
/// At most `chunks` pieces of equal size along `dim`; the last may be shorter.
std::vector<Tensor> chunk(const Tensor& x, std::int64_t chunks, std::int64_t dim = 0);
/// Every slice along `dim`.
std::vector<Tensor> unbind(const Tensor& x, std::int64_t dim = 0);

/// The keyword argument of `meshgrid`.
struct MeshgridOptions {
  /// "ij", or "xy", which swaps the first two dimensions.
  std::string indexing = "ij";
};
/// Each vector expanded to the grid that has one dimension for each of them.
std::vector<Tensor> meshgrid(TensorList vectors, const MeshgridOptions& options = {});

}  // namespace xgrad
