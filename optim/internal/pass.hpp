#pragma once

#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/optim/kernel.hpp>

namespace xgrad::optim::detail {

/// Kernels over many tensors, run as one job for the threads. Its results do not depend on their number.
class Pass {
 public:
  struct Task {
    Task(Kernel loop, const void* coefficients, std::int64_t last) : kernel(loop), rule(coefficients), end(last) {}
    Kernel kernel;
    const void* rule;
    /// Where it ends among all tasks, in units.
    std::int64_t end;
    Span span;
  };

  /// Adds a task. The two arrays have one dtype and shape, and any strides. The rule must outlive the run.
  Task& add(Kernel kernel, const void* rule, const Array& param, const Array& grad) {
    const std::int64_t end = (tasks_.empty() ? 0 : tasks_.back().end) + (param.numel + unit - 1) / unit;
    Task& task = tasks_.emplace_back(kernel, rule, end);
    task.span.param = param.data;
    task.span.grad = grad.data;
    task.span.count = param.numel;
    task.span.dtype = param.dtype;
    if (!param.contiguous || !grad.contiguous) stage(task.span, param, grad);
    return task;
  }
  template <class Rule>
  Task& add(const Rule& rule, const Array& param, const Array& grad) {
    return add(kernel_for<Rule>(param.dtype), &rule, param, grad);
  }
  /// Buffers are contiguous.
  template <class Rule>
  Task& add(const Rule& rule, const Tensor& param, const Tensor& grad, TensorList buffers = {}) {
    Task& task = add(rule, array(param), array(grad));
    for (std::size_t i = 0; i < buffers.size(); ++i) task.span.buffers[i] = array(buffers[i]).data;
    return task;
  }

  /// Runs the tasks, and forgets them. With `flush`, results too small to be normal numbers become 0.
  void run(bool flush = false);
  /// The same for rules that return a sum. A strided parameter is only read.
  double sum(bool flush = false);
  void clear();

 private:
  /// Threads divide the work at multiples of this many elements.
  static constexpr std::int64_t unit = 64;

  void stage(Span& span, const Array& param, const Array& grad);
  double run_units(std::int64_t begin, std::int64_t end) const;

  std::vector<Task> tasks_;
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
