#include <set>
#include <xgrad/nn/nn.hpp>

#include "problem.hpp"

// Every optimizer against numbers from outside: see reference/.

namespace {

optim::Settings settings_of(const xg::State& options) {
  optim::Settings settings;
  for (const auto& [key, value] : options.items()) {
    optim::OptionValue option = std::nullopt;
    if (value.is_sequence()) {
      const std::vector<double> x = test::numbers(value);
      option = x.size() == 2 ? optim::OptionValue{x[0], x[1]} : optim::OptionValue{x[0], x[1], x[2]};
    } else if (value.kind() == xg::State::Kind::string) {
      option = value.string();
    } else if (!value.is_none()) {
      option = value.kind() == xg::State::Kind::boolean ? static_cast<double>(value.boolean()) : value.real();
    }
    settings.push_back({key.string(), option});
  }
  return settings;
}

std::string label_of(const xg::State& spec) {
  std::string label = spec["optimizer"].string();
  for (const auto& [name, value] : settings_of(spec["options"])) label += " " + name + "=" + to_string(value);
  return label;
}

xg::Shape shape_of(const xg::State& sizes) {
  xg::Shape shape;
  for (const xg::State& size : sizes.elements()) shape.push_back(size.integer());
  return shape;
}

/// One case of the files that `all_cases` reads.
struct Run {
  Run(const xg::State& spec, xg::DType dtype) {
    std::vector<xg::Shape> shapes;
    for (const xg::State& sizes : spec["shapes"].elements()) shapes.push_back(shape_of(sizes));
    params = test::start(shapes, dtype);
    optimizer = optim::make(spec["optimizer"].string(), params, settings_of(spec["options"]));
  }

  xg::Tensor smooth_loss() const {
    optimizer->zero_grad();
    const xg::Tensor p = xg::cat({params[0].flatten(), params[1]}).to(xg::float64);
    const xg::Tensor i = xg::arange(9, {.dtype = xg::float64});
    xg::Tensor loss =
        ((0.5 + 0.1 * i) * (p - i.sin()).pow(2)).sum() + 0.3 * (p.narrow(0, 1, 8) * p.narrow(0, 0, 8)).pow(2).sum();
    if (optimizer->defaults().get("maximize") != 0.0) loss = -loss;
    loss.backward();
    return loss;
  }

  void step(int t) const {
    if (optimizer->name() == "LBFGS") {
      optimizer->step([&] { return smooth_loss(); });
      return;
    }
    optimizer->step([&] {
      set_gradients(t);
      return xg::Tensor();
    });
  }

  void set_gradients(int t) const {
    double i = 0;
    for (const xg::Tensor& param : params) {
      std::vector<double> values = param.to_vector<double>();
      for (double& x : values) {
        x = (0.5 + 0.1 * i) * x + std::sin(t * (1 + 0.1 * i) + i * i);
        i += 1;
      }
      param.set_grad(xg::from_vector(values, param.shape(), {.dtype = param.dtype()}));
    }
  }

  /// The largest distance from the recorded steps.
  double follow(const xg::State& spec, int first = 1) const {
    double worst = 0;
    for (int t = first; t <= 50; ++t) {
      step(t);
      if (!spec["after_step"].contains(std::to_string(t))) continue;
      worst = std::max(worst, test::distance(test::flat(params), test::numbers(spec["after_step"][std::to_string(t)])));
    }
    if (!spec.contains("averages")) return worst;
    const optim::EvalWeightsGuard averages(*optimizer);
    return std::max(worst, test::distance(test::flat(params), test::numbers(spec["averages"])));
  }

  test::Tensors params;
  std::unique_ptr<optim::Optimizer> optimizer;
};

std::vector<xg::State> all_cases() {
  std::vector<xg::State> cases;
  for (const std::string source : {"pytorch", "optax", "adabelief", "timm", "papers"}) {
    const xg::State file = test::read_json("optim/reference/" + source + ".json");
    cases.insert(cases.end(), file["cases"].elements().begin(), file["cases"].elements().end());
  }
  return cases;
}

/// The state that PyTorch saved, whose tensors the file holds as a shape and values.
xg::State with_tensors(const xg::State& node) {
  if (node.is_dict() && node.contains("values"))
    return xg::from_vector(test::numbers(node["values"]), shape_of(node["shape"]));
  xg::State result = node;
  if (node.is_dict()) {
    for (const auto& [key, value] : node.items()) result[key] = with_tensors(value);
  } else if (node.is_sequence()) {
    for (xg::State& element : result.elements()) element = with_tensors(element);
  }
  return result;
}

xg::Tensor fit_linear(std::uint64_t seed, const optim::AdamWOptions& options) {
  xg::manual_seed(seed);
  xg::nn::Linear model(3, 2, {.bias = false});
  optim::AdamW opt(model.parameters(), options);
  for (int i = 0; i < 1000; ++i) {
    opt.zero_grad();
    const xg::Tensor x = xg::rand({3});
    const xg::Tensor y = xg::stack({x[0] + x[1], -x[2]});
    (y - model(x)).pow(2).sum().backward();
    opt.step();
  }
  return model.weight;
}

}  // namespace

TEST_CASE("the reference test reaches PyTorch's result and the course's, on every SIMD target") {
  const xg::State reference = test::read_json("optim/reference/linear.json");
  test::on_every_simd_target([&] {
    for (const xg::State& run : reference["cases"].elements()) {
      CAPTURE(run["seed"].integer());
      CHECK(test::distance(fit_linear(run["seed"].integer(), {}), test::numbers(run["weight"])) <= 1e-6);
    }
    CHECK(test::distance(fit_linear(42, {.eps_hat = true, .decay_after_step = true}),
                         {0.864259839, 0.882203758, 0.207571, 0.0553511828, -0.521915555, -0.390389055}) <= 1e-6);
  });
}

