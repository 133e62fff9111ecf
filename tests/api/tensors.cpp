// The public names of tensor/ and autograd/. See api.hpp.

#include <xgrad/xtensor.hpp>

#include "api.hpp"

using xg::Shape;
using xg::Tensor;

TEST_CASE("dtypes, shapes and scalars") {
  for (const xg::DType dtype : {xg::boolean, xg::uint8, xg::int32, xg::int64, xg::float16, xg::bfloat16}) {
    EXPECT(xg::promote_types(dtype, xg::float32) == xg::DType::float32);
  }
  EXPECT(xg::element_size(xg::float64) == 8 && xg::is_floating_point(xg::dtype_of<xg::Half>));
  EXPECT(xg::Half(1.0F).bits == 0x3C00 && static_cast<float>(xg::BFloat16(2.0F)) == 2);
  xg::set_default_dtype(xg::get_default_dtype());

  Shape shape{2, 3};
  shape.push_back(4);
  shape.insert(0, 1);
  shape.erase(1);
  EXPECT(shape == Shape(std::vector{1, 3, 4}) && shape.size() == 3 && shape.numel() == 12 && !shape.empty());
  EXPECT(shape[-1] == 4 && shape.end() - shape.begin() == 3 && Shape::max_rank >= 8 && xg::Dims(1).size() == 1);
  const xg::Scalar three = 3;
  EXPECT(three.dtype() == xg::int64 && three.integer() == 3 && three.real() == 3);
  EXPECT(xg::Operand(three).tensor() == nullptr && xg::Operand(3).number().integer() == 3);

  std::ostringstream text;
  text << shape << xg::int64 << xg::tensor({1});
  EXPECT(text.str() == xg::to_string(shape) + xg::to_string(xg::int64) + xg::to_string(xg::tensor({1})));
  CHECK_THROWS_AS(throw xg::Error("a user's own"), std::runtime_error);
}

TEST_CASE("the process and the thread") {
  EXPECT(xg::version_major * 10000 + xg::version_minor * 100 + xg::version_patch >= 100);
  EXPECT(!xg::runtime_info().empty());
  xg::set_num_threads(xg::get_num_threads());
  const xg::ThreadLimitGuard limit(1);
  xg::empty_cache();
  EXPECT(xg::memory_stats().cached == 0);

  const xg::Profiler profiler;
  xg::ones({2}).exp();
  std::ostringstream text;
  text << profiler;
  EXPECT(profiler.entries().at(0).calls == 1 && profiler.seconds() >= 0 && !text.str().empty());

  const xg::Generator own(1);
  own.set_state(xg::Generator().manual_seed(2).get_state());
  const xg::GeneratorGuard guard(own);
  xg::manual_seed(xg::Generator::default_seed);
  EXPECT(own.initial_seed() == xg::Generator().initial_seed() &&
         xg::default_generator().get_state() == own.get_state());
}

TEST_CASE("factories and memory") {
  const Tensor x = xg::tensor({{0.0, 1.0}, {2.0, 3.0}}, {.dtype = xg::float32});
  std::vector<float> values = x.to_vector<float>();
  SAME(xg::from_vector(values, {2, -1}), x);
  SAME(xg::from_blob(values.data(), {2, 2}, {.strides = Shape{1, 2}}), x.t());
  SAME(xg::from_xtensor(xg::as_xtensor<float>(x) * 2), x * 2);
  SAME(xg::arange(4), xg::linspace(0, 3, 4));
  SAME(xg::arange(1, 3), xg::arange(1, 3, 1));
  SAME(xg::eye(2), xg::eye(2, 2));
  SAME(xg::zeros({2, 2}), xg::zeros_like(x));
  SAME(xg::ones({2, 2}), xg::ones_like(x));
  SAME(xg::full({2, 2}, 7), xg::full_like(x, 7));
  xg::as_writable_xtensor<float>(x)(0, 0) = 5;
  EXPECT(*x.data_ptr<const float>() == 5 && x[0][0].item<double>() == 5);
  EXPECT(x.defined() && x.dtype() == xg::float32 && x.dim() == 2 && x.size(0) == 2 && x.stride(0) == 2);
  EXPECT(x.strides() == Shape{2, 1} && x.numel() == 4 && x.is_contiguous() && x.is_floating_point() && x.is_same(x));
  for (const Tensor& made :
       {xg::empty({2, 2}), xg::empty_like(x), xg::rand({2, 2}), xg::rand_like(x), xg::randn({2, 2}), xg::randn_like(x),
        xg::randint(5, {2, 2}), xg::randint(5, x.shape()), xg::randint(1, 5, {2, 2}), xg::randperm(4).view_as(x),
        xg::bernoulli(x / 5), xg::multinomial(x, 2), x.reshape_as(x), x[0].expand_as(x), x.type_as(x)}) {
    EXPECT(made.shape() == x.shape());
  }
}

