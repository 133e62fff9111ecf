// xgrad's side of the optimizers' table. A workload is "NAME COUNT SIZE": the step alone, on COUNT tensors.

#include "xgrad_side.hpp"

// The example's rule is timed as it stands there. This file, like a user's, is compiled with none of the library's
// flags.
#define main run_example
#include "../examples/custom_optimizer.cpp"  // NOLINT(bugprone-suspicious-include)
#undef main

namespace {

class OptimizerStep : public bench::Workload {
 public:
  OptimizerStep(const std::string& name, const bench::Sizes& sizes) : parameters_(sizes.at(0)) {
    xg::manual_seed(0);
    for (xg::Tensor& parameter : parameters_) {
      parameter = xg::zeros({sizes.at(1)}, {.requires_grad = true});
      parameter.set_grad(xg::rand({sizes.at(1)}));
    }
    if (name == "LaProp") {
      optimizer_ = std::make_unique<LaProp>(parameters_);
    } else if (name == "SGD+momentum") {
      optimizer_ = optim::make("SGD", parameters_, {{"momentum", 0.9}});
    } else {
      optimizer_ = optim::make(name, parameters_);
    }
  }
  void step() override { optimizer_->step(); }
  double loss() override { return (parameters_.back() * parameters_.back().grad()).mean().item<double>(); }

 private:
  std::vector<xg::Tensor> parameters_;
  std::unique_ptr<optim::Optimizer> optimizer_;
};

}  // namespace

int main(int argc, char** argv) {
  const auto load = [](const std::string& name, const bench::Sizes& sizes) {
    return std::make_unique<OptimizerStep>(name, sizes);
  };
  return bench::serve(bench::xgrad_side(load), argc, argv);
}
