#include <xgrad/nn/nn.hpp>

#include "rows.hpp"

// What the matrix methods, caution, stochastic rounding and the averages' warm-up do beyond their references.

using namespace test;
namespace nn = xg::nn;
using xg::Tensor;

namespace {

const std::vector<Row> matrix_methods = {
    {"SOAP", {{"precondition_frequency", 2}}},
    {"SOAP", {{"precondition_frequency", 2}, {"max_precond_dim", 6}, {"merge_dims", true}, {"precondition_1d", true}}},
    {"Shampoo", {{"precondition_frequency", 2}}},
    {"Shampoo", {{"precondition_frequency", 2}, {"max_precond_dim", 2}, {"precondition_1d", true}}},
    {"Muon", {{"normuon", true}}}};

}  // namespace

TEST_CASE("the matrix methods descend on any shape, after gradients that are zero, of rank one, tiny or huge") {
  const double scale = GENERATE(0.0, 1e-30, 1.0, 1e3, 1e10, 1e30);
  for (const Row& row : matrix_methods) {
    const Tensors params = start({{5, 7}, {1, 4}, {1, 1}, {}, {9}, {3, 0}, {2, 3, 1, 2, 2}}, xg::float32);
    const auto opt = row.make(params, {{"lr", 0.05}});
    INFO(*opt << "after gradients of " << scale);
    for (const Tensor& p : params) p.set_grad(xg::full_like(p, scale));
    for (int t = 0; t < 5; ++t) opt->step();
    CHECK(flat(params).abs().max().item<double>() < 1.5);
    if (scale > 1) continue;  // the moments take long to forget that
    const auto before = flat(params).norm().item<double>();
    for (int t = 0; t < 40; ++t) {
      for (const Tensor& p : params) p.set_grad(p.detach().clone());
      opt->step();
    }
    CHECK(flat(params).norm().item<double>() < 0.8 * before);
  }
}

TEST_CASE("a NaN reaches the weights of a matrix method, as of any optimizer, and throws nothing") {
  for (const Row& row : matrix_methods) {
    const Tensors params = start({{3, 3}}, xg::float32);
    const auto opt = row.make(params);
    params[0].set_grad(xg::full({3, 3}, NAN));
    for (int t = 0; t < 3; ++t) opt->step();
    CHECK(params[0].isnan().all().item<bool>());
  }
}

TEST_CASE("SOAP's merged dimensions are those of the reshaped parameter") {
  const Tensors kernel = start({{5, 2, 3}}, xg::float64);
  const Tensors matrix = start({{5, 6}}, xg::float64);
  optim::SOAP merging(kernel, {.precondition_frequency = 2, .max_precond_dim = 6, .merge_dims = true});
  optim::SOAP plain(matrix, {.precondition_frequency = 2});
  train(merging, kernel, 0, 6);
  train(plain, matrix, 0, 6);
  CHECK(same_bits(flat(kernel), flat(matrix)));
  CHECK(merging.state(kernel[0])["Q.1"].tensor().shape() == xg::Shape{6, 6});
}

TEST_CASE("a matrix method starts afresh when its options give it other matrices") {
  for (const std::string name : {"SOAP", "Shampoo"}) {
    for (const auto& [before, after] : {std::pair(4, 100), std::pair(100, 4)}) {
      const Tensors params = start({{3, 7}}, xg::float32);
      const auto opt = optim::make(name, params, {{"max_precond_dim", before}});
      train(*opt, params, 0, 3);
      opt->param_groups()[0].set("max_precond_dim", after);
      CHECK(opt->state(params[0]).size() == 0);
      const Tensors fresh = copies(params);
      train(*opt, params, 3, 6);
      train(*optim::make(name, fresh, {{"max_precond_dim", after}}), fresh, 3, 6);
      CHECK(same_bits(params[0], fresh[0]));
    }
  }
}

TEST_CASE("a cautious step is the plain one where that goes downhill, made up for the rest in each tensor") {
  int tested = 0;
  for (const std::string& name : optim::names()) {
    const optim::OptionSet known = optim::default_options(name);
    // These two mask only a part of their step, and follow timm in parity.cpp.
    if (!known.has("caution") || name == "Adan" || name == "LAMB") continue;
    CAPTURE(name);
    ++tested;
    optim::Settings settings = {{"weight_decay", 0}, {"lr", 0.01}};
    if (known.has("momentum")) settings.push_back({"momentum", 0.9});
    const Tensors plain = start({{9, 7}, {70}}, xg::float64);
    const auto opt = optim::make(name, plain, settings);
    train(*opt, plain, 0, 4);
    const Tensors before = copies(plain);
    const Tensors cautious = copies(plain);
    const auto other = optim::make(name, cautious);
    other->load_state_dict(opt->state_dict());
    other->param_groups()[0].set("caution", true);
    for (std::size_t i = 0; i < plain.size(); ++i) {
      plain[i].set_grad(0.01 * (50 * before[i].detach()).sin());
      cautious[i].set_grad(plain[i].grad());
    }
    opt->step();
    other->step();
    for (std::size_t i = 0; i < plain.size(); ++i) {
      const Tensor move = (plain[i] - before[i]).detach();
      const Tensor kept = (move * plain[i].grad() < 0).to(xg::float64);
      CHECK(kept.mean().item<double>() < 1);
      CHECK(distance(cautious[i] - before[i], move * kept / kept.mean()) < 1e-12);
    }
  }
  CHECK(tested == 19);
  CHECK_ERROR("Adagrad: there is no option 'caution'", optim::make("Adagrad", usual(), {{"caution", true}}));
}

