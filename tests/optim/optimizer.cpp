#include <sstream>

#include "problem.hpp"

namespace {

using test::distance;
using test::param;

std::vector<std::size_t> sizes_of(const optim::Optimizer& optimizer) {
  std::vector<std::size_t> sizes;
  for (const optim::ParamGroup& group : optimizer.param_groups()) sizes.push_back(group.params().size());
  return sizes;
}

/// A user's rule, which sets each weight to a function of the pack type.
struct Probe {
  static constexpr const char* name = "Probe";
  struct Options {
    double lr = 1;
    std::int64_t function = 0;
  };
  static optim::Fields fields(Options& o) { return {{"function", o.function}}; }
  static optim::StateLayout state(const Options& /*o*/) { return {{"total"}}; }

  std::int64_t function;
  Probe(const Options& o, std::int64_t /*step*/) : function(o.function) {}
  template <class P>
  void update(P& p, P g, P& total) const {
    total += g;
    if (function == 0) p = exp(g);
    if (function == 1) p = select(g <= p, 1, 0) + select(g >= p, 2, 0) + select(g != p, 4, 0) + 8 * sign(g);
    if (function == 2) p = p * p - g;
    if (function == 3) p = g;
  }
};

/// A user's optimizer that needs a norm.
class Normalized : public optim::Tensorwise {
 public:
  struct Description {
    static constexpr const char* name = "Normalized";
    struct Options {
      double lr = 0.5;
    };
    static optim::Fields fields(Options& /*o*/) { return {}; }
  };
  explicit Normalized(const optim::Params& params) : Tensorwise(params, optim::OptionSet::of<Description>({})) {}

 private:
  void update(const std::vector<Update>& updates) override {
    for (const Update& each : updates) each.param.sub_(each.group.lr() * each.grad / each.grad.norm());
  }
};

}  // namespace

TEST_CASE("each spelling of parameters and groups means what it says") {
  using Sizes = std::vector<std::size_t>;
  const xg::Tensor w = param({1});
  const xg::Tensor b = param({2});
  const xg::Tensor c = param({3});
  const test::Tensors both = {w, b};
  CHECK(sizes_of(optim::SGD({w})) == Sizes{1});
  CHECK(sizes_of(optim::SGD({w, b})) == Sizes{2});
  CHECK(sizes_of(optim::SGD({{w, b}})) == Sizes{2});
  CHECK(sizes_of(optim::SGD({{w}, {b}})) == Sizes{1, 1});
  CHECK(sizes_of(optim::SGD({{w}, {b}}, {.lr = 1})) == Sizes{1, 1});
  CHECK(sizes_of(optim::SGD({{{w}}, {{b}}})) == Sizes{1, 1});
  CHECK(sizes_of(optim::SGD({{w, b}, {c}})) == Sizes{2, 1});
  CHECK(sizes_of(optim::SGD(both)) == Sizes{2});
  CHECK(sizes_of(optim::SGD({both})) == Sizes{2});
  CHECK(sizes_of(optim::SGD({{both}, {c, {{"lr", 1}}}})) == Sizes{2, 1});
  CHECK(sizes_of(optim::SGD({{{w, b}, {{"lr", 1}, {"momentum", 0.5}}}, {c, {}}})) == Sizes{2, 1});
  CHECK(sizes_of(optim::Muon({{w}, {b}})) == Sizes{1, 1});
  CHECK(sizes_of(*optim::make("sgd", {w, b})) == Sizes{2});
  CHECK(sizes_of(*optim::make("sgd", {{w}, {b}})) == Sizes{1, 1});
}

