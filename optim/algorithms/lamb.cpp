#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/lamb.hpp>

namespace xgrad::optim {
namespace {

struct LambDirection : detail::Cautious {
  static constexpr const char* name = "LAMB";
  using Options = LAMBOptions;
  static Fields fields(Options& o) { return detail::adam_fields(o); }

  static constexpr bool reads_only = true;
  double beta1, beta2, eps, decay, m_scale, root_scale;
  LambDirection(const Options& o, std::int64_t step)
      : Cautious(o.caution),
        beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        decay(o.weight_decay),
        m_scale(1 / bias_correction(beta1, step)),
        root_scale(1 / std::sqrt(bias_correction(beta2, step))) {}

  template <class P>
  P update(P& p, const P& g, P& m, P& v, P& direction) const {
    m = lerp(m, g, 1 - beta1);
    v = beta2 * v + (1 - beta2) * g * g;
    direction = m_scale * masked(m, g) / (sqrt(v) * root_scale + eps) + decay * p;
    return m * g;
  }
};

}  // namespace

LAMB::LAMB(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<LambDirection>(options), Backup::none) {}

StateLayout LAMB::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const {
  return {{"exp_avg"}, {"exp_avg_sq"}};
}

void LAMB::update(const std::vector<Update>& updates) {
  const std::vector<Tensor> directions = scratch_for(updates);
  for (std::size_t i = 0; i < updates.size(); ++i) {
    const auto& [group, p, g, state, step] = updates[i];
    const Tensor& direction = directions[i];
    const std::array<void*, 3> buffers{state.addresses[0], state.addresses[1], detail::array(direction).data};
    detail::apply_momentum_rule(LambDirection(group.as<Options>(), step), p, g, {buffers.data()});
    const double size = detail::norm_of(p);
    const double length = detail::norm_of(direction);
    detail::mix(p, 1, direction, -group.lr() * (size == 0 || length == 0 ? 1 : size / length));
  }
}

}  // namespace xgrad::optim
