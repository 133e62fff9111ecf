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
    : Tensorwise(params, OptionSet::of<ProdigyDescription>(options)) {
  detail::OptimizerAccess::core(*this)->couples_parameters = true;
}

double Prodigy::d() const { return d_ > 0 ? d_ : param_groups()[0].as<Options>().d0; }

StateLayout Prodigy::layout(const ParamGroup& /*group*/, const Tensor& /*param*/) const {
  return {{"exp_avg"}, {"exp_avg_sq"}, {"s"}, {"p0"}};
}

void Prodigy::update(const std::vector<Update>& updates) {
  if (updates.empty()) return;
  const auto& shared = param_groups()[0].as<Options>();
  const double beta3 = shared.beta3.value_or(std::sqrt(shared.betas[1]));
  const double before = d();
  // The pass keeps pointers to these.
  std::vector<Observe> observers;
  std::vector<Descend> descents;
  observers.reserve(updates.size());
  descents.reserve(updates.size());

  detail::Pass& pass = detail::scratch_pass();
  for (const auto& [group, p, g, state, step] : updates) {
    const auto& o = group.as<Options>();
    double rate = before * o.lr;
    if (o.use_bias_correction) rate *= std::sqrt(bias_correction(o.betas[1], step)) / bias_correction(o.betas[0], step);
    // Both sums are scaled by d / d0, which keeps them within float32.
    const double growth = before / shared.d0;
    observers.push_back({o.betas[0], o.betas[1], beta3, before, growth * (o.safeguard_warmup ? before : rate),
                         growth * rate, step == 1});
    descents.push_back({rate, rate * o.weight_decay, o.eps});
    pass.add(observers.back(), p, g, {state[0], state[1], state[2], state[3]});
  }
  numerator_ = beta3 * numerator_ + pass.sum(/*flush=*/true);

  const SumOfMagnitudes magnitudes;
  for (const Update& each : updates) pass.add(magnitudes, each.state[2], each.state[2]);
  const double denominator = pass.sum();
  d_ = denominator > 0 ? std::max(before, shared.d_coef * numerator_ / denominator) : before;

  for (std::size_t i = 0; i < updates.size(); ++i) {
    descents[i].eps *= d_;
    pass.add(descents[i], updates[i].param, updates[i].state[0], {updates[i].state[1]});
  }
  pass.run(/*flush=*/true);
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
