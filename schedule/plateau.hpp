#pragma once

#include <xgrad/optim/optimizer.hpp>
#include <xgrad/schedule/value.hpp>

namespace xgrad::schedule {

/// The keyword arguments of `ReduceLROnPlateau`.
struct PlateauOptions {
  /// "min" or "max": which way the metric improves.
  std::string mode = "min";
  double factor = 0.1;
  std::int64_t patience = 10;
  double threshold = 1e-4;
  /// "rel" or "abs".
  std::string threshold_mode = "rel";
  std::int64_t cooldown = 0;
  /// One floor for all groups, or one for each.
  PerGroup min_lr = 0;
  double eps = 1e-8;
};

/// Multiplies the rates by `factor` when a metric has not improved for more than `patience` steps.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(optim::Optimizer& optimizer, PlateauOptions options = {});

  /// Takes the latest metric. NaN counts as no improvement.
  void step(double metric);
  void step(const Tensor& metric) { step(metric.item<double>()); }
  /// Each group's rate now.
  std::vector<double> get_last_lr() const;

  /// The best metric and the counters, under PyTorch's keys. The rates are in the optimizer's state.
  State state_dict() const;
  void load_state_dict(const State& state);

 private:
  std::deque<optim::ParamGroup>& groups() const;
  double floor_of(const optim::ParamGroup& group) const;

  std::shared_ptr<optim::detail::OptimizerCore> core_;
  PlateauOptions options_;
  /// The ids of the groups that there were at the start, in the order of `min_lr`.
  std::vector<std::uint64_t> group_ids_;
  double best_;
  std::int64_t bad_epochs_ = 0;
  std::int64_t cooldown_left_ = 0;
  std::int64_t last_epoch_ = 0;
};

}  // namespace xgrad::schedule
