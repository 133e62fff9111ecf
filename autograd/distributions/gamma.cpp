// The distributions that are drawn from gamma numbers. Those come from rejection sampling, so their gradient is
// implicit: a draw moves with the parameter so that its quantile stays (Jankowiak and Obermeyer, 2018).

#include <cfloat>
#include <cmath>
#include <numbers>
#include <xgrad/autograd/internal/distributions.hpp>

namespace xgrad::distributions {

using namespace detail;

namespace {

/// Contiguous float64 outside the graph, as the kernels take it.
Tensor plain(const Tensor& x) { return x.detach().to(float64).contiguous(); }

/// The least positive normal number.
double tiny_of(DType dtype) { return dtype == float64 ? DBL_MIN : dtype == float16 ? 0x1p-14 : FLT_MIN; }

/// Positive float64 draws from Gamma(concentration, 1), outside the graph.
Tensor gamma_numbers(const Tensor& concentration, const Generator& generator) {
  const Tensor x = make_tensor(concentration.shape(), float64);
  kernels::draw_gamma(array(x), generator, array(plain(concentration)));
  return x.clamp(DBL_MIN);
}

/// A kernel's slope as a function of the concentration, which refuses to be differentiated.
Tensor last_derivative(const Tensor& values, const Tensor& concentration) {
  Tensor slope = values.type_as(concentration);
  record("rsample", slope, {concentration}, {},
         [](Backward& /*pass*/) { fail("rsample: a draw has no second derivative by its concentration"); });
  return slope;
}

/// Draws from Gamma(concentration, 1), with a gradient.
Tensor standard_gamma(const Tensor& concentration, const Generator& generator) {
  const Tensor wide = gamma_numbers(concentration, generator);
  Tensor x = wide.type_as(concentration).clamp(tiny_of(concentration.dtype()));
  record("rsample", x, {concentration}, {concentration, wide}, [](Backward& pass) {
    const Tensor a = plain(pass.saved(0));
    const Tensor slope = empty_like(a);
    kernels::gamma_slope(array(slope), array(pass.saved(1)), array(a), array(digamma(a)));
    pass.give(0, pass.grad() * last_derivative(slope, pass.saved(0)));
  });
  return x;
}

/// The logarithm of the constant that divides Student's density, for a scale of 1.
Tensor student_normaliser(const Tensor& df) {
  return 0.5 * log(df * std::numbers::pi) + lgamma(df / 2) - lgamma((df + 1) / 2);
}

}  // namespace

Gamma::Gamma(Operand concentration, Operand rate) : Distribution("Gamma") {
  set_parameters({{concentration_, concentration}, {rate_, rate}});
  require(concentration_ > 0, concentration_, "Gamma: concentration must be positive, but found {}");
  require(rate_ > 0, rate_, "Gamma: rate must be positive, but found {}");
}

Tensor Gamma::draw(const Shape& shape, const Generator& generator) const {
  const Tensor x = standard_gamma(concentration_.expand(shape), generator) / rate_;
  // It must not underflow to 0, where the density may be infinite.
  return x + (tiny_of(x.dtype()) - x.detach()).relu();
}

Tensor Gamma::log_prob(const Tensor& value) const {
  require(value >= 0, value, "Gamma: a value must not be negative, but found {}");
  return xlogy(concentration_, rate_) + xlogy(concentration_ - 1, value) - rate_ * value - lgamma(concentration_);
}

Tensor Gamma::entropy() const {
  return concentration_ - rate_.log() + lgamma(concentration_) + (1 - concentration_) * digamma(concentration_);
}

Dirichlet::Dirichlet(const Tensor& concentration) : Distribution("Dirichlet") {
  set_parameters({{concentration_, concentration}});
  if (concentration.dim() == 0) fail("Dirichlet: concentration must have at least one dimension, but is a scalar");
  require(concentration > 0, concentration, "Dirichlet: concentration must be positive, but found {}");
  set_shapes(leading(concentration.shape(), 1), {concentration.size(-1)});
}

Tensor Dirichlet::draw(const Shape& shape, const Generator& generator) const {
  const Tensor concentration = concentration_.expand(shape);
  const DType dtype = concentration.dtype();
  const Tensor numbers = gamma_numbers(concentration, generator);
  const Tensor wide = (numbers / numbers.sum(-1, /*keepdim=*/true)).clamp(DBL_MIN, 1 - DBL_EPSILON / 2);
  Tensor x = wide.to(dtype).clamp(tiny_of(dtype), 1 - epsilon_of(dtype) / 2);
  // Each share is a beta number. As it grows, the others shrink in proportion.
  record("rsample", x, {concentration}, {concentration, wide}, [](Backward& pass) {
    const Tensor a = plain(pass.saved(0));
    const Tensor total = a.sum(-1, /*keepdim=*/true);
    const Tensor slope = empty_like(a);
    kernels::beta_slope(array(slope), array(pass.saved(1)), array(a), array(total - a),
                        array(digamma(total) - digamma(a)));
    const Tensor centred = pass.grad() - (pass.saved(1) * pass.grad()).sum(-1, /*keepdim=*/true);
    pass.give(0, centred * last_derivative(slope, pass.saved(0)));
  });
  return x;
}

Tensor Dirichlet::log_prob(const Tensor& value) const {
  check_event(value);
  require(value >= 0, value, "Dirichlet: a share must not be negative, but found {}");
  const Tensor total = value.detach().sum(-1);
  const double slack = std::max(1e-6, 4 * epsilon_of(concentration_.dtype()));
  require(abs(total - 1) < slack, total, "Dirichlet: the shares must sum to 1, but found {}");
  return xlogy(concentration_ - 1, value).sum(-1) - log_beta(concentration_);
}

Tensor Dirichlet::entropy() const {
  const Tensor total = concentration_.sum(-1, /*keepdim=*/true);
  return log_beta(concentration_) - ((concentration_ - 1) * (digamma(concentration_) - digamma(total))).sum(-1);
}

Beta::Beta(Operand concentration1, Operand concentration0) : Distribution("Beta") {
  set_parameters({{concentration1_, concentration1}, {concentration0_, concentration0}});
  require(concentration1_ > 0, concentration1_, "Beta: concentration1 must be positive, but found {}");
  require(concentration0_ > 0, concentration0_, "Beta: concentration0 must be positive, but found {}");
}

Tensor Beta::draw(const Shape& shape, const Generator& generator) const {
  return dirichlet().rsample(leading(shape, batch_shape().size()), {generator}).select(-1, 0).contiguous();
}

Tensor Beta::log_prob(const Tensor& value) const {
  require((value >= 0) & (value <= 1), value, "Beta: a value must lie in [0, 1], but found {}");
  return dirichlet().log_prob(stack({value, 1 - value}, -1));
}

StudentT::StudentT(Operand df, Operand loc, Operand scale) : Distribution("StudentT") {
  set_parameters({{df_, df}, {loc_, loc}, {scale_, scale}});
  require(df_ > 0, df_, "StudentT: df must be positive, but found {}");
  refuse(loc_.isnan(), loc_, "StudentT: loc must be a number, but found {}");
  require(scale_ > 0, scale_, "StudentT: scale must be positive, but found {}");
}

Tensor StudentT::draw(const Shape& shape, const Generator& generator) const {
  const Tensor normal = randn(shape, {.generator = generator, .dtype = df_.dtype()});
  const Tensor chi_square = 2 * standard_gamma((df_ / 2).expand(shape), generator);
  return loc_ + scale_ * (normal * rsqrt(chi_square / df_));
}

Tensor StudentT::log_prob(const Tensor& value) const {
  return -(df_ + 1) / 2 * log1p(((value - loc_) / scale_).square() / df_) - scale_.log() - student_normaliser(df_);
}

Tensor StudentT::entropy() const {
  return scale_.log() + (df_ + 1) / 2 * (digamma((df_ + 1) / 2) - digamma(df_ / 2)) + student_normaliser(df_);
}

Tensor StudentT::compute_mean() const { return where(df_ > 1, loc_, NAN); }

Tensor StudentT::compute_variance() const {
  const Tensor finite = scale_.square() * df_ / where(df_ > 2, df_ - 2, 1);
  return finite.masked_fill(df_ <= 2, infinity).masked_fill(df_ <= 1, NAN);
}

}  // namespace xgrad::distributions
