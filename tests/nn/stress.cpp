// Every op, function and layer on seeded arguments of which some are wrong. Each call works, or throws xgrad::Error.

#include <cmath>
#include <cstdlib>
#include <random>
#include <xgrad/nn/nn.hpp>

#include "support/check.hpp"

namespace {

using namespace xg::nn;
using xg::Tensor;
using Int = std::int64_t;

/// The arguments of one call. Most of them suit one another, so that the odd one out gets past the first checks.
class Draw {
 public:
  explicit Draw(unsigned seed) : random_(seed), side_(pick<Int>({1, 2, 2, 3, 4})), rank_(pick<Int>({1, 2, 2, 3, 4})) {}

  bool flag() { return one_in(2); }
  Int count() { return one_in(5) ? wild() : pick<Int>({1, 1, 2, side_}); }
  Int offset() { return one_in(5) ? wild() : pick<Int>({0, 0, 1}); }
  Int dim() { return one_in(5) ? wild() : pick<Int>({0, -1, rank_ - 1, -rank_}); }
  Int side() { return one_in(8) ? wild() : side_; }
  double real() { return one_in(4) ? pick<double>({0, -1, 1e300, NAN, INFINITY, -INFINITY}) : pick<double>({0.1, 1}); }
  xg::DType dtype() { return one_in(5) ? static_cast<xg::DType>(random_() % 8) : xg::float32; }
  std::string name(std::initializer_list<const char*> names) { return one_in(10) ? "wrong" : pick(names); }
  std::string reduction() { return name({"mean", "sum", "none"}); }
  Size2 count2() { return {count(), count()}; }
  Size2 offset2() { return {offset(), offset()}; }

  std::vector<Int> list(Int (Draw::*element)(), Int length) {
    std::vector<Int> values(one_in(5) ? random_() % 10 : length);
    for (Int& value : values) value = (this->*element)();
    return values;
  }
  xg::Shape shape() { return list(&Draw::side, rank_); }
  xg::Dims dims() { return list(&Draw::dim, 1); }

  Tensor tensor(Int rank, xg::DType usual = xg::float32) {
    if (one_in(16)) return {};
    xg::Shape sizes;
    for (Int i = one_in(8) ? pick<Int>({0, 1, 2, 3, 5, 8}) : rank; i > 0; --i) {
      sizes.push_back(one_in(16) || i > 5 ? pick<Int>({0, 1, 2}) : side_);
    }
    const xg::Generator source(random_());
    Tensor x = xg::rand(sizes, {.generator = source}) * (usual == xg::int64 ? side_ : 1);
    if (usual == xg::boolean) x = x > 0.5;
    if (one_in(12)) x = x * pick<double>({-100, 100, 1e30, NAN});
    x = x.to(one_in(8) ? static_cast<xg::DType>(random_() % 8) : usual);
    if (x.is_floating_point() && flag()) x.requires_grad_();
    if (x.dim() > 1 && one_in(4)) return x.transpose(0, -1);
    return x.numel() > 0 && x.dim() > 0 && one_in(8) ? x[0].expand(sizes) : x;
  }
  Tensor any() { return tensor(rank_); }
  Tensor maybe(Int rank) { return flag() ? tensor(rank) : Tensor(); }
  Tensor index(Int rank = -1) { return tensor(rank < 0 ? rank_ : rank, xg::int64); }
  Tensor mask(Int rank = -1) { return tensor(rank < 0 ? rank_ : rank, xg::boolean); }
  /// Mostly one that may be written.
  Tensor target() { return one_in(4) ? any() : any().clone(); }
  std::vector<Tensor> several() {
    std::vector<Tensor> tensors(random_() % 4);
    for (Tensor& x : tensors) x = any();
    return tensors;
  }
  xg::Index subscript() {
    return pick<xg::Index>({dim(), xg::Slice(dim(), count(), count()), xg::Slice(), xg::newaxis, xg::ellipsis,
                            flag() ? xg::Index(flag() ? index(1) : mask(1)) : xg::Index(0)});
  }

