#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <xgrad/optim/internal/pass.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::optim::detail {
namespace {

/// A moment whose gradient stays 0 decays into the denormals and sticks there, where x86 computes many times slower.
class FlushToZero {
 public:
  explicit FlushToZero([[maybe_unused]] bool on) {
#if defined(__x86_64__)
    constexpr unsigned flush_bit = 0x8000;
    previous_ = __builtin_ia32_stmxcsr();
    if (on) __builtin_ia32_ldmxcsr(previous_ | flush_bit);
#endif
  }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero() {
#if defined(__x86_64__)
    __builtin_ia32_ldmxcsr(previous_);
#endif
  }

 private:
  [[maybe_unused]] unsigned previous_ = 0;
};

Span part_of(Span span, std::int64_t begin, std::int64_t end) {
  const std::int64_t offset = begin * element_size(span.dtype);
  span.param = static_cast<std::byte*>(span.param) + offset;
  span.grad = static_cast<const std::byte*>(span.grad) + offset;
  if (span.master != nullptr) span.master += begin;
  for (void*& buffer : span.buffers) {
    if (buffer != nullptr) buffer = static_cast<std::byte*>(buffer) + begin * element_size(compute_type(span.dtype));
  }
  span.count = std::min(end, span.count) - begin;
  return span;
}

struct SumOfSquares {
  static constexpr bool sums = true, reads_only = true;
  template <class P>
  P update(P& x, const P& /*same*/) const {
    return x * x;
  }
};

struct Mix {
  double keep, weight;
  template <class P>
  void update(P& x, const P& other) const {
    x = keep * x + weight * other;
  }
};

/// Calls `visit` with the magnitude of every element, as a double.
template <class Visit>
void for_each_magnitude(const PoolVector<const Array*>& arrays, const Visit& visit) {
  for (const Array* each : arrays) {
    const Array wide = dense(*each, float64);
    for (std::int64_t i = 0; i < wide.numel; ++i) visit(std::abs(wide.as<double>()[i]));
  }
}

}  // namespace

std::pair<void*, const void*> Pass::stage(const Array& param, const Array& grad) {
  void* const values =
      param.contiguous ? param.data : staged_.emplace_back(param, dense(param, param.dtype)).second.data;
  if (&grad == &param) return {values, values};
  return {values, grad.contiguous ? grad.data : staged_.emplace_back(Array(), dense(grad, grad.dtype)).second.data};
}

double Pass::run_units(std::int64_t begin, std::int64_t end) const {
  const std::span tasks(tasks_.data(), count_);
  auto task = begin == 0 ? tasks.begin() : std::ranges::upper_bound(tasks, begin, {}, &Task::end);
  std::int64_t start = task == tasks.begin() ? 0 : std::prev(task)->end;
  double total = 0;
  for (; start < end; start = task->end, ++task) {
    if (start >= begin && task->end <= end) {
      total += task->kernel(task->rule, task->span);
    } else {
      const std::int64_t first = std::max(begin, start) - start;
      total += task->kernel(task->rule, part_of(task->span, first * unit, (end - start) * unit));
    }
  }
  return total;
}

void Pass::run(bool flush) {
  parallel_for(units_, grain_for(unit), [&](std::int64_t begin, std::int64_t end) {
    const FlushToZero mode(flush);
    run_units(begin, end);
  });
  for (const auto& [strided, contiguous] : staged_) {
    if (strided.storage) copy(strided, contiguous);
  }
  clear();
}

double Pass::sum(bool flush) {
  // Fixed blocks keep the order of the additions, and keep each float32 sum short.
  constexpr std::int64_t block = 64;
  PoolVector<double> sums((units_ + block - 1) / block);
  parallel_for(std::ssize(sums), grain_for(block * unit), [&](std::int64_t begin, std::int64_t end) {
    const FlushToZero mode(flush);
    for (std::int64_t i = begin; i < end; ++i) sums[i] = run_units(i * block, std::min(units_, (i + 1) * block));
  });
  clear();
  return std::accumulate(sums.begin(), sums.end(), 0.0);
}

void Pass::clear() {
  count_ = 0;
  units_ = 0;
  staged_.clear();
}

Pass& scratch_pass() {
  thread_local Pass pass;
  pass.clear();
  return pass;
}

double total_norm(const PoolVector<const Array*>& arrays, double p) {
  if (p == 2) {
    const SumOfSquares rule;
    Pass& pass = scratch_pass();
    for (const Array* each : arrays) pass.add(rule, *each, *each);
    // Outside these bounds a float32 square may have overflowed or vanished.
    if (const double squares = pass.sum(); squares > 1e-24 && std::isfinite(squares)) return std::sqrt(squares);
  }
  double largest = 0;
  for_each_magnitude(arrays, [&](double x) { largest = x > largest || std::isnan(x) ? x : largest; });
  if (std::isinf(p) || largest == 0 || !std::isfinite(largest)) return largest;
  double powers = 0;
  for_each_magnitude(arrays, [&](double x) { powers += p == 1 ? x / largest : std::pow(x / largest, p); });
  return largest * std::pow(powers, 1 / p);
}

double clip_factor(double norm, double max_norm) {
  return std::isfinite(norm) ? std::min(1.0, max_norm / (norm + 1e-6)) : 1;
}

void mix(const Tensor& x, double keep, const Tensor& other, double weight) {
  const Mix rule{keep, weight};
  Pass& pass = scratch_pass();
  pass.add(rule, x, other);
  pass.run();
}

}  // namespace xgrad::optim::detail
