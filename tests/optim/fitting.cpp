// The fitters and SSBroyden, and the model as a function of its parameters that they are often given.

#include <cmath>
#include <map>
#include <xgrad/xgrad.hpp>

#include "support/check.hpp"

namespace nn = xg::nn;
namespace optim = xg::optim;
using test::distance;
using xg::Tensor;

namespace {

const xg::TensorOptions wide{.dtype = xg::float64};
using Function = std::function<Tensor(const Tensor&)>;

Tensor vec(const std::vector<double>& values) { return xg::from_vector(values); }
Tensor noise(std::int64_t count, int seed = 0) {
  return xg::randn({count}, {.generator = xg::Generator(seed), .dtype = xg::float64});
}
double relative_error(const Tensor& x, const Tensor& truth) { return (x / truth - 1).abs().max().item<double>(); }
Tensor rosenbrock(const Tensor& x) {
  const Tensor head = x[{xg::Slice(0, -1)}];
  return xg::cat({10 * (x[{xg::Slice(1, {})}] - head.square()), 1 - head});
}
Function squares_of(const Function& residuals) {
  return [=](const Tensor& x) { return residuals(x).square().sum(); };
}

/// Data whose least-squares solution is exactly `truth`: the noise is orthogonal to the Jacobian there.
Function with_known_solution(const Function& model, const Tensor& truth, double size) {
  const Tensor q = xg::linalg::qr(xg::jacobian(model, truth)).Q;
  const Tensor raw = size * noise(q.size(0));
  return [model, data = model(truth) + raw - q.mv(q.t().mv(raw))](const Tensor& b) { return model(b) - data; };
}

const Tensor t = xg::linspace(0, 5, 40, wide);
Tensor decay(const Tensor& b) { return b[0] * exp(-b[1] * t) + b[2]; }

/// Both fitters must find `truth`.
void check_both(const Function& residuals, const Tensor& start, const Tensor& truth, const Tensor& lower = {},
                const Tensor& upper = {}) {
  const optim::FitResult fits[] = {optim::least_squares(residuals, start, {.lower = lower, .upper = upper}),
                                   optim::minimize(squares_of(residuals), start, {.lower = lower, .upper = upper})};
  for (const optim::FitResult& fit : fits) {
    INFO(fit.message << " at " << fit.x << " after " << fit.nfev);
    CHECK(fit.success);
    CHECK(distance(fit.x, truth) < 1e-7);
  }
}

}  // namespace

TEST_CASE("least_squares finds eight digits of badly scaled problems from afar") {
  struct Case {
    Function model;
    Tensor truth, start;
    double noise;
  };
  const Case cases[] = {
      {decay, vec({3, 1.3, 0.5}), vec({100, 0.01, -20}), 0.1},
      {[](const Tensor& b) { return b[0] * (1 - exp(-b[1] * 2 * t)); }, vec({200, 0.5}), vec({1, 1}), 10},
      {[](const Tensor& b) { return b[0] * exp(b[1] / (50 + 15 * t + b[2])); }, vec({0.006, 6000, 340}),
       vec({1, 1e5, 1e4}), 2},
      {[](const Tensor& b) {
         return decay(b * vec({1e30, 1e-20, 1}));
       },
       vec({3e-30, 1e20, 0.5}), vec({1e-30, 3e20, 0}), 0.1},
      {[](const Tensor& b) { return b[0] / (1 + pow(t / b[1], b[2])); }, vec({5, 2, 0.7}), vec({1, 1, 0.5}),
       0.01},                                                                                      // 0 * inf
      {[](const Tensor& b) { return b[0] * log(t + b[1]); }, vec({2, 0.01}), vec({1, 3}), 0.01}};  // meets NaN
  for (const Case& each : cases) {
    // The Jacobian of the fifth is NaN at t = 0.
    const Tensor slopes = xg::jacobian(each.model, each.truth);
    const Function residuals = slopes.isfinite().all().item<bool>()
                                   ? with_known_solution(each.model, each.truth, each.noise)
                                   : [&](const Tensor& b) { return each.model(b) - each.model(each.truth); };
    const auto fit = optim::least_squares(residuals, each.start);
    INFO(fit.message << " at " << fit.x << " after " << fit.nfev);
    CHECK(fit.success);
    CHECK(relative_error(fit.x, each.truth) < 1e-8);
  }
  const auto single = optim::least_squares(rosenbrock, xg::tensor({-1.2, 1.0}));
  CHECK((single.success && single.x.dtype() == xg::float32 && distance(single.x, {1, 1}) < 1e-6));
}

