#include <algorithm>
#include <numeric>
#include <xgrad/optim/internal/fused_update.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::optim::detail {
namespace {

constexpr std::int64_t unit = RuleTask::unit;

/// This thread's control word for the floating-point unit, with x86's flush-to-zero bit if that is asked for.
std::uint64_t control_for([[maybe_unused]] Denormals denormals) {
#if defined(__x86_64__)
  if (denormals == Denormals::flush) return FloatModeGuard::read() | 0x8000;
#endif
  return FloatModeGuard::read();
}

/// Every write of a rule to a parameter is counted here.
void count_writes(std::span<const RuleTask> tasks) {
  for (const RuleTask& task : tasks) {
    if (task.written != nullptr) static_cast<void>(Output(*task.written));
  }
}

/// Runs the parts of the tasks that lie in a range of units.
double run_units(std::span<const RuleTask> tasks, std::int64_t begin, std::int64_t end) {
  auto task = begin == 0 ? tasks.begin() : std::ranges::upper_bound(tasks, begin, {}, &RuleTask::end);
  double total = 0;
  for (; task != tasks.end() && task->begin < end; ++task) {
    total += task->kernel(task->rule, task->operands, std::max<std::int64_t>(begin - task->begin, 0) * unit,
                          std::min((end - task->begin) * unit, task->numel));
  }
  return total;
}

struct SumOfSquares {
  static constexpr bool sums = true, reads_only = true;
  template <class P>
  P update(P& x, const P& /*same*/) const {
    return x * x;
  }
};

struct WeightedSum {
  double keep, weight;
  template <class P>
  void update(P& x, const P& other) const {
    x = keep * x + weight * other;
  }
};

/// Whether a sum of squares can be trusted: outside these bounds a float32 square may have overflowed or vanished.
bool is_in_range(double squares) { return std::isfinite(squares) && squares > 1e-24; }

/// The p-norm in double precision, scaled by the largest element. It allocates only for strided arrays.
double scaled_norm(std::span<const Array* const> arrays, double p) {
  const auto for_each_magnitude = [&](const auto& visit) {
    for (const Array* each : arrays) {
      const Array x = dense(*each, each->dtype);
      visit_dtype(x.dtype, [&]<class T>() {
        for (std::int64_t i = 0; i < x.numel; ++i) visit(std::abs(static_cast<double>(x.as<T>()[i])));
      });
    }
  };
  double largest = 0;
  for_each_magnitude([&](double x) { largest = x > largest || std::isnan(x) ? x : largest; });
  if (std::isinf(p) || largest == 0 || !std::isfinite(largest)) return largest;
  double powers = 0;
  for_each_magnitude([&](double x) { powers += p == 1 ? x / largest : std::pow(x / largest, p); });
  return largest * std::pow(powers, 1 / p);
}

}  // namespace

void run_tasks(std::span<const RuleTask> tasks, Denormals denormals) {
  if (tasks.empty()) return;
  count_writes(tasks);
  const std::int64_t first = tasks.front().begin;
  parallel_for(tasks.back().end() - first, grain_for(unit), [&](std::int64_t begin, std::int64_t end) {
    const FloatModeGuard mode(control_for(denormals));
    run_units(tasks, first + begin, first + end);
  });
}

double sum_tasks(std::span<const RuleTask> tasks, Denormals denormals) {
  if (tasks.empty()) return 0;
  count_writes(tasks);
  // Short blocks keep each float32 sum accurate. They are added up in a fixed order, by way of a few partial sums.
  constexpr std::int64_t block = 64;
  std::array<double, 256> partial_sums;
  const std::int64_t units = tasks.back().end();
  const std::int64_t length = block * (1 + units / (block * std::ssize(partial_sums)));
  const std::int64_t parts = (units + length - 1) / length;
  parallel_for(parts, grain_for(length * unit), [&](std::int64_t begin, std::int64_t end) {
    const FloatModeGuard mode(control_for(denormals));
    for (std::int64_t part = begin; part < end; ++part) {
      double sum = 0;
      for (std::int64_t at = part * length; at < (part + 1) * length; at += block)
        sum += run_units(tasks, at, at + block);
      partial_sums[part] = sum;
    }
  });
  return std::accumulate(partial_sums.begin(), partial_sums.begin() + parts, 0.0);
}

void FusedUpdate::grow() {
  const std::size_t size = std::max<std::size_t>(2 * count_, 8);
  extents_.reserve(2 * size);
  arrays_.resize(size);
  tasks_.resize(size);
}

