#include <xgrad/autograd/internal/distributions.hpp>

namespace xgrad::distributions {

using namespace detail;

namespace {

Tensor divergence(const Normal& p, const Normal& q) { return kl_divergence(p, q); }
Tensor divergence(const Categorical& p, const Categorical& q) { return kl_divergence(p, q); }
Tensor divergence(const LogNormal& p, const LogNormal& q) { return kl_divergence(p.base_dist(), q.base_dist()); }

Tensor divergence(const Uniform& p, const Uniform& q) {
  return (q.entropy() - p.entropy()).masked_fill((q.low() > p.low()) | (q.high() < p.high()), infinity);
}

Tensor divergence(const Exponential& p, const Exponential& q) {
  const Tensor ratio = q.rate() / p.rate();
  return ratio - ratio.log() - 1;
}

Tensor divergence(const Laplace& p, const Laplace& q) {
  const Tensor ratio = p.scale() / q.scale();
  const Tensor distance = abs(p.loc() - q.loc());
  return distance / q.scale() + ratio * exp(-distance / p.scale()) - ratio.log() - 1;
}

Tensor divergence(const Gamma& p, const Gamma& q) {
  const Tensor& a = p.concentration();
  const Tensor& b = q.concentration();
  return b * log(p.rate() / q.rate()) + lgamma(b) - lgamma(a) + (a - b) * digamma(a) + (q.rate() / p.rate() - 1) * a;
}

Tensor divergence(const Dirichlet& p, const Dirichlet& q) {
  const Tensor& a = p.concentration();
  const Tensor& b = q.concentration();
  return log_beta(b) - log_beta(a) + ((a - b) * (digamma(a) - digamma(a.sum(-1, /*keepdim=*/true)))).sum(-1);
}

Tensor divergence(const Beta& p, const Beta& q) { return divergence(p.dirichlet(), q.dirichlet()); }

Tensor divergence(const MultivariateNormal& p, const MultivariateNormal& q) {
  const Tensor trace =
      linalg::solve_triangular(q.scale_tril(), p.scale_tril(), {.upper = false}).square().sum({-2, -1});
  return half_log_det(q.scale_tril()) - half_log_det(p.scale_tril()) +
         0.5 * (trace + mahalanobis(q.scale_tril(), q.loc() - p.loc()) - p.event_shape()[0]);
}

/// The sum over the last dimension of `p * (log p - log q)`, where a probability may be 0.
Tensor relative_entropy(const Tensor& p, const Tensor& log_ratio, const Tensor& never_q) {
  const Tensor never_p = p == 0;
  // Masking before the product keeps 0 * infinity out of the gradient.
  const Tensor terms = p * log_ratio.masked_fill(never_p | never_q, 0);
  return terms.masked_fill(never_q & ~never_p, infinity).sum(-1);
}

Tensor divergence(const Bernoulli& p, const Bernoulli& q) {
  const auto chances = [](const Bernoulli& d) { return stack({1 - d.probs(), d.probs()}, -1); };
  const auto logarithms = [](const Bernoulli& d) { return stack({d.log_prob(tensor(0)), d.log_prob(tensor(1))}, -1); };
  return relative_entropy(chances(p), logarithms(p) - logarithms(q), chances(q) == 0);
}

Tensor divergence(const Poisson& p, const Poisson& q) {
  return xlogy(p.rate(), p.rate()) - xlogy(p.rate(), q.rate()) - p.rate() + q.rate();
}

Tensor divergence(const Independent& p, const Independent& q) {
  const std::int64_t reinterpreted = p.event_shape().size() - p.base_dist().event_shape().size();
  return sum_last(kl_divergence(p.base_dist(), q.base_dist()), reinterpreted);
}

/// The divergence of the first of the kinds that both are.
template <class Kind, class... Others>
Tensor dispatch(const Distribution& p, const Distribution& q) {
  const auto* first = dynamic_cast<const Kind*>(&p);
  const auto* second = dynamic_cast<const Kind*>(&q);
  if (first != nullptr && second != nullptr) return divergence(*first, *second);
  if constexpr (sizeof...(Others) > 0) return dispatch<Others...>(p, q);
  fail("kl_divergence: there is no formula for {} and {}; average p.log_prob(x) - q.log_prob(x) over draws from p",
       p.name(), q.name());
}

}  // namespace

Tensor kl_divergence(const Distribution& p, const Distribution& q) {
  // The events of an Independent may broadcast, as against a prior with parameters of size 1.
  const bool broadcasts = dynamic_cast<const Independent*>(&p) != nullptr;
  if (broadcasts ? p.event_shape().size() != q.event_shape().size() : p.event_shape() != q.event_shape()) {
    fail("kl_divergence: the events have shapes {} and {}", p.event_shape(), q.event_shape());
  }
  return dispatch<Normal, LogNormal, Uniform, Exponential, Laplace, Gamma, Dirichlet, Beta, MultivariateNormal,
                  Categorical, Bernoulli, Poisson, Independent>(p, q);
}

Tensor kl_divergence(const Normal& p, const Normal& q) {
  const Tensor ratio = p.scale() / q.scale();
  return 0.5 * (ratio.square() + ((p.loc() - q.loc()) / q.scale()).square() - 1) - ratio.log();
}

Tensor kl_divergence(const Categorical& p, const Categorical& q) {
  if (p.probs().size(-1) != q.probs().size(-1)) {
    fail("kl_divergence: the distributions have {} and {} classes", p.probs().size(-1), q.probs().size(-1));
  }
  return relative_entropy(p.probs(), p.logits() - q.logits(), q.probs() == 0);
}

}  // namespace xgrad::distributions
