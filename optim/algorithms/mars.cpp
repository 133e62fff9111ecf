#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/mars.hpp>

namespace xgrad::optim {
namespace {

struct MarsRule : detail::Cautious {
  static constexpr const char* name = "MARS";
  using Options = MARSOptions;
  static Fields fields(Options& o) {
    return detail::adam_fields(o, {{"gamma", o.gamma, non_negative},
                                   {"mars_type", o.mars_type, {"adamw", "lion"}},
                                   {"optimize_1d", o.optimize_1d},
                                   {"lr_1d_factor", o.lr_1d_factor, non_negative},
                                   {"betas_1d", o.betas_1d, below_one}});
  }

  double lr, beta1, beta2, eps, shrink, m_scale, root_scale, clip = 1;
  bool takes_sign;
  MarsRule(const Options& o, std::int64_t step, bool corrects)
      : Cautious(o.caution),
        lr(corrects ? o.lr : o.lr * o.lr_1d_factor),
        beta1(corrects ? o.betas[0] : o.betas_1d[0].value_or(o.betas[0])),
        beta2(corrects ? o.betas[1] : o.betas_1d[1].value_or(o.betas[1])),
        eps(o.eps),
        shrink(1 - lr * o.weight_decay),
        m_scale(1 / bias_correction(beta1, step)),
        root_scale(1 / std::sqrt(bias_correction(beta2, step))),
        takes_sign(corrects && o.mars_type == "lion") {}

  /// `last` comes in as the corrected gradient, and leaves as this step's plain one.
  template <class P>
  P update(P& p, P g, P& m, P& v, P& last) const {
    const P corrected = clip * last;
    last = g;
    m = lerp(m, corrected, 1 - beta1);
    v = beta2 * v + (1 - beta2) * corrected * corrected;
    const P kept = masked(m, g);
    p = shrink * p - lr * (takes_sign ? sign(kept) : m_scale * kept / (sqrt(v) * root_scale + eps));
    return m * g;
  }
};

}  // namespace

MARS::MARS(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<MarsRule>(options), Backup::none) {}

StateLayout MARS::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const {
  return {{"exp_avg"}, {"exp_avg_sq"}, {"last_grad"}};
}

void MARS::update(const std::vector<Update>& updates) {
  for (const auto& [group, p, g, state, step] : updates) {
    const auto& o = group.as<Options>();
    const bool corrects = o.optimize_1d || p.dim() >= 2;
    MarsRule rule(o, step, corrects);
    const double gain = corrects && step > 1 ? o.gamma * rule.beta1 / (1 - rule.beta1) : 0;
    detail::mix(state[2], -gain, g, 1 + gain);
    if (corrects && step > 1) rule.clip = 1 / std::max(1.0, detail::norm_of(state[2]));
    detail::apply_momentum_rule(rule, p, g, {state.addresses.data()});
  }
}

}  // namespace xgrad::optim