void FusedUpdate::stage(RuleTask& task, const Array& param, const Array& grad) {
  if (staged_count_ == staged_.size()) staged_.emplace_back();
  Staged& staged = staged_[staged_count_++];
  const auto provide = [&](Array& room, bool needed) {
    if (!needed) {
      room = Array();
    } else if (!room.storage || room.dtype != param.dtype || room.shape != param.shape) {
      room = Array(param.shape, param.dtype);
    }
  };
  RuleOperands& operands = task.operands;
  staged.task = count_;
  staged.prescaled = is_tiny(operands.grad_scale);
  provide(staged.param, !param.contiguous);
  provide(staged.grad, needs_grad_copy(param, grad, operands.grad_scale) && (&grad != &param || staged.prescaled));
  if (staged.param.storage) operands.param = staged.param.data;
  if (&grad == &param) operands.grad = operands.param;
  if (staged.grad.storage) operands.grad = staged.grad.data;
  if (staged.prescaled) operands.grad_scale /= tiny_scale;
}

void FusedUpdate::copy_in(const Staged& staged) const {
  const auto [param, grad] = arrays_[staged.task];
  if (staged.param.storage) copy(staged.param, *param);
  if (staged.grad.storage) copy(staged.grad, *grad);
  if (!staged.prescaled) return;
  const ScaledCopy rule;
  const RuleTask task(kernel_for<ScaledCopy>(grad->dtype), &rule, staged.grad, staged.grad, {.grad_scale = tiny_scale},
                      true);
  run_tasks({&task, 1}, Denormals::keep);
}

bool FusedUpdate::tasks_overlap() {
  extents_.clear();
  const auto note = [&](const Array& x, bool written) {
    if (x.numel > 0) extents_.push_back({x.data, x.data + span(x.shape, x.strides) * element_size(x.dtype), written});
  };
  for (const auto& [param, grad] : std::span(arrays_).first(count_)) {
    note(*param, true);
    if (grad != param) note(*grad, false);
  }
  std::ranges::sort(extents_, {}, &Extent::begin);
  const std::byte* end_of_any = nullptr;
  const std::byte* end_of_written = nullptr;
  for (const Extent& each : extents_) {
    if (std::less()(each.begin, each.written ? end_of_any : end_of_written)) return true;
    end_of_any = std::max(end_of_any, each.end, std::less());
    if (each.written) end_of_written = std::max(end_of_written, each.end, std::less());
  }
  return false;
}

void FusedUpdate::run(Denormals denormals) {
  const std::size_t at_once = may_overlap_ && tasks_overlap() ? 1 : count_;
  std::size_t copied_in = 0;
  std::size_t copied_out = 0;
  for (std::size_t first = 0; first < count_; first += at_once) {
    while (copied_in < staged_count_ && staged_[copied_in].task < first + at_once) copy_in(staged_[copied_in++]);
    run_tasks(std::span(tasks_).subspan(first, at_once), denormals);
    for (; copied_out < copied_in; ++copied_out) {
      const Staged& staged = staged_[copied_out];
      if (staged.param.storage) copy(*arrays_[staged.task].first, staged.param);
    }
  }
  staged_.clear();
  clear();
}

double FusedUpdate::sum(Denormals denormals) {
  for (const Staged& staged : std::span(staged_).first(staged_count_)) copy_in(staged);
  const double total = sum_tasks(std::span(tasks_).first(count_), denormals);
  clear();
  return total;
}

void FusedUpdate::clear() {
  count_ = staged_count_ = 0;
  units_ = 0;
  may_overlap_ = false;
}

double total_norm(const PoolVector<const Array*>& arrays, double p) {
  if (p != 2) return scaled_norm(arrays, p);
  const SumOfSquares rule;
  FusedUpdate fused;
  for (const Array* each : arrays) fused.add(rule, *each, *each);
  const double squares = fused.sum();
  return is_in_range(squares) ? std::sqrt(squares) : scaled_norm(arrays, p);
}

double norm_of(const Tensor& x) {
  const double squares = apply(SumOfSquares(), x, x);
  return is_in_range(squares) ? std::sqrt(squares) : scaled_norm(std::array{&array(x)}, 2);
}

double clip_factor(double norm, double max_norm) {
  return std::isfinite(norm) ? std::min(1.0, max_norm / (norm + 1e-6)) : 1;
}

void mix(const Tensor& x, double keep, const Tensor& other, double weight) {
  apply(WeightedSum{keep, weight}, x, other);
}

}  // namespace xgrad::optim::detail
