#pragma once

#include <bit>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/optim/kernel.hpp>

namespace xgrad::optim::detail {

/// Kernels over many tensors, run as one job for the threads. Its results do not depend on their number.
class Pass {
 public:
  /// Adds a task. The two arrays have one dtype and shape, and any strides; `span` gives the rest. The rule must
  /// outlive the run.
  [[gnu::always_inline]] void add(Kernel kernel, const void* rule, const Array& param, const Array& grad, Span span) {
    span.param = param.data;
    span.grad = grad.data;
    span.count = param.numel;
    span.dtype = param.dtype;
    if (!param.contiguous || !grad.contiguous) std::tie(span.param, span.grad) = stage(param, grad);
    units_ += (param.numel + unit - 1) / unit;
    if (count_ == tasks_.size()) tasks_.emplace_back();
    // A step mostly repeats the tasks of the one before. Left unwritten, they stay in the other cores' caches.
    if (const Task task{kernel, rule, units_, span}; !(tasks_[count_] == task)) tasks_[count_] = task;
    ++count_;
  }
  template <class Rule>
  void add(const Rule& rule, const Array& param, const Array& grad, const Span& span = {}) {
    add(kernel_for<Rule>(param.dtype), &rule, param, grad, span);
  }
  /// Buffers are contiguous.
  template <class Rule>
  void add(const Rule& rule, const Tensor& param, const Tensor& grad, TensorList buffers = {}, Span span = {}) {
    for (std::size_t i = 0; i < buffers.size(); ++i) span.buffers[i] = array(buffers[i]).data;
    add(rule, array(param), array(grad), span);
  }

  /// Runs the tasks, and forgets them. With `flush`, results too small to be normal numbers become 0.
  void run(bool flush = false);
  /// The same for rules that return a sum. A strided parameter is only read.
  double sum(bool flush = false);
  void clear();

 private:
  /// Threads divide the work at multiples of this many elements.
  static constexpr std::int64_t unit = 64;

  struct Task {
    Kernel kernel = nullptr;
    const void* rule = nullptr;
    /// Where it ends among all tasks, in units.
    std::int64_t end = 0;
    Span span;

    [[gnu::always_inline]] bool operator==(const Task& other) const {
      const Span& a = span;
      const Span& b = other.span;
      static_assert(max_buffers == 4);
      return kernel == other.kernel && rule == other.rule && end == other.end && a.param == b.param &&
             a.grad == b.grad && a.master == b.master && a.buffers[0] == b.buffers[0] && a.buffers[1] == b.buffers[1] &&
             a.buffers[2] == b.buffers[2] && a.buffers[3] == b.buffers[3] && a.count == b.count &&
             std::bit_cast<std::uint64_t>(a.grad_scale) == std::bit_cast<std::uint64_t>(b.grad_scale) &&
             a.dtype == b.dtype;
    }
  };

  /// The addresses of contiguous stand-ins for the two arrays.
  std::pair<void*, const void*> stage(const Array& param, const Array& grad);
  double run_units(std::int64_t begin, std::int64_t end) const;

  /// The first `count_` are this run's.
  std::vector<Task> tasks_;
  std::size_t count_ = 0;
  std::int64_t units_ = 0;
  /// Strided arrays and their contiguous stand-ins. The first of a pair has no storage if it is only read.
  std::vector<std::pair<Array, Array>> staged_;
};

/// An empty pass of this thread's, whose memory is reused. Only one use of it may be under way.
Pass& scratch_pass();

/// The p-norm of all the tensors' elements together, without overflow or underflow.
double total_norm(const PoolVector<const Array*>& arrays, double p = 2);
inline double total_norm(const Tensor& x) { return total_norm({&array(x)}); }

/// What `clip_grad_norm_` multiplies gradients by.
double clip_factor(double norm, double max_norm);

/// `x = keep*x + weight*other`, for tensors of one dtype and shape.
void mix(const Tensor& x, double keep, const Tensor& other, double weight);

}  // namespace xgrad::optim::detail