TEST_CASE("the covariance of a line is the textbook's") {
  const Tensor y = 2 * t + noise(40);
  const auto line = [&](const Tensor& b) { return (b[0][0] + b[0][1] * t - y).view({8, 5}); };
  const auto fit = optim::least_squares(line, xg::zeros({1, 2}, wide));
  const Tensor spread = (t - t.mean()).square().sum();
  const Tensor slope = ((t - t.mean()) * y).sum() / spread;
  const Tensor variance = (y - y.mean() - slope * (t - t.mean())).square().sum() / 38;
  const Tensor unit = xg::stack({t.square().mean(), -t.mean(), -t.mean(), xg::ones({}, wide)}).view({2, 2}) / spread;
  CHECK(
      (fit.x.shape() == xg::Shape{1, 2} && fit.fun.shape() == xg::Shape{8, 5} && fit.jac.shape() == xg::Shape{40, 2}));
  CHECK(distance(fit.covariance(), variance * unit) < 1e-14);
  CHECK(distance(fit.covariance({.absolute_sigma = true}), unit) < 1e-14);

  const auto pinned =
      optim::least_squares(line, xg::zeros({1, 2}, wide), {.lower = vec({0, -INFINITY}), .upper = vec({0, INFINITY})});
  CHECK(distance(pinned.covariance(), {0, 0, 0, 2 * pinned.cost / 39 / t.dot(t).item<double>()}) < 1e-14);
}

TEST_CASE("bounded fits meet the conditions of optimality, and never look outside") {
  for (int seed = 0; seed < 20; ++seed) {
    const Tensor a = noise(96, seed).view({12, 8}) + 2 * noise(12, seed + 50).unsqueeze(1);
    const Tensor b = 5 * noise(12, seed + 100);
    const Tensor lower = xg::tensor(-0.5), upper = vec({0.5, 0.5, 0.5, 0, 1, 2, INFINITY, INFINITY});
    bool stayed = true;
    const auto residuals = [&](const Tensor& x) {
      stayed = stayed && ((x >= lower) & (x <= upper)).all().item<bool>();
      return a.mv(x + 0.1 * x.pow(3)) - b;
    };
    const auto fit = optim::least_squares(residuals, xg::zeros({8}, wide), {.lower = lower, .upper = upper});
    const Tensor gradient = xg::jacobian(squares_of(residuals), fit.x);
    CHECK(distance((fit.x - gradient).maximum(lower).minimum(upper), fit.x) < 1e-7);
    CHECK(fit.active_mask.equal((fit.x == upper).to(xg::int64) - (fit.x == lower).to(xg::int64)));
    check_both(residuals, xg::full({8}, -0.5, wide), fit.x, lower, upper);
    CHECK(stayed);
  }
  check_both(rosenbrock, vec({-1.2, 1}), vec({0.5, 0.25}), {}, vec({0.5, 2}));
  check_both(rosenbrock, xg::zeros({20}, wide), xg::ones({20}, wide));
  CHECK(distance(optim::minimize(xg::square, xg::tensor(9.0), {.lower = xg::tensor(1), .upper = xg::tensor(2)}).x,
                 {1}) == 0);
}

TEST_CASE("robust losses minimise their formulas, and see through outliers") {
  const std::map<std::string, Function> losses = {
      {"soft_l1", [](const Tensor& z) { return 2 * (sqrt(1 + z) - 1); }},
      {"huber", [](const Tensor& z) { return where(z <= 1, z, 2 * z.clamp(1).sqrt() - 1); }},
      {"cauchy", xg::log1p},
      {"arctan", xg::atan}};
  const Tensor truth = vec({3, 1.3, 0.5});
  const Tensor y = decay(truth) + 0.01 * noise(40) + 5 * (xg::arange(40) % 9 == 4);
  const auto residuals = [&](const Tensor& b) { return decay(b) - y; };
  CHECK(relative_error(optim::least_squares(residuals, truth).x, truth) > 0.5);
  for (const auto& loss : losses) {
    const auto fit = optim::least_squares(residuals, vec({2, 1, 0.4}), {.loss = loss.first, .f_scale = 0.02});
    const auto cost = [&](const Tensor& b) { return 0.0002 * loss.second((residuals(b) / 0.02).square()).sum(); };
    INFO(loss.first << ": " << fit.message << " after " << fit.nfev);
    CHECK((fit.success && fit.nfev < 100 && relative_error(fit.x, truth) < 0.03));
    CHECK(distance(cost(fit.x), {fit.cost}) < 1e-13);
    CHECK(distance(xg::jacobian(cost, fit.x), {0, 0, 0}) < 1e-8);
  }
}

