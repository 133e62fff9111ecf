// An optimizer with matrix state, written with the installed headers alone. The program fails unless a run that is
// resumed from a checkpoint ends with the bits of an unbroken one.

#include <cstdio>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;
namespace optim = xg::optim;
using xg::Tensor;

/// Steps by `g C⁻¹`, where `C` is the damped moving average of `gᵀg`. Vectors take plain gradient steps.
class Whiten : public optim::Tensorwise {
 public:
  struct Options {
    double lr = 0.01, beta = 0.9, damping = 0.1;
  };
  explicit Whiten(const optim::Params& params, const Options& options)
      : Tensorwise(params, optim::OptionSet::of<Description>(options)) {}

 private:
  struct Description {
    static constexpr const char* name = "Whiten";
    using Options = Whiten::Options;
    static optim::Fields fields(Options& o) {
      return {{"beta", o.beta, optim::below_one}, {"damping", o.damping, optim::positive}};
    }
  };

  optim::StateLayout layout(const optim::ParamGroup& /*group*/, const Tensor& p) const override {
    if (p.dim() != 2) return {};
    return {{.name = "covariance", .shape = xg::Shape{p.size(1), p.size(1)}}};
  }

  void update(const std::vector<Update>& updates) override {
    for (const auto& [group, p, g, state, step] : updates) {
      const auto& o = group.as<Options>();
      if (p.dim() != 2) {
        p -= o.lr * g;
        continue;
      }
      state[0].copy_(lerp(matmul(g.t(), g), state[0], o.beta));
      const Tensor damped = state[0] / optim::bias_correction(o.beta, step) + o.damping * xg::eye(p.size(1));
      p -= o.lr * xg::linalg::solve(damped, g.t()).t();
    }
  }
};

struct Run {
  xg::nn::Linear model{3, 2};
  Whiten opt{{{model.weight}, {model.bias, {{"lr", 0.1}}}}, {.lr = 0.05}};
  xg::schedule::Scheduler scheduler{opt, xg::schedule::StepLR{.step_size = 40, .gamma = 0.5}};
  xg::train::Checkpoint checkpoint{{"model", model}, {"optimizer", opt}, {"scheduler", scheduler}};

  /// Returns the last loss.
  double train_until(std::int64_t last_step) {
    Tensor loss;
    while (scheduler.last_epoch() < last_step) {
      opt.zero_grad();
      const Tensor x = xg::randn({16, 3});
      loss = xg::nn::mse_loss(model(x), x.narrow(1, 0, 2));
      loss.backward();
      opt.step();
      scheduler.step();
    }
    return loss.item<double>();
  }
};

int main() {
  Run unbroken;
  unbroken.train_until(30);
  unbroken.checkpoint.save("whiten.pt");
  const double loss = unbroken.train_until(100);

  Run resumed;
  resumed.checkpoint.load("whiten.pt");
  const bool has_matrix = resumed.opt.state(resumed.model.weight)["covariance"].tensor().shape() == xg::Shape{3, 3};
  resumed.train_until(100);
  const bool same = resumed.model.weight.equal(unbroken.model.weight);
  std::printf("loss %g; the resumed run ends %s\n", loss, same ? "with the same bits" : "elsewhere");
  return has_matrix && same && loss < 1e-3 ? 0 : 1;
}
