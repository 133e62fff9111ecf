#include <cmath>
#include <limits>
#include <numbers>
#include <xgrad/autograd/distributions.hpp>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/random.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad::distributions {

using namespace detail;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double log_sqrt_two_pi = 0.9189385332046727;

/// Fails with the first of `values` that is not `valid`.
void require(const Tensor& valid, const Tensor& values, const char* rule) {
  kernels::refuse(array(~valid), array(values), rule);
}

Shape joined(Shape shape, const Shape& batch) {
  for (const std::int64_t size : batch) shape.push_back(size);
  return shape;
}

/// A number takes the dtype of the other parameter.
Tensor parameter(Operand value, Operand other) {
  const Tensor* model = value.tensor() != nullptr ? value.tensor() : other.tensor();
  const DType dtype = model != nullptr ? array("Normal", *model).dtype : get_default_dtype();
  if (!is_floating_point(dtype)) fail("Normal: loc and scale must be floating-point, but one is {}", dtype);
  return value.tensor() != nullptr ? *value.tensor() : full({}, value.number(), {.dtype = dtype});
}

double epsilon_of(DType dtype) {
  return dtype == float64 ? 0x1p-52 : dtype == float32 ? 0x1p-23 : dtype == float16 ? 0x1p-10 : 0x1p-7;
}

}  // namespace

Normal::Normal(Operand loc, Operand scale) : loc_(parameter(loc, scale)), scale_(parameter(scale, loc)) {
  const Shape shape = broadcast_shapes("Normal", loc_.shape(), scale_.shape());
  require(~loc_.isnan(), loc_, "Normal: loc must be a number");
  require(scale_ > 0, scale_, "Normal: scale must be positive");
  if (loc_.shape() != shape) loc_ = loc_.expand(shape);
  if (scale_.shape() != shape) scale_ = scale_.expand(shape);
}

Tensor Normal::sample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const NoGradGuard no_grad;
  return rsample(sample_shape, options);
}

Tensor Normal::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const Tensor noise =
      randn(joined(sample_shape, batch_shape()), {.generator = options.generator, .dtype = loc_.dtype()});
  return loc_ + noise * scale_;
}

Tensor Normal::log_prob(const Tensor& value) const {
  return -0.5 * ((value - loc_) / scale_).square() - scale_.log() - log_sqrt_two_pi;
}

Tensor Normal::cdf(const Tensor& value) const { return 0.5 * (1 + erf((value - loc_) / scale_ / std::numbers::sqrt2)); }
Tensor Normal::entropy() const { return scale_.log() + (0.5 + log_sqrt_two_pi); }

Categorical::Categorical(const CategoricalOptions& options) {
  if (options.probs.defined() == options.logits.defined())
    fail("Categorical: give either probs or logits, not both or neither");
  const Tensor& given = options.probs.defined() ? options.probs : options.logits;
  if (given.dim() == 0 || given.size(-1) == 0 || !given.is_floating_point()) {
    fail("Categorical: needs floats with at least one class along the last dimension, but got {} of shape {}",
         given.dtype(), given.shape());
  }
  if (options.logits.defined()) {
    const Tensor largest = given.detach().amax(-1);
    require(largest.isfinite(), largest, "Categorical: the largest logit of each row must be finite");
    logits_ = given.log_softmax(-1);
    probs_ = logits_.exp();
    return;
  }
  require(given >= 0, given, "Categorical: probs must not be negative");
  const Tensor total = given.sum(-1, /*keepdim=*/true);
  require((total > 0) & total.isfinite(), total, "Categorical: each row of probs must have a positive, finite sum");
  probs_ = given / total;
  // PyTorch's clamp, which keeps the logarithm and its gradient finite.
  logits_ = probs_.clamp(epsilon_of(given.dtype()), 1 - epsilon_of(given.dtype())).log();
}

Shape Categorical::batch_shape() const {
  Shape shape = probs_.shape();
  shape.erase(shape.size() - 1);
  return shape;
}

Tensor Categorical::sample(const Shape& sample_shape, const GeneratorOptions& options) const {
  Tensor draws = empty(joined(sample_shape, batch_shape()), {.dtype = int64});
  if (draws.numel() == 0) return draws;
  const Tensor rows = probs_.detach().reshape({-1, probs_.size(-1)});
  const Tensor by_row = multinomial(rows, sample_shape.numel(), {.replacement = true, .generator = options.generator});
  return draws.copy_(by_row.t().reshape(draws.shape()));
}

Tensor Categorical::log_prob(const Tensor& value) const {
  const char* op = "Categorical::log_prob";
  const Shape shape = broadcast_shapes(op, array(op, value).shape, batch_shape());
  const std::int64_t classes = probs_.size(-1);
  const Tensor index = value.to(int64);
  const Tensor valid = (index == value) & (index >= 0) & (index < classes);
  require(valid, value, message("{}: a class must be a whole number in [0, {})", op, classes).c_str());
  return logits_.expand(joined(shape, {classes})).gather(-1, index.expand(shape).unsqueeze(-1)).squeeze(-1);
}

Tensor Categorical::entropy() const { return -(probs_ * logits_.masked_fill(logits_.isinf(), 0)).sum(-1); }

Tensor kl_divergence(const Normal& p, const Normal& q) {
  const Tensor ratio = p.scale() / q.scale();
  return 0.5 * (ratio.square() + ((p.loc() - q.loc()) / q.scale()).square() - 1) - ratio.log();
}

Tensor kl_divergence(const Categorical& p, const Categorical& q) {
  if (p.probs().size(-1) != q.probs().size(-1)) {
    fail("kl_divergence: the distributions have {} and {} classes", p.probs().size(-1), q.probs().size(-1));
  }
  const Tensor never_p = p.probs() == 0;
  const Tensor never_q = q.probs() == 0;
  // Masking before the product keeps 0 * infinity out of the gradient.
  const Tensor terms = p.probs() * (p.logits() - q.logits()).masked_fill(never_p | never_q, 0);
  return terms.masked_fill(never_q & ~never_p, infinity).sum(-1);
}

}  // namespace xgrad::distributions
