#include <cmath>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/second_pass.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/sam.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::optim {
namespace {

using detail::array;

/// A parameter that moves for the second pass. The closure may drop its group, so this holds it itself.
struct Displaced {
  Tensor param;
  Tensor origin;
  /// The gradient, times the weight if the radius is adaptive.
  Tensor slope;
  /// Uphill is against the gradient for a group that maximizes.
  double sign;
};

void check_sam(const SAMOptions& options) { detail::check_range("SAM", "rho", options.rho, non_negative); }

}  // namespace

SAM::SAM(std::unique_ptr<Optimizer> inner, const Options& options)
    : Wrapper("SAM", std::move(inner)), options_(options) {
  check_sam(options);
}

Tensor SAM::take_step(const Closure& closure) {
  if (!closure) detail::fail("SAM: step needs a closure that computes the loss and its gradients");
  // To the inner optimizer the two passes are one, so it never sees the displaced weights.
  const auto both_passes = [&] {
    Tensor loss = detail::evaluate(closure);
    probe(closure);
    return loss;
  };
  return wrapped().step(std::cref(both_passes));
}

void SAM::probe(const Closure& closure) {
  const NoGradGuard no_grad;
  std::vector<Displaced> moved;
  detail::for_each_param(param_groups(), [&](const ParamGroup& group, std::size_t i, std::size_t /*id*/) {
    const Tensor& param = group.params()[i];
    if (!param.grad().defined()) return;
    detail::check_writable("step", array(param));
    const Tensor grad = param.grad().to(detail::compute_type(param.dtype()));
    moved.push_back({param, detail::copy_as(param, param.dtype()), options_.adaptive ? grad * param : grad,
                     *detail::options_of(group).maximize ? -1.0 : 1.0});
  });
  detail::PoolVector<const detail::Array*> slopes;
  for (const Displaced& each : moved) slopes.push_back(&array(each.slope));
  const double norm = detail::total_norm(slopes);
  // There is no direction to go in. The inner optimizer gets these gradients, which `skip_nonfinite` can refuse.
  if (!std::isfinite(norm)) return;

  const auto restore = [&] {
    for (const Displaced& each : moved) detail::copy(array(each.param), array(each.origin));
  };
  try {
    for (Displaced& each : moved) {
      const Tensor shift = std::exchange(each.slope, {}) * (each.sign * options_.rho / (norm + 1e-12));
      each.param.add_(options_.adaptive ? shift * each.origin : shift);
    }
    zero_grad();
    const detail::SecondPass second_pass;
    detail::evaluate(closure);
  } catch (...) {
    restore();
    throw;
  }
  restore();
}

State SAM::save() const {
  State state = Wrapper::save();
  state["rho"] = options_.rho;
  state["adaptive"] = options_.adaptive;
  return state;
}

std::function<void()> SAM::stage_load(const State& state) {
  Options options = options_;
  if (state.contains("rho")) options.rho = detail::loaded_real(state["rho"], "rho");
  if (state.contains("adaptive")) options.adaptive = state["adaptive"].boolean();
  check_sam(options);
  return [this, options, load_inner = Wrapper::stage_load(state)] {
    load_inner();
    options_ = options;
  };
}

Settings SAM::settings() const { return {{"rho", options_.rho}, {"adaptive", options_.adaptive}}; }

}  // namespace xgrad::optim
