// Bad arguments give an error that names the op and the values.

#include <cmath>

#include "support/check.hpp"

using xg::Tensor;
using xg::tensor;

TEST_CASE("factories refuse what they cannot make") {
  constexpr std::int64_t huge = std::int64_t{1} << 40;
  CHECK_ERROR("zeros: shape [2, -1]", xg::zeros({2, -1}));
  CHECK_ERROR("1099511627776", xg::zeros({huge, huge}));
  CHECK_THROWS_AS(xg::empty({huge, 1 << 20}), xg::Error);
  CHECK_THROWS_AS(xg::ones({1}).expand({huge, huge}), xg::Error);
  CHECK_THROWS_AS(xg::ones({4}).repeat({INT64_MAX}), xg::Error);
  CHECK_THROWS_AS(xg::pad(xg::ones({4}), {INT64_MAX, 1}), xg::Error);
  CHECK_ERROR("chunk: 1099511627776 pieces", xg::ones({0}).chunk(huge));
  CHECK_ERROR("unbind: 1099511627776 pieces", xg::ones({huge, 0}).unbind());
  CHECK_ERROR("split: 1099511627776 pieces", xg::ones({1}).expand({huge}).split(1));
  CHECK_ERROR("9", xg::zeros({1, 1, 1, 1, 1, 1, 1, 1}).unsqueeze(0));
  CHECK_ERROR("tensor: the lists at depth 1 must have one length, but have 2 and 1", tensor({{1, 2}, {3}}));
  CHECK_ERROR("tensor: numbers and lists", tensor({1, {2, 3}}));
  CHECK_ERROR("tensor: 300 does not fit in uint8", tensor({300}, {.dtype = xg::uint8}));
  CHECK_ERROR("full: nan does not fit in int64", xg::full({1}, NAN, {.dtype = xg::int64}));
  CHECK_ERROR("int64", tensor({1}, {.requires_grad = true}));
  CHECK_ERROR("[2, 2]", xg::from_vector(std::vector<float>(3), {2, 2}));
  CHECK_ERROR("arange: cannot go from 0 to 5 in steps of 0", xg::arange(0, 5, 0));
  CHECK_ERROR("arange: cannot go from 1 to 0.5 in steps of 1", xg::arange(1, 0.5));
  CHECK_ERROR("arange: cannot go from 0 to inf", xg::arange(INFINITY));
  CHECK_ERROR("linspace", xg::linspace(0, 1, -1));
  float value = 0;
  CHECK_ERROR("from_blob: the pointer is null", xg::from_blob(static_cast<float*>(nullptr), {1}));
  CHECK_ERROR("none negative, but got [-1]", xg::from_blob(&value, {1}, {.strides = xg::Shape{-1}}));
}

TEST_CASE("random draws refuse bad parameters") {
  using xg::distributions::Categorical;
  CHECK_ERROR("randint", xg::randint(5, 5, {1}));
  CHECK_ERROR("int64", xg::rand({1}, {.dtype = xg::int64}));
  CHECK_ERROR("-1", xg::randperm(-1));
  CHECK_ERROR("1.5", xg::bernoulli(tensor({1.5})));
  CHECK_ERROR("multinomial", xg::multinomial(tensor({1.0, -1.0}), 1));
  CHECK_ERROR("multinomial", xg::multinomial(tensor({0.0, 0.0}), 1));
  CHECK_ERROR("multinomial", xg::multinomial(tensor({1.0, 1.0}), 3));
  CHECK_ERROR("Normal: scale must be positive, but found -2", xg::distributions::Normal(0, tensor({1.0, -2.0})));
  CHECK_ERROR("either probs or logits", Categorical({.probs = Tensor()}));
  CHECK_ERROR("probs must not be negative, but found -1", Categorical({.probs = tensor({2.0, -1.0})}));
  CHECK_ERROR("must be finite, but found nan", Categorical({.logits = tensor({2.0, NAN})}));
  CHECK_ERROR("in [0, 2), but found 2", Categorical({.logits = xg::ones({2})}).log_prob(tensor(2)));
}

