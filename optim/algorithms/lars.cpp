#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/lars.hpp>
#include <xgrad/optim/sgd.hpp>

namespace xgrad::optim {
namespace {

using detail::SGDRule;

struct LarsDescription {
  static constexpr const char* name = "LARS";
  using Options = LARSOptions;
  static Fields fields(Options& o) {
    Fields all = SGDRule::fields(o);
    all.insert(all.end(), {{"trust_coeff", o.trust_coeff, positive},
                           {"eps", o.eps, non_negative},
                           {"trust_clip", o.trust_clip},
                           {"always_adapt", o.always_adapt}});
    return all;
  }
  static Conflict conflict(const Options& o) { return SGDRule::conflict(o); }
};

double trust_ratio(const LARSOptions& o, const Tensor& p, const Tensor& g) {
  if (o.weight_decay == 0 && !o.always_adapt) return 1;
  const double size = detail::norm_of(p);
  const double slope = detail::norm_of(g);
  const double ratio = size > 0 && slope > 0 ? o.trust_coeff * size / (slope + o.weight_decay * size + o.eps) : 1;
  return o.trust_clip ? std::min(1.0, ratio / o.lr) : ratio;
}

}  // namespace

LARS::LARS(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<LarsDescription>(options), Backup::none) {}

StateLayout LARS::layout(const ParamGroup& group, const Tensor& /*param*/) const {
  return SGDRule::state(group.as<Options>());
}

void LARS::update(const std::vector<Update>& updates) {
  for (const auto& [group, p, g, state, step] : updates) {
    const auto& o = group.as<Options>();
    const double ratio = trust_ratio(o, p, g);
    SGDRule sgd(o, step);
    sgd.decay *= ratio;
    detail::apply_momentum_rule(sgd, p, g, {.buffers = state.addresses.data(), .grad_scale = ratio});
  }
}

}  // namespace xgrad::optim
