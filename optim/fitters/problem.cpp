#include <cmath>
#include <xgrad/autograd/internal/evaluation.hpp>
#include <xgrad/optim/internal/problem.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/epsilon.hpp>

namespace xgrad::optim::detail {
namespace {

/// The flat position of the first mark, if there is one.
std::optional<std::int64_t> first_of(const Tensor& marks) {
  return marks.any().item<bool>() ? std::optional(marks.flatten().nonzero()[0].item<std::int64_t>()) : std::nullopt;
}

/// Counts a function's kernels, to tell whether its time goes into the overhead of small ops.
struct Workload final : KernelObserver {
  void before(const KernelCall& call) override {
    ++kernels;
    for (const Array* x : call.inputs) elements += x->numel;
  }
  bool is_worth_compiling() const { return kernels >= 200 && elements <= 256 * kernels; }

  std::int64_t kernels = 0, elements = 0;
};

/// The Jacobian by columns, unless a user's op or hook has a backward pass that cannot be transposed.
Tensor checked_forward_jacobian(const Evaluation& at, const Tensor& x, double epsilon) {
  const Tensor& y = at.output();
  Tensor jacobian;
  try {
    jacobian = at.jacobian(y, /*forward=*/true).reshape({y.numel(), -1}).to(float64);
  } catch (const Error&) {
    return {};  // an error that reverse mode has too will come again
  }
  // A formula that is only partly in the graph throws nothing, but its transpose disagrees with it.
  const Tensor weights = arange(1, y.numel() + 1, {.dtype = float64}).sin();
  const Tensor gap = weights.matmul(jacobian) - at.pull_back(y, weights.reshape_as(y)).flatten();
  // A column that is lost in the rounding of the others may disagree too, and shows nothing.
  const Tensor sizes = x.abs().masked_fill(x == 0, 1);
  const Tensor effects = jacobian.abs().sum(0) * sizes;
  return first_of(gap.abs() * sizes > std::sqrt(epsilon) * effects + 100 * epsilon * effects.sum()) ? Tensor()
                                                                                                    : jacobian;
}

}  // namespace

std::string index_text(std::int64_t position, const Shape& shape) {
  Shape index = shape.empty() ? Shape{1} : shape;
  for (std::int64_t d = index.size() - 1; d >= 0; --d) position /= std::exchange(index[d], position % index[d]);
  return to_string(index);
}

FitProblem::FitProblem(const char* op, const Function& function, const Tensor& x, const Tensor& low, const Tensor& high)
    : op_(op),
      function_(function),
      shape_(array(op, x).shape),
      dtype_(x.is_floating_point() ? x.dtype() : get_default_dtype()),
      frame_(__builtin_frame_address(0)) {
  if (!function) fail("{}: the function is empty", op);
  if (dtype_ < float32) fail("{}: the start must be float32 or float64, but is {}", op, dtype_);
  if (x.numel() == 0) fail("{}: the start has shape {}, and so no parameter to fit", op, shape_);
  const auto bound = [&](const char* name, const Tensor& given, double absent) {
    if (!given.defined()) return full({x.numel()}, absent, {.dtype = float64});
    if (!broadcasts_to(given.shape(), shape_)) {
      fail("{}: the {} bound has shape {}, which does not broadcast to the start's {}", op, name, given.shape(),
           shape_);
    }
    return flat(given.detach().to(dtype_).expand(shape_));
  };
  start = flat(x.to(dtype_));
  lower = bound("lower", low, -INFINITY);
  upper = bound("upper", high, INFINITY);
  if (const auto i = first_of(~(lower <= upper) | (lower == INFINITY) | (upper == -INFINITY))) {
    fail("{}: the bounds of x{} are crossed or leave no number: lower is {} and upper is {}", op,
         index_text(*i, shape_), lower[*i].item<double>(), upper[*i].item<double>());
  }
  if (const auto i = first_of(~start.isfinite())) {
    fail("{}: the start must be finite, with no NaN, but x{} is {}", op, index_text(*i, shape_),
         start[*i].item<double>());
  }
}

double FitProblem::epsilon() const { return epsilon_of(std::min(dtype_, output_.dtype())); }

bool FitProblem::differ(const Tensor& values, const Tensor& x, const Linearization& at, double share) {
  const Tensor terms = at.values.abs() + nan_to_num(at.jacobian * x).abs().sum(1);
  return !((values - at.values).abs() <= share * terms).all().item<bool>();
}

bool FitProblem::open_bounds(const Tensor& x, const Tensor& trial,
                             const std::function<bool(const Tensor&)>& is_finite_at) {
  const Tensor reached = ((trial == lower) | (trial == upper)) & (trial != x);
  const Tensor inside = project(where(reached, trial + (x - trial) * std::pow(epsilon(), 0.75), trial));
  if (inside.equal(trial) || !is_finite_at(inside)) return false;
  lower = where(trial == lower, inside, lower);
  upper = where(trial == upper, inside, upper);
  return true;
}

Tensor FitProblem::call(const Tensor& x) {
  const EnableGradGuard recording;  // it may take derivatives of its own
  float_mode_.reset();
  Tensor y = function_(x);
  float_mode_.emplace();
  if (!y.defined() || !y.is_floating_point() || y.numel() == 0) {
    fail("{}: the function must return floating-point numbers, but returned {}", op_,
         y.defined() ? message("{} of shape {}", y.dtype(), y.shape()) : "an undefined tensor");
  }
  if (!output_.defined()) output_ = empty_like(y);
  if (y.numel() != output_.numel()) {
    fail("{}: the function returned shape {} at first, and now {}", op_, output_.shape(), y.shape());
  }
  return y;
}

Linearization FitProblem::differentiate(const Tensor& x) {
  const bool is_first = !output_.defined();
  const auto workload = std::make_shared<Workload>();
  const auto counted = [&](const Tensor& point) {
    std::optional<ModeGuard> observing;
    if (is_first) observing.emplace(Mode::observer, 0, std::static_pointer_cast<KernelObserver>(workload));
    return call(point);
  };
  const Evaluation at(op_, counted, shaped(x), /*create_graph=*/false);
  const Tensor& y = at.output();
  if (is_first && !y.requires_grad()) {
    fail(
        "{}: the function's result has no gradient by x; compute it from x with xgrad's ops, and not from numbers "
        "that item() has read",
        op_);
  }
  Tensor jacobian = y.numel() > x.numel() + 2 ? checked_forward_jacobian(at, x, epsilon()) : Tensor();
  is_forward_ = jacobian.defined();
  if (!is_forward_) jacobian = at.jacobian(y, /*forward=*/false).reshape({y.numel(), -1}).to(float64);
  if (workload->is_worth_compiling()) compiled_.emplace();
  return {flat(y), jacobian};
}

std::optional<Linearization> FitProblem::replay(const Tensor& x) {
  const Tensor expected = values(x);
  const Tensor point = shaped(x);
  Tensor output;
  const auto body = [this](const PoolVector<Tensor>& given) {
    const auto [y, product] =
        (is_forward_ ? jvp : vjp)([this](const Tensor& p) { return call(p); }, given[0], given[1], {});
    return PoolVector<Tensor>{y, product};
  };
  const auto product = [&](const Tensor& v) {
    const PoolVector<Tensor> results = compiled_->call({point, v}, body, frame_);
    if (compiled_->recordings() > 1) throw CompileError("recording it anew would gain nothing");
    output = results[0];
    return results[1];
  };
  try {
    const Tensor jacobian = matrix_of(product, is_forward_ ? point : output_, is_forward_ ? 1 : 0).to(float64);
    // Fused sums may round differently.
    if (Linearization at{expected, jacobian}; !differ(flat(output), x, at, 100 * epsilon())) return at;
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): an error that is not the replay's own will come again
  }
  float_mode_.emplace();
  compiled_.reset();
  return {};
}

