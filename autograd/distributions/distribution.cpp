// The base class, and `Independent`, which only regroups another's dimensions.

#include <xgrad/autograd/internal/distributions.hpp>

namespace xgrad::distributions {

using namespace detail;

Tensor Distribution::sample(const Shape& sample_shape, const GeneratorOptions& options) const {
  const NoGradGuard no_grad;
  return draw(joined(joined(sample_shape, batch_shape_), event_shape_),
              options.generator.value_or(default_generator()));
}

Tensor Distribution::rsample(const Shape& sample_shape, const GeneratorOptions& options) const {
  if (!has_rsample()) fail("{}: its draws are discrete and have no gradient, so it has no rsample; use sample", name_);
  return draw(joined(joined(sample_shape, batch_shape_), event_shape_),
              options.generator.value_or(default_generator()));
}

Tensor Distribution::cdf(const Tensor& /*value*/) const { fail("{}: it has no cdf", name_); }
Tensor Distribution::icdf(const Tensor& /*probability*/) const { fail("{}: it has no icdf", name_); }
Tensor Distribution::entropy() const { fail("{}: it has no entropy", name_); }
Tensor Distribution::compute_mean() const { fail("{}: it has no mean", name_); }
Tensor Distribution::compute_variance() const { fail("{}: it has no variance", name_); }

void Distribution::set_parameters(std::initializer_list<std::pair<Tensor&, Operand>> parameters) {
  std::optional<DType> dtype;
  for (const auto& [member, given] : parameters) {
    if (given.tensor() == nullptr) continue;
    const Array& values = array(name_, *given.tensor());
    if (!is_floating_point(values.dtype))
      fail("{}: parameters must be floating-point, but one is {}", name_, values.dtype);
    dtype = dtype.value_or(values.dtype);
    batch_shape_ = broadcast_shapes(name_, batch_shape_, values.shape);
  }
  for (const auto& [member, given] : parameters) {
    member = given.tensor() != nullptr ? *given.tensor()
                                       : full({}, given.number(), {.dtype = dtype.value_or(get_default_dtype())});
    if (member.shape() != batch_shape_) member = member.expand(batch_shape_);
  }
}

void Distribution::set_shapes(const Shape& batch_shape, const Shape& event_shape) {
  batch_shape_ = batch_shape;
  event_shape_ = event_shape;
}

void Distribution::check_event(const Tensor& value) const {
  const Shape& shape = array(name_, value).shape;
  if (shape.size() < event_shape_.size() || joined(leading(shape, event_shape_.size()), event_shape_) != shape) {
    fail("{}: a value must end in the event's shape {}, but has shape {}", name_, event_shape_, shape);
  }
}

Independent::Independent(std::shared_ptr<const Distribution> base, std::int64_t reinterpreted_batch_ndims)
    : Distribution("Independent"), base_(std::move(base)) {
  if (!base_) fail("Independent: the distribution is null");
  const Shape& batch = base_->batch_shape();
  if (reinterpreted_batch_ndims < 0 || reinterpreted_batch_ndims > batch.size()) {
    fail("Independent: a batch of shape {} has no {} dimensions to reinterpret", batch, reinterpreted_batch_ndims);
  }
  batch_shape_ = leading(batch, reinterpreted_batch_ndims);
  event_shape_ = joined(std::vector(batch.end() - reinterpreted_batch_ndims, batch.end()), base_->event_shape());
}

Tensor Independent::log_prob(const Tensor& value) const {
  return sum_last(base_->log_prob(value), event_shape_.size() - base_->event_shape().size());
}

Tensor Independent::entropy() const {
  return sum_last(base_->entropy(), event_shape_.size() - base_->event_shape().size());
}

}  // namespace xgrad::distributions
