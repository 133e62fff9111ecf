// Trains a small network on Fashion-MNIST, with Lookahead over AdamW and a warm-up cosine schedule.

#include <cstdio>
#include <xgrad/xgrad.hpp>

#include "support/fashion.hpp"
#include "support/resume.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;
namespace optim = xg::optim;
namespace schedule = xg::schedule;
namespace train = xg::train;

int main(int argc, char** argv) try {
  std::string folder = example::fashion_folder;
  std::int64_t epochs = 10;
  std::int64_t batch_size = 128;
  double lr = 3e-3;
  std::int64_t seed = 0;
  example::Flags flags("Trains a 784-256-128-10 network on Fashion-MNIST.");
  flags.add("--data", &folder, "The folder with the four IDX files");
  flags.add("--epochs", &epochs, "Passes over the training images");
  flags.add("--batch-size", &batch_size, "Images in a step");
  flags.add("--lr", &lr, "The peak learning rate");
  flags.add("--seed", &seed, "Seeds the weights and the order of the images");
  example::Resume resume(flags, "fashion_mnist.pt");
  flags.parse(argc, argv);

  xg::manual_seed(seed);
  train::DataLoader loader(example::read_fashion(folder, "train"), {.batch_size = batch_size, .shuffle = true});
  const auto [test_images, test_labels] = example::read_fashion(folder, "t10k").tensors();

  nn::Sequential model{nn::Flatten(),        nn::Linear(784, 256), nn::ReLU(),
                       nn::Linear(256, 128), nn::ReLU(),           nn::Linear(128, 10)};
  optim::Lookahead opt(optim::AdamW(model.parameters(), {.lr = lr}));
  const std::int64_t steps = epochs * loader.size();
  schedule::Scheduler scheduler(
      opt, schedule::WarmupCosine{
               .max_lr = lr, .warmup_iters = std::min<std::int64_t>(200, steps / 4), .cycle_iters = steps});
  resume.start({{"model", model}, {"optimizer", opt}, {"scheduler", scheduler}, {"loader", loader}});

  while (loader.epoch() < epochs) {
    train::ProgressBar bar(loader.size(),
                           {.desc = "epoch " + std::to_string(loader.epoch() + 1), .initial = loader.position()});
    for (const auto& [images, labels] : loader) {
      opt.zero_grad();
      const xg::Tensor loss = nn::cross_entropy(model(images), labels);
      loss.backward();
      opt.step();
      scheduler.step();
      bar.update({{"loss", loss.item<double>()}});
      if (resume.interrupted()) return resume.save_and_stop();
    }
  }

  const optim::EvalWeightsGuard slow_weights(opt);
  const xg::NoGradGuard no_grad;
  const xg::Tensor correct = model(test_images).argmax(1) == test_labels;
  std::printf("test accuracy %.2f%%\n", 100 * correct.to(xg::float64).mean().item<double>());
} catch (const std::exception& error) {
  return example::report(error);
}