TEST_CASE("a group takes what it leaves out from the optimizer") {
  optim::AdamW opt({{param({1})}, {param({2}), {{"weight_decay", 0.0}}}},
                   {.lr = 0.25, .betas = {0.5, 0.75}, .weight_decay = 0.1});
  opt.add_param_group({param({3}), {{"beta2", 0.25}, {"amsgrad", true}}});
  const auto& groups = opt.param_groups();
  CHECK(groups[0].get("weight_decay") == 0.1);
  CHECK(groups[1].get("weight_decay") == 0.0);
  CHECK(groups[1].lr() == 0.25);
  CHECK(groups[1].get("betas")[1] == 0.75);
  CHECK(groups[2].as<optim::AdamWOptions>().betas == std::array{0.5, 0.25});
  CHECK(groups[2].get("amsgrad") == 1.0);
  CHECK(opt.defaults().get("amsgrad") == 0.0);
  CHECK_ERROR("options of AdamW", groups[0].as<optim::SGDOptions>());
}

TEST_CASE("decay_groups spares biases and gains, and keeps names") {
  const test::Tensors params = test::start({{2, 2}, {2}, {1, 1, 3, 3}, {}}, xg::float32);
  const optim::AdamW plain(optim::decay_groups(params), {.weight_decay = 0.1});
  CHECK(plain.param_groups()[0].params()[1].is_same(params[2]));
  CHECK(plain.param_groups()[0].get("weight_decay") == 0.1);
  CHECK(plain.param_groups()[1].params()[1].is_same(params[3]));
  CHECK(plain.param_groups()[1].get("weight_decay") == 0.0);

  const std::vector<std::pair<std::string, xg::Tensor>> named = {{"weight", params[0]}, {"bias", params[1]}};
  CHECK(optim::AdamW(optim::decay_groups(named)).state_dict()["param_groups"][1]["param_names"][0].string() == "bias");
}

TEST_CASE("bad parameters and options are errors that name them, and change nothing") {
  const xg::Tensor w = param({1});
  CHECK_ERROR("Adam: got no parameters", optim::Adam(test::Tensors{}));
  CHECK_ERROR("parameter 1 of group 0 is no leaf", optim::Adam({w, w * 2}));
  CHECK_ERROR("parameter 1 of group 0 is listed twice", optim::Adam({w, w}));
  CHECK_ERROR("parameter 0 of group 1 is listed twice", optim::Adam({{w}, {w}}));
  CHECK_ERROR("is undefined", optim::Adam({w, xg::Tensor()}));
  CHECK_ERROR("'n' of group 0 must be floating-point, but is int64",
              optim::Adam(std::vector{std::pair(std::string("n"), xg::arange(2))}));
  CHECK_ERROR("betas must be in [0, 1), but is 1", optim::Adam({w}, {.betas = {0.9, 1}}));
  CHECK_ERROR("betas must be in (0, 1), but is 0", optim::AdamWeightDecayX({w}, {.betas = {0, 0.9}}));
  CHECK_ERROR("eps must be in (0, inf), but is 0", optim::AdamWeightDecayX({w}, {.eps = 0}));
  CHECK_ERROR("nesterov needs a momentum and no dampening, but momentum=0, dampening=0, nesterov=True",
              optim::SGD({w}, {.nesterov = true}));
  CHECK_ERROR("no optimizer 'Adm'; the optimizers are AdaBelief, Adadelta", optim::make("Adm", {w}));
  CHECK_ERROR("no option 'weight_dacay'; the options are lr, betas, eps",
              optim::make("Adam", {w}, {{"weight_dacay", 0}}));
  CHECK_ERROR("betas must be 2 numbers, but is 0.9", optim::make("Adam", {w}, {{"betas", 0.9}}));
  CHECK_ERROR("no option 'beta3'", optim::make("Adam", {w}, {{"beta3", 0.9}}));
  CHECK_ERROR("max_iter must be a whole number", optim::make("LBFGS", {w}, {{"max_iter", 1.5}}));
  CHECK_ERROR("None or one of strong_wolfe, but is wolfe", optim::LBFGS({w}, {.line_search_fn = "wolfe"}));
  CHECK_ERROR("needs a closure", optim::LBFGS({w}).step());

  optim::SGD opt({w}, {.momentum = 0.9, .nesterov = true});
  const xg::State before = opt.state_dict();
  const xg::Tensor b = param({2});
  CHECK_ERROR("nesterov needs", opt.param_groups()[0].set("momentum", 0));
  CHECK_ERROR("lr must be", opt.param_groups()[0].set({{"momentum", 0.5}, {"lr", NAN}}));
  CHECK_ERROR("no option 'rate'", opt.add_param_group({b, {{"rate", 1}}}));
  CHECK_ERROR("listed twice", opt.add_param_group({b, w}));
  CHECK(test::same_state(opt.state_dict(), before));
  opt.add_param_group({b});
  CHECK(opt.param_groups().size() == 2);
}