TEST_CASE("fitters are right on branches, host reads, changing state and opaque formulas") {
  // With a long loop of scalar ops, they try to compile.
  const int steps = GENERATE(4, 150);
  const auto simulate = [&](const Tensor& rates, double push) {
    std::vector<Tensor> path{xg::ones({}, wide)};
    for (int i = 0; i < steps; ++i) path.push_back(path.back() + (push * rates[0] - rates[1] * path.back()) / steps);
    return xg::stack(path);
  };
  const Tensor truth = vec({3, 1.5}), start = vec({0.2, 0.1});
  const Tensor data = simulate(truth, 1);
  check_both([&](const Tensor& b) { return simulate(b, 1) - data; }, start, truth);
  check_both(
      [&](const Tensor& b) { return simulate(b, 1) - data * (b[0].item<double>() < 1 ? 2 - b[0] : xg::ones({})); },
      start, truth);
  for (const int turn : {2, 5, 9}) {
    int calls = 0;
    const Function changing = [&](const Tensor& b) { return simulate(b, ++calls > turn ? 2 : 1) - data; };
    CHECK(distance(optim::least_squares(changing, start).x, {1.5, 1.5}) < 1e-8);
    calls = 0;
    CHECK(distance(optim::minimize(squares_of(changing), start).x, {1.5, 1.5}) < 1e-7);
  }
  for (const double recorded_share : {0.0, 0.5}) {
    const auto opaque = [&](const Tensor& b) {
      Tensor same = b.detach().clone();
      xg::record("opaque", same, {b}, {}, [=](xg::Backward& pass) {
        const Tensor hidden = xg::from_vector(pass.grad().to_vector<double>());
        pass.give(0, recorded_share == 0 ? hidden : lerp(hidden, pass.grad(), recorded_share));
      });
      return simulate(same, 1) - data;
    };
    const auto fit = optim::least_squares(opaque, truth * 1.1);
    CHECK(distance(fit.jac, xg::jacobian(opaque, truth)) < 1e-8);
  }
}

TEST_CASE("a long run of small ops is compiled, and the function is then called only for its values") {
  int differentiated = 0;
  const Tensor first = xg::ones({}, wide);
  const auto simulate = [&](const Tensor& rates) {
    differentiated += rates.requires_grad() ? 1 : 0;
    Tensor u = first;
    std::vector<Tensor> path(100);
    for (Tensor& point : path) point = u = u + 0.05 * rates[0] * u * (1 - u / rates[1]);
    return xg::stack(path);
  };
  const Tensor data = simulate(vec({1.2, 9}));
  check_both([&](const Tensor& b) { return simulate(b) - data; }, vec({0.5, 3}), vec({1.2, 9}));
  CHECK(differentiated == 4);  // for each fitter, the first Jacobian and the recording
}

TEST_CASE("a bound on which the function is NaN holds only its own parameter") {
  const auto residuals = [](const Tensor& b) { return xg::stack({b[0] - 5, b[1] * b[1] / b[1] + 1}); };
  const Tensor start = vec({1, 1}), zero = xg::tensor(0);
  const std::array<optim::FitResult, 2> fits{optim::least_squares(residuals, start, {.lower = zero}),
                                             optim::minimize(squares_of(residuals), start, {.lower = zero})};
  for (const optim::FitResult& fit : fits) {
    CHECK(fit.success);
    CHECK(test::distance(fit.x, vec({5, 0})) < 1e-9);
    CHECK(fit.active_mask.equal(xg::tensor({0, -1})));
  }
}

