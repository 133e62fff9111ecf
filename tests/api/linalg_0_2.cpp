// Linear algebra and the array functions, which came after release 0.1. See api.hpp.

#include "api.hpp"

namespace linalg = xg::linalg;
using xg::Tensor;

TEST_CASE("the names of linalg") {
  const Tensor d = xg::tensor({1.0, 4.0}), a = xg::diag(d), one = xg::eye(2), root = a.sqrt(), inverse = (1 / d).diag();
  SAME(linalg::cholesky(a, linalg::CholeskyOptions{.upper = true}), root);
  SAME(xg::cholesky_solve(a, root), one);
  SAME(xg::cholesky_inverse(root), inverse);
  SAME(linalg::solve(a, a, linalg::SolveOptions{.left = false}), one);
  SAME(linalg::solve_triangular(a, a,
                                linalg::SolveTriangularOptions{.upper = true, .left = true, .unitriangular = false}),
       one);
  SAME(linalg::inv(a), linalg::matrix_power(a, -1));
  SAME(linalg::pinv(a, linalg::RankOptions{.atol = 0, .rtol = 1e-3}), inverse);
  SAME(linalg::matrix_rank(a), xg::tensor(2));
  const linalg::SlogdetResult determinant = linalg::slogdet(a);
  SAME(determinant.sign * determinant.logabsdet.exp(), linalg::det(a));
  const linalg::QrResult qr = linalg::qr(a, linalg::QrOptions{.mode = "reduced"});
  SAME(qr.Q.mm(qr.R), a);
  const linalg::EighResult eigen = linalg::eigh(a, linalg::EighOptions{.UPLO = "U"});
  SAME(eigen.eigenvectors.abs().mv(eigen.eigenvalues), linalg::eigvalsh(a));
  const linalg::SvdResult svd = linalg::svd(a, linalg::SvdOptions{.full_matrices = false});
  SAME((svd.U * svd.S).mm(svd.Vh), a);
  const linalg::LstsqResult fit = linalg::lstsq(a, a, linalg::LstsqOptions{.rcond = 1e-6, .driver = "gelsd"});
  SAME(fit.solution, one);
  SAME(fit.singular_values, linalg::svdvals(a));
  EXPECT(fit.residuals.numel() == 0 && fit.rank.item<std::int64_t>() == 2);
  SAME(linalg::matrix_exp(0 * a), one);
  SAME(linalg::matrix_norm(a), linalg::vector_norm(d));
  SAME(linalg::norm(a, "nuc"), linalg::norm(d, 1));
  SAME(linalg::matrix_norm(a, 2), linalg::cond(a));
  SAME(linalg::cross(xg::eye(3)[0], xg::eye(3)[1]), xg::eye(3)[2]);
}

TEST_CASE("the names of the special functions") {
  const Tensor x = xg::tensor(std::vector{0.25, 0.5});
  SAME(xg::asinh(x.sinh()), x.tanh().atanh());
  SAME(xg::atanh(x.tanh()), x.sinh().asinh());
  SAME(xg::acosh(x + 1), (x + 1).acosh());
  SAME(xg::erfinv(1 - x.erfc()), (1 - xg::erfc(x)).erfinv());
  SAME(xg::logit(x.sigmoid()), x.logit(0.1).sigmoid());
  SAME(xg::lgamma(x + 1) - x.lgamma(), x.log());
  SAME(xg::digamma(x + 1) - x.digamma(), 1 / x);
  SAME(xg::polygamma(0, x), x.digamma());
  SAME(xg::trunc(x), (-x).trunc());
  SAME(xg::hypot(3 * x, 4 * x), (5 * x).hypot(0 * x));
  SAME(xg::logaddexp(x, x), x.logaddexp(x));
  SAME(xg::nan_to_num(x / 0, xg::NanToNumOptions{.nan = 0, .posinf = 1, .neginf = -1}), x.new_ones({2}).nan_to_num());
  SAME(xg::addcmul(x, x, x, xg::AddcOptions{.value = 2}), x.clone().addcmul_(2 * x, x));
  SAME(xg::addcdiv(x, x, x), x.clone().addcdiv_(x, x));
}

TEST_CASE("the names of the array functions") {
  const Tensor v = xg::tensor({1.0, 2.0, 4.0}), a = v.outer(v), index = xg::tensor({2, 0, 0});
  SAME(xg::einsum("i,j", {v, v}), xg::tensordot(v, v, 0));
  SAME(xg::tensordot(a, v, {1}, {0}), v * xg::trace(a));
  SAME(xg::addmm(a, a, a, xg::AddmmOptions{.beta = 0, .alpha = 2}), 2 * a.mm(a));
  SAME(xg::baddbmm(v, a.unsqueeze(0), a.unsqueeze(0))[0], v + a.mm(a));
  SAME(v.new_empty({3}).bernoulli_(1), xg::ones({3}));
  SAME(xg::kron(v, v), xg::mT(a).flatten());
  SAME(xg::movedim(a, 0, 1), a.movedim(1, 0).mT());
  SAME(xg::diag_embed(v).trace(), v.diag_embed().sum());
  SAME(xg::meshgrid({v, v}, xg::MeshgridOptions{.indexing = "ij"})[1][0], v);
  SAME(xg::cumprod(v, 0).diff(), xg::diff(v.cumprod(0), xg::DiffOptions{.n = 1, .dim = 0}));
  SAME(xg::trapezoid(v, xg::TrapezoidOptions{.dx = 1, .dim = 0}), xg::cumulative_trapezoid(v)[-1]);
  SAME(xg::trapezoid(v, v), xg::cumulative_trapezoid(v, v)[-1]);
  SAME(xg::nansum(v) / v.nansum(), xg::nanmean(v) / v.nanmean());
  SAME(xg::median(v), xg::quantile(v, 0.5, 0, xg::QuantileOptions{.keepdim = false, .interpolation = "lower"}));
  SAME(xg::median(v, 0).values + v.median(0).values, v.median() + v.quantile(0.5));
  SAME(xg::searchsorted(v, 2, xg::SearchOptions{.right = true}), xg::bucketize(3, v));
  const xg::UniqueResult found = xg::unique(index, xg::UniqueOptions{.return_inverse = true, .return_counts = true});
  SAME(found.values[found.inverse_indices], index);
  SAME(found.counts, xg::bincount(index)[xg::unique(index)]);
  const Tensor sums = xg::bincount(index, xg::BincountOptions{.weights = v, .minlength = 3});
  SAME(v.new_zeros({3}).index_add_(0, index, v), sums);
  SAME(v.new_full({3}, 0).scatter_add_(0, index, v), sums);
  SAME(xg::scatter_reduce(0 * v, 0, index, v, "sum", xg::ScatterReduceOptions{.include_self = false}), sums);
  SAME(xg::index_copy(v, 0, index, v), v.clone().scatter_(0, index, v));
  SAME(v.index_copy(0, index, v), v.clone().index_copy_(0, index, v));
  SAME(v.scatter_reduce(0, index, v, "amax"), xg::tensor({4.0, 2.0, 4.0}));
  SAME(xg::cov(v, xg::CovOptions{.correction = 1, .fweights = {}, .aweights = {}}), v.var());
  SAME(xg::corrcoef(a), xg::ones({3, 3}));
  SAME(xg::cdist(a, a, xg::CdistOptions{.p = 1, .compute_mode = "use_mm_for_euclid_dist"})[0], 7 * (v - 1));
  xg::set_printoptions(xg::PrintOptions{
      .precision = 4, .threshold = 1000, .edgeitems = 3, .linewidth = 80, .profile = "default", .sci_mode = {}});
}
