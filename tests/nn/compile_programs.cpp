// Seeded random programs, which must give the same when replayed on other inputs as when they just run.

#include <cstdlib>
#include <random>
#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace {

using xg::Tensor;
using Tensors = std::vector<Tensor>;

/// A program on matrices of one shape, with what it captures. Two of one seed are alike, and share nothing.
struct RandomProgram {
  explicit RandomProgram(std::uint32_t number) : seed(number), generator(number) {
    // From single elements, through small arrays, to several tiles of narrow, odd and wide rows.
    const std::array<xg::Shape, 10> shapes{
        {{1, 1}, {1, 1}, {2, 3}, {5, 5}, {8, 1}, {700, 3}, {288, 12}, {37, 67}, {2100, 1}, {6, 700}}};
    shape = shapes[seed % shapes.size()];
    weight = draw().requires_grad_();
    row = draw()[0].clone().requires_grad_();
    state = draw();
    mixing = (xg::randn({shape[1] % 100, shape[1] % 100}, {generator, xg::float64}) / shape[1]).requires_grad_();
  }

  Tensor draw() const { return xg::randn(shape, {.generator = generator, .dtype = xg::float64}); }

  /// A new matrix from two. Values stay small.
  Tensor step(std::uint32_t kind, const Tensor& a, const Tensor& b) const {
    const std::int64_t rows = shape[0], columns = shape[1], half = (columns + 1) / 2;
    const xg::RandomOptions wide{.dtype = xg::float64};
    switch (kind % 36) {
      case 0: return a + b;
      case 1: return a - b[rows - 1];
      case 2: return (a * b).sin();
      case 3: return a / (b.square() + 1);
      case 4: return a * 1 + row;
      case 5: return a.t().contiguous().view(shape);
      case 6: return a.softmax(0);
      case 7: return a - b.mean();
      case 8: return (a.mean(1, true) * b).tanh();
      case 9: return a.mean(0, true).expand(shape);
      case 10: return xg::cat({a.narrow(1, half, columns - half), b.narrow(1, 0, half) * 0.5}, 1);
      case 11: return xg::cat({a.narrow(0, 1, rows - 1), -b.narrow(0, 0, 1)}, 0);
      case 12: return a.index_select(0, xg::randint(rows, {rows}));
      case 13: return xg::where(a > b + 0.123, a, b * 2);
      case 14: return a + xg::randn(shape, wide) * xg::rand({}, wide);
      case 15: return xg::nn::dropout(a, 0.25);
      case 16: return a.to(xg::float32).cos().to(xg::float64);
      case 17: return a + (b.detach().to(xg::bfloat16) * 3).to(xg::int32) % 2;
      case 18: return a.clone().mul_(b.cos());
      case 19: return a.detach().clone().sub_(b.detach()).mul_(0.5);
      case 20: return a.flip(0).roll(1, 1).tril();
      case 21: return a.sin() - a.sin() * b.sin();
      case 22: return a * (xg::ones(shape, {.dtype = xg::float64}) * 3 - 2.5);
      case 23: return a - b.detach().amax(1, true) / 4;
      case 24: return (a.t() * b.t()).tanh().t();
      case 25: return a.select(1, 0).unsqueeze(1) + b[{0, 0}].sin() * xg::tensor({0.25}) * b;
      case 26: return a + state;
      case 27: state.mul_(0.5).add_(a.detach().tanh()); return b;
      case 28: state[{{}, {0, {}, 2}}] = b.detach()[{{}, {0, {}, 2}}].cos(); return a * state.clone();
      case 29: state[0] = a.detach()[rows - 1].sin(); return b;
      case 30: return columns > 100 ? a : a.matmul(b.t().matmul(a) / (4 * shape.numel())).tanh();
      case 31: return xg::checkpoint([](const Tensor& x) { return xg::nn::dropout(x.sin(), 0.5).cos(); }, a);
      case 33: return columns > 100 ? b : xg::nn::linear(xg::nn::linear(a, mixing, row).tanh(), mixing);
      case 34: return columns > 100 ? b : (a.matmul(mixing.t()) * b).sin();
      case 32: {
        Tensor y = xg::zeros_like(a);
        y.narrow(1, 0, half).add_(a.narrow(1, columns - half, half));
        y.select(1, columns - 1).sub_(b.select(1, 0));
        return y;
      }
      default: {
        Tensor y = a.clone();
        y[{{}, 0}] += b.mean(1);
        y[xg::tensor({0})] = b[rows - 1].sin();
        return y;
      }
    }
  }

  /// Any earlier value may be used again, so there are forks, joins and dead ends.
  Tensors operator()(const Tensor& x, const Tensor& y, const Tensor& scratch) const {
    std::mt19937 random(seed);
    Tensors values{x, y, weight};
    for (int i = 0; i < 12; ++i) {
      const auto kind = static_cast<std::uint32_t>(random());
      const Tensor a = values[values.size() - 1 - random() % 3];
      const Tensor b = values[random() % values.size()];
      values.push_back(step(kind, a, b));
    }
    const Tensor other = values[random() % values.size()];
    Tensor loss = (values.back() * weight + other * y).mean();
    if (random() % 4 == 0) loss = loss + xg::grad(loss, {y}, {.create_graph = true})[0].square().sum();
    loss.backward();
    if (random() % 3 == 0) scratch.add_(values[random() % values.size()].detach());
    return {loss, values.back(), other[0], random() % 8 == 0 ? weight.grad() * 2 : other};
  }

  /// All that three calls make and change.
  Tensors observe(const std::function<Tensors(const Tensor&, const Tensor&, const Tensor&)>& function) const {
    xg::manual_seed(seed);
    Tensors seen;
    for (int call = 0; call < 3; ++call) {
      const Tensor x = draw(), y = draw().requires_grad_(), scratch = draw();
      for (const Tensor& result : function(x, y, scratch)) seen.push_back(result.detach().clone());
      for (const Tensor& each : {scratch, state, y.grad(), weight.grad(), row.grad(), mixing.grad()}) {
        if (each.defined()) seen.push_back(each.detach().clone());
      }
      const xg::NoGradGuard no_grad;
      weight.add_(draw() / 4);
    }
    return seen;
  }

  std::uint32_t seed;
  xg::Generator generator;
  xg::Shape shape;
  Tensor weight, row, mixing, state;
};

}  // namespace

TEST_CASE("compiled random programs give the plain results on other inputs") {
  const char* wanted = std::getenv("XGRAD_PROGRAMS");
  const std::uint32_t count = wanted != nullptr ? std::stoul(wanted) : 200;
  for (std::uint32_t seed = 0; seed < count; ++seed) {
    INFO("seed " << seed);
    const RandomProgram plain(seed), twin(seed);
    const Tensors expected = plain.observe(std::cref(plain));
    const auto compiled = xg::compile(std::cref(twin), {.verify = seed % 7 == 0});
    Tensors actual;
    test::with_threads(seed % 3 == 0 ? 3 : 1, [&] { actual = twin.observe(compiled); });
    INFO(compiled);
    REQUIRE(compiled.replays() > 0);
    REQUIRE(actual.size() == expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      INFO("tensor " << i);
      // A sum in another order may move a float32 by its last bit.
      REQUIRE((actual[i] - expected[i]).abs().max().item<double>() <=
              1e-6 * (1 + expected[i].abs().max().item<double>()));
    }
  }
}