TEST_CASE("a step that cannot write one parameter writes none") {
  const xg::Tensor w = param({1}, {1});
  const double fixed = 2;
  const xg::Tensor constant = xg::from_blob(&fixed, {1}, {.requires_grad = true});
  constant.set_grad(xg::ones_like(w));
  optim::Adam opt({w, constant});
  CHECK_ERROR("step: ", opt.step());
  CHECK(w.item<double>() == 1);
  CHECK(opt.state_dict()["state"].size() == 0);
}

TEST_CASE("step runs its closure with gradients on, and zero_grad drops or clears them") {
  const xg::Tensor w = param({3});
  optim::SGD opt({w}, {.lr = 0.25});
  const xg::NoGradGuard no_grad;
  const xg::Tensor loss = opt.step([&] {
    xg::Tensor square = (w * w).sum();
    square.backward();
    return square;
  });
  CHECK(loss.item<double>() == 9);
  CHECK(w.item<double>() == 1.5);
  opt.zero_grad(/*set_to_none=*/false);
  CHECK(w.grad().item<double>() == 0);
  opt.zero_grad();
  CHECK_FALSE(w.grad().defined());
  CHECK_FALSE(opt.step().defined());
}

TEST_CASE("an optimizer prints as PyTorch's does") {
  std::ostringstream out;
  out << optim::Lookahead(optim::Lion({param({1})}), {.k = 3});
  CHECK(out.str() ==
        "Lookahead (\nk: 3\nalpha: 0.5\nsync_first_step: True\nLion (\nParameter Group 0\n    betas: (0.9, 0.99)\n"
        "    caution: False\n    lr: 0.0001\n    master_weights: False\n    max_grad_norm: None\n    maximize: False\n"
        "    skip_nonfinite: False\n    stochastic_rounding: False\n    weight_decay: 0\n)\n)");
}

TEST_CASE("a state dict is checked key by key, and options that it lacks keep their values") {
  const xg::Tensor w = param({1, 2}, {1, 1});
  optim::AdamW opt({w}, {.eps = 0.5});
  opt.step();
  const xg::State good = opt.state_dict();
  CHECK_ERROR("load_state_dict", good["state"][0]["exp_avg"].tensor().zero_());
  const auto load_edited = [&](const std::function<void(xg::State&)>& edit) {
    xg::State state = good;
    state["param_groups"][0]["lr"] = 0.125;
    edit(state);
    return test::error_of([&] { opt.load_state_dict(state); });
  };
  const std::vector<std::pair<std::string, std::function<void(xg::State&)>>> faults = {
      {"state['0'] belongs to no parameter",
       [&](xg::State& s) {
         s["state"] = xg::State{{"0", good["state"][0]}};
       }},
      {"state[0] lacks 'exp_avg_sq'", [](xg::State& s) { s["state"][0].erase("exp_avg_sq"); }},
      {"state[0] has 'exp_inf'", [](xg::State& s) { s["state"][0]["exp_inf"] = 1; }},
      {"state[0]['step'] must be in", [](xg::State& s) { s["state"][0]["step"] = -1; }},
      {"state[0]['exp_avg'] must be a tensor", [](xg::State& s) { s["state"][0]["exp_avg"] = 1; }},
      {"no option 'rho'", [](xg::State& s) { s["param_groups"][0]["rho"] = 0.9; }},
      {"eps must be in", [](xg::State& s) { s["param_groups"][0]["eps"] = -1; }},
      {"the state is Adam's", [](xg::State& s) { s["param_groups"][0]["decoupled_weight_decay"] = false; }},
      {"has 0 groups", [](xg::State& s) { s["param_groups"] = xg::State::list(); }},
      {"has 0 parameters", [](xg::State& s) { s["param_groups"][0]["params"] = xg::State::list(); }},
      {"lacks 'param_groups'", [](xg::State& s) { s.erase("param_groups"); }}};
  for (const auto& [text, edit] : faults) {
    CHECK_THAT(load_edited(edit), ContainsSubstring(text));
    CHECK(test::same_state(opt.state_dict(), good));
  }
  CHECK(load_edited([](xg::State& s) { s["param_groups"][0].erase("eps"); }) == "no error");
  CHECK(opt.param_groups()[0].lr() == 0.125);
  CHECK(opt.param_groups()[0].get("eps") == 0.5);
}

