#pragma once

#include <xgrad/autograd/tensor.hpp>

/// Batches of probability distributions, as in `torch.distributions`. Each checks its parameters when it is made. Those
/// are broadcast together, and a number takes the dtype of the tensors beside it.
namespace xgrad::distributions {

/// What all distributions offer. Where one has no closed form, as for the entropy of `Poisson`, the call is an error.
class Distribution {
 public:
  virtual ~Distribution() = default;

  const char* name() const { return name_; }
  /// The shape of the batch of distributions, and that of one draw from one of them.
  const Shape& batch_shape() const { return batch_shape_; }
  const Shape& event_shape() const { return event_shape_; }

  /// Draws outside the graph. Their shape is `sample_shape`, then the batch's, then the event's.
  Tensor sample(const Shape& sample_shape = {}, const GeneratorOptions& options = {}) const;
  /// The same draws, with gradients to the parameters. Discrete distributions have none.
  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& options = {}) const;
  virtual bool has_rsample() const { return true; }

  /// The logarithm of the density or the probability at `value`, which is broadcast with the batch. A value outside
  /// the support is an error.
  virtual Tensor log_prob(const Tensor& value) const = 0;
  /// The probability of a draw below `value`, and its inverse.
  virtual Tensor cdf(const Tensor& value) const;
  virtual Tensor icdf(const Tensor& probability) const;
  /// In nats.
  virtual Tensor entropy() const;
  Tensor mean() const { return compute_mean(); }
  Tensor variance() const { return compute_variance(); }
  Tensor stddev() const { return variance().sqrt(); }

 protected:
  /// `name` must be a string literal.
  explicit Distribution(const char* name) : name_(name) {}
  Distribution(const Distribution&) = default;
  Distribution& operator=(const Distribution&) = default;

  /// Draws of `shape`, which is the whole shape of the result.
  virtual Tensor draw(const Shape& shape, const Generator& generator) const = 0;
  /// The work of `mean` and `variance`.
  virtual Tensor compute_mean() const;
  virtual Tensor compute_variance() const;
  /// Sets the members to the given parameters, broadcast together, and the batch's shape to theirs.
  void set_parameters(std::initializer_list<std::pair<Tensor&, Operand>> parameters);
  /// For parameters that have dimensions of their own, or events that are no single numbers.
  void set_shapes(const Shape& batch_shape, const Shape& event_shape = {});
  /// Throws unless `value` ends in the event's shape.
  void check_event(const Tensor& value) const;

 private:
  friend class Independent;
  const char* name_;
  Shape batch_shape_;
  Shape event_shape_;
};

/// With mean `loc` and standard deviation `scale`.
class Normal : public Distribution {
 public:
  Normal(Operand loc, Operand scale);
  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override;
  const Tensor& mean() const { return loc_; }
  const Tensor& stddev() const { return scale_; }

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return loc_; }
  Tensor compute_variance() const override { return scale_.square(); }
  Tensor loc_, scale_;
};

/// The exponential of `Normal(loc, scale)`.
class LogNormal : public Distribution {
 public:
  LogNormal(Operand loc, Operand scale);
  const Normal& base_dist() const { return normal_; }
  const Tensor& loc() const { return normal_.loc(); }
  const Tensor& scale() const { return normal_.scale(); }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override { return normal_.cdf(value.clamp(0).log()); }
  Tensor icdf(const Tensor& probability) const override { return normal_.icdf(probability).exp(); }
  Tensor entropy() const override { return normal_.entropy() + loc(); }

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return exp(loc() + scale().square() / 2); }
  Tensor compute_variance() const override { return scale().square().expm1() * mean().square(); }
  Normal normal_;
};

