// What the op table cannot show of linear algebra and the array functions: matrices without structure, degenerate
// ones, whole ranges of the special functions, and errors. The expected values are identities and closed forms.

#include <cmath>
#include <numbers>

#include "support/check.hpp"

namespace {

namespace la = xg::linalg;
using test::distance;
using xg::Tensor;

constexpr double pi = std::numbers::pi;

Tensor normal(const xg::Shape& shape) { return xg::randn(shape, {.dtype = xg::float64}); }
Tensor identity(std::int64_t n) { return xg::eye(n, {.dtype = xg::float64}); }
Tensor doubles(const xg::detail::Literal& values) { return xg::tensor(values, {.dtype = xg::float64}); }
double off_identity(const Tensor& a) { return distance(a, identity(a.size(-1)).expand_as(a)); }

Tensor gradient_of(const std::function<Tensor(const Tensor&)>& function, const Tensor& at) {
  const Tensor x = at.detach().requires_grad_();
  return xg::grad(function(x).sum(), {x})[0];
}

/// The largest relative error of `function` on `x`.
double relative_error(Tensor (*function)(const Tensor&), const Tensor& x, long double (*exact)(long double)) {
  std::vector<double> expected = x.to_vector<double>();
  for (double& value : expected) value = static_cast<double>(exact(value));
  return (function(x).to(xg::float64) / xg::from_vector(expected) - 1).abs().max().item<double>();
}

}  // namespace

TEST_CASE("decompositions give their matrix back") {
  xg::manual_seed(0);
  for (const xg::Shape& shape : {xg::Shape{1, 1}, {70, 45}, {3, 2, 20, 33}, {900, 3, 3}, {4, 0}, {0, 4}, {0, 3, 2}}) {
    CAPTURE(shape);
    const Tensor a = normal(shape);
    test::with_threads(3, [&] {
      for (const bool full : {false, true}) {
        const auto [q, r] = la::qr(a, {.mode = full ? "complete" : "reduced"});
        CHECK(distance(q.matmul(r.triu()), a) + off_identity(q.mT().matmul(q)) < 1e-12);
        const auto [u, s, vh] = la::svd(a, {.full_matrices = full});
        const std::int64_t k = s.size(-1);
        CHECK(distance((u.narrow(-1, 0, k) * s.unsqueeze(-2)).matmul(vh.narrow(-2, 0, k)), a) < 1e-12);
        CHECK(off_identity(u.mT().matmul(u)) + off_identity(vh.matmul(vh.mT())) + distance(la::svdvals(a), s) < 1e-12);
      }
      CHECK(distance(la::qr(a, {.mode = "r"}).R, la::qr(a).R) == 0);
      const Tensor gram = a.matmul(a.mT()) + identity(a.size(-2));
      // The other triangle is not read.
      const Tensor lower_half = gram + xg::full_like(gram, NAN).triu(1);
      const Tensor lower = la::cholesky(lower_half);
      CHECK(distance(lower.matmul(lower.mT()), gram) < 1e-12);
      const auto [w, v] = la::eigh(lower_half);
      CHECK(distance((v * w.unsqueeze(-2)).matmul(v.mT()), gram) + distance(la::eigvalsh(gram), w) < 1e-11);
    });
  }
}

TEST_CASE("solutions satisfy their systems, with columns shared among threads") {
  xg::manual_seed(0);
  const Tensor a = normal({150, 150}), b = normal({150, 101}), lower = a.tril() / 20 + 2 * identity(150);
  test::with_threads(3, [&] {
    CHECK(distance(a.matmul(la::solve(a, b)), b) < 1e-10);
    CHECK(off_identity(a.matmul(la::inv(a))) < 1e-10);
    CHECK(distance(lower.matmul(la::solve_triangular(lower, b, {.upper = false})), b) < 1e-12);
    CHECK(distance(lower.matmul(lower.t()).matmul(xg::cholesky_solve(b, lower)), b) < 1e-12);
  });
}

TEST_CASE("least squares give the shortest solution where the rank is short") {
  const Tensor a = doubles({{1, 1}, {2, 2}, {3, 3}}), b = doubles({2, 4, 6});
  for (const char* driver : {"gelsy", "gelsd"}) {
    const la::LstsqResult fit = la::lstsq(a, b, {.driver = driver});
    CHECK(distance(fit.solution, {1, 1}) < 1e-14);
    CHECK(fit.rank.item<std::int64_t>() == 1);
  }
  CHECK(distance(la::pinv(a), a.t() / 28) < 1e-15);
  CHECK(distance(la::pinv(xg::zeros({2, 3})), xg::zeros({3, 2})) == 0);
}

