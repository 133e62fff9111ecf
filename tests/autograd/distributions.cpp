#include <cmath>
#include <map>
#include <xgrad/autograd/compile.hpp>

#include "support/check.hpp"

using namespace xg::distributions;
using test::distance;
using xg::Tensor;
using xg::tensor;

namespace {

using Pointer = std::shared_ptr<Distribution>;
#define KIND(...) \
  [](const Tensor& a, const Tensor& b) -> Pointer { return std::shared_ptr<Distribution>(new __VA_ARGS__); }

Tensor matrix(const Tensor& a) { return a.mT().matmul(a) / 50 + xg::eye(3, {.dtype = a.dtype()}); }

/// The twins of those in reference/distributions.py.
const std::map<std::string, Pointer (*)(const Tensor&, const Tensor&)> kinds = {
    {"Normal", KIND(Normal(a, b))},
    {"LogNormal", KIND(LogNormal(a / 20, b / 4))},
    {"Uniform", KIND(Uniform(-a, b))},
    {"Exponential", KIND(Exponential(a* b))},
    {"Laplace", KIND(Laplace(a, b))},
    {"Gamma", KIND(Gamma(a, b))},
    {"Beta", KIND(Beta(a, b))},
    {"Dirichlet", KIND(Dirichlet(a + b / 10))},
    {"StudentT", KIND(StudentT(a, -b, b))},
    {"Poisson", KIND(Poisson(a* b))},
    {"Bernoulli probs", KIND(Bernoulli({.probs = a / (a + b)}))},
    {"Bernoulli logits", KIND(Bernoulli({.logits = a / 4 - b}))},
    {"Categorical", KIND(Categorical({.probs = a * b}))},
    {"covariance", KIND(MultivariateNormal(a* b, {.covariance_matrix = matrix(a)}))},
    {"precision", KIND(MultivariateNormal(b, {.precision_matrix = matrix(a.unsqueeze(1))}))},
    {"scale_tril", KIND(MultivariateNormal(b, {.scale_tril = matrix(a).tril()}))},
    {"Independent", KIND(Independent(Laplace(a, b), 1))}};

const xg::TensorOptions tracked{.dtype = xg::float64, .requires_grad = true};

}  // namespace

TEST_CASE("distributions match PyTorch in draws, densities, moments and gradients") {
  const xg::State recorded = test::read_json("autograd/reference/distributions.json");
  const Tensor a = tensor({{0.4, 1.5, 3.0}, {30.0, 2.5, 9.0}}, tracked);
  const Tensor b = tensor({2.0, 0.7, 1.2}, tracked);
  const auto gradient = [&](const Tensor& y) {
    const std::vector<Tensor> parts = xg::grad(y.sin().sum(), {a, b}, {.retain_graph = true});
    return xg::cat({parts[0].flatten(), parts[1]});
  };
  for (const auto& kind : kinds) {
    const xg::State& expected = recorded[kind.first];
    const auto check = [&](const char* what, const std::function<Tensor()>& compute, double tolerance = 1e-9) {
      INFO(kind.first << ": " << what);
      if (!expected.contains(what)) {
        CHECK_ERROR(" no ", compute());
        return;
      }
      const Tensor found = compute();
      const Tensor wanted = xg::from_vector(test::numbers(expected[what]["values"]));
      INFO(found << " and not " << wanted);
      CHECK(std::vector<double>(found.shape().begin(), found.shape().end()) == test::numbers(expected[what]["shape"]));
      CHECK(
          found.flatten().to(xg::float64).allclose(wanted, {.rtol = tolerance, .atol = tolerance, .equal_nan = true}));
    };
    const Pointer p = kind.second(a, b);
    Tensor x;
    xg::manual_seed(7);
    check(
        "float32", [&] { return kind.second(a.to(xg::float32), b.to(xg::float32))->sample({3}); }, 2e-5);
    check(
        "sample", [&] { return x = p->sample({2}); }, 1e-7);
    check(
        "log_prob", [&] { return p->log_prob(x); }, 1e-7);
    check(
        "log_prob gradient", [&] { return gradient(p->log_prob(x)); }, 1e-6);
    // PyTorch only approximates the gradient of a gamma or a beta number.
    const bool is_implicit = std::string("Gamma Beta Dirichlet StudentT").find(kind.first) != std::string::npos;
    check(
        "rsample gradient", [&] { return gradient(p->rsample({2})); }, is_implicit ? 3e-3 : 1e-9);
    check("entropy", [&] { return p->entropy(); });
    check("kl", [&] { return kl_divergence(*p, *kind.second(a + 0.5, b * 1.5)); });
    check("mean", [&] { return p->mean(); });
    check("variance", [&] { return p->variance(); });
    check("cdf", [&] { return p->cdf(x[0]); });
    check("icdf", [&] { return p->icdf(b / 2.5); });
    CHECK_FALSE(x.requires_grad());
    CHECK(p->sample({0}).numel() == 0);
  }
}

