// Decompositions. Their derivatives are in Giles, "Collected matrix derivative results" (2008), and in Seeger et al.,
// "Auto-differentiating linear algebra" (2017).

#include <xgrad/autograd/internal/matrices.hpp>

namespace xgrad::linalg {

using namespace detail;

namespace {

using Factors = std::array<Tensor, 3>;
/// The gradient of the matrix, from that of factor number `which`.
using Formula = Tensor (*)(const Factors& factors, std::size_t which, const Tensor& g);

/// Records each factor as an op of its own, so that one that is not used adds nothing, where its formula might divide
/// by zero. Each needs the others, and to hold their nodes would be a cycle: it saves them outside the graph, and
/// records them anew for a higher derivative.
Factors record_factors(const char* op, const Tensor& a, const Factors& values, Formula formula) {
  Factors factors;
  for (std::size_t i = 0; i < values.size() && values[i].defined(); ++i) {
    factors[i] = values[i].detach();
    record(op, factors[i], {a}, {a, values[0], values[1], values[2]}, [=](Backward& pass) {
      const Factors saved{pass.saved(1), pass.saved(2), pass.saved(3)};
      pass.give(0,
                formula(is_grad_enabled() ? record_factors(op, pass.saved(0), saved, formula) : saved, i, pass.grad()));
    });
  }
  return factors;
}

bool is_recorded(const Tensor& a) { return is_grad_enabled() && a.requires_grad(); }

/// The symmetric matrices that have the lower triangle of `x`.
Tensor mirrored(const Tensor& x) { return x.tril() + x.tril(-1).mT(); }

/// `(x[i][j] - x[j][i]) / (values[j] - values[i])`, and 0 on the diagonal.
Tensor skew_over_gaps(const Tensor& x, const Tensor& values) {
  return (x - x.mT()) / (values.unsqueeze(-2) - values.unsqueeze(-1) + identities(x, x.size(-1)));
}

Tensor qr_gradient(const Factors& factors, std::size_t which, const Tensor& g) {
  const Tensor &q = factors[0], &r = factors[1];
  const std::int64_t m = q.size(-2), n = r.size(-1);
  if (r.size(-2) > n) fail("qr: the complete Q of {} by {} has no derivative: use the mode \"reduced\"", m, n);
  const Tensor inner = which == 0 ? -matmul(g.mT(), q) : matmul(r, g.mT());
  const auto over_r = [&](const Tensor& x) {
    return solve_triangular(r.narrow(-1, 0, r.size(-2)), x.mT(), {.upper = true}).mT();
  };
  if (m >= n) return over_r(which == 0 ? matmul(q, mirrored(inner)) + g : matmul(q, mirrored(inner)));
  // Of a wide matrix, the square on the left alone decides Q.
  const Tensor through_q = pad(over_r(matmul(q, (inner - inner.mT()).tril())), {0, n - m});
  return which == 0 ? through_q : through_q + matmul(q, g);
}

Tensor eigh_gradient(const Factors& factors, std::size_t which, const Tensor& g) {
  const Tensor &values = factors[0], &v = factors[1];
  return matmul(which == 0 ? v * g.unsqueeze(-2) : matmul(v, skew_over_gaps(matmul(v.mT(), g), 2 * values)), v.mT());
}

Factors symmetric_eigen(const char* op, const Tensor& a, const EighOptions& options, bool with_vectors) {
  const OpScope scope(op);
  check_square(op, a);
  if (options.UPLO != "L" && options.UPLO != "U") fail("{}: UPLO must be L or U, but is '{}'", op, options.UPLO);
  const Factors factors{make_batch(a, {a.size(-1)}), with_vectors || is_recorded(a) ? empty_like(a) : Tensor()};
  kernels::eigh(array(factors[0]), array_or_none(factors[1]), array(options.UPLO == "L" ? a : a.mT()), op);
  return record_factors(op, a, factors, eigh_gradient);
}

Tensor svd_gradient(const Factors& factors, std::size_t which, const Tensor& g) {
  const Tensor& s = factors[1];
  const std::int64_t k = s.size(-1);
  const Tensor u = factors[0].narrow(-1, 0, k), vh = factors[2].narrow(-2, 0, k);
  if (which == 1) return matmul(u * g.unsqueeze(-2), vh);
  // V is the U of the transpose.
  if (which == 2) return svd_gradient({vh.mT(), s, u.mT()}, 0, g.mT()).mT();
  const Tensor g_u = g.narrow(-1, 0, k), inner = matmul(u.mT(), g_u), columns = s.unsqueeze(-2);
  const Tensor within = matmul(u, skew_over_gaps(inner, s * s) * columns);
  return matmul(u.size(-2) > k ? within + (g_u - matmul(u, inner)) / columns : within, vh);
}

Factors singular_values(const char* op, const Tensor& a, bool with_vectors, bool full) {
  const OpScope scope(op);
  check_matrices(op, a);
  const std::int64_t m = a.size(-2), n = a.size(-1), k = std::min(m, n);
  const Tensor s = make_batch(a, {k});
  if (!with_vectors && !is_recorded(a)) {
    kernels::svd(no_array, array(s), no_array, array(a), op);
    return {Tensor(), s};
  }
  const Tensor u = full && k == 0 ? identities(a, m).clone() : make_batch(a, {m, full ? m : k});
  const Tensor vh = full && k == 0 ? identities(a, n).clone() : make_batch(a, {full ? n : k, n});
  kernels::svd(array(u), array(s), array(vh), array(a), op);
  return record_factors(op, a, {u, s, vh}, svd_gradient);
}

}  // namespace

Tensor cholesky(const Tensor& a, const CholeskyOptions& options) {
  const OpScope scope("cholesky");
  check_square("cholesky", a);
  if (options.upper) return cholesky(a.mT()).mT();
  Tensor lower = empty_like(a);
  kernels::cholesky(array(lower), array(a), "cholesky");
  record("cholesky", lower, {a}, {lower}, [](Backward& pass) {
    // L⁻ᵀ S L⁻¹, where S is symmetric, so that both solves can be from the left.
    const Tensor upper = pass.saved(0).mT();
    const Tensor half = solve_triangular(upper, mirrored(matmul(upper, pass.grad())) * 0.5, {.upper = true});
    pass.give(0, solve_triangular(upper, half.mT(), {.upper = true}));
  });
  return lower;
}

QrResult qr(const Tensor& a, const QrOptions& options) {
  const OpScope scope("qr");
  check_matrices("qr", a);
  const std::string& mode = options.mode;
  if (mode != "reduced" && mode != "complete" && mode != "r") {
    fail("qr: the mode must be reduced, complete or r, but is '{}'", mode);
  }
  const std::int64_t m = a.size(-2), n = a.size(-1), k = mode == "complete" ? m : std::min(m, n);
  Factors factors{mode != "r" || is_recorded(a) ? make_batch(a, {m, k}) : Tensor(), make_batch(a, {k, n})};
  kernels::qr(array_or_none(factors[0]), array(factors[1]), array(a));
  if (factors[0].defined()) factors = record_factors("qr", a, factors, qr_gradient);
  return {mode == "r" ? empty({0}, {.dtype = a.dtype()}) : factors[0], factors[1]};
}

EighResult eigh(const Tensor& a, const EighOptions& options) {
  const Factors factors = symmetric_eigen("eigh", a, options, /*with_vectors=*/true);
  return {factors[0], factors[1]};
}

Tensor eigvalsh(const Tensor& a, const EighOptions& options) {
  return symmetric_eigen("eigvalsh", a, options, /*with_vectors=*/false)[0];
}

SvdResult svd(const Tensor& a, const SvdOptions& options) {
  const auto [u, s, vh] = singular_values("svd", a, /*with_vectors=*/true, options.full_matrices);
  return {u, s, vh};
}

Tensor svdvals(const Tensor& a) { return singular_values("svdvals", a, /*with_vectors=*/false, /*full=*/false)[1]; }

}  // namespace xgrad::linalg
