#include <algorithm>
#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/internal/flat_step.hpp>
#include <xgrad/optim/ssbroyden.hpp>
#include <xgrad/tensor/kernels/product.hpp>

namespace xgrad::optim {
namespace {

using detail::array;
using detail::inner;
using detail::largest;
using detail::LinePoint;

constexpr std::int64_t most_parameters = 20'000;
constexpr std::int64_t probes_per_search = 25;

struct SSBroydenDescription {
  static constexpr const char* name = "SSBroyden";
  using Options = SSBroydenOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"max_iter", o.max_iter, non_negative},
            {"max_eval", o.max_eval, non_negative},
            {"tolerance_grad", o.tolerance_grad, non_negative},
            {"tolerance_change", o.tolerance_change, non_negative}};
  }
  static Conflict conflict(const Options& o) { return detail::line_search_conflict(o); }
};

/// The estimate `H`, in float64. While it is undefined, it stands for the identity.
struct InverseHessian {
  Tensor times(const Tensor& v) const { return matrix.defined() ? matrix.mv(v) : v; }

  /// Learns from the move `s = -length H g`, over which the gradient `g` changed by `y`. The names are the paper's.
  void update(const Tensor& s, const Tensor& y, const Tensor& g, double length) {
    const Tensor hy = times(y);
    const double yhy = inner(y, hy);
    const double rho = 1 / inner(y, s);
    const double h = rho * yhy;
    const double b = -length * rho * inner(s, g);
    if (!(rho > 0 && h > 0 && b > 0 && std::isfinite(h * b))) return;

    // theta picks a member of Broyden's family, in which 0 is BFGS. All members agree if a is 0, as in one dimension.
    const double a = b * h - 1;
    const double r = std::min(1.0, h * (1 - std::sqrt(std::abs(a) / (1 + a))));
    const double theta = a > 1e-10 && s.numel() > 1 ? std::max((r - 1) / a, std::min(1 / r, (1 - b) / b)) : 0;
    const double sigma = 1 + theta * a;
    const double sigma_n = theta == 0 ? 1 : std::pow(sigma, 1.0 / static_cast<double>(1 - s.numel()));
    // tau is the self-scaling: H is divided by it.
    const double k = std::min(1.0, 1 / b);
    const double later_tau = theta <= 0 ? std::min(k * sigma_n, sigma) : k * std::min(sigma_n, 1 / theta);
    const double tau = matrix.defined() ? later_tau : h / sigma;
    const double phi = (1 - theta) / sigma;
    if (!(tau > 0 && sigma > 0 && std::isfinite(phi / tau))) return;

    // H <- (H - Hy yᵀH / yᵀHy + phi yᵀHy v vᵀ) / tau + rho s sᵀ. With each weight split evenly, H stays symmetric.
    const Tensor v = rho * s - hy / yhy;
    const Tensor rows =
        stack({hy / std::sqrt(yhy * tau), v * std::sqrt(std::abs(phi) * yhy / tau), s * std::sqrt(rho)});
    const Tensor signed_rows = rows * tensor({{-1.0}, {phi < 0 ? -1.0 : 1.0}, {1.0}}, {.dtype = float64});
    if (!matrix.defined()) matrix = eye(s.numel(), {.dtype = float64});
    if (tau != 1) matrix.mul_(1 / tau);
    detail::kernels::product(array(matrix), array(rows), array(signed_rows), detail::no_array,
                             {.transpose_a = true, .accumulate = true});
  }

  Tensor matrix;
};

}  // namespace

SSBroyden::SSBroyden(const Params& params, const Options& options)
    : Optimizer(params, OptionSet::of<SSBroydenDescription>(options)) {
  SSBroyden::admit(param_groups().back());
}

void SSBroyden::admit(ParamGroup& group) {
  detail::check_one_group(*this);
  if (const std::int64_t count = detail::flat_kind(group).first; count > most_parameters) {
    detail::fail("SSBroyden: its dense matrix limits it to {} parameters, but got {}; use LBFGS or SOAP",
                 most_parameters, count);
  }
}

StateLayout SSBroyden::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const {
  return detail::FlatStep::layout();
}

Tensor SSBroyden::take_step(const Closure& closure) {
  return detail::FlatStep::take("SSBroyden", *this, closure, [this](detail::FlatStep& step, const ParamGroup& group) {
    const Options o = group.as<Options>();
    const std::int64_t max_eval = o.max_eval.value_or(INT64_MAX);
    // A copy, in case the step is undone.
    InverseHessian inverse = group_state<InverseHessian>(group);
    if (inverse.matrix.defined()) inverse.matrix = inverse.matrix.clone();
    LinePoint here = step.start();
    Tensor x = step.origin();
    for (std::int64_t i = 0; i < o.max_iter && step.evaluations() < max_eval && !step.is_refused(); ++i) {
      if (!(largest(here.grad) > o.tolerance_grad)) break;
      const Tensor g = here.grad.to(float64);
      const Tensor wide_direction = -inverse.times(g);
      const Tensor direction = wide_direction.type_as(x);
      const LinePoint start{0, here.loss, inner(here.grad, direction), here.grad};
      const double length = inverse.matrix.defined() ? o.lr : o.lr * std::min(1.0, 1 / g.abs().sum().item<double>());
      const auto probe = [&](double t) { return step.probe(x, direction, t); };
      const std::int64_t budget = std::min(probes_per_search, max_eval - step.evaluations() - 1);
      const LinePoint next = start.slope < 0 ? strong_wolfe(probe, start, length, 1e-12 * length, budget) : start;
      if (!(next.loss < start.loss)) {
        // Either H has gone bad, and starts afresh, or not even the gradient leads further.
        if (!inverse.matrix.defined() || budget < probes_per_search) break;
        inverse = {};
        continue;
      }
      here = next;
      x = x + direction * here.t;
      inverse.update(wide_direction * here.t, here.grad.to(float64) - g, g, here.t);
      if (std::min(start.loss - here.loss, largest(direction) * here.t) < o.tolerance_change) break;
    }
    if (step.evaluations() > 1) step.move_to(x);
    if (!step.is_refused()) group_state<InverseHessian>(group) = std::move(inverse);
  });
}

// As for LBFGS, the memory goes with the first parameter.

State SSBroyden::save() const {
  State state = Optimizer::save();
  if (param_groups().empty()) return state;
  const Tensor& matrix = group_state<InverseHessian>(param_groups()[0]).matrix;
  if (!matrix.defined()) return state;
  if (!state["state"].contains(0)) state["state"][0] = State::dict();
  state["state"][0]["H"] = detail::snapshot(matrix);
  return state;
}

std::function<void()> SSBroyden::stage_load(const State& state) {
  if (param_groups().empty()) return Optimizer::stage_load(state);
  Tensor matrix;
  State rest = state;
  if (state["state"].contains(0) && state["state"][0].contains("H")) {
    const std::int64_t n = detail::flat_kind(param_groups()[0]).first;
    matrix = detail::loaded_tensor(state["state"][0]["H"], "state[0]['H']", {n, n}, float64);
    rest["state"][0].erase("H");
  }
  // The place is made now, as the action must not fail, but is looked up then: a wrapper's may have moved it.
  group_state<InverseHessian>(param_groups()[0]);
  return [this, load = Optimizer::stage_load(rest), matrix] {
    load();
    group_state<InverseHessian>(param_groups()[0]).matrix = matrix;
  };
}

}  // namespace xgrad::optim