TEST_CASE("degenerate matrices have the derivatives that exist") {
  CHECK(distance(gradient_of([](auto& a) { return la::eigh(a).eigenvalues; }, identity(3)), identity(3)) < 1e-15);
  CHECK(distance(gradient_of([](auto& a) { return la::svd(a).S; }, identity(3)), identity(3)) < 1e-15);
  // The cofactors.
  const Tensor singular = doubles({{1, 2}, {2, 4}});
  CHECK(distance(gradient_of(la::det, singular), {4, -2, -2, 1}) < 1e-14);
  CHECK(distance(gradient_of(la::det, 0 * identity(3)), 0 * identity(3)) < 1e-14);
  const auto [sign, logarithm] = la::slogdet(singular);
  CHECK(distance(xg::stack({la::det(singular), sign, logarithm}), {0, 0, -INFINITY}) == 0);
}

TEST_CASE("the matrix exponential holds at any norm") {
  for (const double t : {0.0, 1e-9, 0.7, 0.8, 2.1, 300.0}) {
    const Tensor generator = doubles({{0.0, -t}, {t, 0.0}});
    const std::vector<double> rotation{std::cos(t), -std::sin(t), std::sin(t), std::cos(t)};
    CHECK(distance(la::matrix_exp(generator), rotation) < 1e-15 * (1 + t));
    CHECK(distance(la::matrix_exp(generator.to(xg::float32)), rotation) < 3e-7 * (1 + t));
  }
  const auto huge_trace = [](const Tensor& a) { return 1e12 * la::matrix_exp(a).trace(); };
  CHECK(distance(gradient_of(huge_trace, xg::eye(2)) / 1e12, std::numbers::e * identity(2)) < 1e-5);
  CHECK(la::matrix_exp(xg::full({2, 2}, INFINITY)).isnan().all().item<bool>());
}

TEST_CASE("a bad matrix is an error that names its place in the batch") {
  const Tensor a = identity(3).repeat({2, 400, 1, 1});
  a[{1, 7, 1, 1}] = 0;
  a[{1, 300, 0, 0}] = 0;
  test::with_threads(3, [&] {
    CHECK_ERROR("cholesky: batch element 407 of shape [2, 400, 3, 3] is not positive-definite", la::cholesky(a));
  });
  CHECK_ERROR("minor of order 2", la::cholesky(a[1][7]));
  CHECK_ERROR("inv: batch element 407 of shape [2, 400, 3, 3] is singular", la::inv(a));
  CHECK_ERROR("solve: the matrix of shape [3, 3] is singular", la::solve(a[1][7], normal({3})));
  CHECK_ERROR("batch element 407", la::matrix_power(a, -1));
  a[{0, 5, 2, 0}] = NAN;
  for (const auto function :
       {+[](const Tensor& x) { return la::cholesky(x); }, la::svdvals, la::cond,
        +[](const Tensor& x) { return la::eigvalsh(x); }, +[](const Tensor& x) { return la::pinv(x); },
        +[](const Tensor& x) { return la::lstsq(x, x).solution; }}) {
    CHECK_ERROR("batch element 5 of shape [2, 400, 3, 3] has non-finite values", function(a));
  }
}

TEST_CASE("linear algebra refuses bad arguments") {
  const Tensor a = xg::eye(3), tall = xg::ones({3, 2});
  CHECK_ERROR("inv: expected square matrices, but the shape is [3, 2]", la::inv(tall));
  CHECK_ERROR("det: expected at least 2 dimensions", la::det(a[0]));
  CHECK_ERROR("svd: expected float32 or float64, but the matrix is bfloat16", la::svd(a.to(xg::bfloat16)));
  CHECK_ERROR("qr: the tensor is undefined", la::qr({}));
  CHECK_ERROR("solve: the matrix is float32, but the right side is float64", la::solve(a, identity(3)));
  CHECK_ERROR("right side of 3 columns, but that is [3, 2]", la::solve(a, tall, {.left = false}));
  CHECK_ERROR("upper must be given", la::solve_triangular(a, a, {}));
  CHECK_ERROR("but is 'full'", la::qr(a, {.mode = "full"}));
  CHECK_ERROR("has no derivative", gradient_of([](auto& x) { return la::qr(x, {.mode = "complete"}).Q; }, tall));
  CHECK_ERROR("but ord is 3", la::matrix_norm(a, 3));
  CHECK_ERROR("size 3 in dimension 1", la::cross(tall, tall));
}