TEST_CASE("SGD's momentum starts from the gradient when it is turned on later") {
  const xg::Tensor w = param({0}, {1});
  optim::SGD opt({w}, {.lr = 1, .dampening = 0.5});
  opt.step();
  opt.param_groups()[0].set("momentum", 0.25);
  opt.step();
  opt.step();
  CHECK(w.item<double>() == -1 - 1 - 0.75);
}

TEST_CASE("DiffGrad remembers a gradient that is overwritten in place") {
  const xg::Tensor w = param({0}, {1});
  optim::DiffGrad opt({w}, {.lr = 1, .betas = {0, 0}, .eps = 0});
  opt.step();
  const auto first = w.item<double>();
  w.grad().fill_(3);
  opt.step();
  CHECK(first - w.item<double>() == Approx(1 / (1 + std::exp(-2.0))).epsilon(1e-14));
}

TEST_CASE("16-bit AdamW keeps a weight without a gradient, and master weights add up small steps") {
  const xg::Tensor half = param({1}, {0}, xg::float16);
  optim::AdamW({half}, {.weight_decay = 0}).step();
  CHECK(half.item<double>() == 1);

  const xg::Tensor plain = param({1}, {0}, xg::bfloat16);
  const xg::Tensor mastered = param({1}, {0}, xg::bfloat16);
  optim::AdamW opt({{plain}, {mastered, {{"master_weights", true}}}});
  for (int i = 0; i < 1000; ++i) opt.step();
  CHECK(plain.item<double>() == 1);
  CHECK(mastered.item<double>() == Approx(0.99).margin(0.002));

  // Weights that are loaded later win over the master copy.
  mastered.detach().fill_(4);
  opt.step();
  CHECK(mastered.item<double>() == 4);
}

TEST_CASE("a moment that decays reaches 0, and the thread's arithmetic is left as it was") {
  const xg::Tensor w = param({1}, {1}, xg::float32);
  optim::Adam opt({w});
  opt.step();
  w.grad().zero_();
  for (int i = 0; i < 1200; ++i) opt.step();
  const auto moment = opt.state_dict()["state"][0]["exp_avg"].tensor().item<float>();
#if defined(__x86_64__)
  CHECK(std::fpclassify(moment) != FP_SUBNORMAL);
#endif
  CHECK(moment < 1e-36);
  const volatile float tiny = 1e-38F;
  CHECK(tiny / 4 > 0);
}

