// Linear systems, and the inverses and determinants that come from the same factorizations.

#include <cmath>
#include <xgrad/autograd/internal/matrices.hpp>

namespace xgrad::linalg {

using namespace detail;

namespace {

/// The shape of the `x` in `a x = b`. With `left` false the two have been transposed, which an error undoes.
Shape solution_shape(const char* op, const Tensor& a, const Tensor& b, bool left = true) {
  check_matrices(op, b);
  if (a.dtype() != b.dtype()) fail("{}: the matrix is {}, but the right side is {}", op, a.dtype(), b.dtype());
  if (a.size(-2) != b.size(-2)) {
    fail("{}: the matrix {} needs a right side of {} {}, but that is {}", op, a.shape(), a.size(-2),
         left ? "rows" : "columns", (left ? b : b.mT()).shape());
  }
  Shape shape = broadcast_shapes(op, batch_shape(a, {1, 1}), batch_shape(b, {1, b.size(-1)}));
  shape[-2] = a.size(-1);
  return shape;
}

/// PyTorch's rule for a right side that is vectors.
bool is_vectors(const char* op, const Tensor& a, const Tensor& b) {
  return array(op, b).dim() == 1 || b.shape() == batch_shape(a, {a.size(-2)});
}

/// Checks `a x = b` or `x a = b`, and solves it as the first by `solve(a, b)`.
Tensor solve_system(const char* op, const Tensor& a, const Tensor& b, bool left, const auto& solve) {
  const OpScope scope(op);
  check_square(op, a);
  if (array(op, b).dim() == 1)
    fail("{}: the right side must be a matrix, but has shape {}; unsqueeze it", op, b.shape());
  check_matrices(op, b);
  const Tensor matrix = left ? a : a.mT(), sides = left ? b : b.mT();
  solution_shape(op, matrix, sides, left);
  // For one matrix, a batch of right sides is just more columns.
  const Tensor rows = a.dim() == 2 && b.dim() > 2 ? sides.movedim(-2, 0) : Tensor();
  const Tensor x =
      rows.defined() ? solve(matrix, rows.flatten(1)).view(rows.shape()).movedim(0, -2) : solve(matrix, sides);
  return left ? x : x.mT();
}

Tensor substitute(const Tensor& a, const Tensor& b, Triangle triangle) {
  Tensor x = make_tensor(solution_shape("solve_triangular", a, b), a.dtype());
  kernels::solve_triangular(array(x), array(a), array(b), triangle);
  record("solve_triangular", x, {a, b}, {a, x}, [triangle](Backward& pass) {
    const Tensor d_b = substitute(pass.saved(0).mT(), pass.grad(), {!triangle.upper, triangle.unit});
    pass.give(1, d_b);
    if (!pass.needs(0)) return;
    const Tensor d_a = matmul(-d_b, pass.saved(1).mT());
    pass.give(0, triangle.upper ? d_a.triu(triangle.unit ? 1 : 0) : d_a.tril(triangle.unit ? -1 : 0));
  });
  return x;
}

/// The LU factorization of `a`, or of its transpose, which the derivatives use again. Only `a` is in the graph.
struct Lu {
  Tensor a, factors, pivots, sign;
  bool transposed = false;

  /// With `must_invert`, a singular matrix is an error.
  static Lu of(const char* op, const Tensor& a, bool must_invert) {
    check_square(op, a);
    Lu lu{a, empty_like(a), make_tensor(batch_shape(a, {1, a.size(-1)}), int32), make_batch(a, {})};
    kernels::lu_factor(array(lu.factors), array(lu.pivots), array(lu.sign), array(a), must_invert ? op : nullptr);
    return lu;
  }

  /// Records `y` as a function of `a` and `b`, with `formula(pass, lu)`. It is saved tensor 0.
  void record_result(const char* op, Tensor& y, const Tensor& b, const auto& formula) const {
    record(op, y, {a, b}, {y, a, factors, pivots, sign}, [formula, transposed = transposed](Backward& pass) {
      // Only a higher derivative needs `a`, which may otherwise have been written to.
      const Tensor matrix = pass.saved(is_grad_enabled() ? 1 : 2);
      formula(pass, Lu{matrix, pass.saved(2), pass.saved(3), pass.saved(4), transposed});
    });
  }

  Lu t() const { return {a.mT(), factors, pivots, sign, !transposed}; }
  Tensor diagonal() const { return factors.diagonal(0, -2, -1); }

