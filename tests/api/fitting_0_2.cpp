// Forward mode, the fitters, the distributions and borrowed xtensor memory, which came after release 0.1. See api.hpp.

#include <xgrad/xtensor.hpp>

#include "api.hpp"

using xg::Tensor;

TEST_CASE("forward mode, and a model as a function") {
  const Tensor x = xg::tensor({1.0, 2.0});
  SAME(xg::jvp(xg::square, x, x, {.create_graph = false}).product, 2 * x * x);
  SAME(xg::jacobian(xg::square, x, {.create_graph = false, .strategy = "forward-mode"}).diagonal(), 2 * x);
  nn::Linear layer(2, 1, {.bias = false});
  nn::vector_to_parameters(x, layer.parameters());
  SAME(nn::functional_call(layer, 2 * nn::parameters_to_vector(layer.parameters()), x), xg::tensor({10.0}));
  SAME(nn::functional_call(layer, {{"weight", xg::ones({1, 2})}}, x), xg::tensor({3.0}));
  xt::xarray<float> array = {1, 2};
  SAME(xg::borrow_xtensor(array, {.requires_grad = true}), x);
  SAME(xg::from_xtensor(std::move(array)), x);
}

TEST_CASE("the fitters and SSBroyden") {
  const Tensor y = xg::tensor({1.0, 3.0});
  const Tensor start = xg::tensor({0.0});
  const optim::LeastSquaresResult fit = optim::least_squares([&](const Tensor& b) { return b - y; }, start,
                                                             optim::LeastSquaresOptions{.lower = {},
                                                                                        .upper = y[1],
                                                                                        .ftol = 0,
                                                                                        .xtol = 1e-10,
                                                                                        .gtol = 1e-10,
                                                                                        .loss = "linear",
                                                                                        .f_scale = 1,
                                                                                        .max_nfev = {}});
  SAME(xg::cat({fit.x, fit.fun, fit.jac.flatten(), fit.grad}), xg::tensor({2, 1, -1, 1, 1, 0}));
  SAME(fit.covariance(optim::CovarianceOptions{.absolute_sigma = false}), xg::tensor({{fit.cost}}));
  EXPECT(!fit.fixed.item<bool>());
  const optim::MinimizeResult best = optim::minimize(
      xg::square, start + 5,
      optim::MinimizeOptions{.lower = y[0], .upper = {}, .maxcor = 30, .ftol = 0, .gtol = 0, .maxiter = 15000});
  const optim::FitResult& result = best;
  EXPECT(best.fun == 1 && best.jac.item<int>() == 2 && result.active_mask.item<int>() == -1);
  EXPECT(result.success && result.status == 0 && !result.message.empty() && result.nit * result.nfev * result.njev > 0);

  const optim::SSBroydenOptions options{.lr = 1,
                                        .max_iter = 20,
                                        .max_eval = {},
                                        .tolerance_grad = 0,
                                        .tolerance_change = 0,
                                        .maximize = false,
                                        .master_weights = false,
                                        .skip_nonfinite = false,
                                        .max_grad_norm = {},
                                        .stochastic_rounding = false};
  EXPECT(optim::SSBroyden({y}, optim::SSBroyden::Options(options)).name() == "SSBroyden");
}

TEST_CASE("a user's distribution") {
  // Two independent draws from one exponential distribution.
  struct Waits : xg::distributions::Distribution {
    explicit Waits(const Tensor& given) : Distribution("Waits") {
      set_parameters({{rate, given}});
      set_shapes(batch_shape(), {2});
      rate = rate.unsqueeze(-1);
    }
    Tensor log_prob(const Tensor& value) const override {
      check_event(value);
      return (rate.log() - rate * value).sum(-1);
    }
    Tensor draw(const xg::Shape& shape, const xg::Generator& generator) const override {
      return -xg::log1p(-xg::rand(shape, {.generator = generator})) / rate;
    }
    Tensor compute_mean() const override { return rate.reciprocal().expand({3, 2}); }
    Tensor compute_variance() const override { return mean().square(); }
    Tensor rate;
  };
  const Waits waits(xg::ones({3}));
  CHECK(waits.rsample({5}).shape() == xg::Shape{5, 3, 2});
  CHECK(waits.log_prob(xg::ones({2})).equal(xg::full({3}, -2.0)));
  CHECK(waits.stddev().equal(xg::ones({3, 2})));
  static_assert(std::same_as<decltype(xg::distributions::Normal(0, 1).mean()), const Tensor&>);
  static_assert(std::same_as<decltype(xg::distributions::Normal(0, 1).stddev()), const Tensor&>);
  CHECK_THROWS_AS(waits.log_prob(xg::ones({3})), xg::Error);
}

TEST_CASE("more distributions") {
  using namespace xg::distributions;
  const Tensor one = xg::ones({1});
  const MultivariateNormal joint(
      one, MultivariateNormalOptions{.covariance_matrix = {}, .precision_matrix = {}, .scale_tril = xg::eye(1)});
  const Bernoulli coin(BernoulliOptions{.probs = {}, .logits = one});
  const Independent diagonal(Normal(one, 1), 1);
  const Distribution& any = diagonal;
  for (const Tensor& x : {LogNormal(1, 1).loc(),
                          LogNormal(1, 1).scale(),
                          LogNormal(1, 1).base_dist().stddev(),
                          Uniform(1, 2).low(),
                          Uniform(0, 1).high(),
                          Exponential(1).rate(),
                          Laplace(1, 1).loc(),
                          Laplace(1, 1).scale(),
                          Gamma(1, 1).concentration(),
                          Gamma(1, 1).rate(),
                          Dirichlet(one).concentration(),
                          Beta(1, 1).concentration1(),
                          Beta(1, 1).concentration0(),
                          Beta(1, 1).dirichlet().mean().sum(),
                          StudentT(1).df(),
                          StudentT(1, 1).loc(),
                          StudentT(1, 1, 1).scale(),
                          Poisson(1).rate(),
                          joint.loc(),
                          joint.scale_tril(),
                          joint.covariance_matrix(),
                          joint.precision_matrix(),
                          coin.logits(),
                          coin.probs().ceil(),
                          any.mean(),
                          any.variance(),
                          diagonal.base_dist().icdf(one / 2),
                          diagonal.base_dist().cdf(one) * 2,
                          kl_divergence(any, any) + 1}) {
    SAME(x.flatten(), one);
  }
  SAME(any.log_prob(any.rsample() * 0 + any.sample() * 0 + 1), 0.5 - any.entropy());
  EXPECT(any.has_rsample() && any.batch_shape().empty() && any.event_shape() == one.shape() &&
         any.name() == std::string("Independent"));
}
