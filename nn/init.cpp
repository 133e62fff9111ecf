#include <algorithm>
#include <cmath>
#include <numbers>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/init.hpp>
#include <xgrad/nn/internal/tree.hpp>
#include <xgrad/tensor/kernels/product.hpp>

namespace xgrad::detail {
namespace {

/// How many `SkipInit`s live on this thread.
thread_local constinit int skips = 0;

/// Gives memory to a placeholder that is about to be filled.
const Tensor& with_memory(const Tensor& x) {
  if (x.defined() && is_placeholder(x)) replace_array(x, Array(x.shape(), x.dtype()));
  return x;
}

/// Readies `x` for random values, and says whether to draw them. Within `skip_init` it becomes a placeholder instead.
bool is_drawn(const Tensor& x) {
  if (skips == 0 || !x.defined() || !x.is_floating_point()) {
    with_memory(x);
    return true;
  }
  if (x.is_leaf() && !impl(x).view.base) replace_array(x, array(full({}, NAN, {.dtype = x.dtype()}).expand(x.shape())));
  return false;
}

}  // namespace

SkipInit::SkipInit() { ++skips; }
SkipInit::~SkipInit() { --skips; }

bool is_placeholder(const Tensor& x) {
  const bool is_one_element = x.numel() > 1 && std::ranges::all_of(x.strides(), [](auto step) { return step == 0; });
  return is_one_element && x.is_leaf() && !impl(x).view.base;
}

}  // namespace xgrad::detail

