#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/random.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/twister.hpp>

namespace xgrad {

using namespace detail;

namespace {

using OptionalGenerator = std::optional<Generator>;

/// A new tensor whose elements are `next(twister)`, in order.
template <class Next>
Tensor draw(const Shape& shape, const OptionalGenerator& generator, Next next) {
  using T = std::invoke_result_t<Next, Twister&>;
  Tensor x = make_tensor(shape, dtype_of<T>);
  Twister& twister = Twister::of(generator);
  const std::lock_guard lock(twister.mutex());
  std::generate_n(array(x).as<T>(), x.numel(), [&] { return next(twister); });
  return x;
}

DType floating(const char* op, DType dtype) {
  if (!is_floating_point(dtype)) fail("{}: expected a floating-point dtype, but it is {}", op, dtype);
  return dtype;
}

Tensor uniform(const Shape& shape, DType dtype, double from, double to, const OptionalGenerator& generator) {
  Tensor x = visit_real(dtype, [&]<class T>() {
    const auto low = static_cast<T>(from);
    const auto high = static_cast<T>(to);
    if (low == 0 && high == 1) return draw(shape, generator, [](Twister& twister) { return twister.uniform<T>(); });
    return draw(shape, generator, [=](Twister& twister) {
      const T value = std::fma(twister.uniform<T>(), high - low, low);
      return value == high ? low : value;
    });
  });
  if (x.dtype() == dtype) return x;
  // Narrowing may round up to the excluded end.
  x = x.to(dtype);
  return x.masked_fill(x == to, from);
}

/// PyTorch turns 16 uniform numbers at a time into normal ones, and draws the last 16 again if some are left over.
template <class T>
Tensor normal_in_blocks(const Shape& shape, T mean, T deviation, const OptionalGenerator& generator) {
  constexpr std::int64_t block = 16;
  const std::int64_t count = shape.numel();
  const std::int64_t whole = count / block * block;
  Tensor x = make_tensor(shape, dtype_of<T>);
  const Tensor uniforms = uniform({whole == count ? count : count + block}, dtype_of<T>, 0, 1, generator);
  const auto transform = [&](std::int64_t to, std::int64_t from) {
    const T* u = array(uniforms).as<T>() + from;
    T* out = array(x).as<T>() + to;
    for (std::int64_t i = 0; i < block / 2; ++i) {
      const T radius = std::sqrt(-2 * std::log(1 - u[i]));
      const T angle = 2 * std::numbers::pi_v<T> * u[i + block / 2];
      out[i] = radius * std::cos(angle) * deviation + mean;
      out[i + block / 2] = radius * std::sin(angle) * deviation + mean;
    }
  };
  for (std::int64_t i = 0; i < whole; i += block) transform(i, i);
  if (whole != count) transform(count - block, count);
  return x;
}

Tensor normal(const Shape& shape, DType dtype, double mean, double deviation, bool in_blocks,
              const OptionalGenerator& generator) {
  if (!in_blocks || shape.numel() < 16) {
    return draw(shape, generator, [=](Twister& twister) { return twister.normal() * deviation + mean; }).to(dtype);
  }
  return visit_real(dtype, [&]<class T>() {
    return normal_in_blocks(shape, static_cast<T>(mean), static_cast<T>(deviation), generator).to(dtype);
  });
}

/// Overwrites `x` with `make(shape)`, in the order of its memory. A refused write draws nothing.
template <class Make>
Tensor redraw(const char* op, const Tensor& x, const Make& make) {
  const OpScope scope(op);
  check_writable(op, array(op, x));
  floating(op, x.dtype());
  if (is_grad_enabled() && x.requires_grad()) x.copy_(x.detach());
  Dims order;
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) order.push_back(dim);
  std::stable_sort(order.begin(), order.end(), [&](auto a, auto b) { return x.strides()[a] > x.strides()[b]; });
  const Tensor sorted = x.permute(order);
  sorted.copy_(make(sorted.shape()));
  return x;
}

Tensor finish(Tensor x, const RandomOptions& options) {
  if (options.requires_grad) x.requires_grad_();
  return x;
}

RandomOptions like(const char* op, const Tensor& x, RandomOptions options) {
  options.dtype = options.dtype.value_or(array(op, x).dtype);
  return options;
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

template <class T>
Tensor sample_with_replacement(const Tensor& weights, std::int64_t count, const OptionalGenerator& generator) {
  const std::int64_t size = weights.shape()[1];
  std::vector<T> limits = weights.to_vector<T>();
  for (auto row = limits.begin(); row != limits.end(); row += size) {
    std::partial_sum(row, row + size, row);
    std::for_each(row, row + size, [total = row[size - 1]](T& limit) { limit /= total; });
  }
  return draw({weights.shape()[0], count}, generator, [&, i = std::int64_t{0}](Twister& twister) mutable {
    const T* row = limits.data() + i++ / count * size;
    return static_cast<std::int64_t>(std::lower_bound(row, row + size - 1, twister.uniform<double>()) - row);
  });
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
  return finish(normal(shape, dtype, 0, 1, true, options.generator), options);
}

Tensor rand_like(const Tensor& x, const RandomOptions& options) {
  return rand(x.shape(), like("rand_like", x, options));
}

Tensor randn_like(const Tensor& x, const RandomOptions& options) {
  return randn(x.shape(), like("randn_like", x, options));
}

Tensor Tensor::uniform_(double from, double to, const GeneratorOptions& options) const {
  if (!(from <= to) || std::isinf(to - from)) fail("uniform_: [{}, {}) is not a finite range", from, to);
  return redraw("uniform_", *this,
                [&](const Shape& sizes) { return uniform(sizes, dtype(), from, to, options.generator); });
}

Tensor Tensor::normal_(double mean, double std, const GeneratorOptions& options) const {
  if (!(std >= 0)) fail("normal_: std {} is out of range [0, inf)", std);
  return redraw("normal_", *this, [&](const Shape& sizes) {
    return normal(sizes, dtype(), mean, std, is_contiguous(), options.generator);
  });
}

Tensor randint(std::int64_t low, std::int64_t high, const Shape& shape, const RandomOptions& options) {
  const OpScope scope("randint");
  if (low >= high) fail("randint: low {} is not less than high {}", low, high);
  const DType dtype = integer_dtype("randint", options, low, high - 1);
  const std::uint64_t range = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low);
  const Tensor x = draw(shape, options.generator, [=](Twister& twister) {
    return static_cast<std::int64_t>((range < (1U << 28) ? twister.bits32() : twister.bits64()) % range + low);
  });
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
  auto* order = array(x).as<std::int64_t>();
  std::iota(order, order + n, 0);
  Twister& twister = Twister::of(options.generator);
  const std::lock_guard lock(twister.mutex());
  // The remainder of 32 bits is noticeably uneven for a very long permutation.
  const bool is_long = n >= UINT32_MAX / 20;
  for (std::int64_t i = 0; i + 1 < n; ++i) {
    std::swap(order[i], order[i + (is_long ? twister.bits64() : twister.bits32()) % (n - i)]);
  }
  return finish(x.to(dtype), options);
}

Tensor bernoulli(const Tensor& probabilities, const GeneratorOptions& options) {
  const OpScope scope("bernoulli");
  const DType dtype = floating("bernoulli", array("bernoulli", probabilities).dtype);
  const Tensor p = probabilities.detach();
  if (const Tensor bad = ~((p >= 0) & (p <= 1)); bad.any().item<bool>()) {
    fail("bernoulli: the probability {} is out of range [0, 1]", p.masked_select(bad)[0].item<double>());
  }
  return (uniform(p.shape(), compute_type(dtype), 0, 1, options.generator) < p.to(compute_type(dtype))).to(dtype);
}

Tensor multinomial(const Tensor& weights, std::int64_t num_samples, const MultinomialOptions& options) {
  const OpScope scope("multinomial");
  const DType dtype = floating("multinomial", array("multinomial", weights).dtype);
  if (weights.dim() == 1) return multinomial(weights.unsqueeze(0), num_samples, options).squeeze(0);
  if (weights.dim() != 2) fail("multinomial: the weights have shape {}, not 1 or 2 dimensions", weights.shape());
  if (num_samples < 1) fail("multinomial: num_samples is {}, and must be positive", num_samples);
  const Tensor w = weights.detach().to(compute_type(dtype));
  if (const Tensor bad = ~((w >= 0) & w.isfinite()); bad.any().item<bool>()) {
    fail("multinomial: the weight {} is negative or not finite", w.masked_select(bad)[0].item<double>());
  }
  if ((w.sum(1) == 0).any().item<bool>()) fail("multinomial: the weights of a row sum to 0");
  if (options.replacement && num_samples > 1) {
    return visit_real(dtype, [&]<class T>() { return sample_with_replacement<T>(w, num_samples, options.generator); });
  }
  if (num_samples > w.size(1)) {
    fail("multinomial: cannot draw {} of {} categories without replacement", num_samples, w.size(1));
  }
  // A race of exponential clocks, each as fast as its weight.
  const Tensor times = draw(w.shape(), options.generator, [](Twister& t) { return -std::log1p(-t.uniform<double>()); });
  const Tensor speeds = w / times.to(w.dtype());
  return num_samples == 1 ? speeds.argmax(1, true) : speeds.topk(num_samples).indices;
}

}  // namespace xgrad
