#include <algorithm>
#include <cmath>
#include <numeric>
#include <xgrad/optim/internal/fused_update.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/prefetch.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::optim::detail {
namespace {

constexpr std::int64_t unit = RuleTask::unit;

/// Every write of a rule to a parameter is counted here.
void count_writes(std::span<const RuleTask> tasks) {
  for (const RuleTask& task : tasks) {
    if (task.written != nullptr) static_cast<void>(Output(*task.written));
  }
}

/// Fetches one row of each operand. The rules for sparse gradients have at most two buffers.
void prefetch_operands(const RuleOperands& in, std::int64_t row, std::int64_t length) {
  prefetch_row(in.param, row, length * element_size(in.dtype));
  prefetch_row(in.grad, row, length * element_size(in.dtype));
  if (in.buffers == nullptr) return;
  for (const void* state : {in.buffers[0], in.buffers[1], static_cast<void*>(in.master)}) {
    if (state != nullptr) prefetch_row(state, row, length * element_size(compute_type(in.dtype)));
  }
}

/// Runs a range of a task's elements, which count as if its rows lay side by side.
double run_elements(const RuleTask& task, std::int64_t from, std::int64_t to) {
  if (task.rows == nullptr) return task.kernel(task.rule, task.operands, from, to);
  double total = 0;
  const RowList& rows = *task.rows;
  while (from < to) {
    const std::int64_t length = task.numel / std::ssize(rows);
    const std::int64_t first = from / length;
    constexpr std::int64_t rows_ahead = 4;
    if (first + rows_ahead < std::ssize(rows)) prefetch_operands(task.operands, rows[first + rows_ahead], length);
    // Neighbouring rows take one call.
    std::int64_t next = first + 1;
    while (next * length < to && rows[next] == rows[next - 1] + 1) ++next;
    const std::int64_t stop = std::min(to, next * length);
    const std::int64_t skipped = (rows[first] - first) * length;
    total += task.kernel(task.rule, task.operands, skipped + from, skipped + stop);
    from = stop;
  }
  return total;
}

/// Runs the parts of the tasks that lie in a range of units.
double run_units(std::span<const RuleTask> tasks, std::int64_t begin, std::int64_t end) {
  auto task = begin == 0 ? tasks.begin() : std::ranges::upper_bound(tasks, begin, {}, &RuleTask::end);
  if (task == tasks.end()) return 0;
  double total = 0;
  // Only the first task can be entered in its middle.
  for (std::int64_t from = (begin - task->begin) * unit; task != tasks.end() && task->begin < end; ++task, from = 0) {
    total += run_elements(*task, from, std::min((end - task->begin) * unit, task->numel));
  }
  return total;
}

struct InnerProduct {
  static constexpr bool sums = true, reads_only = true;
  template <class P>
  P update(P& a, const P& b) const {
    return a * b;
  }
};

struct WeightedSum {
  double keep, weight;
  template <class P>
  void update(P& x, const P& other) const {
    x = keep * x + weight * other;
  }
};

struct Descent : Cautious {
  double shrink, rate;
  template <class P>
  P update(P& p, const P& g, P& direction) const {
    p = shrink * p - rate * masked(direction, g);
    return direction * g;
  }
};

/// Whether a sum of squares can be trusted: outside these bounds a float32 square may have overflowed or vanished.
bool is_in_range(double squares) { return std::isfinite(squares) && squares > 1e-24; }

/// The p-norm in double precision, scaled by the largest element. It allocates only for strided arrays.
double scaled_norm(std::span<const Array* const> arrays, double p) {
  const auto for_each_magnitude = [&](const auto& visit) {
    for (const Array* each : arrays) {
      const Array x = dense(without_unused_rows(*each), each->dtype);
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

std::uint64_t control_for([[maybe_unused]] Denormals denormals) {
#if defined(__x86_64__)
  if (denormals == Denormals::flush) return FloatModeGuard::read() | 0x8000;
#endif
  return FloatModeGuard::read();
}

void run_tasks(std::span<const RuleTask> tasks, Denormals denormals) {
  replay::refuse_if_recording("a fused update, as in weight averaging,", "writes without a kernel",
                              "call it after the function");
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

void FusedUpdate::reserve(std::size_t count) {
  extents_.reserve(3 * count);
  tasks_.resize(std::max(count, tasks_.size()));
}

/// Points the operands at copies wherever the kernel cannot work on the arrays themselves.
RuleOperands FusedUpdate::stage(RuleOperands operands, const Array& param, const Array& grad) {
  const auto copy_of = [&](const Array& original, bool is_param, bool prescaled) {
    if (staged_count_ == staged_.size()) staged_.emplace_back();
    Array& room = staged_[staged_count_].copy;
    if (!room.storage || room.dtype != original.dtype || room.shape != original.shape)
      room = Array(original.shape, original.dtype);
    staged_[staged_count_++] = {count_, &original, room, is_param, prescaled};
    return room.data;
  };
  may_overlap_ = may_overlap_ || may_be_aliased(param);
  if (!param.contiguous) operands.param = copy_of(param, /*is_param=*/true, /*prescaled=*/false);
  const bool tiny = operands.grad_scale != 0 && std::abs(operands.grad_scale) < tiny_scale;
  if (&grad == &param && !tiny) {
    operands.grad = operands.param;
  } else if (tiny || !grad.contiguous || (grad.data != param.data && overlap(param, grad))) {
    operands.grad = copy_of(grad, /*is_param=*/false, tiny);
    if (tiny) operands.grad_scale /= tiny_scale;
  }
  return operands;
}

void FusedUpdate::copy_in(const StagedCopy& staged) {
  copy(staged.copy, *staged.original);
  if (staged.prescaled) apply_rule(ScaledCopy(), staged.copy, staged.copy, {.grad_scale = tiny_scale});
}

/// Whether any memory that one task writes is read or written by another.
bool FusedUpdate::tasks_overlap() {
  extents_.clear();
  const auto note = [&](const void* data, std::int64_t length, DType dtype, bool written) {
    const auto* begin = static_cast<const std::byte*>(data);
    if (length > 0) extents_.push_back({begin, begin + length * element_size(dtype), written});
  };
  const auto note_array = [&](const Array& x, bool written) {
    note(x.data, span(x.shape, x.strides), x.dtype, written);
  };
  for (const RuleTask& task : std::span(tasks_).first(count_)) {
    if (task.written != nullptr) note_array(*task.written, true);
    const std::int64_t length = task.rows != nullptr && task.written != nullptr ? task.written->numel : task.numel;
    if (task.operands.grad != task.operands.param) note(task.operands.grad, length, task.operands.dtype, false);
  }
  for (const StagedCopy& staged : std::span(staged_).first(staged_count_)) {
    if (!staged.is_param) note_array(*staged.original, false);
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
      if (const StagedCopy& staged = staged_[copied_out]; staged.is_param) copy(*staged.original, staged.copy);
    }
  }
  staged_.clear();
  clear();
}

double FusedUpdate::sum(Denormals denormals) {
  for (const StagedCopy& staged : std::span(staged_).first(staged_count_)) copy_in(staged);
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
  const InnerProduct rule;
  FusedUpdate fused;
  fused.reserve(arrays.size());
  for (const Array* each : arrays) fused.add(rule, *each, *each, {.rows = used_rows(*each)});
  const double squares = fused.sum();
  return is_in_range(squares) ? std::sqrt(squares) : scaled_norm(arrays, p);
}

double inner(const Tensor& a, const Tensor& b) { return apply_rule(InnerProduct(), array(a), array(b)); }

double norm_of(const Tensor& x) {
  const double squares = inner(x, x);
  return is_in_range(squares) ? std::sqrt(squares) : scaled_norm(std::array{&array(x)}, 2);
}

double clip_factor(double norm, double max_norm) {
  return std::isfinite(norm) ? std::min(1.0, max_norm / (norm + 1e-6)) : 1;
}

void mix(const Tensor& x, double keep, const Tensor& other, double weight) {
  apply_rule(WeightedSum{keep, weight}, array(x), array(other));
}

void descend(const Tensor& p, const Tensor& g, const Tensor& direction, double shrink, double rate, bool caution) {
  void* const address = array(direction).data;
  apply_momentum_rule(Descent{Cautious(caution), shrink, rate}, p, g, {&address});
}

}  // namespace xgrad::optim::detail
