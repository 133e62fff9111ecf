#pragma once

#include <span>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/optim/caution.hpp>
#include <xgrad/optim/kernel.hpp>
#include <xgrad/tensor/internal/float_mode.hpp>
#include <xgrad/tensor/kernels/sparse.hpp>

// Runs rules over tensors: on many at once with `FusedUpdate`, or on one with `apply_rule`. No result depends on the
// number of threads.

namespace xgrad::optim::detail {

/// What becomes of results that are too small to be normal numbers. A moment whose gradient stays 0 decays into them
/// and sticks there, and x86 computes many times slower on them, so rules with moments flush them to 0.
enum class Denormals : std::uint8_t { keep, flush };
/// This thread's control word for a `FloatModeGuard`, with x86's flush-to-zero bit if that is asked for.
std::uint64_t control_for(Denormals denormals);

/// What a rule is given beside the parameter and the gradient. See `RuleOperands`.
struct RuleInputs {
  void* const* buffers = nullptr;
  float* master = nullptr;
  double grad_scale = 1;
  std::uint64_t rounding_key = 0;
  /// The slices of the first dimension on which the rule runs, or null for all.
  const RowList* rows = nullptr;
};

/// One rule on one contiguous tensor.
struct RuleTask {
  /// Threads divide the work at multiples of this many elements.
  static constexpr std::int64_t unit = 64;

  RuleKernel kernel = nullptr;
  const void* rule = nullptr;
  RuleOperands operands;
  /// The parameter, unless it is only read.
  const Array* written = nullptr;
  /// How many elements it runs on, and in which rows unless that is all.
  std::int64_t numel = 0;
  const RowList* rows = nullptr;
  /// The units of the tasks before this one.
  std::int64_t begin = 0;

  std::int64_t end() const { return begin + (numel + unit - 1) / unit; }
  [[gnu::always_inline]] bool operator==(const RuleTask&) const = default;
};

inline RuleTask make_task(RuleKernel kernel, const void* rule, const Array& param, const Array& grad,
                          const RuleInputs& inputs, bool writes) {
  const RuleOperands operands{param.data,        grad.data,   inputs.master,      inputs.buffers,
                              inputs.grad_scale, param.dtype, inputs.rounding_key};
  std::int64_t numel = param.numel;
  if (inputs.rows != nullptr)
    numel = inputs.rows->empty() ? 0 : std::ssize(*inputs.rows) * (param.dim() > 0 ? numel / param.shape[0] : 1);
  return {kernel, rule, operands, writes ? &param : nullptr, numel, inputs.rows};
}

/// Runs tasks that do not overlap as one job for the threads. It allocates nothing, and so cannot fail.
void run_tasks(std::span<const RuleTask> tasks, Denormals denormals);
/// The same for rules that return a sum.
double sum_tasks(std::span<const RuleTask> tasks, Denormals denormals);

/// Runs a rule on two contiguous arrays of one dtype and shape, and returns its sum if it has one. It cannot fail.
template <class Rule>
auto apply_rule(const Rule& rule, const Array& param, const Array& grad, const RuleInputs& inputs = {},
                Denormals denormals = Denormals::keep) {
  const RuleTask task = make_task(kernel_for<Rule>(param.dtype), &rule, param, grad, inputs, !ReadsOnly<Rule>);
  if constexpr (Sums<Rule>) {
    return sum_tasks({&task, 1}, denormals);
  } else {
    run_tasks({&task, 1}, denormals);
  }
}

/// `apply_rule` for a rule that derives from `Cautious` and has moments. It cannot fail.
template <class Rule>
void apply_momentum_rule(Rule rule, const Tensor& param, const Tensor& grad, const RuleInputs& inputs) {
  if (rule.caution_scale != 0) {
    const RuleKernel count = kernel_for<Rule, RulePass::count>(param.dtype());
    const RuleTask task = make_task(count, &rule, array(param), array(grad), inputs, /*writes=*/false);
    rule.set_agreement(sum_tasks({&task, 1}, Denormals::flush), static_cast<double>(param.numel()));
  }
  apply_rule(rule, array(param), array(grad), inputs, Denormals::flush);
}

/// Whether another array may have elements in this one's memory.
inline bool may_be_aliased(const Array& x) { return !x.storage->unique() || x.storage->borrowed; }

/// Rules on many tensors, run as one job. Only `add` allocates and only `run` and `sum` write, so an update that fails
/// has changed nothing. Where tensors share memory, the result is that of running the rules one after another.
class FusedUpdate {
 public:
  /// Makes room for this many tasks at once, where `add` would grow step by step.
  void reserve(std::size_t count);
  /// Adds a task. The two arrays have one dtype and shape, and any strides. All arguments must outlive the run.
  [[gnu::always_inline]] void add(RuleKernel kernel, const void* rule, const Array& param, const Array& grad,
                                  const RuleInputs& inputs, bool writes = true) {
    if (count_ == tasks_.size()) reserve(2 * count_ + 8);
    RuleTask task = make_task(kernel, rule, param, grad, inputs, writes);
    task.begin = units_;
    if (!param.contiguous || !grad.contiguous || may_be_aliased(param) ||
        __builtin_fabs(inputs.grad_scale) < tiny_scale) {
      task.operands = stage(task.operands, param, grad);
    }
    units_ = task.end();
    // A step mostly repeats the tasks of the one before. Left unwritten, they stay in the other cores' caches.
    if (tasks_[count_] != task) tasks_[count_] = task;
    ++count_;
  }
  template <class Rule>
  void add(const Rule& rule, const Array& param, const Array& grad, const RuleInputs& inputs = {}) {
    add(kernel_for<Rule>(param.dtype), &rule, param, grad, inputs, !ReadsOnly<Rule>);
  }
  /// Says that one and the same array may be in several tasks, which `add` cannot see.
  void expect_repeats() { may_overlap_ = true; }

