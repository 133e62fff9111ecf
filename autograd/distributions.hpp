#pragma once

#include <xgrad/autograd/tensor.hpp>

/// Batches of probability distributions, as in `torch.distributions`. Each checks its parameters when it is made.
namespace xgrad::distributions {

/// Normal distributions with mean `loc` and standard deviation `scale`, which are broadcast together.
class Normal {
 public:
  Normal(Operand loc, Operand scale);

  /// The parameters and moments, in the batch's shape.
  const Tensor& loc() const { return loc_; }
  const Tensor& scale() const { return scale_; }
  const Tensor& mean() const { return loc_; }
  const Tensor& stddev() const { return scale_; }
  Tensor variance() const { return scale_.square(); }
  const Shape& batch_shape() const { return loc_.shape(); }

  /// Draws outside the graph. Their shape is `sample_shape` followed by the batch's.
  Tensor sample(const Shape& sample_shape = {}, const GeneratorOptions& options = {}) const;
  /// The same draws, with gradients to `loc` and `scale`.
  Tensor rsample(const Shape& sample_shape = {}, const GeneratorOptions& options = {}) const;
  /// The logarithm of the density at `value`.
  Tensor log_prob(const Tensor& value) const;
  /// The probability of a draw below `value`.
  Tensor cdf(const Tensor& value) const;
  /// In nats.
  Tensor entropy() const;

 private:
  Tensor loc_;
  Tensor scale_;
};

/// Exactly one of the two, with the classes along its last dimension. Neither needs to be normalised.
struct CategoricalOptions {
  Tensor probs{};
  Tensor logits{};
};

/// Distributions over the classes 0 to n - 1: `Categorical policy({.logits = scores});`
class Categorical {
 public:
  explicit Categorical(const CategoricalOptions& options);

  /// The probabilities, which sum to 1.
  const Tensor& probs() const { return probs_; }
  /// Their logarithms.
  const Tensor& logits() const { return logits_; }
  /// The shape without the classes.
  Shape batch_shape() const;

  /// Draws int64 classes. Their shape is `sample_shape` followed by the batch's.
  Tensor sample(const Shape& sample_shape = {}, const GeneratorOptions& options = {}) const;
  /// The logarithm of the probability of each class in `value`, which is broadcast with the batch.
  Tensor log_prob(const Tensor& value) const;
  /// In nats. A class with a logit of minus infinity adds nothing.
  Tensor entropy() const;

 private:
  Tensor probs_;
  Tensor logits_;
};

/// The Kullback-Leibler divergence KL(p || q) for each member of the batch, in nats.
Tensor kl_divergence(const Normal& p, const Normal& q);
Tensor kl_divergence(const Categorical& p, const Categorical& q);

}  // namespace xgrad::distributions
