#include <algorithm>
#include <cfloat>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/optim/adafactor.hpp>
#include <xgrad/optim/internal/core.hpp>

namespace xgrad::optim {
namespace {

struct AdafactorDescription {
  static constexpr const char* name = "Adafactor";
  using Options = AdafactorOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"beta2_decay", o.beta2_decay, {.high = 0}},
            {"eps", o.eps, non_negative},
            {"d", o.d, {.low = 1}},
            {"weight_decay", o.weight_decay, non_negative}};
  }
  static const char* conflict(const Options& o) { return o.eps[1] ? nullptr : "the second of eps must be set"; }
};

/// Turns the estimate of `g²` into the direction, in place, and sums its squares.
struct Normalize {
  static constexpr bool sums = true;
  double floor;
  template <class P>
  P update(P& estimate, const P& g) const {
    estimate = select(g == 0, g, g / sqrt(max(floor, estimate)));
    return estimate * estimate;
  }
};

}  // namespace

Adafactor::Adafactor(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<AdafactorDescription>(options)) {}

StateLayout Adafactor::layout(const ParamGroup& /*group*/, const Tensor& param) const {
  if (param.dim() < 2) return {{"variance"}};
  return {{.name = "row_var", .reduced_dim = -1}, {.name = "col_var", .reduced_dim = -2}};
}

void Adafactor::update(const std::vector<Update>& updates) {
  for (const auto& [group, p, g, state, step] : updates) {
    if (p.numel() == 0) continue;
    const auto& o = group.as<Options>();
    const auto t = static_cast<double>(step);
    const double fresh = std::pow(t, o.beta2_decay);
    const double eps = o.eps[0].value_or(p.dtype() == float64 ? DBL_EPSILON : FLT_EPSILON);
    const double root_size = std::sqrt(static_cast<double>(p.numel()));

    Tensor direction = g * g;
    if (p.dim() < 2) {
      detail::mix(state[0], 1 - fresh, direction, fresh);
      direction.copy_(state[0]);
    } else {
      detail::mix(state[0], 1 - fresh, direction.mean(-1, /*keepdim=*/true), fresh);
      detail::mix(state[1], 1 - fresh, direction.mean(-2, /*keepdim=*/true), fresh);
      direction = (state[0] / state[0].mean(-2, /*keepdim=*/true).clamp(eps) * state[1]).contiguous();
    }
    const Normalize normalize{eps * eps};
    detail::Pass& pass = detail::scratch_pass();
    pass.add(normalize, direction, g);
    const double excess = std::max(1.0, std::sqrt(pass.sum()) / (root_size * o.d));
    const double size = std::max(o.eps[1].value_or(0), detail::total_norm(p) / root_size);
    detail::mix(p, 1 - o.lr * o.weight_decay, direction, -size * std::min(o.lr, 1 / std::sqrt(t)) / excess);
  }
}

}  // namespace xgrad::optim
