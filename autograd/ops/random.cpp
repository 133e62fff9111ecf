#include <algorithm>
#include <cmath>
#include <numbers>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/random.hpp>

namespace xgrad {

using namespace detail;

namespace {

using OptionalGenerator = std::optional<Generator>;

const Generator& chosen(const OptionalGenerator& generator) { return generator ? *generator : default_generator(); }

DType floating(const char* op, DType dtype) {
  if (!is_floating_point(dtype)) fail("{}: expected a floating-point dtype, but it is {}", op, dtype);
  return dtype;
}

Tensor uniform(const Shape& shape, DType dtype, double from, double to, const OptionalGenerator& generator) {
  Tensor x = make_tensor(shape, compute_type(dtype));
  kernels::draw_uniform(array(x), chosen(generator), from, to);
  if (x.dtype() == dtype) return x;
  // Narrowing may round up to the excluded end.
  x = x.to(dtype);
  return x.masked_fill(x == to, from);
}

Tensor normal(const Shape& shape, DType dtype, double mean, double deviation, bool one_by_one,
              const OptionalGenerator& generator) {
  Tensor x = make_tensor(shape, dtype);
  kernels::draw_normal(array(x), chosen(generator), mean, deviation, one_by_one);
  return x;
}

/// `make(shape, whether the order is another than row-major)`, whose elements then lie as those of `x` do in memory.
template <class Make>
Tensor in_memory_order(const Array& x, const Make& make) {
  const Shape order = memory_order(x);
  Shape inverse = order;
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) inverse[order[dim]] = dim;
  const Tensor drawn = make(permuted(x, order).shape, !std::ranges::is_sorted(order) && !x.contiguous);
  return make_tensor(permuted(array(drawn), inverse));
}

/// Overwrites `x` with such a tensor. A refused write draws nothing.
template <class Make>
Tensor redraw(const char* op, const Tensor& x, const Make& make) {
  const OpScope scope(op);
  check_writable(op, array(op, x));
  floating(op, x.dtype());
  must_record_write(op, x, false);
  return x.copy_(in_memory_order(array(x), make));
}

Tensor finish(Tensor x, const RandomOptions& options) {
  if (options.requires_grad) x.requires_grad_();
  return x;
}

/// The dtype for whole numbers from `low` to `high`, which it must hold exactly.
DType integer_dtype(const char* op, const RandomOptions& options, std::int64_t low, std::int64_t high) {
  const DType dtype = options.dtype.value_or(int64);
  constexpr std::array<std::int64_t, 8> largest{1, 255, INT32_MAX, INT64_MAX, 1 << 11, 1 << 8, 1 << 24, 1LL << 53};
  const std::int64_t top = largest.at(static_cast<std::size_t>(dtype));
  const std::int64_t bottom = dtype <= uint8 ? 0 : is_floating_point(dtype) ? -top : -top - 1;
  if (low < bottom || high > top) fail("{}: {} cannot hold every integer from {} to {}", op, dtype, low, high);
  if (options.requires_grad) floating(op, dtype);
  return dtype;
}

}  // namespace

Tensor rand(const Shape& shape, const RandomOptions& options) {
  const OpScope scope("rand");
  const DType dtype = floating("rand", options.dtype.value_or(get_default_dtype()));
  return finish(uniform(shape, dtype, 0, 1, options.generator), options);
}

Tensor randn(const Shape& shape, const RandomOptions& options) {
  const OpScope scope("randn");
  const DType dtype = floating("randn", options.dtype.value_or(get_default_dtype()));
  return finish(normal(shape, dtype, 0, 1, /*one_by_one=*/false, options.generator), options);
}

Tensor rand_like(const Tensor& x, const RandomOptions& options) {
  const RandomOptions plain{options.generator, options.dtype.value_or(array("rand_like", x).dtype)};
  return finish(in_memory_order(array(x), [&](const Shape& shape, bool) { return rand(shape, plain); }).contiguous(),
                options);
}

Tensor randn_like(const Tensor& x, const RandomOptions& options) {
  const OpScope scope("randn");
  const DType dtype = floating("randn_like", options.dtype.value_or(array("randn_like", x).dtype));
  const auto make = [&](const Shape& shape, bool is_permuted) {
    return normal(shape, dtype, 0, 1, is_permuted, options.generator);
  };
  return finish(in_memory_order(array(x), make).contiguous(), options);
}