TEST_CASE("AdamWeightDecayX has one step count, a filter, and state by name") {
  const xg::Tensor early = param({0}, {1});
  const xg::Tensor late = param({0});
  const xg::Tensor foreign = param({5}, {1});
  const std::vector<std::pair<std::string, xg::Tensor>> named = {
      {"early", early}, {"late", late}, {"foreign", foreign}};
  const optim::AdamWeightDecayXOptions options{
      .lr = 1, .eps = 1e-30, .weight_decay = 0.5, .filter = [](const std::string& name, const xg::Tensor&) {
        return name != "foreign";
      }};
  optim::AdamWeightDecayX opt(named, options);
  opt.step();
  late.set_grad(xg::ones_like(late));
  opt.step();
  CHECK(late.item<double>() == Approx(-std::sqrt(1 - 0.999 * 0.999) / (1 - 0.9 * 0.9) * 0.1 / std::sqrt(0.001)));
  CHECK(foreign.item<double>() == 5);

  const xg::State state = opt.state_dict();
  CHECK(state["global_step"].integer() == 2);
  CHECK(state["state"].size() == 4);
  CHECK(state["state"]["adam_m.late"].real() == Approx(0.1));
  CHECK(state["state"]["adam_v.early"].real() == Approx(1 - 0.999 * 0.999));
  optim::AdamWeightDecayX resumed(named, options);
  resumed.load_state_dict(state);
  CHECK(test::same_state(resumed.state_dict(), state));
  CHECK_ERROR("'late' names two", opt.add_param_group(std::vector{std::pair(std::string("late"), param({1}))}));
}

TEST_CASE("Muon takes a convolution's weight as a matrix, and hands the rest to AdamW") {
  const test::Tensors ours = test::start({{4, 2, 3, 1}, {5}, {3, 2}}, xg::float64);
  const test::Tensors theirs = test::start({{4, 6}, {5}, {3, 2}}, xg::float64);
  optim::Muon mixed({{ours[0], ours[1]}, {ours[2], {{"use_muon", false}}}}, {.lr = 0.1, .adamw_betas = {0.8, 0.9}});
  optim::Muon muon({theirs[0]}, {.lr = 0.1});
  optim::AdamW adamw({theirs[1], theirs[2]}, {.lr = 0.1, .betas = {0.8, 0.9}, .weight_decay = 0.1});
  for (int t = 0; t < 5; ++t) {
    for (const auto& params : {ours, theirs}) {
      for (const xg::Tensor& p : params) p.set_grad((p.detach() + t).sin());
    }
    mixed.step();
    muon.step();
    adamw.step();
  }
  CHECK(distance(test::flat(ours), test::flat(theirs)) < 1e-14);
}

TEST_CASE("LBFGS solves Rosenbrock's valley, and undoes a step whose closure throws") {
  const xg::Tensor p = param({-1.2, 1});
  optim::LBFGS opt({p}, {.max_iter = 100, .line_search_fn = "strong_wolfe"});
  int calls = 0;
  const auto closure = [&] {
    if (++calls == 4) throw xg::Error("interrupted");
    opt.zero_grad();
    xg::Tensor loss = (1 - p[0]).pow(2) + 100 * (p[1] - p[0].pow(2)).pow(2);
    loss.backward();
    return loss;
  };
  CHECK_ERROR("interrupted", opt.step(closure));
  CHECK(distance(p, {-1.2, 1}) == 0);
  CHECK(opt.state_dict()["state"].size() == 0);
  CHECK(opt.step(closure).item<double>() == Approx(24.2));
  CHECK(distance(p, {1, 1}) < 1e-4);
}

TEST_CASE("a user's rule gets the pack's functions, at every length and on every SIMD target") {
  const xg::DType dtype = GENERATE(xg::float32, xg::float64);
  const auto applied = [](std::int64_t function, const xg::Tensor& p, const xg::Tensor& g) {
    const xg::Tensor w = p.clone().requires_grad_();
    w.set_grad(g);
    optim::Elementwise<Probe>({w}, {.function = function}).step();
    return w.detach();
  };
  test::on_every_simd_target([&] {
    for (int size = 2; size < 36; ++size) {
      const xg::Tensor x = xg::linspace(-80, 80, size, {.dtype = dtype});
      std::vector<double> ratios = applied(0, x, x).to_vector<double>();
      for (int i = 0; i < size; ++i) ratios[i] /= std::exp(x[i].item<double>());
      CHECK(distance(ratios, std::vector<double>(size, 1)) < (dtype == xg::float32 ? 3e-7 : 1e-15));
    }
    CHECK(distance(applied(1, xg::zeros({3}, {.dtype = dtype}), xg::tensor({-2.0, 0.0, 2.0}, {.dtype = dtype})),
                   {-3, 3, 14}) == 0);
    // A fused multiply-add would leave the product's rounding error.
    const xg::Tensor third = xg::full({20}, 1.0 / 3, {.dtype = dtype});
    CHECK(applied(2, third, third * third).abs().max().item<double>() == 0);
  });
}