TEST_CASE("least_squares parts two terms that start out equal") {
  const auto model = [](const Tensor& b) { return b[0] * exp(-b[1] * t) + b[2] * exp(-b[3] * t); };
  const Tensor y = model(vec({5, 2, 2, 0.2}));
  const auto fit = optim::least_squares([&](const Tensor& b) { return model(b) - y; }, vec({1, 1, 1, 1}));
  CHECK(fit.success);
  CHECK(fit.cost < 1e-20);
}

TEST_CASE("fitters say what is wrong") {
  const Tensor start = vec({1, 1, 1});
  const auto residuals = [](const Tensor& b) { return decay(b) - 2 * exp(-t / 2) - noise(40) / 100; };
  CHECK_ERROR("the start gives NaN or an infinity: residual [0] is",
              optim::least_squares([](const Tensor& b) { return log(t - b[0]); }, start));
  CHECK_ERROR("the start gives NaN", optim::minimize([](const Tensor& b) { return sqrt(-b.sum()); }, start));
  CHECK_ERROR("x[1] is nan", optim::least_squares(residuals, vec({1, NAN, 1})));
  CHECK_ERROR("bounds of x[2] are crossed",
              optim::minimize(squares_of(residuals), start, {.lower = vec({0, 0, 3}), .upper = xg::tensor(2)}));
  CHECK_ERROR("outside the bounds: x[0] is 1, and not in [2, inf]",
              optim::least_squares(residuals, start, {.lower = xg::tensor(2)}));
  CHECK_ERROR("shape [2], which does not broadcast", optim::least_squares(residuals, start, {.upper = vec({2, 2})}));
  CHECK_ERROR("loss must be one of", optim::least_squares(residuals, start, {.loss = "l1"}));
  CHECK_ERROR("must return one element", optim::minimize(residuals, start));
  CHECK_ERROR("has no gradient", optim::least_squares([](const Tensor& b) { return t * b[0].item<double>(); }, start));

  const auto product = optim::least_squares([](const Tensor& b) { return b[0] * b[2] * t + b[1] - noise(40); }, start);
  CHECK_THAT(product.message, ContainsSubstring("the data cannot determine x[0], x[2]:"));
  CHECK_ERROR("cannot determine x[0], x[2]:", product.covariance());
  CHECK_ERROR("cannot determine x[1]:",
              optim::least_squares([](const Tensor& b) { return b[0] * t + b[2] - noise(40); }, start).covariance());
  CHECK_ERROR("cannot determine", optim::least_squares([](const Tensor& b) { return b.sum(); }, start).covariance());
  CHECK_THAT(optim::least_squares([](const Tensor& b) { return b.sum(); }, start.to(xg::float32)).message,
             ContainsSubstring("float64") && ContainsSubstring("belongs to minimize"));
  CHECK_ERROR("3 residuals for 3 parameters", optim::least_squares(xg::sin, start).covariance());

  const auto check_failure = [](const optim::FitResult& fit, const char* cause) {
    CHECK_FALSE(fit.success);
    CHECK_THAT(fit.message, ContainsSubstring(cause));
  };
  check_failure(optim::least_squares(residuals, start, {.max_nfev = 2}), "max_nfev");
  check_failure(optim::minimize(squares_of(residuals), start, {.maxiter = 2}), "maxiter");
  CHECK(optim::minimize(squares_of(residuals), start, {.maxiter = 2}).status == 1);
  CHECK(optim::minimize([](const Tensor& b) { return b.sum(); }, start).status == 2);
  check_failure(optim::minimize([](const Tensor& b) { return b.sum(); }, start), "no minimum");
  check_failure(optim::least_squares([](const Tensor& b) { return 1 + abs(b - 0.3); }, start), "kink");
  check_failure(
      optim::minimize([](const Tensor& b) { return (b - 5).square() + (b.item<double>() < 2 ? 0 : 99); }, start[0]),
      "jump");
  check_failure(optim::least_squares([](const Tensor& b) { return b + xg::rand_like(b); }, start), "random");
}

