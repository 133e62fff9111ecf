// The distributions whose draws are functions of uniform or normal numbers.

#include <numbers>
#include <xgrad/autograd/internal/distributions.hpp>

namespace xgrad {

Tensor detail::mahalanobis(const Tensor& lower, const Tensor& x) {
  // With one matrix for all vectors, they are the columns of one system.
  const bool shared = lower.dim() == 2 && x.numel() > 0;
  const Tensor columns = shared ? x.reshape({-1, x.size(-1)}).t() : x.unsqueeze(-1);
  const Tensor squares = linalg::solve_triangular(lower.type_as(x), columns, {.upper = false}).square().sum(-2);
  return shared ? squares.reshape(leading(x.shape(), 1)) : squares.squeeze(-1);
}

}  // namespace xgrad

namespace xgrad::distributions {

using namespace detail;

Normal::Normal(Operand loc, Operand scale) : Distribution("Normal") {
  set_parameters({{loc_, loc}, {scale_, scale}});
  refuse(loc_.isnan(), loc_, "Normal: loc must be a number, but found {}");
  require(scale_ > 0, scale_, "Normal: scale must be positive, but found {}");
}

Tensor Normal::draw(const Shape& shape, const Generator& generator) const {
  return loc_ + randn(shape, {.generator = generator, .dtype = loc_.dtype()}) * scale_;
}

Tensor Normal::log_prob(const Tensor& value) const {
  return -0.5 * ((value - loc_) / scale_).square() - scale_.log() - log_sqrt_two_pi;
}

Tensor Normal::cdf(const Tensor& value) const { return 0.5 * (1 + erf((value - loc_) / scale_ / std::numbers::sqrt2)); }

Tensor Normal::icdf(const Tensor& probability) const {
  return loc_ + scale_ * erfinv(2 * probability - 1) * std::numbers::sqrt2;
}

Tensor Normal::entropy() const { return scale_.log() + (0.5 + log_sqrt_two_pi); }

LogNormal::LogNormal(Operand loc, Operand scale) : Distribution("LogNormal"), normal_(loc, scale) {
  set_shapes(normal_.batch_shape());
}

Tensor LogNormal::draw(const Shape& shape, const Generator& generator) const {
  return normal_.rsample(leading(shape, batch_shape().size()), {generator}).exp();
}

Tensor LogNormal::log_prob(const Tensor& value) const {
  require(value > 0, value, "LogNormal: a value must be positive, but found {}");
  const Tensor logarithm = value.log();
  return normal_.log_prob(logarithm) - logarithm;
}

Uniform::Uniform(Operand low, Operand high) : Distribution("Uniform") {
  set_parameters({{low_, low}, {high_, high}});
  require(low_ < high_, low_, "Uniform: low must be below high, but found {}");
}

Tensor Uniform::draw(const Shape& shape, const Generator& generator) const {
  return icdf(rand(shape, {.generator = generator, .dtype = low_.dtype()}));
}

Tensor Uniform::log_prob(const Tensor& value) const {
  require((value >= low_) & (value <= high_), value, "Uniform: a value must lie between low and high, but found {}");
  return (value < high_).type_as(low_).log() - entropy();
}

Exponential::Exponential(Operand rate) : Distribution("Exponential") {
  set_parameters({{rate_, rate}});
  require(rate_ > 0, rate_, "Exponential: rate must be positive, but found {}");
}

Tensor Exponential::draw(const Shape& shape, const Generator& generator) const {
  return -log1p(-rand(shape, {.generator = generator, .dtype = float64})).type_as(rate_) / rate_;
}

Tensor Exponential::log_prob(const Tensor& value) const {
  require(value >= 0, value, "Exponential: a value must not be negative, but found {}");
  return rate_.log() - rate_ * value;
}

Laplace::Laplace(Operand loc, Operand scale) : Distribution("Laplace") {
  set_parameters({{loc_, loc}, {scale_, scale}});
  refuse(loc_.isnan(), loc_, "Laplace: loc must be a number, but found {}");
  require(scale_ > 0, scale_, "Laplace: scale must be positive, but found {}");
}

Tensor Laplace::draw(const Shape& shape, const Generator& generator) const {
  const Tensor u = empty(shape, {.dtype = loc_.dtype()}).uniform_(epsilon_of(loc_.dtype()) - 1, 1, {generator});
  return loc_ - scale_ * u.sign() * log1p(-u.abs());
}

Tensor Laplace::log_prob(const Tensor& value) const { return -log(2 * scale_) - abs(value - loc_) / scale_; }

Tensor Laplace::cdf(const Tensor& value) const {
  return 0.5 - 0.5 * sign(value - loc_) * expm1(-abs(value - loc_) / scale_);
}

Tensor Laplace::icdf(const Tensor& probability) const {
  return loc_ - scale_ * sign(probability - 0.5) * log1p(-2 * abs(probability - 0.5));
}

MultivariateNormal::MultivariateNormal(const Tensor& loc, const MultivariateNormalOptions& options)
    : Distribution("MultivariateNormal") {
  const auto& [covariance, precision, lower] = options;
  if (int{covariance.defined()} + int{precision.defined()} + int{lower.defined()} != 1) {
    fail("{}: give exactly one of covariance_matrix, precision_matrix and scale_tril", name());
  }
  const Tensor& matrix = covariance.defined() ? covariance : precision.defined() ? precision : lower;
  if (array(name(), loc).dim() < 1 || matrix.dim() < 2 || matrix.size(-1) != loc.size(-1) ||
      matrix.size(-2) != loc.size(-1) || matrix.dtype() != loc.dtype() || loc.dtype() < float32) {
    fail("{}: needs loc [..., n] and a matrix [..., n, n], both float32 or float64, but got {} {} and {} {}", name(),
         loc.dtype(), loc.shape(), matrix.dtype(), matrix.shape());
  }
  set_shapes(broadcast_shapes(name(), leading(loc.shape(), 1), leading(matrix.shape(), 2)), {loc.size(-1)});
  loc_ = loc.expand(joined(batch_shape(), event_shape()));
  refuse(loc.isnan(), loc, "MultivariateNormal: loc must be a number, but found {}");
  const Tensor given = matrix.detach();
  require(given.isfinite(), given, "MultivariateNormal: the matrix must be finite, but found {}");
  if (lower.defined()) {
    require(given.triu(1) == 0, given, "MultivariateNormal: scale_tril must be 0 above the diagonal, but found {}");
    require(given.diagonal(0, -2, -1) > 0, given.diagonal(0, -2, -1),
            "MultivariateNormal: the diagonal of scale_tril must be positive, but found {}");
    scale_tril_ = lower;
    return;
  }
  require(isclose(given, given.transpose(-2, -1), {.atol = 1e-6}), given,
          "MultivariateNormal: the matrix must be symmetric, but found {}");
  // With its rows and columns reversed, the precision's factor is the transposed inverse of the covariance's.
  const Tensor factor = linalg::cholesky(covariance.defined() ? covariance : precision.flip({-2, -1}));
  scale_tril_ = covariance.defined()
                    ? factor
                    : linalg::solve_triangular(factor.flip({-2, -1}).transpose(-2, -1),
                                               eye(loc.size(-1), {.dtype = loc.dtype()}), {.upper = false});
}

Tensor MultivariateNormal::precision_matrix() const { return cholesky_inverse(scale_tril_); }

Tensor MultivariateNormal::draw(const Shape& shape, const Generator& generator) const {
  const Tensor noise = randn(shape, {.generator = generator, .dtype = loc_.dtype()});
  return loc_ + noise.unsqueeze(-2).matmul(scale_tril_.transpose(-2, -1)).squeeze(-2);
}

Tensor MultivariateNormal::log_prob(const Tensor& value) const {
  check_event(value);
  return -0.5 * mahalanobis(scale_tril_, value - loc_) - half_log_det(scale_tril_) - event_shape()[0] * log_sqrt_two_pi;
}

Tensor MultivariateNormal::entropy() const {
  return (half_log_det(scale_tril_) + event_shape()[0] * (0.5 + log_sqrt_two_pi)).expand(batch_shape());
}

}  // namespace xgrad::distributions
