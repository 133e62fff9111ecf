#pragma once

#include <string_view>
#include <xgrad/autograd/tensor.hpp>

// Linear algebra, as in `torch.linalg`. A matrix is the last two dimensions of a float32 or float64 tensor, and those
// before them are a batch, which broadcasts. An error about a matrix's values names its index in the batch.

namespace xgrad::linalg {

/// The keyword argument of the Cholesky functions.
struct CholeskyOptions {
  /// The factor is the upper-triangular `U` of `a = Uᵀ U`.
  bool upper = false;
};
/// The lower-triangular `L` of a symmetric positive-definite `a = L Lᵀ`. Only that triangle of `a` is read.
Tensor cholesky(const Tensor& a, const CholeskyOptions& options = {});

/// The keyword argument of `solve`.
struct SolveOptions {
  /// If false, it solves `x a = b`.
  bool left = true;
};
/// The `x` of `a x = b`, for an `a` that is not singular. `b` is [..., n, k], or vectors: [n], or the shape of `a`
/// without its last dimension.
Tensor solve(const Tensor& a, const Tensor& b, const SolveOptions& options = {});

/// The keyword arguments of `solve_triangular`.
struct SolveTriangularOptions {
  /// Which triangle of `a` is read. It must be given.
  std::optional<bool> upper{};
  /// If false, it solves `x a = b`.
  bool left = true;
  /// The diagonal of `a` counts as ones.
  bool unitriangular = false;
};
/// The `x` of `a x = b`, for a triangular `a` and `b` of [..., n, k]. A zero on the diagonal gives infinities.
Tensor solve_triangular(const Tensor& a, const Tensor& b, const SolveTriangularOptions& options);

/// The inverse. To multiply by it, `solve` is faster and more accurate.
Tensor inv(const Tensor& a);
/// The determinant.
Tensor det(const Tensor& a);

/// What `slogdet` returns. For a singular matrix they are 0 and minus infinity.
struct SlogdetResult {
  Tensor sign;
  Tensor logabsdet;
};
/// The determinant as `sign * exp(logabsdet)`, which does not overflow.
SlogdetResult slogdet(const Tensor& a);

/// The keyword argument of `qr`. `a` is [..., m, n], and k is the smaller of m and n.
struct QrOptions {
  /// "reduced": Q is [m, k] and R [k, n]. "complete": [m, m] and [m, n], with no derivative if m > n. "r": Q is empty.
  std::string mode = "reduced";
};
/// What `qr` returns.
struct QrResult {
  Tensor Q;
  Tensor R;
};
/// `a = Q R`, with orthonormal columns in `Q` and an upper-triangular `R`, whose diagonal may be negative.
QrResult qr(const Tensor& a, const QrOptions& options = {});

/// The keyword argument of `eigh` and `eigvalsh`.
struct EighOptions {
  /// The triangle that is read: "L" or "U".
  std::string UPLO = "L";
};
/// What `eigh` returns: the values in ascending order, and the vectors as columns.
struct EighResult {
  Tensor eigenvalues;
  Tensor eigenvectors;
};
/// `a = V diag(w) Vᵀ` of a symmetric matrix. The vectors have a derivative only where all values differ.
EighResult eigh(const Tensor& a, const EighOptions& options = {});
/// The eigenvalues alone.
Tensor eigvalsh(const Tensor& a, const EighOptions& options = {});

/// The keyword argument of `svd`. `a` is [..., m, n], and k is the smaller of m and n.
struct SvdOptions {
  /// U is [m, m] and Vh [n, n]. If false they are [m, k] and [k, n], which are the parts that have gradients.
  bool full_matrices = true;
};
/// What `svd` returns. The singular values are in descending order.
struct SvdResult {
  Tensor U;
  Tensor S;
  Tensor Vh;
};
/// `a = U diag(S) Vh`. The vectors have a derivative only where all values differ.
SvdResult svd(const Tensor& a, const SvdOptions& options = {});
/// The singular values alone.
Tensor svdvals(const Tensor& a);

/// The keyword arguments of `pinv` and `matrix_rank`. A singular value counts as 0 up to `max(atol, rtol * largest)`.
struct RankOptions {
  double atol = 0;
  /// Unset, it is the dtype's epsilon times the larger size, or 0 if there is an `atol`.
  std::optional<double> rtol{};
};
/// The Moore-Penrose pseudo-inverse.
Tensor pinv(const Tensor& a, const RankOptions& options = {});
/// The number of singular values that do not count as 0.
Tensor matrix_rank(const Tensor& a, const RankOptions& options = {});

/// The keyword arguments of `lstsq`.
struct LstsqOptions {
  /// Singular values up to this part of the largest count as 0. Unset, it is the dtype's epsilon times the larger size.
  std::optional<double> rcond{};
  /// "gelsy" and "gels" use a QR with pivoting, and "gelsd" and "gelss" the SVD.
  std::string driver = "gelsy";
};
/// What `lstsq` returns. As in PyTorch, what the driver does not compute is empty.
struct LstsqResult {
  Tensor solution;
  /// The sum of squares of each column of `a x - b`, if `a` is tall and the driver is not "gelsy".
  Tensor residuals;
  /// int64, unless the driver is "gels".
  Tensor rank;
  /// From "gelsd" and "gelss".
  Tensor singular_values;
};
/// The shortest `x` that minimises the norm of `a x - b`. `b` is [..., m, k] or vectors, as for `solve`.
LstsqResult lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options = {});