TEST_CASE("SSBroyden ends far below LBFGS on a small network, and solves problems of one dimension") {
  const auto final_loss = [](const std::function<std::unique_ptr<optim::Optimizer>(std::vector<Tensor>)>& make) {
    xg::manual_seed(0);
    nn::Sequential model{nn::Linear(1, 8), nn::Tanh(), nn::Linear(8, 1)};
    model.to(xg::float64);
    const auto loss_of = [&] { return nn::mse_loss(model(t.unsqueeze(1)), t.sin().unsqueeze(1)); };
    const auto opt = make(model.parameters());
    opt->step([&] {
      opt->zero_grad();
      Tensor loss = loss_of();
      loss.backward();
      return loss;
    });
    return loss_of().item<double>();
  };
  const double broyden = final_loss([](auto p) { return optim::make("SSBroyden", p, {{"max_iter", 600}}); });
  const double lbfgs = final_loss([](auto p) {
    return optim::make(
        "LBFGS", p,
        {{"max_iter", 600}, {"tolerance_grad", 0}, {"tolerance_change", 0}, {"line_search_fn", "strong_wolfe"}});
  });
  CHECK(broyden < 1e-11);
  CHECK(broyden < lbfgs / 100);

  for (const std::int64_t size : {1, 3}) {  // on a sphere the gradient and the move are parallel, so `a` is 0
    const Tensor x = xg::full({size}, 3.0, wide).requires_grad_();
    optim::SSBroyden opt({x}, {.max_iter = 50});
    opt.step([&] {
      opt.zero_grad();
      Tensor loss = (x.exp() - 2 * x).sum();
      loss.backward();
      return loss;
    });
    CHECK(distance(x, xg::full_like(x, std::log(2))) < 1e-7);
  }
  CHECK_ERROR("limits it to 20000 parameters, but got 20001", optim::SSBroyden({xg::zeros({20001})}));
}

TEST_CASE("a model is a function of its parameters") {
  xg::manual_seed(0);
  nn::Sequential model{nn::Linear(2, 2), nn::Tanh(), nn::Linear(2, 2)};
  model.to(xg::float64);
  model.get_parameter("2.weight") = model.get_parameter("0.weight");
  const Tensor x = noise(20).view({10, 2});
  const Tensor own = nn::parameters_to_vector(model.parameters()).detach();
  const Tensor before = model(x);
  const Tensor w = noise(4, 1).view({2, 2}).requires_grad_();
  const Tensor by_hand = nn::linear(nn::linear(x, w, own.narrow(0, 4, 2)).tanh(), w, own.narrow(0, 6, 2));
  const Tensor called = nn::functional_call(model, {{"0.weight", w}}, x);
  CHECK(distance(called, by_hand) == 0);
  CHECK(distance(xg::grad(called.sum(), {w})[0], xg::grad(by_hand.sum(), {w})[0]) == 0);
  CHECK(distance(nn::functional_call(model, std::map<std::string, Tensor>{{"2.weight", w}}, x), by_hand) == 0);
  CHECK_ERROR("no parameter or buffer 'w'", nn::functional_call(model, {{"w", w}}, x));
  CHECK_ERROR("'0.bias' must have shape [2]", nn::functional_call(model, {{"0.bias", w}}, x));
  CHECK_ERROR("tied", nn::functional_call(model, {{"0.weight", w}, {"2.weight", w * 2}}, x));
  CHECK_ERROR("linear", nn::functional_call(model, own * 2, t));
  CHECK_ERROR("shape [8], but it has shape [40]", nn::vector_to_parameters(t, model.parameters()));
  CHECK(distance(model(x), before) == 0);

  const auto fit =
      optim::least_squares([&](const Tensor& p) { return nn::functional_call(model, p, x) - 1.1 * before; }, own);
  nn::vector_to_parameters(fit.x, model.parameters());
  CHECK(distance(model(x) - 1.1 * before, fit.fun) == 0);
  CHECK((fit.cost < 1e-3 && !model.parameters()[0].grad().defined()));

  struct Copying : nn::Module {
    Tensor gain = register_parameter("gain", xg::ones({}));
    Tensor forward(const Tensor& a, double b) const { return gain * a + b; }
  } copying;
  CHECK_THAT(test::warnings_of([&] {
               nn::functional_call(copying, {{"gain", xg::zeros({})}}, x, 1.0);
             }),
             ContainsSubstring("own 'gain'"));
}