TEST_CASE("each optimizer follows its reference for 50 steps, with each option changed") {
  const std::vector<xg::State> cases = all_cases();
  test::on_every_simd_target([&] {
    for (const xg::State& spec : cases) {
      INFO(label_of(spec));
      if (spec.contains("bfloat16")) {
        // PyTorch's Muon orthogonalises in bfloat16, which has 8 bits. Each case is also here without that rounding.
        CHECK(Run(spec, xg::float32).follow(spec) <= 2e-3);
        continue;
      }
      CHECK(Run(spec, xg::float64).follow(spec) <= 1e-9);
      // Prodigy, LBFGS and Shampoo magnify rounding errors: in float32 their references stray from themselves.
      const double drift = spec.contains("float32_drift") ? spec["float32_drift"].real() : 0;
      const auto size = xg::from_vector(test::numbers(spec["after_step"]["50"])).abs().max().item<double>();
      CHECK(Run(spec, xg::float32).follow(spec) <= std::max({1e-5, 1e-6 * size, 2 * drift}));
    }
  });
}

TEST_CASE("every optimizer has a reference") {
  std::set<std::string> covered = {"Yogi", "DiffGrad", "SOAP", "SSBroyden"};  // these have tests of their own
  for (const xg::State& spec : all_cases()) covered.insert(spec["optimizer"].string());
  for (const std::string& name : optim::names()) {
    CAPTURE(name);
    CHECK(covered.contains(name));
  }
}

TEST_CASE("a run goes on from PyTorch's state, and our state has PyTorch's keys") {
  for (const xg::State& spec : all_cases()) {
    if (!spec.contains("state")) continue;
    INFO(label_of(spec));
    const Run ours(spec, xg::float64);
    for (int t = 1; t <= 7; ++t) ours.step(t);
    const xg::State saved = ours.optimizer->state_dict();

    xg::State theirs = {{"state", xg::State::dict()}, {"param_groups", spec["param_groups"]}};
    CHECK(saved["state"].size() == spec["state"].size());
    for (std::size_t i = 0; i < spec["state"].size(); ++i) {
      theirs["state"][i] = with_tensors(spec["state"][i]);
      theirs["state"][i].erase("al");  // LBFGS's scratch space
      CHECK(saved["state"][i].size() == theirs["state"][i].size());
      for (const auto& item : theirs["state"][i].items()) CHECK(saved["state"][i].contains(item.key));
    }
    Run resumed(spec, xg::float64);
    resumed.params = ours.params;
    resumed.optimizer = optim::make(spec["optimizer"].string(), ours.params);
    resumed.optimizer->load_state_dict(theirs);
    CHECK(resumed.follow(spec, 8) <= 1e-9);
  }
}

TEST_CASE("SOAP follows its authors' code") {
  const xg::State reference = test::read_json("optim/reference/soap.json");
  const xg::DType dtype = GENERATE(xg::float64, xg::float32);
  test::on_every_simd_target([&] {
    for (const xg::State& spec : reference["cases"].elements()) {
      const xg::Shape shape = shape_of(spec["shape"]);
      const xg::Tensor i = xg::arange(shape.numel(), {.dtype = xg::float64}).view(shape);
      const xg::Tensor p = (i * i + 1).sin().to(dtype).requires_grad_();
      const auto opt = optim::make("SOAP", {p}, settings_of(spec["options"]));
      for (int t = 1; t <= 30; ++t) {
        p.set_grad((0.5 * (1 + i - 7 * (i / 7).floor()) * p.detach() + (t * (i + 1) + i * i).sin()).to(dtype));
        opt->step();
        if (!spec["after_step"].contains(std::to_string(t))) continue;
        INFO(opt->repr() << shape << " in " << dtype << " at step " << t);
        CHECK(test::distance(p, test::numbers(spec["after_step"][std::to_string(t)])) <=
              (dtype == xg::float64 ? 1e-9 : 1e-5));
        CHECK(opt->state(p)["step"].real() == t - 1);
      }
    }
  });
}

TEST_CASE("Yogi, DiffGrad and Lookahead follow torch_optimizer") {
  const xg::State reference = test::read_json("optim/reference/trajectories.json");
  const xg::DType dtype = GENERATE(xg::float64, xg::float32);
  test::on_every_simd_target([&] {
    for (const xg::State& spec : reference["cases"].elements()) {
      INFO(label_of(spec) << " in " << dtype);
      const xg::Tensor p = test::param(test::numbers(reference["start"]), {}, dtype);
      std::unique_ptr<optim::Optimizer> opt =
          optim::make(spec["optimizer"].string(), {p}, settings_of(spec["options"]));
      if (spec.contains("lookahead")) {
        const optim::LookaheadOptions options{spec["lookahead"]["k"].integer(), spec["lookahead"]["alpha"].real()};
        opt = std::make_unique<optim::Lookahead>(std::move(opt), options);
      }
      for (int t = 1; t <= 60; ++t) {
        std::vector<double> g = p.to_vector<double>();
        for (int i = 0; i < 5; ++i) g[i] = 0.5 * (i + 1) * g[i] + std::sin(t + i);
        p.set_grad(xg::from_vector(g, {5}, {.dtype = dtype}));
        opt->step();
        if (!spec["after_step"].contains(std::to_string(t))) continue;
        CHECK(test::distance(p, test::numbers(spec["after_step"][std::to_string(t)])) <=
              (dtype == xg::float64 ? 1e-12 : 1e-5));
      }
    }
  });
}