TEST_CASE("the step widens and narrows every 16-bit number exactly") {
  const xg::DType dtype = GENERATE(xg::float16, xg::bfloat16);
  std::vector<xg::Half> halves(65536);
  std::vector<xg::BFloat16> brains(65536);
  for (std::size_t i = 0; i < halves.size(); ++i) halves[i].bits = brains[i].bits = static_cast<std::uint16_t>(i);
  const xg::Tensor all = dtype == xg::float16 ? xg::from_vector(halves) : xg::from_vector(brains);
  test::on_every_simd_target([&] {
    const xg::Tensor w = xg::zeros_like(all).requires_grad_();
    w.set_grad(all);
    optim::Elementwise<Probe>({w}, {.function = 3}).step();
    CHECK(distance(w, all) < 1.2e-38);  // only what is below float32's normal numbers is flushed
  });
}

TEST_CASE("a user's optimizers get the common options and state dicts") {
  const xg::Tensor w = param({0, 0}, {3, 4});
  optim::Elementwise<Probe> probe({{w, {{"maximize", true}, {"function", 3}, {"lr", 2}}}});
  probe.step();
  CHECK(distance(w, {-3, -4}) == 0);
  optim::Elementwise<Probe> resumed({w});
  resumed.load_state_dict(probe.state_dict());
  resumed.step();
  CHECK(distance(resumed.state_dict()["state"][0]["total"].tensor(), {-6, -8}) == 0);

  Normalized({w}).step();
  CHECK(distance(w, {-3.3, -4.4}) < 1e-15);
}

TEST_CASE("Prodigy leaves a group with a rate of 0 out of its estimate") {
  const auto run = [](bool with_frozen) {
    xg::Tensor w = param({0, 0});
    const xg::Tensor frozen = param(std::vector<double>(200));
    optim::Prodigy opt({w}, {.safeguard_warmup = true});
    if (with_frozen) opt.add_param_group({frozen, {{"lr", 0}}});
    for (int t = 0; t < 200; ++t) {
      for (const xg::Tensor& p : {w, frozen}) p.set_grad(2 * (p.detach() - 3));
      opt.step();
    }
    return w;
  };
  CHECK(test::same_bits(run(true), run(false)));
  CHECK(distance(run(true), {3, 3}) < 0.01);
}

TEST_CASE("Prodigy learns on 16-bit weights that its first steps cannot move, and resumes") {
  const xg::DType dtype = GENERATE(xg::float16, xg::bfloat16);
  const xg::Tensor w = param({1, 1.5}, {}, dtype);
  optim::Prodigy opt({w});
  for (int t = 0; t < 200; ++t) {
    w.set_grad(2 * (w.detach() - 3));
    opt.step();
    const xg::State state = opt.state_dict();
    opt = optim::Prodigy({w});
    opt.load_state_dict(state);
  }
  CHECK(distance(w, {3, 3}) < 0.05);
}

TEST_CASE("max_grad_norm clips gradients at the top of float32's range") {
  for (const std::string name : {"SGD", "LAMB"}) {
    const xg::Tensor w = param(std::vector<double>(100), std::vector<double>(100, 3e38), xg::float32);
    const xg::Tensor expected = param(std::vector<double>(100), std::vector<double>(100, 0.1), xg::float32);
    optim::make(name, {w}, {{"lr", 1}, {"max_grad_norm", 1}})->step();
    optim::make(name, {expected}, {{"lr", 1}})->step();
    CHECK(distance(w, expected) < 1e-6);
  }
}