/// The matrix exponential, `I + a + a²/2 + ...`
Tensor matrix_exp(const Tensor& a);
/// The product of `n` times `a`, or for a negative `n` of its inverse. Otherwise it takes integers too.
Tensor matrix_power(const Tensor& a, std::int64_t n);

/// The `ord`-norm of the elements along `dims`, or of all of them.
Tensor vector_norm(const Tensor& x, double ord = 2, const Dims& dims = {}, bool keepdim = false);
/// A norm of the matrices in two dimensions: "fro" is the root of the sum of squares, and "nuc" the sum of the singular
/// values.
Tensor matrix_norm(const Tensor& a, std::string_view ord = "fro", const Dims& dims = {-2, -1}, bool keepdim = false);
/// 2 is the largest singular value, 1 the largest sum of a column's magnitudes, and infinity that of a row's. Their
/// negatives are the smallest.
Tensor matrix_norm(const Tensor& a, double ord, const Dims& dims = {-2, -1}, bool keepdim = false);
/// `matrix_norm` if there is an `ord` and two dimensions to reduce, and `vector_norm` otherwise.
Tensor norm(const Tensor& x, std::optional<double> ord = {}, const Dims& dims = {}, bool keepdim = false);
// A template, so that `{}` for `ord` means no `ord` and not an empty text.
template <class Text>
requires std::convertible_to<const Text&, std::string_view> Tensor norm(const Tensor& x, const Text& ord,
                                                                        const Dims& dims = {-2, -1},
                                                                        bool keepdim = false) {
  return matrix_norm(x, std::string_view(ord), dims, keepdim);
}
/// The condition number: the largest singular value over the smallest.
Tensor cond(const Tensor& a);

/// The cross product of the vectors of size 3 along `dim`. The other dimensions broadcast.
Tensor cross(const Tensor& a, const Tensor& b, std::int64_t dim = -1);

}  // namespace xgrad::linalg

namespace xgrad {

/// The `x` of `a x = b`, from the Cholesky factor of `a`. `b` is [..., n, k], and comes first, as in PyTorch.
Tensor cholesky_solve(const Tensor& b, const Tensor& factor, const linalg::CholeskyOptions& options = {});
/// The inverse of `a`, from its Cholesky factor.
Tensor cholesky_inverse(const Tensor& factor, const linalg::CholeskyOptions& options = {});

}  // namespace xgrad