  /// Runs the tasks, and forgets them.
  void run(Denormals denormals = Denormals::keep);
  /// The same for rules that return a sum and only read the parameter.
  double sum(Denormals denormals = Denormals::keep);
  /// Forgets the tasks but keeps their memory, so that adding the same ones again cannot fail.
  void clear();

 private:
  /// Below this, a gradient's scale is too near the end of float32's range to be applied in one multiplication.
  static constexpr double tiny_scale = 0x1p-100;

  /// A contiguous copy that a task works on in the place of its parameter or gradient.
  struct StagedCopy {
    std::size_t task = 0;
    const Array* original = nullptr;
    Array copy;
    bool is_param = false;
    /// The copy is multiplied by `tiny_scale`, and the task's own scale is that much larger.
    bool prescaled = false;
  };
  /// The memory of one array, gaps included.
  struct Extent {
    const std::byte *begin, *end;
    bool written;
  };

  RuleOperands stage(RuleOperands operands, const Array& param, const Array& grad);
  static void copy_in(const StagedCopy& staged);
  bool tasks_overlap();

  /// The first `count_` tasks and the first `staged_count_` copies are this run's.
  PoolVector<RuleTask> tasks_;
  PoolVector<StagedCopy> staged_;
  PoolVector<Extent> extents_;
  std::size_t count_ = 0;
  std::size_t staged_count_ = 0;
  std::int64_t units_ = 0;
  bool may_overlap_ = false;
};

/// The rule that copies the gradient, times its scale, into the parameter.
struct ScaledCopy {
  template <class P>
  void update(P& x, const P& scaled) const {
    x = scaled;
  }
};

/// The p-norm of all the tensors' elements together, without overflow or underflow.
double total_norm(const PoolVector<const Array*>& arrays, double p = 2);
/// The inner product and the 2-norm of contiguous tensors. They cannot fail.
double inner(const Tensor& a, const Tensor& b);
double norm_of(const Tensor& x);

/// What `clip_grad_norm_` multiplies gradients by.
double clip_factor(double norm, double max_norm);

/// `x = keep*x + weight*other`, as `apply_rule` takes them.
void mix(const Tensor& x, double keep, const Tensor& other, double weight);
/// `p = shrink*p - rate*direction`, with the direction masked by the gradient if `caution` is on. It cannot fail.
void descend(const Tensor& p, const Tensor& g, const Tensor& direction, double shrink, double rate, bool caution);

}  // namespace xgrad::optim::detail
