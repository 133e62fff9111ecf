#include <algorithm>
#include <xgrad/optim/averaging.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::optim {
namespace {

using detail::array;
using detail::fail;

struct Approach {
  double weight;
  template <class P>
  void update(P& target, const P& source) const {
    target = select(target == source, target, lerp(target, source, weight));
  }
};

/// Moves each target the fraction `weight` of the way to its source.
void approach(TensorList targets, TensorList sources, double weight) {
  const Approach rule{weight};
  const detail::FloatModeGuard mode;
  detail::FusedUpdate fused;
  fused.expect_repeats();
  std::vector<Tensor> converted;
  std::vector<std::pair<Tensor, Tensor>> copied;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const Tensor& target = targets[i];
    const Tensor& source = sources[i];
    if (weight == 1 || !target.is_floating_point()) {
      copied.emplace_back(target,
                          overlap(array(target), array(source)) ? detail::copy_as(source, source.dtype()) : source);
    } else if (target.dtype() == source.dtype()) {
      fused.add(rule, array(target), array(source));
    } else {
      fused.add(rule, array(target), array(converted.emplace_back(detail::copy_as(source, target.dtype()))));
    }
  }
  // Nothing can fail from here on.
  fused.run();
  for (const auto& [target, source] : copied) detail::copy(array(target), array(source));
}

DType average_type(const Tensor& weight) {
  return weight.is_floating_point() ? detail::compute_type(weight.dtype()) : weight.dtype();
}

}  // namespace

void ema_update_(TensorList targets, TensorList sources, double decay) {
  constexpr const char* op = "ema_update_";
  detail::check_range(op, "decay", decay, zero_to_one);
  if (targets.size() != sources.size()) fail("{}: got {} targets for {} sources", op, targets.size(), sources.size());
  for (std::size_t i = 0; i < targets.size(); ++i) {
    check_writable(op, array(op, targets[i]));
    if (targets[i].shape() != array(op, sources[i]).shape) {
      fail("{}: target {} has shape {}, but its source has {}", op, i, targets[i].shape(), sources[i].shape());
    }
    if (!targets[i].is_leaf()) fail("{}: target {} is no leaf", op, i);
  }
  approach(targets, sources, 1 - decay);
}

WeightAverage::WeightAverage(std::vector<Tensor> weights, const AverageOptions& options)
    : weights_(std::move(weights)), options_(options) {
  if (options.decay) detail::check_range("WeightAverage", "decay", *options.decay, zero_to_one);
  if (options.warmup && !options.decay) fail("WeightAverage: warmup needs a decay");
  if (weights_.empty()) fail("WeightAverage: got no weights");
  for (const Tensor& weight : weights_) array("WeightAverage", weight);
}

void WeightAverage::update() {
  detail::check_not_evaluating("WeightAverage::update", weights_);
  std::vector<Tensor> averages = count_ > 0 ? averages_ : weights_;
  for (std::size_t i = 0; i < averages.size(); ++i) {
    // The averages follow their model into another dtype.
    const DType dtype = average_type(weights_[i]);
    if (count_ == 0 || averages[i].dtype() != dtype) averages[i] = detail::copy_as(averages[i], dtype);
  }
  const auto count = static_cast<double>(count_);
  double weight = options_.decay ? 1 - *options_.decay : 1 / (count + 1);
  if (options_.warmup) weight = std::max(weight, 1 - (1 + count) / (10 + count));
  if (count_ > 0) approach(averages, weights_, weight);
  averages_ = std::move(averages);
  ++count_;
}

State WeightAverage::state_dict() const { return {{"n_averaged", count_}, {"averages", detail::snapshots(averages_)}}; }

void WeightAverage::load_state_dict(const State& state) {
  const std::int64_t count = detail::loaded_count(state["n_averaged"], "n_averaged");
  const std::vector<State>& saved = state["averages"].elements();
  std::vector<Tensor> averages(count == 0 ? 0 : weights_.size());
  if (saved.size() != averages.size()) {
    fail("load_state_dict: averages must hold {} tensors, but holds {}", averages.size(), saved.size());
  }
  for (std::size_t i = 0; i < saved.size(); ++i) {
    averages[i] = detail::loaded_tensor(saved[i], detail::message("averages[{}]", i), weights_[i].shape(),
                                        average_type(weights_[i]));
  }
  averages_ = std::move(averages);
  count_ = count;
}

}  // namespace xgrad::optim
