#include <algorithm>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/optim/prodigy.hpp>

namespace xgrad::optim {
namespace {

struct ProdigyDescription {
  static constexpr const char* name = "Prodigy";
  using Options = ProdigyOptions;
  static Fields fields(Options& o) {
    return {{"lr", o.lr, non_negative},
            {"betas", o.betas, below_one},
            {"beta3", o.beta3, below_one},
            {"eps", o.eps, positive},
            {"weight_decay", o.weight_decay, non_negative},
            {"use_bias_correction", o.use_bias_correction},
            {"safeguard_warmup", o.safeguard_warmup},
            {"d0", o.d0, positive},
            {"d_coef", o.d_coef, positive}};
  }
};

/// Updates the moments, and sums how well the gradient agrees with the way travelled from `start`.
struct Observe {
  static constexpr bool sums = true, reads_only = true;
  double beta1, beta2, beta3, d, s_gain, gain;
  bool first;
  template <class P>
  P update(P& p, const P& g, P& m, P& v, P& s, P& start) const {
    if (first) start = p;
    const P scaled = d * g;
    m = beta1 * m + (1 - beta1) * scaled;
    v = beta2 * v + (1 - beta2) * scaled * scaled;
    s = beta3 * s + s_gain * g;
    return gain * (g * (start - p));
  }
};

struct SumOfMagnitudes {
  static constexpr bool sums = true, reads_only = true;
  template <class P>
  P update(P& x, const P& /*same*/) const {
    return abs(x);
  }
};

struct Descend {
  double rate, decay, eps;
  template <class P>
  void update(P& p, const P& m, P& v) const {
    p += -decay * p - rate * m / (sqrt(v) + eps);
  }
};

}  // namespace

Prodigy::Prodigy(const Params& params, const Options& options)
    : Tensorwise(params, OptionSet::of<ProdigyDescription>(options), Backup::none) {}

const ProdigyOptions& Prodigy::shared_options() const {
  return param_groups().empty() ? defaults().as<Options>() : param_groups()[0].as<Options>();
}

double Prodigy::d() const { return d_ > 0 ? d_ : shared_options().d0; }

StateLayout Prodigy::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const {
  return {{"exp_avg"}, {"exp_avg_sq"}, {"s"}, {"p0"}};
}

// The estimate grows only by what the weights have moved, so steps that are rounded away would hold it at `d0` for
// good.
bool Prodigy::needs_master_weights(const Tensor& param, const detail::ParamState& state) const {
  if (param.dtype() == detail::compute_type(param.dtype()) || param.numel() == 0) return false;
  if (state.master.defined()) return true;
  if (state.step > 0 && d() > shared_options().d0) return false;
  const double resolution = param.dtype() == float16 ? 0x1p-10 : 0x1p-7;
  return d() < resolution * detail::total_norm({&detail::array(param)}) / std::sqrt(static_cast<double>(param.numel()));
}

void Prodigy::update(const std::vector<Update>& updates) {
  if (updates.empty()) return;
  const Options& shared = shared_options();
  const double beta3 = shared.beta3.value_or(std::sqrt(shared.betas[1]));
  const double before = d();
  // The three updates keep pointers to these.
  std::vector<Observe> observers;
  std::vector<Descend> descents;
  observers.reserve(updates.size());
  descents.reserve(updates.size());
  const SumOfMagnitudes magnitudes;

  using detail::array;
  detail::FusedUpdate observe, measure, descend;
  for (detail::FusedUpdate* each : {&observe, &measure, &descend}) each->reserve(updates.size());
  for (const auto& [group, p, g, state, step] : updates) {
    const auto& o = group.as<Options>();
    double rate = before * o.lr;
    if (o.use_bias_correction) rate *= std::sqrt(bias_correction(o.betas[1], step)) / bias_correction(o.betas[0], step);
    // Both sums are scaled by d / d0, which keeps them within float32.
    const double growth = before / shared.d0;
    // Weights that cannot move add nothing to the numerator, and so must add nothing to the denominator.
    const double s_gain = growth * (o.safeguard_warmup && o.lr > 0 ? before : rate);
    observers.push_back({o.betas[0], o.betas[1], beta3, before, s_gain, growth * rate, step == 1});
    descents.push_back({rate, rate * o.weight_decay, o.eps});
    observe.add(observers.back(), array(p), array(g), {state.addresses.data()});
    measure.add(magnitudes, array(state[2]), array(state[2]));
    descend.add(descents.back(), array(p), array(state[0]), {&state.addresses[1]});
  }

  // Nothing can fail from here on.
  numerator_ = beta3 * numerator_ + observe.sum(detail::Denormals::flush);
  const double denominator = measure.sum();
  d_ = denominator > 0 ? std::max(before, shared.d_coef * numerator_ / denominator) : before;
  for (Descend& descent : descents) descent.eps *= d_;
  descend.run(detail::Denormals::flush);
}

State Prodigy::save() const {
  State state = Optimizer::save();
  state["d"] = d_;
  state["d_numerator"] = numerator_;
  return state;
}

std::function<void()> Prodigy::stage_load(const State& state) {
  return [this, load = Optimizer::stage_load(state), d = detail::loaded_real(state["d"], "d"),
          numerator = detail::loaded_real(state["d_numerator"], "d_numerator")] {
    load();
    d_ = d;
    numerator_ = numerator;
  };
}

}  // namespace xgrad::optim