TEST_CASE("the gradients of gamma and beta numbers match closed forms") {
  xg::manual_seed(1);
  const auto slope = [](const Tensor& x, const Tensor& by) { return xg::grad(x.sum(), {by})[0]; };
  // Beta(a, 1) is u^(1 / a), and Beta(1, b) is 1 minus that.
  const Tensor a = xg::linspace(-2, 6, 200, {.dtype = xg::float64}).exp().requires_grad_();
  const Tensor x = Beta(a, 1).rsample();
  CHECK(distance(slope(x, a), -x * x.log() / a) < 1e-10);
  const Tensor y = Beta(1, a).rsample();
  CHECK(distance(slope(y, a), (1 - y) * log1p(-y) / a) < 1e-10);
  // The mean of Gamma(a, 1) is a.
  for (const double concentration : {0.05, 1.0, 40.0, 1e4, 1e12}) {
    const Tensor c = tensor(concentration, tracked);
    CHECK(distance(slope(Gamma(c, 1).rsample({4000}), c) / 4000, {1}) < 0.2 / std::sqrt(1 + 20 * concentration));
  }
  CHECK_ERROR("no second derivative", xg::hessian([](const Tensor& c) { return Gamma(c, 1).rsample(); }, tensor(2.0)));
}

TEST_CASE("a compiled function draws, differentiates and checks as the distributions do") {
  const Tensor b = tensor({2.0, 0.7, 1.2}, {.dtype = xg::float64});
  for (const auto& kind : kinds) {
    INFO(kind.first);
    const auto tangent = [&](const Tensor& at) {
      const auto surprise = [&](const Tensor& a) {
        const Pointer p = kind.second(a, b);
        return p->log_prob(p->has_rsample() ? p->rsample({2}) : p->sample({2}));
      };
      return xg::jvp(surprise, at, at).product;
    };
    const auto compiled = xg::compile(tangent);
    compiled(b.repeat({2, 1}));
    const Tensor a = b * tensor({{3.0}, {9.0}});
    xg::manual_seed(3);
    const Tensor replayed = compiled(a);
    xg::manual_seed(3);
    CHECK(distance(replayed, tangent(a)) < 1e-12);
    CHECK(compiled.replays() == 1);
    CHECK_ERROR(" must ", compiled(a * NAN));
  }
}

TEST_CASE("distributions hold at the edges of their parameters") {
  CHECK(Gamma(1e-4, 1e4).log_prob(Gamma(1e-4, 1e4).sample({50})).isfinite().all().item<bool>());
  CHECK(Beta(1e-3, 1e-3).log_prob(Beta(1e-3, 1e-3).sample({50})).isfinite().all().item<bool>());
  const Bernoulli sure({.logits = tensor({-INFINITY, -200.0, INFINITY})});
  CHECK(distance(sure.log_prob(tensor(1)), {-INFINITY, -200, 0}) == 0);
  CHECK(distance(sure.entropy(), {0, 0, 0}) < 1e-30);
  const auto even = [](const std::vector<Tensor>& in) { return Bernoulli({.logits = in[0]}).log_prob(tensor(1)); };
  CHECK((xg::gradcheck(even, {tensor(0.0, tracked)}) && xg::gradgradcheck(even, {tensor(0.0, tracked)})));
  CHECK(distance(Poisson(0).log_prob(tensor({0, 2})), {0, -INFINITY}) == 0);
  CHECK(distance(kl_divergence(Uniform(0, 2), Uniform(0, 1)), {INFINITY}) == 0);
  CHECK(Laplace(xg::ones({2}, {.dtype = xg::bfloat16}), 1).sample().dtype() == xg::bfloat16);
}

TEST_CASE("distributions refuse bad parameters and values") {
  const Tensor two = xg::zeros({2});
  CHECK_ERROR("Uniform: low must be below high, but found 3", Uniform(3, 1));
  CHECK_ERROR("between low and high, but found 2", Uniform(0, 1).log_prob(tensor(2.0)));
  CHECK_ERROR("Exponential: rate must be positive, but found 0", Exponential(0));
  CHECK_ERROR("Gamma: concentration must be positive, but found nan", Gamma(NAN, 1));
  CHECK_ERROR("Gamma: a value must not be negative", Gamma(1, 1).log_prob(tensor(-1.0)));
  CHECK_ERROR("Beta: concentration0", Beta(1, -1));
  CHECK_ERROR("sum to 1, but found 0", Dirichlet(two + 1).log_prob(two));
  CHECK_ERROR("event's shape [2], but has shape [1]", Dirichlet(two + 1).log_prob(xg::ones({1})));
  CHECK_ERROR("StudentT: df", StudentT(0));
  CHECK_ERROR("whole number", Poisson(1).log_prob(tensor(0.5)));
  CHECK_ERROR("[0, 1], but found 2", Bernoulli({.probs = two + 2}));
  CHECK_ERROR("floating-point, but one is int64", Laplace(tensor(1), 1));
  CHECK_ERROR("exactly one", MultivariateNormal(two, {}));
  CHECK_ERROR("[2] and float32 [3, 3]", MultivariateNormal(two, {.scale_tril = xg::eye(3)}));
  CHECK_ERROR("not positive", MultivariateNormal(two, {.covariance_matrix = 1 - xg::eye(2)}));
  CHECK_ERROR("symmetric", MultivariateNormal(two, {.precision_matrix = xg::ones({2, 2}).tril()}));
  CHECK_ERROR("above the diagonal", MultivariateNormal(two, {.scale_tril = xg::ones({2, 2})}));
  CHECK_ERROR("no 2 dimensions", Independent(Normal(two, 1), 2));
  CHECK_ERROR("no formula for Normal and Laplace", kl_divergence(Normal(0, 1), Laplace(0, 1)));
}
