// Gives torchvision's ResNet-18 a new head, and trains that with the rest frozen:
//
//   resnet_transfer resnet18-f37072fd.pth data.npz tuned.pth
//
// In Python, torchvision.models.resnet18(num_classes=N).load_state_dict(torch.load("tuned.pth")) takes the result.

#include <cstdio>

#include "resnet.hpp"
#include "support/flags.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;

int main(int argc, char** argv) try {
  std::string weights_path, data_path, output_path, logits_path;
  std::int64_t epochs = 5, batch_size = 32, seed = 0;
  double lr = 1e-3;
  example::Flags flags("Trains a new head on torchvision's ResNet-18.");
  flags.require("WEIGHTS", &weights_path, "The state dict of torchvision's resnet18, in any of PyTorch's formats");
  flags.require("DATA", &data_path, "The arrays images, normalised and [n, 3, height, width], and labels, from 0");
  flags.require("OUTPUT", &output_path, "The state dict to write");
  flags.add("--epochs", &epochs, "Passes over the data");
  flags.add("--batch-size", &batch_size, "Images in a step");
  flags.add("--lr", &lr, "The learning rate");
  flags.add("--logits", &logits_path, "A file for the old head's logits of the first image, to compare with Python's");
  flags.add("--seed", &seed, "The seed of the new head and of the shuffling");
  flags.parse(argc, argv);

  const xg::State data = xg::io::load(data_path);
  const xg::Tensor images = data["images"].tensor().to(xg::float32);
  const xg::Tensor labels = data["labels"].tensor().to(xg::int64);

  auto model = nn::skip_init<resnet::ResNet18>();
  model.load_state_dict(xg::io::load(weights_path));
  model.requires_grad_(false);
  model.eval();
  if (!logits_path.empty()) xg::io::save(logits_path, model(images.narrow(0, 0, 1)));

  xg::manual_seed(seed);
  model.set_submodule("fc", nn::Linear(model.fc.in_features, labels.max().item<std::int64_t>() + 1));
  model.train();
  xg::optim::AdamW opt(model.fc.parameters(), {.lr = lr});
  xg::train::DataLoader loader(xg::train::TensorDataset(images, labels), {.batch_size = batch_size, .shuffle = true});
  for (std::int64_t epoch = 1; epoch <= epochs; ++epoch) {
    double total = 0;
    for (const auto& [x, y] : loader) {
      opt.zero_grad();
      const xg::Tensor loss = nn::cross_entropy(model(x), y);
      loss.backward();
      opt.step();
      total += loss.item<double>() * static_cast<double>(y.numel());
    }
    std::printf("epoch %lld: loss %.7f\n", static_cast<long long>(epoch), total / static_cast<double>(labels.numel()));
  }
  xg::io::save(output_path, model.state_dict());
} catch (const std::exception& error) {
  return example::report(error);
}
