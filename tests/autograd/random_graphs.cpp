// Seeded random programs, checked against finite differences.

#include <random>

#include "support/check.hpp"

namespace {

using xg::Tensor;

/// Each step takes 3 by 3 matrices to another. All are smooth, and keep values small.
Tensor apply_step(std::uint32_t step, const Tensor& a, const Tensor& b) {
  switch (step % 24) {
    case 0: return a + b;
    case 1: return a - b[1];
    case 2: return (a * b).sin();
    case 3: return a / (b.square() + 1);
    case 4: return a.matmul(b).tanh();
    case 5: return a.t();
    case 6: return a.softmax(0);
    case 7: return a.log_softmax(1) + b.mean();
    case 8: return a.sum(1, true).expand({3, 3});
    case 9: return xg::cat({a.narrow(1, 1, 2), b.narrow(1, 0, 1)}, 1);
    case 10: return xg::stack({a[2], b.diagonal(), a.select(1, 0)});
    case 11: return a.index_select(0, xg::tensor({2, 0, 2}));
    case 12: return a.flatten().unfold(0, 3, 2).narrow(0, 1, 3);
    case 13: return a.cumsum(1).cos();
    case 14: return xg::where(xg::eye(3) > 0, a, b);
    case 15: return a.sigmoid().pow(b.tanh());
    case 16: return a.logsumexp(0).outer(b.var(1)).atan();
    case 17: return a.flip(0).roll(1, 1).tril() + b.erf();
    case 18: return a.scatter_add(1, xg::tensor({{0, 0}, {2, 1}}), b);
    case 19: return a.lerp(b, a.sigmoid());
    case 20: return (a.square() + 1).norm(2, 0, true).log().repeat({3, 1});
    case 21: return a.clone().mul_(b.cos());
    case 22: return a.reshape({9}).to(xg::float64).unflatten(0, {3, 3});
    default: {
      Tensor y = a.clone();
      y[{{}, 1}] += b[0];
      y[xg::tensor({2})] = b[1].sin();
      return y;
    }
  }
}

/// Any earlier value may be used again, so the graph has forks, joins and dead ends.
Tensor run_program(std::uint32_t seed, std::vector<Tensor> values) {
  std::mt19937 random(seed);
  for (int i = 0; i < 12; ++i) {
    const auto step = static_cast<std::uint32_t>(random());
    const Tensor a = values[values.size() - 1 - random() % 3];
    const Tensor b = values[random() % values.size()];
    values.push_back(apply_step(step, a, b));
  }
  return values.back() + values[random() % values.size()];
}

}  // namespace

TEST_CASE("random graphs match finite differences") {
  for (std::uint32_t seed = 0; seed < 300; ++seed) {
    INFO("seed " << seed);
    const xg::Generator generator(seed);
    std::vector<Tensor> inputs;
    for (const bool requires_grad : {true, seed % 3 != 0, true}) {
      inputs.push_back(
          xg::randn({3, 3}, {.generator = generator, .dtype = xg::float64, .requires_grad = requires_grad}));
    }
    const auto program = [seed](const std::vector<Tensor>& in) { return run_program(seed, in); };
    CHECK_NOTHROW(xg::gradcheck(program, inputs, {.atol = 1e-6, .rtol = 1e-6}));
    if (seed % 3 == 1) CHECK_NOTHROW(xg::gradgradcheck(program, inputs, {.atol = 1e-5, .rtol = 1e-6}));
  }
}