Tensor Tensor::uniform_(double from, double to, const GeneratorOptions& options) const {
  if (!(from <= to) || std::isinf(to - from)) fail("uniform_: [{}, {}) is not a finite range", from, to);
  return redraw("uniform_", *this,
                [&](const Shape& sizes, bool) { return uniform(sizes, dtype(), from, to, options.generator); });
}

Tensor Tensor::bernoulli_(double p, const GeneratorOptions& options) const {
  if (!(p >= 0 && p <= 1)) fail("bernoulli_: the probability {} is out of range [0, 1]", p);
  return copy_(uniform(array("bernoulli_", *this).shape, float64, 0, 1, options.generator) < p);
}

Tensor Tensor::normal_(double mean, double std, const GeneratorOptions& options) const {
  if (!(std >= 0)) fail("normal_: std {} is out of range [0, inf)", std);
  return redraw("normal_", *this, [&](const Shape& sizes, bool) {
    return normal(sizes, dtype(), mean, std, !is_contiguous(), options.generator);
  });
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, const RandomOptions& options) {
  const OpScope scope("randint");
  if (low >= high) fail("randint: low {} is not less than high {}", low, high);
  const DType dtype = integer_dtype("randint", options, low, high - 1);
  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const Tensor x = make_tensor(shape, int64);
  kernels::draw_integers(array(x), chosen(options.generator), low, range);
  return finish(x.to(dtype), options);
}

Tensor randint(std::int64_t high, const Shape& shape, const RandomOptions& options) {
  return randint(0, high, shape, options);
}

Tensor randint(std::int64_t high, std::initializer_list<Integer> shape, const RandomOptions& options) {
  return randint(0, high, Shape(shape), options);
}

Tensor randperm(std::int64_t n, const RandomOptions& options) {
  const OpScope scope("randperm");
  if (n < 0) fail("randperm: n is {}, and must not be negative", n);
  const DType dtype = integer_dtype("randperm", options, 0, n - 1);
  const Tensor x = make_tensor(Shape{n}, int64);
  kernels::draw_permutation(array(x), chosen(options.generator));
  return finish(x.to(dtype), options);
}

Tensor bernoulli(const Tensor& probabilities, const GeneratorOptions& options) {
  const OpScope scope("bernoulli");
  const DType dtype = floating("bernoulli", array("bernoulli", probabilities).dtype);
  const Tensor p = probabilities.detach();
  kernels::refuse(array(~((p >= 0) & (p <= 1))), array(p), "bernoulli: the probability {} is out of range [0, 1]");
  return (uniform(p.shape(), compute_type(dtype), 0, 1, options.generator) < p.to(compute_type(dtype))).to(dtype);
}

Tensor multinomial(const Tensor& weights, std::int64_t num_samples, const MultinomialOptions& options) {
  const OpScope scope("multinomial");
  const DType dtype = floating("multinomial", array("multinomial", weights).dtype);
  if (weights.dim() == 1) return multinomial(weights.unsqueeze(0), num_samples, options).squeeze(0);
  if (weights.dim() != 2) fail("multinomial: the weights have shape {}, not 1 or 2 dimensions", weights.shape());
  if (num_samples < 1) fail("multinomial: num_samples is {}, and must be positive", num_samples);
  const Tensor w = weights.detach().to(compute_type(dtype));
  kernels::refuse(array(~((w >= 0) & w.isfinite())), array(w), "multinomial: the weight {} is negative or not finite");
  const Tensor totals = w.sum(1);
  kernels::refuse(array(totals == 0), array(totals), "multinomial: the weights of a row sum to {}");
  if (options.replacement && num_samples > 1) {
    Tensor samples = make_tensor(Shape{w.size(0), num_samples}, int64);
    kernels::draw_categories(array(samples), chosen(options.generator), array(w));
    return samples;
  }
  if (num_samples > w.size(1)) {
    fail("multinomial: cannot draw {} of {} categories without replacement", num_samples, w.size(1));
  }
  // A race of exponential clocks, each as fast as its weight.
  const Tensor times = -log1p(-uniform(w.shape(), float64, 0, 1, options.generator));
  const Tensor speeds = w / times.to(w.dtype());
  return num_samples == 1 ? speeds.argmax(1, true) : speeds.topk(num_samples).indices;
}

}  // namespace xgrad