// The function and the method of that name, on `x` and further arguments.
#define BOTH(f, ...) SAME(xg::f(x __VA_OPT__(, ) __VA_ARGS__), x.f(__VA_ARGS__))

TEST_CASE("ops, as functions and as methods") {
  const Tensor x = xg::tensor({{0.1, 0.2}, {0.3, 0.4}});
  const Tensor y = x.t() + 0.05;
  const Tensor mask = x > 0.25;
  const Tensor index = xg::tensor({{1, 0}, {0, 1}});
  const std::vector<std::int64_t> sizes{1, 1};
  // clang-format off
  BOTH(neg); BOTH(abs); BOTH(sign); BOTH(floor); BOTH(ceil); BOTH(round); BOTH(square); BOTH(relu); BOTH(reciprocal);
  BOTH(sqrt); BOTH(rsqrt); BOTH(exp); BOTH(expm1); BOTH(log); BOTH(log1p); BOTH(log2); BOTH(log10); BOTH(sin);
  BOTH(cos); BOTH(tan); BOTH(asin); BOTH(acos); BOTH(atan); BOTH(sinh); BOTH(cosh); BOTH(tanh); BOTH(sigmoid);
  BOTH(erf); BOTH(isnan); BOTH(isinf); BOTH(isfinite); BOTH(logical_not);
  BOTH(add, y); BOTH(sub, 1); BOTH(mul, y); BOTH(div, 0.5); BOTH(floor_divide, y); BOTH(remainder, y); BOTH(pow, 3);
  BOTH(atan2, y); BOTH(maximum, y); BOTH(minimum, 0); BOTH(clamp, 0.2); BOTH(clamp, {}, y); BOTH(lerp, y, 0.5);
  BOTH(xlogy, y); BOTH(eq, y); BOTH(ne, y); BOTH(lt, y); BOTH(le, y); BOTH(gt, y); BOTH(ge, y);
  BOTH(logical_and, mask); BOTH(logical_or, mask); BOTH(logical_xor, mask); BOTH(masked_fill, mask, 0);
  BOTH(sum); BOTH(sum, {0, 1}, true); BOTH(mean, 0, true); BOTH(prod, 0, true); BOTH(amax, 0, true);
  BOTH(amin, 0, true); BOTH(any, 0, true); BOTH(all, 0, true); BOTH(logsumexp, 0, true); BOTH(norm);
  BOTH(norm, 1, 0, true); BOTH(var, 0, {.correction = 0}); BOTH(std, 0, {.keepdim = true}); BOTH(cumsum, 0);
  BOTH(softmax, 0); BOTH(log_softmax, 0); BOTH(sum_to_size, {2});
  BOTH(argmax); BOTH(argmin, 0, true); BOTH(max); BOTH(min); BOTH(max, y); BOTH(min, y); BOTH(argsort, {.dim = 0});
  BOTH(matmul, y); BOTH(mm, y); BOTH(mv, y[0]);
  BOTH(view, {4}); BOTH(reshape, {-1}); BOTH(flatten); BOTH(flatten, 0, 1); BOTH(unflatten, 0, {1, 2}); BOTH(squeeze);
  BOTH(squeeze, 0); BOTH(unsqueeze, 0); BOTH(transpose, 0, 1); BOTH(t); BOTH(permute, {1, 0});
  BOTH(expand, {3, -1, -1}); BOTH(select, 0, 1); BOTH(narrow, 0, 1, 1); BOTH(unfold, 0, 2, 1); BOTH(diagonal, 0, 0, 1);
  BOTH(clone); BOTH(contiguous); BOTH(to, xg::float64); BOTH(repeat, {1, 2}); BOTH(repeat_interleave, 2, 0);
  BOTH(flip, {0, 1}); BOTH(roll, 1, 0); BOTH(tril); BOTH(triu, 1);
  BOTH(index_select, 0, index[0]); BOTH(index_add, 0, index[0], y); BOTH(gather, 0, index); BOTH(scatter, 0, index, 1);
  BOTH(scatter_add, 0, index, y); BOTH(masked_select, mask); BOTH(nonzero);
  // clang-format on
  SAME(xg::dot(x[0], y[0]), x[0].dot(y[0]));
  SAME(xg::outer(x[0], y[0]), x[0].outer(y[0]));
  SAME(xg::bmm(x.unsqueeze(0), y.unsqueeze(0)), x.unsqueeze(0).bmm(y.unsqueeze(0)));
  const xg::ValuesAndIndices best = x.max(1, true);
  SAME(xg::max(x, 1, true).values, best.values);
  SAME(xg::min(x, 1).indices, x.min(1).indices);
  SAME(xg::sort(x).values, x.sort({.descending = false}).values);
  SAME(xg::topk(x, 1).values, x.topk(1, {.largest = true}).values);
  SAME(xg::cat(xg::split(x, 1, 1), 1), xg::cat(x.split(1)));
  SAME(xg::cat(xg::split(x, {1, 1})), xg::cat(x.split({1, 1})));
  SAME(xg::cat(xg::split(x, sizes)), xg::cat(x.split(sizes)));
  SAME(xg::cat(xg::chunk(x, 2)), xg::cat(x.chunk(2, 0)));
  SAME(xg::stack(xg::unbind(x)), xg::stack(x.unbind(1), 1));
  SAME(xg::pad(x, {0, 0}, {.mode = "reflect"}), xg::where(mask, x, x));
  SAME(xg::one_hot(index[1], 2), xg::eye(2));
  SAME(-(x + 1 - y) * 2 / y % 3, x.add(1).sub(y).neg().mul(2).div(y).remainder(3));
  SAME((x == y) | (x < y) | (x <= y), ~((x != y) & (x >= y)) ^ (x > 1));
  EXPECT(xg::isclose(x, x).all().item<bool>() && xg::allclose(x, x) && x.allclose(x) && xg::equal(x, x) && x.equal(x));
  const std::vector pair{x, y};
  EXPECT(xg::TensorList(pair).size() == 2 && xg::TensorList({x, y})[1].is_same(y));
}