 private:
  bool one_in(unsigned n) { return random_() % n == 0; }
  template <class T>
  T pick(std::initializer_list<T> choices) {
    return std::data(choices)[random_() % choices.size()];
  }
  /// No size between these is drawn, as it could be allocated, and would only take long.
  Int wild() { return pick<Int>({0, -1, -2, -7, 5, 9, Int{1} << 44, Int{1} << 62, INT64_MAX, INT64_MIN}); }

  std::mt19937 random_;
  Int side_;
  Int rank_;
};

/// Reads the result, and goes backward through it.
void use(const Tensor& y) {
  if (!y.defined() || y.numel() > 100000) return;
  y.to_vector<double>();
  if (y.requires_grad()) y.sum().backward();
}
void use(const std::vector<Tensor>& ys) { use(ys.empty() ? Tensor() : ys.back()); }
void use(const xg::ValuesAndIndices& y) { use(y.values); }
void use(const std::string& /*text*/) {}
void use(double /*number*/) {}
void use(const auto& y) requires requires { y.output; }
{ use(y.output); }

struct Row {
  const char* text;
  void (*call)(Draw& d);
};

#define CALL(...)                                    \
  Row {                                              \
#__VA_ARGS__, [](Draw & d) { use(__VA_ARGS__); } \
  }
#define WRITE(...)         \
  CALL([&] {               \
    Tensor x = d.target(); \
    __VA_ARGS__;           \
    return x;              \
  }())

/// `XGRAD_STRESS` sets a number of rounds for a longer run.
void stress(const std::vector<Row>& rows) {
  const char* const wanted = std::getenv("XGRAD_STRESS");  // NOLINT(concurrency-mt-unsafe)
  const unsigned rounds = wanted != nullptr ? std::stoul(wanted) : 300;
  for (const Row& row : rows) {
    unsigned worked = 0;
    for (unsigned seed = 0; seed < rounds; ++seed) {
      CAPTURE(row.text, seed);
      Draw draw(seed);
      try {
        row.call(draw);
        ++worked;
      } catch (const xg::Error& error) {
        if (std::string_view(error.what()).find(": ") == std::string_view::npos) FAIL("unnamed: " << error.what());
      }
    }
    CAPTURE(row.text);
    CHECK(worked > 0);
  }
}

}  // namespace

TEST_CASE("stress: factories and random draws") {
  using xg::distributions::Categorical, xg::distributions::Normal;
  stress({
      CALL(xg::tensor({{d.real(), d.count()}, {d.flag(), 1}}, {d.dtype(), d.flag()})),
      CALL(xg::from_vector(std::vector<float>(4), d.shape(), {d.dtype(), d.flag()})),
      CALL(xg::empty(d.shape(), {d.dtype(), d.flag()}).shape().size()),
      CALL(xg::zeros(d.shape(), {d.dtype(), d.flag()})),
      CALL(xg::ones(d.shape(), {d.dtype(), d.flag()})),
      CALL(xg::full(d.shape(), d.real(), {d.dtype(), d.flag()})),
      CALL(xg::empty_like(d.any(), {d.dtype(), d.flag()}).dim()),
      CALL(xg::zeros_like(d.any(), {d.dtype(), d.flag()})),
      CALL(xg::ones_like(d.any())),
      CALL(xg::full_like(d.any(), d.count())),
      CALL(xg::arange(d.offset(), d.count(), d.count(), {d.dtype()})),
      CALL(xg::arange(d.real(), d.real(), d.real(), {d.dtype()})),
      CALL(xg::linspace(d.real(), d.real(), d.count(), {d.dtype()})),
      CALL(xg::eye(d.count(), d.count(), {d.dtype()})),
      CALL(xg::rand(d.shape(), {.dtype = d.dtype()})),
      CALL(xg::randn(d.shape(), {.dtype = d.dtype()})),
      CALL(xg::rand_like(d.any())),
      CALL(xg::randn_like(d.any())),
      CALL(xg::randint(d.offset(), d.count(), d.shape(), {.dtype = d.dtype()})),
      CALL(xg::randperm(d.count(), {.dtype = d.dtype()})),
      CALL(xg::bernoulli(d.any())),
      CALL(xg::multinomial(d.any(), d.count(), {d.flag()})),
      CALL(Normal(d.any(), d.any()).rsample(d.shape())),
      CALL(Normal(d.any(), d.real()).log_prob(d.any())),
      CALL(Normal(d.real(), d.any()).cdf(d.any())),
      CALL(kl_divergence(Normal(d.any(), d.any()), Normal(d.any(), d.any()))),
      CALL(Categorical({.probs = d.any()}).sample(d.shape())),
      CALL(Categorical({.logits = d.tensor(2)}).log_prob(d.index(1))),
      CALL(Categorical({.logits = d.any()}).entropy()),
      CALL(kl_divergence(Categorical({.probs = d.any()}), Categorical({.logits = d.any()}))),
  });
}

