// A small convolutional network with batch norm on Fashion-MNIST.

#include <cstdio>
#include <iostream>
#include <xgrad/xgrad.hpp>

#include "support/fashion.hpp"
#include "support/resume.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;

namespace {

double accuracy(nn::Layer& model, const xg::train::TensorDataset<2>& data) {
  const xg::NoGradGuard no_grad;
  model.eval();
  double correct = 0;
  for (const auto& [images, labels] : xg::train::DataLoader(data, {.batch_size = 250})) {
    correct += (model(images).argmax(1) == labels).sum().item<double>();
  }
  model.train();
  return 100 * correct / static_cast<double>(data.size());
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder = example::fashion_folder;
  std::int64_t epochs = 5;
  std::int64_t batch_size = 64;
  double lr = 3e-3;
  std::int64_t seed = 0;
  example::Flags flags("Trains a convolutional network on Fashion-MNIST.");
  flags.add("--data", &folder, "The folder of the IDX files");
  flags.add("--epochs", &epochs, "Passes over the training set");
  flags.add("--batch-size", &batch_size, "Images in a step");
  flags.add("--lr", &lr, "The peak learning rate");
  flags.add("--seed", &seed, "The seed of the weights and of the shuffling");
  example::Resume resume(flags, "fashion_cnn.pt");
  flags.parse(argc, argv);

  xg::manual_seed(seed);
  xg::train::DataLoader loader(example::read_fashion(folder, "train"), {.batch_size = batch_size, .shuffle = true});
  const auto test_set = example::read_fashion(folder, "t10k");

  const auto stage = [](std::int64_t in, std::int64_t out) {
    return nn::Sequential{nn::Conv2d(in, out, 3, {.padding = 1, .bias = false}), nn::BatchNorm2d(out), nn::ReLU(),
                          nn::MaxPool2d(2)};
  };
  nn::Sequential model{stage(1, 16), stage(16, 32), nn::Flatten(), nn::Linear(32 * 7 * 7, 10)};
  std::cout << model << std::endl;

  const std::int64_t steps = epochs * loader.size();
  xg::optim::AdamW opt(model.parameters(), {.lr = lr});
  xg::schedule::Scheduler scheduler(
      opt, xg::schedule::WarmupCosine{.max_lr = lr, .warmup_iters = steps / 20, .cycle_iters = steps});
  resume.start({{"model", model}, {"optimizer", opt}, {"scheduler", scheduler}, {"loader", loader}});

  while (loader.epoch() < epochs) {
    xg::train::ProgressBar bar(loader.size(),
                               {.desc = "epoch " + std::to_string(loader.epoch() + 1), .initial = loader.position()});
    for (const auto& [images, labels] : loader) {
      opt.zero_grad();
      const xg::Tensor loss = nn::cross_entropy(model(images), labels);
      loss.backward();
      opt.step();
      scheduler.step();
      bar.update({{"loss", loss.item<double>()}});
      if (resume.interrupted()) {
        bar.close();
        return resume.save_and_stop();
      }
    }
  }
  std::printf("test accuracy %.2f%%\n", accuracy(model, test_set));
} catch (const std::exception& error) {
  return example::report(error);
}