TEST_CASE("indexing and writing") {
  const Tensor x = xg::empty({2, 2}).uniform_(0, 1).normal_(0, 1).fill_(3).zero_().copy_(xg::ones({2}));
  x.add_(3).sub_(1).mul_(2).div_(3).lerp_(x, 0.5).clamp_(0, 2).masked_fill_(x > 5, 0);
  (((x += 2) -= 1) *= 2) /= 3;
  x[0] = 1;
  x[x > 1] = 4;
  x[{{}, 0}] += 1;
  SAME(x, xg::tensor({{2, 1}, {5, 4}}));
  const xg::Slice every_other({}, {}, 2);
  const xg::IndexMarker rest = xg::ellipsis;
  EXPECT(!every_other.start && !every_other.stop && every_other.step == 2);
  EXPECT(x[{xg::newaxis, rest, xg::Index(every_other)}].shape() == Shape{1, 2, 1});
  EXPECT(x[{xg::tensor({1}), {0, 1}}].item<int>() == 5);
}

TEST_CASE("gradients") {
  const auto cube = [](const Tensor& x) {
    Tensor y = x.detach().pow(3);
    xg::record("cube", y, {x}, {x}, [](xg::Backward& pass) {
      if (pass.needs(0)) pass.give(0, 3 * pass.saved(0).square() * pass.grad());
    });
    return y;
  };
  const Tensor w = xg::tensor({2.0}, {.dtype = xg::float64}).requires_grad_();
  const Tensor y = xg::checkpoint(cube, w);
  y.retain_grad();
  const xg::HookHandle hook = y.register_hook([](const Tensor& g) { return g * 2; });
  y.backward({.retain_graph = true});
  hook.remove();
  y.backward(xg::ones_like(y));
  EXPECT(w.grad().item<int>() == 36 && w.is_leaf() && y.requires_grad());
  w.set_grad({});
  EXPECT(xg::grad(cube(w), {w})[0].item<int>() == 12 && xg::grad({cube(w), w * 1}, {w})[0].item<int>() == 13);
  EXPECT(xg::jacobian(cube, w).item<int>() == 12 && xg::hessian(cube, w).item<int>() == 12);
  const xg::OutputAndProduct pulled = xg::vjp(cube, w, w);
  EXPECT(pulled.output.item<int>() == 8 && xg::hvp(cube, w, w).product.item<int>() == 24);
  const xg::TensorFunction listed = [&](const std::vector<Tensor>& in) { return cube(in[0]); };
  EXPECT(xg::gradcheck(listed, {w}) && xg::gradgradcheck(listed, {w}));

  const xg::NoGradGuard off;
  const xg::EnableGradGuard on;
  const xg::DetectAnomalyGuard watch;
  EXPECT(xg::is_grad_enabled());
}