TEST_CASE("special functions keep their digits over their whole ranges") {
  test::on_every_simd_target([] {
    for (const xg::DType dtype : {xg::float32, xg::float64}) {
      CAPTURE(dtype);
      const bool wide = dtype == xg::float64;
      const double few_ulps = wide ? 2e-15 : 1e-6;
      const auto range = [&](double from, double to) { return xg::linspace(from, to, 400, {.dtype = dtype}); };
      const Tensor magnitudes = range(-80, 80).exp();
      CHECK(relative_error(xg::asinh, -magnitudes, asinhl) < few_ulps);
      CHECK(relative_error(xg::acosh, 1.00001 + magnitudes, acoshl) < few_ulps);
      CHECK(relative_error(xg::atanh, range(-80, -1e-5).exp(), atanhl) < few_ulps);
      // Without a fused multiply-add, the square in exp(-x^2) is rounded.
      CHECK(relative_error(xg::erfc, range(-5, wide ? 26 : 9), erfcl) < 30 * few_ulps);
      const auto by_bisection = [](long double y) {
        long double x = 8;
        while (y < 0.5 && erfl(x / 2) > y) x /= 2;
        for (long double step = x / 2; step > x * 1e-18L; step /= 2) {
          x += (y < 0.5 ? erfl(x) > y : erfcl(x) < 1 - y) ? -step : step;
        }
        return x;
      };
      CHECK(relative_error(xg::erfinv, xg::cat({range(-60, -0.01).exp(), 1 - range(wide ? -36 : -16, -0.1).exp()}),
                           by_bisection) < 2 * few_ulps);

      const Tensor x = xg::tensor({1.0, 0.5, -0.5, -2.5}, {.dtype = dtype});
      const double half = -std::numbers::egamma - 2 * std::numbers::ln2;
      CHECK(distance(x.digamma(), {-std::numbers::egamma, half, half + 2, half + 2 + 2.0 / 3 + 0.4}) < 2 * few_ulps);
      const double base = pi * pi / 2;
      CHECK(distance(xg::polygamma(1, x), {pi * pi / 6, base, base + 4, base + 4 + 4.0 / 9 + 0.16}) < 4 * few_ulps);
      CHECK(distance(xg::tensor({0.0, -0.0, -3.0, HUGE_VAL}, {.dtype = dtype}).digamma(),
                     {-INFINITY, INFINITY, NAN, INFINITY}) == 0);
    }
  });
}

TEST_CASE("einsum takes many operands in a cheap order, and explains a bad equation") {
  xg::manual_seed(0);
  // From left to right it would pass through 4e12 elements.
  const Tensor v = xg::ones({2'000'000});
  CHECK(distance(xg::einsum("i,j,i,j->", {v, v, v, v}) / 4e12, {1}) < 1e-6);
  const Tensor a = normal({3, 3}), column = normal({3, 1});
  CHECK(distance(xg::einsum("ab,cd,bc,de,ea", {a, a, a, a, a}), la::matrix_power(a, 5).trace()) < 1e-12);
  CHECK(distance(xg::einsum("ij,ij->j", {a, column}), (a * column).sum(0)) < 1e-15);
  CHECK(distance(xg::einsum("iii", {xg::arange(8).view({2, 2, 2})}), {7}) == 0);
  CHECK_ERROR("is for 2 operands, but got 1", xg::einsum("ij,jk", {a}));
  CHECK_ERROR("'ijk' does not fit operand 0 of shape [3, 3]", xg::einsum("ijk", {a}));
  CHECK_ERROR("does not match the size 3 of j", xg::einsum("ij,j", {a, v}));
  CHECK_ERROR("does not match", xg::einsum("ii", {column}));
  for (const char* equation : {"ij->k", "ij->ii"}) CHECK_ERROR("must be there once", xg::einsum(equation, {a}));
  for (const char* equation : {"i1", "..i", "......", "ij->i->j"}) CHECK_ERROR("letters", xg::einsum(equation, {a}));
}

