#include <xgrad/autograd/internal/distributions.hpp>

namespace xgrad::distributions {

using namespace detail;

namespace {

const Tensor& one_of(const char* name, const CategoricalOptions& options) {
  if (options.probs.defined() == options.logits.defined())
    fail("{}: give either probs or logits, not both or neither", name);
  return options.probs.defined() ? options.probs : options.logits;
}

/// PyTorch's clamp, which keeps the logarithms and their gradients finite.
Tensor inside_unit_interval(const Tensor& p) { return p.clamp(epsilon_of(p.dtype()), 1 - epsilon_of(p.dtype())); }

/// `log(1 + exp(x))`. Each branch is smooth at 0, and sees only the numbers that it takes.
Tensor softplus(const Tensor& x) {
  const Tensor positive = x > 0;
  return where(positive, x, 0) + log1p(exp(where(positive, -x, x)));
}

}  // namespace

Categorical::Categorical(const CategoricalOptions& options) : Distribution("Categorical") {
  const Tensor& given = one_of(name(), options);
  if (given.dim() == 0 || given.size(-1) == 0 || !given.is_floating_point()) {
    fail("Categorical: needs floats with at least one class along the last dimension, but got {} of shape {}",
         given.dtype(), given.shape());
  }
  set_shapes(leading(given.shape(), 1));
  if (options.logits.defined()) {
    const Tensor largest = given.detach().amax(-1);
    require(largest.isfinite(), largest, "Categorical: the largest logit of each row must be finite, but found {}");
    logits_ = given.log_softmax(-1);
    probs_ = logits_.exp();
    return;
  }
  require(given >= 0, given, "Categorical: probs must not be negative, but found {}");
  const Tensor total = given.sum(-1, /*keepdim=*/true);
  require((total > 0) & total.isfinite(), total,
          "Categorical: each row of probs must have a positive, finite sum, but found {}");
  probs_ = given / total;
  logits_ = inside_unit_interval(probs_).log();
}

Tensor Categorical::draw(const Shape& shape, const Generator& generator) const {
  Tensor draws = empty(shape, {.dtype = int64});
  if (draws.numel() == 0) return draws;
  const Tensor rows = probs_.detach().reshape({-1, probs_.size(-1)});
  const Tensor by_row = multinomial(rows, draws.numel() / rows.size(0), {.replacement = true, .generator = generator});
  return draws.copy_(by_row.t().reshape(shape));
}

Tensor Categorical::log_prob(const Tensor& value) const {
  const char* op = "Categorical::log_prob";
  const Shape shape = broadcast_shapes(op, array(op, value).shape, batch_shape());
  const std::int64_t classes = probs_.size(-1);
  const Tensor index = value.to(int64);
  const Tensor wrong = (index != value) | (index < 0) | (index >= classes);
  kernels::refuse_saying(array(wrong), array(value),
                         message("{}: a class must be a whole number in [0, {}), but found {{}}", op, classes));
  return logits_.expand(joined(shape, {classes})).gather(-1, index.expand(shape).unsqueeze(-1)).squeeze(-1);
}

Tensor Categorical::entropy() const { return -(probs_ * logits_.masked_fill(logits_.isinf(), 0)).sum(-1); }

Bernoulli::Bernoulli(const BernoulliOptions& options) : Distribution("Bernoulli") {
  set_parameters({{options.probs.defined() ? probs_ : logits_, one_of(name(), options)}});
  if (logits_.defined()) {
    refuse(logits_.isnan(), logits_, "Bernoulli: logits must be numbers, but found {}");
    probs_ = logits_.sigmoid();
    return;
  }
  require((probs_ >= 0) & (probs_ <= 1), probs_, "Bernoulli: probs must lie in [0, 1], but found {}");
  const Tensor inside = inside_unit_interval(probs_);
  logits_ = inside.log() - log1p(-inside);
}

Tensor Bernoulli::draw(const Shape& shape, const Generator& generator) const {
  const DType dtype = compute_type(probs_.dtype());
  return (rand(shape, {.generator = generator, .dtype = dtype}) < probs_.to(dtype)).type_as(probs_);
}

Tensor Bernoulli::log_prob(const Tensor& value) const {
  require((value == 0) | (value == 1), value, "Bernoulli: a value must be 0 or 1, but found {}");
  return -softplus(where(value == 1, -logits_, logits_));
}

Tensor Bernoulli::entropy() const {
  const Tensor finite = logits_.masked_fill(logits_.isinf(), 0);
  return (probs_ * softplus(-finite) + (1 - probs_) * softplus(finite)).masked_fill(logits_.isinf(), 0);
}

Poisson::Poisson(Operand rate) : Distribution("Poisson") {
  set_parameters({{rate_, rate}});
  require(rate_ >= 0, rate_, "Poisson: rate must not be negative, but found {}");
}

Tensor Poisson::draw(const Shape& shape, const Generator& generator) const {
  const Tensor counts = make_tensor(shape, float64);
  kernels::draw_poisson(array(counts), generator, dense(array(rate_.expand(shape)), float64));
  return counts.type_as(rate_);
}

Tensor Poisson::log_prob(const Tensor& value) const {
  const Tensor counts = array(name(), value).dtype < float16 ? value.type_as(rate_) : value;
  require((counts >= 0) & (counts == counts.floor()), counts,
          "Poisson: a value must be a whole number, and not negative, but found {}");
  return xlogy(counts, rate_) - rate_ - lgamma(counts + 1);
}

}  // namespace xgrad::distributions
