#include <algorithm>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/optim/averaging.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/copy.hpp>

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
  std::vector<Tensor> converted;
  detail::Pass& pass = detail::scratch_pass();
  for (std::size_t i = 0; i < targets.size(); ++i) {
    const Tensor& target = targets[i];
    if (weight == 1 || !target.is_floating_point()) {
      if (array(target).data != array(sources[i]).data) detail::copy(array(target), array(sources[i]));
    } else if (target.dtype() == sources[i].dtype()) {
      pass.add(rule, target, sources[i]);
    } else {
      pass.add(rule, target, converted.emplace_back(detail::copy_as(sources[i], target.dtype())));
    }
    const detail::Output counted(array(target));
  }
  pass.run();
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
  if (weights_.empty()) fail("WeightAverage: got no weights");
  for (const Tensor& weight : weights_) array("WeightAverage", weight);
}

void WeightAverage::update() {
  for (const Tensor& weight : weights_) detail::check_not_evaluating("WeightAverage::update", weight);
  if (count_ == 0) {
    std::vector<Tensor> copies;
    copies.reserve(weights_.size());
    for (const Tensor& weight : weights_) copies.push_back(detail::copy_as(weight, average_type(weight)));
    averages_ = std::move(copies);
  } else {
    approach(averages_, weights_, options_.decay ? 1 - *options_.decay : 1 / static_cast<double>(count_ + 1));
  }
  ++count_;
}

State WeightAverage::state_dict() const {
  std::vector<State> averages;
  averages.reserve(averages_.size());
  for (const Tensor& average : averages_) averages.emplace_back(detail::snapshot(average));
  return {{"n_averaged", count_}, {"averages", State::list(std::move(averages))}};
}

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

EvalWeightsGuard::EvalWeightsGuard(const Optimizer& optimizer) : core_(detail::OptimizerAccess::core(optimizer)) {
  const NoGradGuard no_grad;
  std::vector<Tensor> weights;
  std::vector<Tensor> replacements;
  for (const ParamGroup& group : optimizer.param_groups()) {
    for (std::size_t i = 0; i < group.params().size(); ++i) {
      weights.push_back(group.params()[i]);
      replacements.push_back(detail::OptimizerAccess::eval_weight(optimizer, group, i));
    }
  }
  swap_in(weights, replacements);
  core_->evaluating = true;
}

EvalWeightsGuard::EvalWeightsGuard(const WeightAverage& average) {
  swap_in(average.weights_, average.count_ > 0 ? average.averages_ : std::vector<Tensor>(average.weights_.size()));
}

void EvalWeightsGuard::swap_in(const std::vector<Tensor>& weights, const std::vector<Tensor>& replacements) {
  // All that can fail comes before the first write. A read-only weight has never moved, and needs no replacing.
  const auto replaced = [&](std::size_t i) {
    return replacements[i].defined() && array(weights[i]).storage->read_only == detail::ReadOnly::no;
  };
  for (std::size_t i = 0; i < weights.size(); ++i) {
    detail::check_not_evaluating("EvalWeightsGuard", weights[i]);
    if (!replaced(i)) continue;
    check_writable("EvalWeightsGuard", array(weights[i]));
    originals_.emplace_back(weights[i], detail::copy_as(weights[i], weights[i].dtype()));
  }
  locked_.reserve(weights.size());
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (!replaced(i)) continue;
    detail::copy(array(weights[i]), array(replacements[i]));
  }
  for (const Tensor& weight : weights) {
    const auto& storage = array(weight).storage;
    if (storage->read_only == detail::ReadOnly::no)
      locked_.emplace_back(storage)->read_only = detail::ReadOnly::eval_weights;
  }
}

EvalWeightsGuard::~EvalWeightsGuard() {
  for (const auto& storage : locked_) storage->read_only = detail::ReadOnly::no;
  for (const auto& [weight, original] : originals_) {
    detail::copy(array(weight), array(original));
  }
  if (core_) core_->evaluating = false;
}

}  // namespace xgrad::optim
