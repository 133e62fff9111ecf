// An optimizer of your own. The rule says what happens to one weight; groups, checks, 16-bit parameters, state dicts
// and the fused, vectorised, threaded pass come with `Elementwise`.

#include <iostream>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;
namespace nn = xg::nn;
namespace optim = xg::optim;

/// LaProp (Ziyin et al., 2020): Adam, but the gradient is normalised before it enters the momentum.
struct LaPropRule {
  static constexpr const char* name = "LaProp";
  struct Options {
    double lr = 4e-4;
    std::array<double, 2> betas{0.9, 0.999};
    double eps = 1e-15;
  };
  static optim::Fields fields(Options& o) {
    return {{"lr", o.lr, optim::non_negative}, {"betas", o.betas, optim::below_one}, {"eps", o.eps, optim::positive}};
  }
  static optim::StateLayout state(const Options& /*o*/) { return {{"exp_avg"}, {"exp_avg_sq"}}; }

  // The coefficients of one step.
  double beta1, beta2, eps, step_size, v_scale;
  LaPropRule(const Options& o, std::int64_t step)
      : beta1(o.betas[0]),
        beta2(o.betas[1]),
        eps(o.eps),
        step_size(o.lr / optim::bias_correction(beta1, step)),
        v_scale(1 / optim::bias_correction(beta2, step)) {}

  template <class P>
  void update(P& p, P g, P& m, P& v) const {
    v = beta2 * v + (1 - beta2) * g * g;
    m = beta1 * m + (1 - beta1) * g / (sqrt(v * v_scale) + eps);
    p -= step_size * m;
  }
};
using LaProp = optim::Elementwise<LaPropRule>;

int main() {
  xg::manual_seed(0);
  const xg::Tensor x = xg::linspace(-3, 3, 256).unsqueeze(1);
  nn::Sequential model{nn::Linear(1, 32), nn::Tanh(), nn::Linear(32, 1)};
  const auto train = [&](optim::Optimizer& opt) {
    for (int step = 0; step < 500; ++step) {
      opt.zero_grad();
      nn::mse_loss(model(x), x.sin()).backward();
      opt.step();
    }
    std::cout << "loss " << nn::mse_loss(model(x), x.sin()).item<float>() << '\n';
  };

  LaProp opt(model.parameters(), {.lr = 1e-2});
  std::cout << opt << '\n';
  train(opt);

  LaProp resumed(model.parameters());
  resumed.load_state_dict(opt.state_dict());
  train(resumed);
  return 0;
}
