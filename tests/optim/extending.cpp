#include "rows.hpp"

// What users' own optimizers and wrappers can rely on.

using namespace test;
using xg::Tensor;

namespace {

struct Description {
  static constexpr const char* name = "Mine";
  struct Options {
    double lr = 1;
    std::int64_t reduced_dim = 0;
  };
  static optim::Fields fields(Options& o) { return {{"reduced_dim", o.reduced_dim}}; }
  static const char* conflict(const Options& o) { return o.lr > 100 ? "it must stay calm" : nullptr; }
};

/// Steps by the gradient of five steps ago.
struct Delay : Description {
  static optim::StateLayout state(const Options& o) {
    return {{"a"}, {"b"}, {"c"}, {"d"}, {.name = "e", .reduced_dim = static_cast<int>(o.reduced_dim)}};
  }
  Delay(const Options& /*o*/, std::int64_t /*step*/) {}
  template <class P>
  void update(P& p, P g, P& a, P& b, P& c, P& d, P& e) const {
    p -= e;
    e = d, d = c, c = b, b = a, a = g;
  }
};

/// Keeps one matrix for each dimension, as Shampoo does, and steps by the sum of their traces.
class Matrices : public optim::Tensorwise {
 public:
  explicit Matrices(const optim::Params& params) : Tensorwise(params, optim::OptionSet::of<Description>({})) {}
  bool throws = false;

 private:
  optim::StateLayout layout(const optim::ParamGroup& group, const Tensor& param) const override {
    optim::StateLayout layout{{.name = "row", .reduced_dim = static_cast<int>(group.get("reduced_dim"))}};
    for (std::int64_t dim = 0; dim < param.dim(); ++dim) {
      layout.add({.name = "gram", .shape = xg::Shape{param.size(dim), param.size(dim)}, .index = dim});
    }
    return layout;
  }
  void update(const std::vector<Update>& updates) override {
    for (const Update& each : updates) {
      for (std::int64_t dim = 0; dim < each.param.dim(); ++dim) {
        const Tensor rows = each.grad.transpose(0, dim).reshape({each.param.size(dim), -1});
        each.state[1 + dim] += matmul(rows, rows.t());
        each.param -= (each.state[1 + dim] * xg::eye(rows.size(0))).sum();
      }
      if (throws) throw xg::Error("interrupted");
    }
  }
};

/// Sharpness-aware minimization (Foret et al., 2021): steps by the gradient at a point uphill.
class Uphill : public optim::Wrapper {
 public:
  Uphill(std::unique_ptr<Optimizer> inner, double rho) : Wrapper("Uphill", std::move(inner)), rho_(rho) {}

 private:
  optim::Settings settings() const override { return {{"rho", rho_}}; }
  Tensor take_step(const Closure& closure) override {
    const auto evaluate = [&] {
      const xg::EnableGradGuard record;
      return closure();
    };
    Tensor loss = evaluate();
    const Tensor p = param_groups()[0].params()[0];
    const Tensor start = p.clone();
    p += rho_ * p.grad() / p.grad().norm();
    evaluate();
    p.copy_(start);
    wrapped().step();
    return loss;
  }
  double rho_;
};

}  // namespace

TEST_CASE("an elementwise rule has any number of buffers, but only of the parameter's shape") {
  const Tensor w = param({0}, {1});
  optim::Elementwise<Delay> opt({w});
  for (int t = 0; t < 7; ++t) {
    opt.step();
    opt.load_state_dict(opt.state_dict());
  }
  CHECK(w.item<double>() == -2);
  CHECK_ERROR("'e' sets reduced_dim", optim::Elementwise<Delay>({w}, {.reduced_dim = -1}));
  opt.param_groups()[0].set("reduced_dim", -1);
  CHECK_ERROR("'e' sets reduced_dim", opt.step());
  CHECK(w.item<double>() == -2);
  CHECK_ERROR("Mine: it must stay calm, but lr=101, reduced_dim=-1", opt.param_groups()[0].set_lr(101));
}

TEST_CASE("a tensorwise optimizer has any number and shape of buffers, and a step that throws is undone") {
  const Tensor w = xg::zeros({2, 1, 3, 1, 2}, {.requires_grad = true});
  w.set_grad(xg::ones_like(w));
  Matrices first({w});
  first.step();
  const xg::State state = first.state_dict();
  CHECK(state["state"][0]["gram.2"].tensor().shape() == xg::Shape{3, 3});

  Matrices opt({w});
  opt.load_state_dict(state);
  opt.throws = true;
  CHECK_ERROR("interrupted", opt.step());
  CHECK(same_state(opt.state_dict(), state));
  opt.throws = false;
  opt.step();
  CHECK((w == -5 * (12 + 24)).all().item<bool>());
  opt.param_groups()[0].set("reduced_dim", -6);
  CHECK_ERROR("'row' has reduced_dim -6, which the shape [2, 1, 3, 1, 2] lacks", opt.step());
}

TEST_CASE("a user's wrapper gets groups, state dicts, evaluation weights and printing") {
  const Tensor w = param({2});
  const auto make = [&] {
    return Uphill(std::make_unique<optim::ASGD>(optim::ASGD({w}, {.lr = 0.25, .lambd = 0})), 0.5);
  };
  Uphill first = make();
  first.step([&] {
    w.set_grad(w.detach().clone());
    return Tensor();
  });
  CHECK(w.item<double>() == 2 - 0.25 * 2.5);
  Uphill opt = make();
  opt.load_state_dict(first.state_dict());
  CHECK(same_state(opt.inner().state_dict(), first.inner().state_dict()));
  CHECK_THAT(opt.repr(), ContainsSubstring("Uphill (\nrho: 0.5\nASGD (\n"));
  w.detach().zero_();
  const optim::EvalWeightsGuard average(opt);
  CHECK(w.item<double>() == 2 - 0.25 * 2.5);
}

TEST_CASE("a user's keys in a group are loaded, kept and saved again") {
  for_each_row([](const Row& row) {
    const auto optimizer = row.make(usual());
    xg::State state = optimizer->state_dict();
    state["param_groups"][0]["lr_scale"] = 0.5;
    state["param_groups"][0]["name"] = "head";
    optimizer->load_state_dict(state);
    CHECK(same_state(optimizer->state_dict(), state));
    optim::ParamGroup& group = optimizer->param_groups()[0];
    CHECK(group.extras()["lr_scale"].real() == 0.5);
    CHECK_ERROR("no option 'lr_scale'", group.set("lr_scale", 1));
    CHECK_ERROR("'lr' is the optimizer's own", group.set_extra("lr", 1));
  });
}