TEST_CASE("stress: elementwise ops") {
#define ONE(f) CALL(xg::f(d.any()))
#define TWO(f) CALL(xg::f(d.any(), d.any())), CALL(xg::f(d.any(), d.real())), CALL(xg::f(d.count(), d.index()))
  // clang-format off
  stress({
      ONE(neg), ONE(abs), ONE(sign), ONE(floor), ONE(ceil), ONE(round), ONE(square), ONE(relu), ONE(reciprocal),
      ONE(sqrt), ONE(rsqrt), ONE(exp), ONE(expm1), ONE(log), ONE(log1p), ONE(log2), ONE(log10), ONE(sin), ONE(cos),
      ONE(tan), ONE(asin), ONE(acos), ONE(atan), ONE(sinh), ONE(cosh), ONE(tanh), ONE(sigmoid), ONE(erf), ONE(isnan),
      ONE(isinf), ONE(isfinite), ONE(logical_not), ONE(to_string),
      TWO(add), TWO(sub), TWO(mul), TWO(div), TWO(floor_divide), TWO(remainder), TWO(pow), TWO(atan2), TWO(maximum),
      TWO(minimum), TWO(eq), TWO(ne), TWO(lt), TWO(le), TWO(gt), TWO(ge),
  });
  // clang-format on
  stress({
      CALL(xg::floor_divide(d.index(), d.count())),
      CALL(xg::pow(d.index(), d.count())),
      CALL(xg::max(d.any(), d.any())),
      CALL(xg::min(d.any(), d.any())),
      CALL(xg::clamp(d.any(), d.real(), d.any())),
      CALL(xg::clamp(d.index(), {}, d.count())),
      CALL(xg::lerp(d.any(), d.any(), d.any())),
      CALL(xg::xlogy(d.any(), d.any())),
      CALL(xg::logical_and(d.any(), d.mask())),
      CALL(xg::logical_or(d.any(), d.mask())),
      CALL(xg::logical_xor(d.any(), d.mask())),
      CALL((d.mask() & d.mask()) | (d.mask() ^ ~d.mask())),
      CALL(xg::isclose(d.any(), d.any(), {d.real(), d.real(), d.flag()})),
      CALL(xg::allclose(d.any(), d.any())),
      CALL(xg::equal(d.any(), d.any())),
      CALL(xg::where(d.mask(), d.any(), d.real())),
      CALL(xg::masked_fill(d.any(), d.mask(), d.real())),
      CALL(xg::masked_fill(d.any(), d.mask(), d.tensor(0))),
  });
}