namespace xgrad::nn::init {
namespace {

using detail::fail;

struct Fans {
  double in;
  double out;
};

Fans fans(const char* op, const Tensor& x) {
  const Shape& shape = detail::array(op, x).shape;
  if (shape.size() < 2) fail("{}: a weight needs at least 2 dimensions, but has shape {}", op, shape);
  std::int64_t window = 1;
  for (std::int64_t d = 2; d < shape.size(); ++d) window *= shape[d];
  return {static_cast<double>(shape[1] * window), static_cast<double>(shape[0] * window)};
}

// A tensor without elements may have a fan of 0, so these two give it a deviation of 0.

double xavier_deviation(const char* op, const Tensor& x, double gain) {
  const Fans fan = fans(op, x);
  if (!std::isfinite(gain) || gain < 0) fail("{}: gain must be finite and not negative, but is {}", op, gain);
  return x.numel() == 0 ? 0 : gain * std::sqrt(2 / (fan.in + fan.out));
}

double kaiming_deviation(const char* op, const Tensor& x, const KaimingOptions& options) {
  const Fans fan = fans(op, x);
  if (options.mode != "fan_in" && options.mode != "fan_out") {
    fail("{}: mode must be 'fan_in' or 'fan_out', but is '{}'", op, options.mode);
  }
  const double gain = calculate_gain(options.nonlinearity, options.a);
  return x.numel() == 0 ? 0 : gain / std::sqrt(options.mode == "fan_in" ? fan.in : fan.out);
}

Tensor uniform_with_deviation(const Tensor& x, double deviation, const std::optional<Generator>& generator) {
  const double bound = std::numbers::sqrt3 * deviation;
  return uniform_(x, -bound, bound, {generator});
}

}  // namespace

Tensor constant_(const Tensor& x, Scalar value) {
  const NoGradGuard no_grad;
  return detail::with_memory(x).fill_(value);
}

Tensor zeros_(const Tensor& x) { return constant_(x, 0); }
Tensor ones_(const Tensor& x) { return constant_(x, 1); }

Tensor uniform_(const Tensor& x, double a, double b, const GeneratorOptions& options) {
  const NoGradGuard no_grad;
  return detail::is_drawn(x) ? x.uniform_(a, b, options) : x;
}

Tensor normal_(const Tensor& x, double mean, double std, const GeneratorOptions& options) {
  const NoGradGuard no_grad;
  return detail::is_drawn(x) ? x.normal_(mean, std, options) : x;
}

// Rejection sampling, a whole tensor a round, which is what uses the generator as PyTorch does.
Tensor trunc_normal_(const Tensor& x, const TruncNormalOptions& options) {
  const double mean = options.mean;
  const double deviation = options.std;
  const double a = options.a;
  const double b = options.b;
  const bool valid = std::isfinite(mean) && std::isfinite(deviation) && deviation > 0 && a < b;
  if (!valid) {
    fail("trunc_normal_: needs a finite mean, a positive std and a < b, but has mean {}, std {}, a {} and b {}", mean,
         deviation, a, b);
  }
  if (!detail::is_drawn(x)) return x;
  detail::check_writable("trunc_normal_", detail::array("trunc_normal_", x));
  if (!x.is_floating_point()) fail("trunc_normal_: the tensor must have a floating-point dtype, but is {}", x.dtype());
  const auto below = [&](double value) { return std::erfc((mean - value) / deviation / std::numbers::sqrt2) / 2; };
  const auto log_density = [&](const auto& value) {
    const auto z = (value - mean) / deviation;
    return z * z * -0.5;
  };
  // Where few normal draws would land within the bounds, draw evenly and keep each in proportion to its density.
  const bool mostly_inside = below(b) - below(a) > 0.3;
  // The density falls by e^50 within `reach` of its peak. Only bounds far wider, where the rounds would never end, give
  // way to it.
  const double peak = std::min(std::max(mean, a), b);
  const double reach = deviation * std::min(10.0, 50 * deviation / std::abs(peak - mean));
  const bool too_wide = b - a > 100 * reach;
  const double from = too_wide ? std::max(a, peak - reach) : a;
  const double to = too_wide ? std::min(b, peak + reach) : b;

  // Nor would they end in a dtype whose numbers are too far apart to land near the peak.
  const auto too_coarse = [&](int bits) { return !mostly_inside && reach < std::ldexp(25 * std::abs(peak), -bits); };
  if (too_coarse(52)) return constant_(x, peak);
  const TensorOptions working{.dtype = too_coarse(element_size(x.dtype()) == 2 ? 7 : 23) ? float64 : x.dtype()};

  const NoGradGuard no_grad;
  const GeneratorOptions source{options.generator};
  Tensor result = zeros_like(x, working);
  Tensor pending = ones_like(x, {.dtype = boolean});
  do {
    const Tensor fresh = empty_like(result);
    const Tensor drawn = mostly_inside ? fresh.normal_(mean, deviation, source) : fresh.uniform_(from, to, source);
    result = where(pending, drawn, result);
    if (mostly_inside) {
      pending = (result < full({}, a, working)) | (result > full({}, b, working));
    } else {
      pending = pending & (empty_like(result).uniform_(0, 1, source).log() > log_density(drawn) - log_density(peak));
    }
  } while (pending.any().item<bool>());
  return x.copy_(result);
}

double calculate_gain(const std::string& nonlinearity, double negative_slope) {
  for (const char* name : {"linear", "conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d",
                           "conv_transpose3d", "sigmoid"}) {
    if (nonlinearity == name) return 1;
  }
  if (nonlinearity == "tanh") return 5.0 / 3;
  if (nonlinearity == "relu") return std::numbers::sqrt2;
  if (nonlinearity == "leaky_relu") return std::sqrt(2 / (1 + negative_slope * negative_slope));
  if (nonlinearity == "selu") return 0.75;
  fail(
      "calculate_gain: unknown nonlinearity '{}'; known are linear, conv1d, conv2d, conv_transpose2d, sigmoid, tanh, "
      "relu, leaky_relu and selu",
      nonlinearity);
}

Tensor xavier_uniform_(const Tensor& x, const GainOptions& options) {
  return uniform_with_deviation(x, xavier_deviation("xavier_uniform_", x, options.gain), options.generator);
}

Tensor xavier_normal_(const Tensor& x, const GainOptions& options) {
  return normal_(x, 0, xavier_deviation("xavier_normal_", x, options.gain), {options.generator});
}

Tensor kaiming_uniform_(const Tensor& x, const KaimingOptions& options) {
  return uniform_with_deviation(x, kaiming_deviation("kaiming_uniform_", x, options), options.generator);
}

Tensor kaiming_normal_(const Tensor& x, const KaimingOptions& options) {
  return normal_(x, 0, kaiming_deviation("kaiming_normal_", x, options), {options.generator});
}

Tensor orthogonal_(const Tensor& x, const GainOptions& options) {
  const auto columns = static_cast<std::int64_t>(fans("orthogonal_", x).in);
  if (!std::isfinite(options.gain)) fail("orthogonal_: gain must be finite, but is {}", options.gain);
  if (x.numel() == 0 || !detail::is_drawn(x)) return x;
  const NoGradGuard no_grad;
  const std::int64_t rows = x.size(0);
  const Tensor drawn = empty({rows, columns}, {.dtype = x.dtype()}).normal_(0, 1, {options.generator});
  const auto upright = [&](const Tensor& matrix) { return rows < columns ? matrix.t() : matrix; };
  const Tensor basis = empty_like(upright(drawn), {.dtype = float64});
  detail::kernels::orthonormalize(detail::array(basis), detail::array(upright(drawn)));
  return x.copy_((upright(basis) * options.gain).reshape(x.shape()));
}

}  // namespace xgrad::nn::init