TEST_CASE("distances of a point to itself have a gradient of 0") {
  for (const char* mode : {"use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"}) {
    const auto distances = [&](const Tensor& x) { return xg::cdist(x, x, {.compute_mode = mode}); };
    CHECK(distance(gradient_of(distances, doubles({{0, 0}, {3, 4}})), {-1.2, -1.6, 1.2, 1.6}) < 1e-15);
  }
}

TEST_CASE("writes by index change the tensor itself, or nothing") {
  const Tensor x = xg::arange(4.0), index = xg::tensor({1, 0});
  x.index_add_(0, index, x.narrow(0, 0, 2) + 1);
  CHECK(distance(x, {2, 2, 2, 3}) == 0);
  x.scatter_(0, xg::tensor({3, 2}), x.narrow(0, 2, 2));
  CHECK(distance(x, {2, 2, 3, 2}) == 0);
  x.view({2, 2}).t().scatter_add_(0, xg::tensor({{1, 0}}), xg::tensor({{10.0, 20.0}}));
  CHECK_ERROR("index_add_: index 4 is out of range", x.index_add_(0, xg::tensor({0, 4}), xg::ones({2})));
  CHECK_ERROR("scatter_", x.detach().requires_grad_().scatter_(0, index, 1));
  CHECK(distance(x, {2, 12, 23, 2}) == 0);
}

template <class Dim>
concept IsDimOfQuantile = requires(Tensor x, Dim dim) {
  x.quantile(0.5, dim);
}
|| requires(Tensor x, Dim dim) { xg::quantile(x, 0.5, dim); };
static_assert(IsDimOfQuantile<int> && !IsDimOfQuantile<bool> && !IsDimOfQuantile<double>);

TEST_CASE("a keyword may follow one that is left out") {
  const Tensor x = xg::tensor({{3.0, 4.0}, {5.0, 12.0}});
  CHECK(x.quantile(0.5, {.keepdim = true}).equal(xg::tensor({{4.5}})));
  CHECK(distance(la::norm(x, {}, 1), {5, 13}) < 1e-6);
}

TEST_CASE("array functions refuse bad arguments") {
  const Tensor x = xg::arange(4.0), counts = xg::tensor({1, -2, 1, 1});
  CHECK_ERROR("quantile: q must be in [0, 1], but is 50", x.quantile(50));
  CHECK_ERROR("but is 'cubic'", x.quantile(0.5, {}, {.interpolation = "cubic"}));
  CHECK_ERROR("bincount: the value -2 is negative", xg::bincount(counts));
  CHECK_ERROR("bincount: expected a vector of integers", xg::bincount(x));
  CHECK_ERROR("cov: a weight must not be negative, but is -2", xg::cov(x, {.fweights = counts}));
  CHECK_ERROR("cov: the weights sum to 0", xg::cov(x, {.aweights = 0 * x}));
  CHECK_ERROR("searchsorted: [2, 2] must be a vector", xg::searchsorted(x.view({2, 2}), 1));
  CHECK_ERROR("trapezoid: x must have a point for each", xg::trapezoid(x, x.diff()));
  CHECK_ERROR("tensordot: dimensions", xg::tensordot(x, x.diff(), 1));
  CHECK_ERROR("cdist: expected matrices", xg::cdist(x, x));
  CHECK_ERROR("but is 'max'", x.scatter_reduce(0, counts.abs(), x, "max"));
  CHECK_ERROR("polygamma: n must be from 0 to 170", xg::polygamma(-1, x));
}

TEST_CASE("print options give PyTorch's text") {
  const Tensor x = xg::arange(8) / 3;
  xg::set_printoptions({.precision = 2, .threshold = 5, .edgeitems = 2});
  CHECK(to_string(x) == "tensor([0.00, 0.33,  ..., 2.00, 2.33])");
  xg::set_printoptions({.edgeitems = 1, .sci_mode = true});
  CHECK_ERROR("precision must be from 0 to 100", xg::set_printoptions({.precision = -1, .threshold = 9}));
  CHECK(to_string(x) == "tensor([0.00e+00,  ..., 2.33e+00])");
  xg::set_printoptions({.linewidth = 30, .profile = "short"});
  CHECK(to_string(x) == "tensor([0.00, 0.33, 0.67,\n        1.00, 1.33, 1.67,\n        2.00, 2.33])");
  xg::set_printoptions({.profile = "default"});
  CHECK(to_string(x[1]) == "tensor(0.3333)");
}