TEST_CASE("stress: reductions and products") {
#define REDUCE(f) CALL(xg::f(d.any(), d.dims(), d.flag()))
  // clang-format off
  stress({REDUCE(sum), REDUCE(mean), REDUCE(prod), REDUCE(amax), REDUCE(amin), REDUCE(any), REDUCE(all),
          REDUCE(logsumexp), ONE(max), ONE(min), ONE(argmax), ONE(argmin)});
  // clang-format on
  stress({
      CALL(xg::norm(d.any(), d.real(), d.dims(), d.flag())),
      CALL(xg::var(d.any(), d.dims(), {d.real(), d.flag()})),
      CALL(xg::std(d.any(), d.dims(), {d.real(), d.flag()})),
      CALL(xg::cumsum(d.any(), d.dim())),
      CALL(xg::softmax(d.any(), d.dim())),
      CALL(xg::log_softmax(d.any(), d.dim())),
      CALL(xg::sum_to_size(d.any(), d.shape())),
      CALL(xg::argmax(d.any(), d.dim(), d.flag())),
      CALL(xg::argmin(d.any(), d.dim(), d.flag())),
      CALL(xg::max(d.any(), d.dim(), d.flag())),
      CALL(xg::min(d.any(), d.dim(), d.flag())),
      CALL(xg::sort(d.any(), {d.dim(), d.flag()})),
      CALL(xg::argsort(d.any(), {d.dim(), d.flag()})),
      CALL(xg::topk(d.any(), d.count(), {d.dim(), d.flag()})),
      CALL(xg::matmul(d.any(), d.any())),
      CALL(xg::matmul(d.index(), d.index(1))),
      CALL(xg::mm(d.tensor(2), d.tensor(2))),
      CALL(xg::bmm(d.tensor(3), d.tensor(3))),
      CALL(xg::mv(d.tensor(2), d.tensor(1))),
      CALL(xg::dot(d.tensor(1), d.tensor(1))),
      CALL(xg::outer(d.tensor(1), d.tensor(1))),
  });
}

TEST_CASE("stress: views, copies and indexing") {
  stress({
      CALL(d.any().size(d.dim()) + d.any().stride(d.dim())),
      CALL(d.any().item<double>()),
      CALL(xg::view(d.any(), d.shape())),
      CALL(xg::reshape(d.any(), d.shape())),
      CALL(d.any().view_as(d.any())),
      CALL(d.any().expand_as(d.any())),
      CALL(xg::flatten(d.any(), d.dim(), d.dim())),
      CALL(xg::unflatten(d.any(), d.dim(), d.list(&Draw::count, 2))),
      CALL(xg::squeeze(d.any(), d.dims())),
      CALL(xg::unsqueeze(d.any(), d.dim())),
      CALL(xg::transpose(d.any(), d.dim(), d.dim())),
      ONE(t),
      CALL(xg::permute(d.any(), d.list(&Draw::dim, 2))),
      CALL(xg::expand(d.any(), d.shape())),
      CALL(xg::select(d.any(), d.dim(), d.offset())),
      CALL(xg::narrow(d.any(), d.dim(), d.offset(), d.count())),
      CALL(xg::unfold(d.any(), d.dim(), d.count(), d.count())),
      CALL(xg::diagonal(d.any(), d.offset(), d.dim(), d.dim())),
      CALL(xg::split(d.any(), d.count(), d.dim())),
      CALL(xg::split(d.any(), d.list(&Draw::count, 2), d.dim())),
      CALL(xg::chunk(d.any(), d.count(), d.dim())),
      CALL(xg::unbind(d.any(), d.dim())),
      ONE(clone),
      ONE(contiguous),
      CALL(xg::to(d.any(), d.dtype())),
      CALL(xg::cat(d.several(), d.dim())),
      CALL(xg::stack(d.several(), d.dim())),
      CALL(xg::repeat(d.any(), d.shape())),
      CALL(xg::repeat_interleave(d.any(), d.count(), d.dim())),
      CALL(xg::repeat_interleave(d.any(), d.index(1), d.dim())),
      CALL(xg::repeat_interleave(d.any(), d.flag() ? xg::Scalar(d.real()) : xg::Scalar(d.count()))),
      CALL(xg::flip(d.any(), d.dims())),
      CALL(xg::roll(d.any(), d.count(), d.dim())),
      CALL(xg::tril(d.any(), d.offset())),
      CALL(xg::triu(d.any(), d.offset())),
      CALL(xg::pad(d.any(), d.list(&Draw::offset, 2), {d.name({"constant", "reflect", "replicate", "circular"})})),
      CALL(xg::index_select(d.any(), d.dim(), d.index(1))),
      CALL(xg::index_add(d.any(), d.dim(), d.index(1), d.any())),
      CALL(xg::gather(d.any(), d.dim(), d.index())),
      CALL(xg::scatter(d.any(), d.dim(), d.index(), d.any())),
      CALL(xg::scatter(d.any(), d.dim(), d.index(), d.real())),
      CALL(xg::scatter_add(d.any(), d.dim(), d.index(), d.any())),
      CALL(xg::masked_select(d.any(), d.mask())),
      ONE(nonzero),
      CALL(xg::one_hot(d.index(), d.side())),
      CALL(xg::one_hot(d.index(1))),
      CALL(d.any()[d.dim()]),
      CALL(Tensor(d.any()[d.index()])),
      CALL(Tensor(d.any()[d.mask()])),
      CALL(Tensor(d.any()[{d.subscript(), d.subscript(), d.subscript()}])),
  });
}

