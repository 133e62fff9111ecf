// Trains one small classifier of Fashion-MNIST under several optimizers and rates, and prints a table. The rest of the
// recipe comes from flags too:
//
//   compare_optimizers --optimizers SGD AdamW Muon --rates 0.1 0.01 0.001 --scheduler Cosine --warmup_epochs 0.5

#include <chrono>
#include <cstdio>
#include <xgrad/xgrad.hpp>

#include "support/fashion.hpp"
#include "support/flags.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;
namespace train = xg::train;

void trial(const train::Recipe& recipe, const train::TensorDataset<2>& data, const train::TensorDataset<2>& test) {
  xg::manual_seed(0);
  nn::Sequential model{nn::Flatten(), nn::Linear(784, 64), nn::ReLU(), nn::Linear(64, 10)};
  train::DataLoader loader(data, {.batch_size = 128, .shuffle = true});
  const auto opt = recipe.load_optimizer(model.parameters());
  auto scheduler = recipe.load_scheduler(opt, loader.size());

  const auto start = std::chrono::steady_clock::now();
  while (loader.epoch() < recipe.num_epochs.value_or(1)) {
    for (const auto& batch : loader) {
      opt->step([&] {
        opt->zero_grad();
        xg::Tensor loss = nn::cross_entropy(model(batch[0]), batch[1]);
        loss.backward();
        return loss;
      });
      scheduler.step();
    }
  }
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  const xg::optim::EvalWeightsGuard averaged(*opt);
  const xg::NoGradGuard no_grad;
  const auto [images, labels] = test.batch(xg::arange(test.size()));
  const xg::Tensor logits = model(images);
  const auto accuracy = (logits.argmax(1) == labels).to(xg::float32).mean().item<double>();
  std::printf("%-18s %9g %10.4f %9.2f%% %8.1f\n", opt->name().c_str(), opt->defaults().lr(),
              nn::cross_entropy(logits, labels).item<double>(), 100 * accuracy, seconds.count());
}

int main(int argc, char** argv) try {
  train::Recipe recipe{.optimizer = "", .num_epochs = 2, .silent = true};
  std::vector<std::string> optimizers;
  std::vector<std::string> rates;
  std::string folder = example::fashion_folder;
  example::Flags flags("Trains one small model under several recipes, and prints a table.");
  flags.add("--optimizers", &optimizers, "The optimizers to compare; by default a few");
  flags.add("--rates", &rates, "The rates to try with each; by default its own");
  flags.add("--data", &folder, "The folder of Fashion-MNIST");
  const std::vector<std::string> own = recipe.read_known_flags({argv + 1, argv + argc});
  flags.parse(own, recipe.flags_help());
  if (!recipe.optimizer.empty()) optimizers.push_back(recipe.optimizer);
  if (optimizers.empty()) optimizers = {"SGD", "AdamW", "Lion", "Muon", "Prodigy", "ScheduleFreeAdamW"};

  // A misspelt name should not wait for the trials before it.
  std::vector<train::Recipe> recipes;
  for (const std::string& name : optimizers) {
    recipe.set("optimizer", name);
    if (rates.empty()) recipes.push_back(recipe);
    for (const std::string& rate : rates) recipes.emplace_back(recipe).set("learning_rate", rate);
  }

  const auto data = example::read_fashion(folder, "train");
  const auto test = example::read_fashion(folder, "t10k");
  std::printf("%-18s %9s %10s %10s %8s\n", "optimizer", "rate", "test loss", "accuracy", "seconds");
  for (const train::Recipe& each : recipes) trial(each, data, test);
} catch (const std::exception& error) {
  return example::report(error);
}