TEST_CASE("distributions") {
  const xg::distributions::Normal normal(xg::zeros({2}), 1);
  SAME(normal.loc() + normal.scale(), normal.mean() + normal.stddev() * normal.variance());
  SAME(normal.entropy() + normal.log_prob(normal.loc()), normal.cdf(normal.loc()));
  EXPECT(normal.sample().shape() == normal.batch_shape() && normal.rsample({3}).dim() == 2);
  const xg::distributions::Categorical coin({.probs = xg::ones({2})});
  SAME(coin.probs().log(), coin.logits());
  SAME(coin.entropy(), -coin.log_prob(coin.sample()));
  SAME(kl_divergence(coin, coin), xg::distributions::kl_divergence(normal, normal).sum());
  EXPECT(coin.batch_shape().empty());
}

TEST_CASE("State") {
  using xg::State;
  State state = {{"flag", true}, {0, 1}, {"rate", 0.5}, {"name", "run"}, {"weights", xg::ones({1})}};
  state["parts"] = State::list({State(), State::dict(), State::tuple({1, 2})});
  EXPECT(state["flag"].boolean() && state[0].integer() == 1 && state["rate"].real() == 0.5);
  EXPECT(state["name"].string() == "run" && state["weights"].is_tensor() && state["weights"].tensor().numel() == 1);
  EXPECT(state["parts"].is_sequence() && state["parts"].elements()[0].is_none() && state["parts"][1].is_dict());
  EXPECT(state.erase("flag") && !state.contains("flag") && state.size() == 5);
  const State::Item first = state.items()[0];
  EXPECT(first.key.is_integer() && first.key.integer() == 0 && State::Key("a").string() == "a");
  EXPECT(first.key == State::Key(0) && first.key < State::Key(1) && xg::to_string(first.key) == "0");
  using enum State::Kind;
  for (const State::Kind kind : {none, boolean, real, string, tensor, list, tuple, dict}) {
    EXPECT(xg::to_string(kind) != xg::to_string(integer) && first.value.kind() != kind);
  }
  std::ostringstream text;
  EXPECT((text << state).good());
}