TEST_CASE("stress: writes and gradients") {
  stress({
      WRITE(x.copy_(d.any())),
      WRITE(x.fill_(d.real())),
      WRITE(x.zero_()),
      WRITE(x += d.any()),
      WRITE(x -= d.real()),
      WRITE(x *= d.any()),
      WRITE(x /= d.count()),
      WRITE(x.lerp_(d.any(), d.real())),
      WRITE(x.clamp_(d.real(), d.any())),
      WRITE(x.masked_fill_(d.mask(), d.real())),
      WRITE(x.uniform_(d.real(), d.real())),
      WRITE(x.normal_(d.real(), d.real())),
      WRITE(x[d.dim()] = d.tensor(1)),
      WRITE(x[d.mask()] = d.real()),
      WRITE(x[{d.subscript(), d.subscript()}] = d.tensor(1)),
      WRITE(x[{d.subscript(), d.subscript()}] += d.tensor(0)),
      WRITE(x.set_grad(d.any())),
      WRITE(x.requires_grad_(d.flag())),
      WRITE(x.retain_grad()),
      WRITE(x.register_hook([other = d.any()](const Tensor& /*gradient*/) { return other; })),
      WRITE(x.backward(d.any(), {.retain_graph = true, .create_graph = d.flag()}), x.set_grad({})),
      WRITE(xg::grad(x * 2, {x, d.any()}, {.grad_outputs = {d.any()}, .allow_unused = d.flag()})),
      CALL(xg::jacobian([&](const Tensor& x) { return x * d.any(); }, d.any())),
      CALL(xg::hessian([&](const Tensor& x) { return x.square().sum(d.dims()); }, d.tensor(1))),
      CALL(xg::vjp([](const Tensor& x) { return x.sin(); }, d.any(), d.any())),
      CALL(xg::hvp([](const Tensor& x) { return x.sin().sum(); }, d.any(), d.any())),
      CALL(xg::checkpoint([](const Tensor& a, const Tensor& b) { return a * b; }, d.any(), d.any())),
      WRITE(init::constant_(x, d.real())),
      WRITE(init::uniform_(x, d.real(), d.real())),
      WRITE(init::normal_(x, d.real(), d.real())),
      WRITE(init::trunc_normal_(x, {d.real(), d.real(), -d.real(), d.real()})),
      WRITE(init::xavier_uniform_(x, {d.real()})),
      WRITE(init::xavier_normal_(x, {d.real()})),
      WRITE(init::orthogonal_(x, {d.real()})),
      WRITE(init::kaiming_uniform_(x, {d.real(), d.name({"fan_in", "fan_out"}), d.name({"relu", "leaky_relu"})})),
      WRITE(init::kaiming_normal_(x, {d.real()})),
  });
}

