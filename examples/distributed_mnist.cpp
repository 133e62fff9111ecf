// Trains on Fashion-MNIST, alone or on several processes: mpirun -n 2 distributed_mnist
// The lines that differ from a single-process program are marked (1) to (4).

#include <filesystem>
#include <iomanip>
#include <iostream>
#include <xgrad/distributed.hpp>
#include <xgrad/xgrad.hpp>

#include "support/fashion.hpp"
#include "support/flags.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;
namespace train = xg::train;

int main(int argc, char** argv) try {
  std::string data = example::fashion_folder;
  std::string path;
  int epochs = 5;
  int batch_size = 240;
  example::Flags flags("Trains on Fashion-MNIST, alone or under mpirun.");
  flags.add("--data", &data, "The folder of the data set");
  flags.add("--epochs", &epochs, "Passes over the data");
  flags.add("--batch-size", &batch_size, "Samples in a step, on all ranks together");
  flags.add("--checkpoint", &path, "Saves here after each epoch, and goes on from here if the file exists");
  flags.parse(argc, argv);

  const xg::distributed::World world;  // (1)
  xg::manual_seed(0);
  nn::Sequential model{nn::Flatten(),        nn::Linear(784, 256), nn::ReLU(),
                       nn::Linear(256, 256), nn::ReLU(),           nn::Linear(256, 10)};
  const xg::distributed::DataParallel parallel(model, world);  // (2)
  train::DataLoader loader(example::read_fashion(data, "train"),
                           {.batch_size = batch_size / world.size(), .shuffle = true, .place = world.place()});  // (3)
  xg::distributed::Sharded opt(xg::optim::AdamW(model.parameters()), world);  // (4), which only saves memory

  const train::Checkpoint checkpoint{{"model", model}, {"optimizer", opt}, {"loader", loader}};
  if (std::filesystem::exists(path)) checkpoint.load(path);

  while (loader.epoch() < epochs) {
    train::ProgressBar bar(loader.size(), {.desc = "epoch " + std::to_string(loader.epoch() + 1)});
    for (const auto& [images, labels] : loader) {
      opt.zero_grad();
      const xg::Tensor loss = nn::cross_entropy(model(images), labels);
      loss.backward();
      opt.step();
      bar.update({{"loss", world.all_reduce(loss.item<double>(), xg::distributed::ReduceOp::avg)}});
    }
    if (!path.empty()) checkpoint.save(path);
  }

  if (train::is_main_process()) {
    const xg::NoGradGuard no_grad;
    const auto test = example::read_fashion(data, "t10k");
    double correct = 0;
    for (const auto& [images, labels] : train::DataLoader(test, {.batch_size = 1000})) {
      correct += (model(images).argmax(1) == labels).sum().item<double>();
    }
    std::cout << "test accuracy " << std::fixed << std::setprecision(2) << 100 * correct / test.size() << "%\n";
  }
} catch (const std::exception& error) {
  return example::report(error);
}