Linearization FitProblem::linearize(const Tensor& x) {
  const std::optional<Linearization> replayed = compiled_ ? replay(x) : std::nullopt;
  Linearization at = replayed ? *replayed : differentiate(x);
  if (std::isfinite(largest(at.jacobian)) || !std::isfinite(largest(at.values))) return at;
  const Tensor wrong = ~at.jacobian.isfinite();
  for (const std::int64_t i : wrong.any(0).nonzero().to_vector<std::int64_t>()) {
    const double value = x[i].item<double>();
    const Tensor nudge = zeros_like(x);
    nudge[i] = std::sqrt(epsilon()) * (value == 0 ? 1 : std::abs(value));
    const Tensor beside = project(largest(project(x + nudge) - x) > 0 ? x + nudge : x - nudge);
    const double distance = (beside - x)[i].item<double>();
    const Tensor slopes = distance == 0 ? zeros_like(at.values) : (values(beside) - at.values) / distance;
    at.jacobian.select(1, i) = where(wrong.select(1, i), slopes, at.jacobian.select(1, i));
  }
  return at;
}

Linearization FitProblem::linearize_start(const Tensor& x, const char* noun) {
  Linearization at = linearize(x);
  if (const auto i = first_of(~at.values.isfinite())) {
    fail("{}: the start gives NaN or an infinity: {}{} is {}; choose another start, or check the data", op_, noun,
         output_.dim() == 0 ? "" : " " + index_text(*i, output_.shape()), at.values[*i].item<double>());
  }
  if (const auto i = first_of(~at.jacobian.isfinite().all(0))) {
    fail("{}: the start gives a derivative by x{} that is NaN or infinite; choose another start", op_,
         index_text(*i, shape_));
  }
  return at;
}

const char* FitProblem::precision_advice() const {
  return epsilon() > epsilon_of(float64) ? "; it may need float64, for the start and for the data" : "";
}

void FitProblem::report(FitResult& result, const Tensor& x, const Stop& stop) const {
  result.x = shaped(x);
  result.status = stop.status;
  result.success = stop.status > 0;
  result.message = (result.success ? "converged: " : "not converged: ") + stop.why;
  if (stop.status == stuck) result.message += precision_advice();
  result.active_mask = where(x <= lower, -1, (x >= upper).to(int64)).reshape(shape_);
}

}  // namespace xgrad::optim::detail
