// Trains one small classifier of Fashion-MNIST under several optimizers and rates, prints a table, and plots the loss
// against steps, time and the rate. The rest of the recipe comes from flags too:
//
//   compare_optimizers --optimizers SGD AdamW Muon --rates 0.1 0.01 0.001 --scheduler Cosine --warmup_epochs 0.5

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <filesystem>
#include <xgrad/xgrad.hpp>

#include "support/fashion.hpp"
#include "support/flags.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;
namespace train = xg::train;

struct Trial {
  double rate;
  double test_loss = 0;
  /// The mean training loss of every few steps, and the steps and seconds at their end.
  std::vector<double> losses{}, steps{}, seconds{};
};

Trial run_trial(const train::Recipe& recipe, const train::TensorDataset<2>& data, const train::TensorDataset<2>& test) {
  xg::manual_seed(0);
  nn::Sequential model{nn::Flatten(), nn::Linear(784, 64), nn::ReLU(), nn::Linear(64, 10)};
  train::DataLoader loader(data, {.batch_size = 128, .shuffle = true});
  const auto opt = recipe.load_optimizer(model.parameters());
  auto scheduler = recipe.load_scheduler(opt, loader.size());

  constexpr int steps_per_point = 25;
  Trial trial{opt->defaults().lr()};
  double total = 0;
  const auto start = std::chrono::steady_clock::now();
  const auto elapsed = [&] { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(); };
  while (loader.epoch() < recipe.num_epochs.value_or(1)) {
    for (const auto& batch : loader) {
      const auto closure = [&] {
        opt->zero_grad();
        xg::Tensor loss = nn::cross_entropy(model(batch[0]), batch[1]);
        loss.backward();
        return loss;
      };
      total += opt->step(closure).item<double>();
      scheduler.step();
      if (scheduler.last_epoch() % steps_per_point != 0) continue;
      trial.losses.push_back(std::exchange(total, 0) / steps_per_point);
      trial.steps.push_back(static_cast<double>(scheduler.last_epoch()));
      trial.seconds.push_back(elapsed());
    }
  }
  const double seconds = elapsed();

  const xg::optim::EvalWeightsGuard averaged(*opt);
  const xg::NoGradGuard no_grad;
  const auto [images, labels] = test.batch(xg::arange(test.size()));
  const xg::Tensor logits = model(images);
  const auto accuracy = (logits.argmax(1) == labels).to(xg::float32).mean().item<double>();
  trial.test_loss = nn::cross_entropy(logits, labels).item<double>();
  std::printf("%-18s %9g %10.4f %9.2f%% %8.1f\n", opt->name().c_str(), trial.rate, trial.test_loss, 100 * accuracy,
              seconds);
  return trial;
}

/// The recipe at each of the rates, or else at its own, or else around its optimizer's default.
std::vector<train::Recipe> sweep(const train::Recipe& recipe, const std::vector<std::string>& rates) {
  std::vector<train::Recipe> recipes;
  for (const std::string& rate : rates) recipes.emplace_back(recipe).set("learning_rate", rate);
  if (!rates.empty()) return recipes;
  if (recipe.learning_rate) return {recipe};
  const double usual = xg::optim::default_options(recipe.optimizer).lr();
  for (const double factor : {0.1, 1.0, 10.0}) recipes.emplace_back(recipe).learning_rate = factor * usual;
  return recipes;
}

int main(int argc, char** argv) try {
  train::Recipe recipe{.optimizer = "", .num_epochs = 2, .silent = true};
  std::vector<std::string> optimizers;
  std::vector<std::string> rates;
  std::string folder = example::fashion_folder;
  std::string plots = "comparison";
  example::Flags flags("Trains one small model under several recipes, prints a table, and plots the losses.");
  flags.add("--optimizers", &optimizers, "The optimizers to compare; by default a few");
  flags.add("--rates", &rates, "The rates to try with each; by default a tenth of its own, that, and ten times it");
  flags.add("--data", &folder, "The folder of Fashion-MNIST");
  flags.add("--plots", &plots, "The folder for steps.svg, time.svg and rates.svg");
  const std::vector<std::string> own = recipe.read_known_flags({argv + 1, argv + argc});
  flags.parse(own, recipe.flags_help());
  if (!recipe.optimizer.empty()) optimizers.push_back(recipe.optimizer);
  if (optimizers.empty()) optimizers = {"SGD", "AdamW", "Lion", "Muon", "SOAP", "ScheduleFreeAdamW"};

  // A misspelt name should not wait for the trials before it.
  std::vector<std::vector<train::Recipe>> sweeps;
  for (const std::string& name : optimizers) {
    recipe.set("optimizer", name);
    sweeps.push_back(sweep(recipe, rates));
  }
  std::filesystem::create_directories(plots);

  const auto data = example::read_fashion(folder, "train");
  const auto test = example::read_fashion(folder, "t10k");
  std::printf("%-18s %9s %10s %10s %8s\n", "optimizer", "rate", "test loss", "accuracy", "seconds");
  std::vector<train::Curve> by_step, by_time, by_rate;
  for (const std::vector<train::Recipe>& recipes : sweeps) {
    std::vector<Trial> trials;
    trials.reserve(recipes.size());
    for (const train::Recipe& each : recipes) trials.push_back(run_trial(each, data, test));
    std::ranges::sort(trials, {}, &Trial::rate);
    const std::string& name = recipes[0].optimizer;
    by_rate.push_back({name});
    const Trial* best = trials.data();
    for (const Trial& trial : trials) {
      by_rate.back().x.push_back(trial.rate);
      by_rate.back().y.push_back(trial.test_loss);
      if (trial.test_loss < best->test_loss || std::isnan(best->test_loss)) best = &trial;
    }
    by_step.push_back({name, best->losses, best->steps});
    by_time.push_back({name, best->losses, best->seconds});
  }
  const std::string title = "Each optimizer at its best rate";
  train::save_plot(plots + "/steps.svg", by_step, {title, "step", "training loss", /*logy=*/true});
  train::save_plot(plots + "/time.svg", by_time, {title, "seconds", "training loss", /*logy=*/true});
  train::save_plot(plots + "/rates.svg", by_rate,
                   {.xlabel = "rate", .ylabel = "test loss", .logy = true, .logx = true});
  std::printf("The plots are in %s.\n", plots.c_str());
} catch (const std::exception& error) {
  return example::report(error);
}