  Tensor solve(const Tensor& b) const {
    Tensor x = make_tensor(solution_shape("solve", a, b), a.dtype());
    kernels::lu_solve(array(x), array(factors), array(pivots), array(b), transposed);
    record_result("solve", x, b, [](Backward& pass, const Lu& lu) {
      const Tensor d_b = lu.t().solve(pass.grad());
      if (pass.needs(0)) pass.give(0, matmul(-d_b, pass.saved(0).mT()));
      pass.give(1, d_b);
    });
    return x;
  }

  Tensor inverse() const {
    Tensor y = empty_like(a);
    kernels::lu_solve(array(y), array(factors), array(pivots), array(identities(a, a.size(-1))), transposed);
    record("inv", y, {a}, {y}, [](Backward& pass) {
      const Tensor inverse = pass.saved(0).mT();
      pass.give(0, matmul(inverse, matmul(-pass.grad(), inverse)));
    });
    return y;
  }

  Tensor determinant() const {
    Tensor y = sign * diagonal().prod(-1);
    record_result("det", y, no_tensor, [](Backward& pass, Lu lu) {
      // The derivative is `det(a) a⁻ᵀ`. That has a limit at a singular matrix, which tiny pivots for the zeros reach.
      const Tensor largest = lu.diagonal().abs().norm(lu.a.numel() > 0 ? INFINITY : 1, -1, true);
      const Tensor tiny = where(largest == 0, 1, largest) * epsilon(largest.dtype());
      lu.factors = lu.factors + diag_embed(where(lu.diagonal() == 0, tiny, 0));
      pass.give(0, (pass.grad() * lu.determinant()).reshape(batch_shape(lu.a, {1, 1})) * lu.t().inverse());
    });
    return y;
  }
};

/// Marks the singular values `s` of `a` that do not count as 0.
Tensor significant(const char* op, const Tensor& a, const Tensor& s, const RankOptions& options) {
  const double usual = epsilon(a.dtype()) * static_cast<double>(std::max(a.size(-2), a.size(-1)));
  const double rtol = options.rtol.value_or(options.atol > 0 ? 0 : usual);
  if (!(options.atol >= 0 && rtol >= 0))
    fail("{}: the tolerances {} and {} must not be negative", op, options.atol, rtol);
  return s > (rtol * s.narrow(-1, 0, std::min<std::int64_t>(s.size(-1), 1))).clamp(options.atol);
}

/// The gradient of `a` from that of its pseudo-inverse `p`, where the rank stays the same (Golub and Pereyra, 1973).
Tensor pinv_gradient(const Tensor& a, const Tensor& p, const Tensor& g) {
  // The squares below have the size of the columns, which should be the fewer.
  if (a.size(-2) < a.size(-1)) return pinv_gradient(a.mT(), p.mT(), g.mT()).mT();
  const Tensor pg = matmul(p, g.mT()), gram = matmul(p, p.mT());
  return matmul(g.mT() - matmul(a, pg), gram) + matmul(p.mT(), pg - pg.mT() - matmul(pg, matmul(p, a)));
}

}  // namespace

Tensor solve_triangular(const Tensor& a, const Tensor& b, const SolveTriangularOptions& options) {
  if (!options.upper) fail("solve_triangular: the option upper must be given, as true or false");
  const Triangle triangle{*options.upper == options.left, options.unitriangular};
  // PyTorch takes integers on the right here, and in no other solver.
  const Tensor floats = is_floating_point(array("solve_triangular", b).dtype) ? b : b.type_as(a);
  return solve_system("solve_triangular", a, floats, options.left,
                      [&](const Tensor& matrix, const Tensor& sides) { return substitute(matrix, sides, triangle); });
}

Tensor solve(const Tensor& a, const Tensor& b, const SolveOptions& options) {
  check_square("solve", a);
  const bool vectors = is_vectors("solve", a, b);
  const std::int64_t added = options.left ? -1 : -2;
  const Tensor x = solve_system("solve", a, vectors ? b.unsqueeze(added) : b, options.left,
                                [](const Tensor& matrix, const Tensor& sides) {
                                  return Lu::of("solve", matrix, /*must_invert=*/true).solve(sides);
                                });
  return vectors ? x.squeeze(added) : x;
}

Tensor inv(const Tensor& a) {
  const OpScope scope("inv");
  return Lu::of("inv", a, /*must_invert=*/true).inverse();
}

Tensor det(const Tensor& a) {
  const OpScope scope("det");
  return Lu::of("det", a, /*must_invert=*/false).determinant();
}

SlogdetResult slogdet(const Tensor& a) {
  const OpScope scope("slogdet");
  const Lu lu = Lu::of("slogdet", a, /*must_invert=*/false);
  Tensor logarithm = lu.diagonal().abs().log().sum(-1);
  lu.record_result("slogdet", logarithm, no_tensor, [](Backward& pass, const Lu& saved) {
    pass.give(0, pass.grad().reshape(batch_shape(saved.a, {1, 1})) * saved.t().inverse());
  });
  // Adding 0 turns -0 into 0.
  return {lu.sign * lu.diagonal().sign().prod(-1) + 0, logarithm};
}

Tensor matrix_rank(const Tensor& a, const RankOptions& options) {
  check_matrices("matrix_rank", a);
  return significant("matrix_rank", a, svdvals(a.detach()), options).sum(-1);
}

Tensor pinv(const Tensor& a, const RankOptions& options) {
  const OpScope scope("pinv");
  check_matrices("pinv", a);
  const auto [u, s, vh] = svd(a.detach(), {.full_matrices = false});
  Tensor y = matmul(vh.mT() * where(significant("pinv", a, s, options), 1 / s, 0).unsqueeze(-2), u.mT());
  record("pinv", y, {a}, {a, y},
         [](Backward& pass) { pass.give(0, pinv_gradient(pass.saved(0), pass.saved(1), pass.grad())); });
  return y;
}

LstsqResult lstsq(const Tensor& a, const Tensor& b, const LstsqOptions& options) {
  const OpScope scope("lstsq");
  check_matrices("lstsq", a);
  const std::string& driver = options.driver;
  const bool by_svd = driver == "gelsd" || driver == "gelss";
  if (!by_svd && driver != "gelsy" && driver != "gels") {
    fail("lstsq: the driver must be gelsy, gels, gelsd or gelss, but is '{}'", driver);
  }
  const std::int64_t m = a.size(-2), n = a.size(-1);
  // As in LAPACK, a negative `rcond` is the dtype's epsilon.
  const double given = options.rcond.value_or(epsilon(a.dtype()) * static_cast<double>(std::max(m, n)));
  const RankOptions cut{.rtol = given < 0 ? epsilon(a.dtype()) : given};
  const bool vectors = is_vectors("lstsq", a, b);
  const Tensor sides = vectors ? b.unsqueeze(-1) : b, none = empty({0}, {.dtype = a.dtype()});
  Tensor x = make_tensor(solution_shape("lstsq", a, sides), a.dtype());
  const Tensor all = a.detach().expand(batch_shape(x, {m, n})), s = by_svd ? svdvals(all) : none;
  const Tensor rank = by_svd ? significant("lstsq", a, s, cut).sum(-1) : make_tensor(batch_shape(x), int64);
  if (by_svd) {
    x = matmul(pinv(a, cut), sides);
  } else {
    kernels::lstsq(array(x), array(rank), array(all), array(sides.expand(batch_shape(x, {m, -1}))), *cut.rtol, "lstsq");
    record("lstsq", x, {a, sides}, {a, sides}, [cut](Backward& pass) {
      const Tensor p = pinv(pass.saved(0), cut);
      if (pass.needs(0)) pass.give(0, pinv_gradient(pass.saved(0), p, matmul(pass.grad(), pass.saved(1).mT())));
      if (pass.needs(1)) pass.give(1, matmul(p.mT(), pass.grad()));
    });
  }
  return {vectors ? x.squeeze(-1) : x, m > n && driver != "gelsy" ? (matmul(a, x) - sides).square().sum(-2) : none,
          driver == "gels" ? none.to(int64) : rank, s};
}

}  // namespace xgrad::linalg

namespace xgrad {

Tensor cholesky_solve(const Tensor& b, const Tensor& factor, const linalg::CholeskyOptions& options) {
  using namespace linalg;
  return solve_system("cholesky_solve", factor, b, /*left=*/true, [&](const Tensor& matrix, const Tensor& sides) {
    const Tensor lower = options.upper ? matrix.mT() : matrix;
    return substitute(lower.mT(), substitute(lower, sides, {.upper = false}), {.upper = true});
  });
}

Tensor cholesky_inverse(const Tensor& factor, const linalg::CholeskyOptions& options) {
  using namespace linalg;
  check_square("cholesky_inverse", factor);
  return cholesky_solve(identities(factor, factor.size(-1)), factor, options);
}

}  // namespace xgrad