TEST_CASE("stress: functional forms and losses") {
  stress({
      CALL(gelu(d.any(), {d.name({"none", "tanh"})})),
      CALL(silu(d.any())),
      CALL(leaky_relu(d.any(), d.real())),
      CALL(elu(d.any(), d.real())),
      CALL(softplus(d.any(), {d.real(), d.real()})),
      CALL(dropout(d.any(), d.real(), d.flag())),
      CALL(linear(d.any(), d.tensor(2), d.maybe(1))),
      CALL(embedding(d.index(), d.tensor(2), {d.dim()})),
      CALL(conv1d(d.tensor(3), d.tensor(3), d.maybe(1), {d.count(), d.offset(), d.count(), d.count()})),
      CALL(conv2d(d.tensor(4), d.tensor(4), d.maybe(1), {d.count2(), d.offset2()})),
      CALL(conv2d(d.tensor(4), d.tensor(4), {}, {.dilation = d.count2(), .groups = d.count()})),
      CALL(conv_transpose2d(d.tensor(4), d.tensor(4), d.maybe(1), {d.count2(), d.offset2(), d.offset()})),
      CALL(conv_transpose2d(d.tensor(4), d.tensor(4), {}, {.groups = d.count(), .dilation = d.count2()})),
      CALL(max_pool1d(d.tensor(3), d.count(), {d.offset(), d.offset(), d.count(), d.flag()})),
      CALL(max_pool2d(d.tensor(4), d.count2(), {d.offset2(), d.offset(), d.count(), d.flag()})),
      CALL(avg_pool1d(d.tensor(3), d.count(), {d.offset(), d.offset(), d.flag(), d.flag()})),
      CALL(avg_pool2d(d.tensor(4), d.count2(), {d.offset2(), d.offset(), d.flag(), d.flag()})),
      CALL(adaptive_avg_pool1d(d.tensor(3), d.count())),
      CALL(adaptive_avg_pool2d(d.tensor(4), d.count2())),
      CALL(interpolate(d.tensor(4), {.size = d.list(&Draw::count, 2), .mode = d.name({"nearest", "bilinear"})})),
      CALL(interpolate(d.tensor(3), {.scale_factor = d.real(), .mode = "linear", .align_corners = d.flag()})),
      CALL(batch_norm(d.any(), d.maybe(1), d.maybe(1), {d.maybe(1), d.maybe(1), d.flag(), d.real(), d.real()})),
      CALL(layer_norm(d.any(), d.list(&Draw::side, 1), {d.maybe(1), d.maybe(1), d.real()})),
      CALL(rms_norm(d.any(), d.list(&Draw::side, 1), {d.maybe(1), d.real()})),
      CALL(group_norm(d.any(), d.count(), {d.maybe(1), d.maybe(1), d.real()})),
      CALL(scaled_dot_product_attention(d.any(), d.any(), d.any(), {d.maybe(2), d.real(), d.flag(), {}, d.flag()})),
      CALL(scaled_dot_product_attention(d.any(), d.any(), d.any(), {.attn_mask = d.mask(2), .scale = d.real()})),
      CALL(lstm_cell(d.tensor(2), d.tensor(2), d.tensor(2), d.tensor(2).repeat({4, 1}), d.tensor(2).repeat({4, 1})).h),
      CALL(gru_cell(d.tensor(2), d.tensor(2), d.tensor(2).repeat({3, 1}), d.tensor(2).repeat({3, 1}), d.maybe(1))),
      CALL(mse_loss(d.any(), d.any(), {d.reduction()})),
      CALL(l1_loss(d.any(), d.any(), {d.reduction()})),
      CALL(huber_loss(d.any(), d.any(), {d.reduction(), d.real()})),
      CALL(smooth_l1_loss(d.any(), d.any(), {d.reduction(), d.real()})),
      CALL(cross_entropy(d.tensor(2), d.index(1), {d.maybe(1), d.offset(), d.reduction(), d.real()})),
      CALL(cross_entropy(d.tensor(3), d.index(2), {d.maybe(1), d.offset(), d.reduction()})),
      CALL(cross_entropy(d.any(), d.any(), {.weight = d.maybe(1), .label_smoothing = d.real()})),
      CALL(nll_loss(d.tensor(2), d.index(1), {d.maybe(1), d.offset(), d.reduction()})),
      CALL(binary_cross_entropy(d.any(), d.any(), {d.maybe(1), d.reduction()})),
      CALL(binary_cross_entropy_with_logits(d.any(), d.any(), {d.maybe(1), d.reduction(), d.maybe(1)})),
      CALL(kl_div(d.any(), d.any(), {d.name({"mean", "batchmean"}), d.flag()})),
  });
}