/// Even on [low, high).
class Uniform : public Distribution {
 public:
  Uniform(Operand low, Operand high);
  const Tensor& low() const { return low_; }
  const Tensor& high() const { return high_; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override { return ((value - low_) / (high_ - low_)).clamp(0, 1); }
  Tensor icdf(const Tensor& probability) const override { return low_ + probability * (high_ - low_); }
  Tensor entropy() const override { return log(high_ - low_); }

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return (low_ + high_) / 2; }
  Tensor compute_variance() const override { return (high_ - low_).square() / 12; }
  Tensor low_, high_;
};

/// With the density `rate exp(-rate x)`.
class Exponential : public Distribution {
 public:
  explicit Exponential(Operand rate);
  const Tensor& rate() const { return rate_; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override { return -expm1(-rate_ * value.clamp(0)); }
  Tensor icdf(const Tensor& probability) const override { return -log1p(-probability) / rate_; }
  Tensor entropy() const override { return 1 - rate_.log(); }

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return rate_.reciprocal(); }
  Tensor compute_variance() const override { return rate_.pow(-2); }
  Tensor rate_;
};

/// With the density `exp(-|x - loc| / scale) / (2 scale)`.
class Laplace : public Distribution {
 public:
  Laplace(Operand loc, Operand scale);
  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor cdf(const Tensor& value) const override;
  Tensor icdf(const Tensor& probability) const override;
  Tensor entropy() const override { return 1 + log(2 * scale_); }

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return loc_; }
  Tensor compute_variance() const override { return 2 * scale_.square(); }
  Tensor loc_, scale_;
};

/// With a density in proportion to `x^(concentration - 1) exp(-rate x)`. As for `Dirichlet`, `Beta` and `StudentT`,
/// a draw has only a first derivative by the concentration.
class Gamma : public Distribution {
 public:
  Gamma(Operand concentration, Operand rate);
  const Tensor& concentration() const { return concentration_; }
  const Tensor& rate() const { return rate_; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return concentration_ / rate_; }
  Tensor compute_variance() const override { return concentration_ / rate_.square(); }
  Tensor concentration_, rate_;
};

/// Over shares that sum to 1, along the last dimension, with a density in proportion to `prod(x^(concentration - 1))`.
class Dirichlet : public Distribution {
 public:
  explicit Dirichlet(const Tensor& concentration);
  const Tensor& concentration() const { return concentration_; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return concentration_ / concentration_.sum(-1, /*keepdim=*/true); }
  Tensor compute_variance() const override {
    return mean() * (1 - mean()) / (concentration_.sum(-1, /*keepdim=*/true) + 1);
  }
  Tensor concentration_;
};

/// On [0, 1], with a density in proportion to `x^(concentration1 - 1) (1 - x)^(concentration0 - 1)`.
class Beta : public Distribution {
 public:
  Beta(Operand concentration1, Operand concentration0);
  const Tensor& concentration1() const { return concentration1_; }
  const Tensor& concentration0() const { return concentration0_; }
  /// The distribution of `x` and `1 - x`.
  Dirichlet dirichlet() const { return Dirichlet(stack({concentration1_, concentration0_}, -1)); }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override { return dirichlet().entropy(); }

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return dirichlet().mean().select(-1, 0); }
  Tensor compute_variance() const override { return dirichlet().variance().select(-1, 0); }
  Tensor concentration1_, concentration0_;
};

/// Student's t with `df` degrees of freedom, shifted and scaled. A moment that does not exist is NaN or infinite.
class StudentT : public Distribution {
 public:
  explicit StudentT(Operand df, Operand loc = 0, Operand scale = 1);
  const Tensor& df() const { return df_; }
  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override;
  Tensor compute_variance() const override;
  Tensor df_, loc_, scale_;
};

/// Exactly one of the three, of shape [..., n, n].
struct MultivariateNormalOptions {
  Tensor covariance_matrix{};
  /// The covariance's inverse.
  Tensor precision_matrix{};
  /// Its Cholesky factor, which is the cheapest to give.
  Tensor scale_tril{};
};

