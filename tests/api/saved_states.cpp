// reference/states_0_1.pt was written by release 0.1, and is never written again: it stands for the files that users
// have. For each optimizer it holds the state and the weights after three steps, and the weights after a fourth.

#include "api.hpp"

namespace {

void take_step(optim::Optimizer& opt, const nn::Linear& model) {
  opt.step([&] {
    opt.zero_grad();
    xg::Tensor loss = (model.weight - 1).pow(4).sum() + model.bias.cosh().sum();
    loss.backward();
    return loss;
  });
}

}  // namespace

TEST_CASE("every state that release 0.1 saved loads, and its run goes on as it did") {
  const xg::State file = io::load(XGRAD_TEST_DIR "/api/reference/states_0_1.pt");
  CHECK(file["optimizers"].size() == 23);
  for (const auto& [name, saved] : file["optimizers"].items()) {
    CAPTURE(name.string());
    nn::Linear model(2, 2);
    const auto opt = optim::make(name.string(), model.named_parameters());
    model.load_state_dict(saved["model"]);
    opt->load_state_dict(saved["optimizer"]);
    take_step(*opt, model);
    CHECK(test::distance(model.weight, saved["next"]["weight"].tensor()) < 1e-6);
    CHECK(test::distance(model.bias, saved["next"]["bias"].tensor()) < 1e-6);
  }

  // After the metrics 1 and 2, with a patience of 1.
  const xg::Tensor w = xg::full({1}, 6.0, {.requires_grad = true});
  optim::SGD sgd({w}, {.lr = 1});
  schedule::ReduceLROnPlateau plateau(sgd, {.factor = 0.5, .patience = 1});
  plateau.load_state_dict(file["plateau"]);
  plateau.step(1.5);
  CHECK(plateau.get_last_lr()[0] == 0.5);

  // After the weights 1 and 2.
  optim::WeightAverage average({w});
  average.load_state_dict(file["average"]);
  average.update();
  CHECK(test::distance(average.averages()[0], {3}) < 1e-6);
}