TEST_CASE("stress: layers with weights") {
  stress({
      CALL(Linear(d.side(), d.count(), {d.flag(), d.dtype()})(d.any())),
      CALL(Embedding(d.side(), d.count(), {d.dim(), d.dtype()})(d.index())),
      CALL(Conv1d(d.side(), d.count(), d.count(), {d.count(), d.offset(), d.count(), d.count()})(d.tensor(3))),
      CALL(Conv2d(d.side(), d.count(), d.count2(), {.padding = "same", .dilation = d.count()})(d.tensor(4))),
      CALL(Conv2d(d.side(), 2, 1, {.padding = d.offset(), .padding_mode = d.name({"reflect", "circular"})})(d.any())),
      CALL(ConvTranspose2d(d.side(), d.count(), d.count2(), {d.count(), d.offset(), d.offset()})(d.tensor(4))),
      CALL(BatchNorm1d(d.side(), {d.real(), d.real(), d.flag(), d.flag(), d.dtype()})(d.any())),
      CALL(BatchNorm2d(d.side(), {.momentum = std::nullopt})(d.any())),
      CALL(LayerNorm(d.shape(), {d.real(), d.flag(), d.flag(), d.dtype()})(d.any())),
      CALL(RMSNorm(d.shape(), {d.real(), d.flag(), d.dtype()})(d.any())),
      CALL(GroupNorm(d.count(), d.side(), {d.real(), d.flag(), d.dtype()})(d.any())),
      CALL(LSTM(d.side(), d.side(), {1, d.flag(), d.flag(), d.real(), d.flag()})(d.tensor(3), d.maybe(3), d.maybe(3))),
      CALL(LSTMCell(d.side(), d.side(), {d.flag(), d.dtype()})(d.tensor(2), d.maybe(2), d.maybe(2)).c),
      CALL(GRUCell(d.side(), d.side(), {d.flag(), d.dtype()})(d.tensor(1), d.maybe(1))),
      CALL(GRU(d.side(), d.side(), {d.count(), d.flag(), d.flag(), d.real(), d.flag()})(d.tensor(3), d.maybe(3))),
      CALL(MultiheadAttention(d.side(), d.count(), {d.real(), d.flag(), d.side()})(
          d.tensor(3), d.tensor(3), d.tensor(3), {d.maybe(2), d.flag(), d.maybe(2), d.flag(), d.flag()})),
      CALL(TransformerEncoderLayer(d.side(), d.count(), {d.count(), d.real(), d.name({"relu", "gelu"})})(
          d.tensor(3), {d.maybe(2), d.maybe(2), d.flag()})),
  });
}