/// Over vectors, with the mean `loc` of shape [..., n]: `MultivariateNormal prior(loc, {.covariance_matrix = k});`
class MultivariateNormal : public Distribution {
 public:
  MultivariateNormal(const Tensor& loc, const MultivariateNormalOptions& options);
  const Tensor& loc() const { return loc_; }
  /// These three keep the batch dimensions of the matrix that was given.
  const Tensor& scale_tril() const { return scale_tril_; }
  Tensor covariance_matrix() const { return scale_tril_.matmul(scale_tril_.transpose(-2, -1)); }
  Tensor precision_matrix() const;
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return loc_; }
  Tensor compute_variance() const override { return scale_tril_.square().sum(-1).expand_as(loc_); }
  Tensor loc_, scale_tril_;
};

/// Exactly one of the two. For `Categorical` the classes lie along the last dimension, and need not be normalised.
struct CategoricalOptions {
  Tensor probs{};
  Tensor logits{};
};
using BernoulliOptions = CategoricalOptions;

/// Over the int64 classes 0 to n - 1: `Categorical policy({.logits = scores});`
class Categorical : public Distribution {
 public:
  explicit Categorical(const CategoricalOptions& options);
  /// The probabilities, which sum to 1, and their logarithms.
  const Tensor& probs() const { return probs_; }
  const Tensor& logits() const { return logits_; }
  bool has_rsample() const override { return false; }
  Tensor log_prob(const Tensor& value) const override;
  /// A class with a logit of minus infinity adds nothing.
  Tensor entropy() const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor probs_, logits_;
};

/// 1 with the probability `probs`, or `sigmoid(logits)`, and otherwise 0: `Bernoulli coin({.probs = p});`
class Bernoulli : public Distribution {
 public:
  explicit Bernoulli(const BernoulliOptions& options);
  const Tensor& probs() const { return probs_; }
  const Tensor& logits() const { return logits_; }
  bool has_rsample() const override { return false; }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return probs_; }
  Tensor compute_variance() const override { return probs_ * (1 - probs_); }
  Tensor probs_, logits_;
};

/// Counts with the mean `rate`, in its dtype.
class Poisson : public Distribution {
 public:
  explicit Poisson(Operand rate);
  const Tensor& rate() const { return rate_; }
  bool has_rsample() const override { return false; }
  Tensor log_prob(const Tensor& value) const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override;
  Tensor compute_mean() const override { return rate_; }
  Tensor compute_variance() const override { return rate_; }
  Tensor rate_;
};

/// Another distribution, with the last dimensions of its batch counted as one event: `Independent(Normal(m, s), 1)` is
/// a normal with a diagonal covariance.
class Independent : public Distribution {
 public:
  template <std::derived_from<Distribution> Base>
  Independent(const Base& base, std::int64_t reinterpreted_batch_ndims)
      : Independent(std::make_shared<const Base>(base), reinterpreted_batch_ndims) {}
  Independent(std::shared_ptr<const Distribution> base, std::int64_t reinterpreted_batch_ndims);
  const Distribution& base_dist() const { return *base_; }
  bool has_rsample() const override { return base_->has_rsample(); }
  Tensor log_prob(const Tensor& value) const override;
  Tensor entropy() const override;

 private:
  Tensor draw(const Shape& shape, const Generator& generator) const override { return base_->draw(shape, generator); }
  Tensor compute_mean() const override { return base_->mean(); }
  Tensor compute_variance() const override { return base_->variance(); }
  std::shared_ptr<const Distribution> base_;
};

/// The Kullback-Leibler divergence KL(p || q) for each member of the batch, in nats. Both must be of one kind, and not
/// `StudentT`.
Tensor kl_divergence(const Distribution& p, const Distribution& q);
Tensor kl_divergence(const Normal& p, const Normal& q);
Tensor kl_divergence(const Categorical& p, const Categorical& q);

}  // namespace xgrad::distributions
