// Forward mode: `jvp`, and the Jacobians that are made of it.

#include <sstream>

#include "op_table.hpp"

using test::distance;
using xg::Tensor;
using xg::tensor;

namespace {

const xg::TensorOptions wide{.dtype = xg::float64};
const xg::DerivativeOptions forward{.strategy = "forward-mode"};

/// Its formula is computed outside the graph.
Tensor opaque_square(const Tensor& x) {
  Tensor y = x.detach().square();
  xg::record("opaque", y, {x}, {x},
             [](xg::Backward& pass) { pass.give(0, (2 * pass.saved(0) * pass.grad()).detach()); });
  return y;
}

}  // namespace

TEST_CASE("jvp matches finite differences for each input of every op") {
  xg::manual_seed(0);
  std::size_t checked = 0;
  for (const test::OpRow& row : test::op_table) {
    INFO(row.python << " on " << row.inputs);
    std::vector<Tensor> inputs;
    std::istringstream words(row.inputs);
    for (std::string word; words >> word;) {
      xg::Shape shape;
      for (const char letter : word.starts_with("each") ? "2x3" : word) {
        if (letter >= '0' && letter <= '9') shape.push_back(letter - '0');
      }
      const double high = word.back() == '+' ? 3 : word.back() == '~' ? 0.9 : 2;
      inputs.push_back(xg::empty(shape, wide).uniform_(word.back() == '+' ? 0.2 : -high, high));
    }
    // Differences say nothing of a result that is rounded to fewer digits, or that is meant to have no derivative.
    if (row(inputs).dtype() != xg::float64 || row.python.find("detach()") != std::string::npos) continue;
    ++checked;
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const auto function = [&](const Tensor& x) {
        std::vector<Tensor> arguments = inputs;
        arguments[k] = x;
        return row(arguments);
      };
      const Tensor v = xg::randn_like(inputs[k]);
      const auto [output, tangent] = xg::jvp(function, inputs[k], v);
      const Tensor differences = (function(inputs[k] + 1e-6 * v) - function(inputs[k] - 1e-6 * v)) / 2e-6;
      INFO("input " << k << ": " << tangent << " and " << differences);
      CHECK(distance(output, function(inputs[k])) < 1e-13);
      REQUIRE(tangent.shape() == output.shape());
      CHECK((xg::isclose(tangent, differences, {.rtol = 1e-5, .atol = 1e-6}) | ~output.isfinite()).all().item<bool>());
    }
  }
  CHECK(checked > test::op_table.size() * 3 / 4);
}

TEST_CASE("both strategies give one Jacobian, and forward mode nests") {
  const Tensor x = tensor({{0.5, -1.0}, {2.0, 0.3}}, {.dtype = xg::float64, .requires_grad = true});
  const auto map = [](const Tensor& p) { return xg::checkpoint(xg::sin, p.mm(p)).cumsum(0).repeat({3, 1, 1}); };
  const auto sum = [&](const Tensor& p) { return map(p).sum(); };
  CHECK(xg::jacobian(map, x, forward).shape() == xg::Shape{3, 2, 2, 2, 2});
  CHECK(distance(xg::jacobian(map, x, forward), xg::jacobian(map, x)) < 1e-14);
  CHECK(distance(xg::hessian(sum, x, forward), xg::hessian(sum, x)) < 1e-13);

  const auto tangent = [&](const std::vector<Tensor>& in) {
    return xg::jvp(map, in[0], in[1], {.create_graph = true}).product;
  };
  CHECK(xg::gradcheck(tangent, {x, x.detach().t().clone().requires_grad_()}));
  const auto slope = [](const Tensor& p) {
    return xg::jvp(xg::sin, p, xg::ones_like(p), {.create_graph = true}).product;
  };
  CHECK(distance(xg::jvp(slope, x, xg::ones_like(x)).product, -x.sin()) < 1e-15);
  CHECK_FALSE((x.grad().defined() || xg::jvp(map, x, x).product.requires_grad()));
}

TEST_CASE("jvp is zero for a constant, and refuses what it cannot do") {
  const xg::NoGradGuard no_grad;
  const Tensor x = tensor({1.0, 2.0});
  CHECK(distance(xg::jvp([](const Tensor&) { return xg::ones({3}); }, x, x).product, {0, 0, 0}) == 0);
  CHECK(distance(xg::jvp([](const Tensor& p) { return p.floor() + p; }, x, x).product, x) == 0);
  CHECK(xg::jvp([](const Tensor& p) { return p.to(xg::float64); }, x, x).product.dtype() == xg::float64);
  CHECK(xg::jacobian(xg::sin, xg::ones({0}), forward).shape() == xg::Shape{0, 0});
  CHECK_ERROR("jvp: v must have shape [2], but has [3]", xg::jvp(xg::sin, x, xg::ones({3})));
  CHECK_ERROR("forward-mode or reverse-mode", xg::jacobian(xg::sin, x, {.strategy = "forward"}));
  CHECK_ERROR("opaque: forward mode needs", xg::jvp([](const Tensor& p) { return p + opaque_square(p); }, x, x));
  CHECK(distance(xg::vjp(opaque_square, x, x, {.create_graph = true}).product, {2, 8}) == 0);
}