TEST_CASE("ops refuse bad shapes and dtypes") {
  const Tensor x = xg::ones({2, 3});
  CHECK(test::error_of([] {
          xg::ones({32, 784}).matmul(xg::ones({256, 10}));
        }) == "matmul: cannot multiply [32, 784] by [256, 10]: inner sizes 784 and 256 differ");
  CHECK_ERROR("float64", x.matmul(x.t().to(xg::float64)));
  CHECK_ERROR("mm: expected 2 and 2 dimensions, but the shapes are [2, 3] and [3]", x.mm(x[0]));
  CHECK_ERROR("bmm: the batches of [1, 2, 3] and [2, 3, 1] differ", x.unsqueeze(0).bmm(x.unsqueeze(2)));
  CHECK_ERROR("[3, 2]", x + x.t());
  CHECK_ERROR("[2, 3]", x[0].add_(x));
  CHECK_ERROR("int64", xg::arange(3).add_(0.5));
  CHECK_ERROR("remainder: integer division of 0 by zero", xg::arange(3) % 0);
  CHECK_ERROR("zero", xg::arange(3).floor_divide(xg::arange(3)));
  CHECK_ERROR("float32", xg::where(x, x, x));
  CHECK_ERROR("[4, -1]", x.reshape({4, -1}));
  CHECK_ERROR("view", x.t().view({6}));
  CHECK_ERROR("[2, 3]", x.expand({4, 3}));
  CHECK_ERROR("permute", x.permute({0, 0}));
  CHECK_ERROR("narrow", x.narrow(1, 2, 2));
  CHECK_ERROR("unfold", x.unfold(1, 4, 1));
  CHECK_ERROR("split", x.split({1, 1}, 1));
  CHECK_ERROR("sum", x.sum(2));
  CHECK_ERROR("sum", x.sum({0, -2}));
  CHECK_ERROR("amax", xg::zeros({0}).amax());
  CHECK_ERROR("item", x.item<float>());
  CHECK_ERROR("cat: the list of tensors is empty", xg::cat({}));
  CHECK_ERROR("tensor 0 is [2, 3] and tensor 1 is [3, 2]", xg::cat({x, x.t()}));
  CHECK_ERROR("cat: tensor 0 is a scalar", xg::cat({x.sum()}));
  CHECK_ERROR("stack: shapes must be equal, but tensor 0 is [2, 3] and tensor 1 is [3]", xg::stack({x, x[0]}));
  CHECK_ERROR("repeat: the counts [2] are fewer", x.repeat({2}));
  CHECK_ERROR("a count must not be negative, but is -1", x.repeat_interleave(-1));
  CHECK_ERROR("flip: dimension 1 appears twice", x.flip({1, -1}));
  CHECK_ERROR("tril: the input needs at least 2 dimensions", x[0].tril());
  CHECK_ERROR("reflect padding of dimension 1 of [2, 3] is at most 2", xg::pad(x, {3, 0}, {.mode = "reflect"}));
  CHECK_ERROR("but is 'mirror'", xg::pad(x, {1, 1}, {.mode = "mirror"}));
  CHECK_ERROR("pad: -2 and -2 crop more", xg::pad(x, {-2, -2}));
  CHECK_ERROR("topk: k must be from 0 to 3", x.topk(4));
  CHECK_ERROR("argmax: dimension 1 of [2, 0] is empty", xg::zeros({2, 0}).argmax(1));
  CHECK(test::distance(x, xg::ones({2, 3})) == 0);
}

TEST_CASE("an index out of range is an error with the index and the range") {
  const Tensor x = xg::ones({2, 3});
  CHECK_ERROR("index_select: index 3 is out of range [0, 3)", x.index_select(1, tensor({0, 3})));
  CHECK_ERROR("gather: index -1 is out of range [0, 2)", x.gather(0, tensor({{-1}})));
  CHECK_ERROR("scatter_add: index 5 is out of range [0, 3)", x.scatter_add(1, tensor({{5}}), x));
  CHECK_ERROR("one_hot: index 4 is out of range [0, 4)", xg::one_hot(tensor({4}), 4));
  CHECK_ERROR("index: index -3 is out of range [-2, 2)", x[tensor({0, -3})] = 0);
  CHECK_ERROR("-3", x[-3]);
  CHECK_ERROR("must be int64 or int32, but is float32", x.index_select(0, x[0]));
  CHECK_ERROR("need a source of shape [1, 3], but got [2, 3]", x.index_add(0, tensor({0}), x));
  CHECK_ERROR("the index [3, 1] must have the rank of the input [2, 3]", x.gather(1, tensor({{0}, {0}, {0}})));
  CHECK_ERROR("3 indices are too many for shape [2, 3]", x[{0, 0, 0}]);
  CHECK_ERROR("only one ellipsis", x[{xg::ellipsis, xg::ellipsis}]);
  CHECK_ERROR("step must be positive, but is -1", x[{xg::Slice({}, {}, -1)}]);
  CHECK_ERROR("the mask [3] does not match [2, 3]", x[x[0] > 0]);
  CHECK_ERROR("cannot write [2] into a selection of shape [6]", x[x > 0] = xg::zeros({2}));
  CHECK(test::distance(x, xg::ones({2, 3})) == 0);
}

TEST_CASE("the engine refuses what has no gradient") {
  const Tensor w = xg::ones({2}, {.requires_grad = true});
  CHECK_ERROR("[2]", (w * 2).backward());
  CHECK_ERROR("[3]", (w * 2).backward(xg::ones({3})));
  CHECK_ERROR("backward", w.detach().sum().backward());
  CHECK_ERROR("grad", xg::grad(w.sum(), {w.detach()}));
  CHECK_ERROR("[3]", w.set_grad(xg::ones({3})));
  CHECK_ERROR("leaf", (w * 2).requires_grad_(false));
  CHECK_FALSE(w.grad().defined());
}

TEST_CASE("an undefined tensor is an error, not a crash") {
  const Tensor none;
  CHECK_ERROR("undefined", none.shape());
  CHECK_ERROR("undefined", none + 1);
  CHECK_ERROR("undefined", none.exp());
  CHECK_ERROR("undefined", none.backward());
  CHECK_ERROR("undefined", xg::stack({xg::ones({1}), none}));
  CHECK_ERROR("undefined", xg::ones({1})[none]);
  CHECK_ERROR("undefined", xg::zeros_like(none));
}

TEST_CASE("a fraction is no index") {
  const auto takes = []<class Index>(Index) {
    return requires(xg::Tensor x, Index index) { x[index]; };
  };
  CHECK(takes(1));
  CHECK(takes(std::size_t{1}));
  CHECK_FALSE(takes(1.7));
}