TEST_CASE("stochastic rounding picks a neighbour with the right chance, and the same one on every SIMD target") {
  struct Case {
    xg::DType dtype;
    double value, spacing;
  };
  for (const auto& [dtype, value, spacing] : {Case{xg::bfloat16, 1.5, 0x1p-7}, Case{xg::bfloat16, 1, -0x1p-8},
                                              Case{xg::float16, -3, 0x1p-9}, Case{xg::float16, 0, -0x1p-24}}) {
    Tensor first;
    on_every_simd_target([&, dtype = dtype, value = value, spacing = spacing] {
      const Tensor p = xg::full({40001}, value, {.dtype = dtype, .requires_grad = true});
      p.set_grad(xg::full_like(p, spacing > 0 ? -1 : 1));
      optim::SGD opt({p}, {.lr = std::abs(spacing) / 4, .stochastic_rounding = true});
      const auto moves = [&] {
        p.detach().fill_(value);
        opt.step();
        return (p.detach().to(xg::float64) - value) / spacing;
      };
      const Tensor once = moves();
      CHECK((once * (once - 1) == 0).all().item<bool>());
      // The bounds are four standard deviations. Steps, and neighbouring elements, are independent.
      CHECK(once.mean().item<double>() == Approx(0.25).margin(0.009));
      CHECK((once * moves()).mean().item<double>() == Approx(0.0625).margin(0.005));
      CHECK((once * once.roll(1, 0)).mean().item<double>() == Approx(0.0625).margin(0.006));
      if (!first.defined()) first = once;
      CHECK(same_bits(once, first));
    });
  }

  for (const xg::DType dtype : {xg::float16, xg::bfloat16, xg::float32}) {
    const std::vector<double> exact = {0, 1, -2, 0x1p-20, INFINITY, -INFINITY, NAN};
    const Tensor p = param(exact, std::vector<double>(exact.size()), dtype);
    optim::SGD opt({p}, {.stochastic_rounding = true});
    for (int t = 0; t < 50; ++t) opt.step();
    CHECK(distance(p, exact) == 0);
  }
}

TEST_CASE("with stochastic rounding bfloat16 ends within 5% of float32's loss, where it stalls without") {
  const auto final_loss = [](xg::DType dtype, bool stochastic) {
    xg::manual_seed(0);
    nn::Sequential model{nn::Linear(4, 32), nn::Tanh(), nn::Linear(32, 1)};
    const Tensor x = xg::randn({4096, 4});
    const Tensor y = 2 * x.sum(1, /*keepdim=*/true).tanh() + 0.2 * xg::randn({4096, 1});
    model.to(dtype);
    optim::AdamW opt(model.parameters(), {.lr = 2e-4, .stochastic_rounding = stochastic});
    const Tensors inputs = x.to(dtype).split(64);
    const Tensors targets = y.split(64);
    for (std::size_t t = 0; t < 6000; ++t) {
      opt.zero_grad();
      nn::mse_loss(model(inputs[t % 64]).to(xg::float32), targets[t % 64]).backward();
      opt.step();
    }
    return nn::mse_loss(model(x.to(dtype)).to(xg::float32), y).item<double>();
  };
  const double exact = final_loss(xg::float32, false);
  CHECK(final_loss(xg::bfloat16, false) > 3 * exact);
  CHECK(final_loss(xg::bfloat16, true) == Approx(exact).epsilon(0.05));
}

TEST_CASE("an average's decay warms up, and goes on doing so after a load") {
  const Tensor w = param({0});
  optim::WeightAverage first({w}, {.decay = 0.3, .warmup = true});
  first.update();
  optim::WeightAverage average({w}, {.decay = 0.3, .warmup = true});
  average.load_state_dict(first.state_dict());
  w.detach().fill_(1);
  for (int t = 0; t < 3; ++t) average.update();
  CHECK(distance(average.averages()[0], {1 - 2.0 / 11 * 3.0 / 12 * 0.3}) < 1e-15);
  CHECK_ERROR("warmup needs a decay", optim::WeightAverage({w}, {.warmup = true}));
}
