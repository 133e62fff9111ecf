// Fine-tunes a PyTorch checkpoint, optimizer state and all, and hands it back. from_pytorch.py is the other half:
//
//   python examples/from_pytorch.py start model.pt data.npz
//   from_pytorch model.pt data.npz tuned.pt
//   python examples/from_pytorch.py finish tuned.pt data.npz

#include <cstdio>
#include <xgrad/xgrad.hpp>

#include "support/flags.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;

namespace {

/// The Python class, member for member: the names become the keys of the state dict.
struct Net : nn::Layer {
  nn::Linear& hidden = register_module("hidden", nn::Linear(4, 32));
  nn::LayerNorm& norm = register_module("norm", nn::LayerNorm({32}));
  nn::Linear& out = register_module("out", nn::Linear(32, 1));

  xg::Tensor forward(const xg::Tensor& x) override { return out(xg::tanh(norm(hidden(x)))); }
};

}  // namespace

int main(int argc, char** argv) try {
  std::string checkpoint_path, data_path, output_path;
  std::int64_t steps = 200;
  example::Flags flags("Fine-tunes a checkpoint that `python examples/from_pytorch.py start` has made.");
  flags.require("CHECKPOINT", &checkpoint_path, "A dict of model, optimizer and step, from torch.save");
  flags.require("DATA", &data_path, "The arrays x and y, from numpy.savez");
  flags.require("OUTPUT", &output_path, "The checkpoint to write");
  flags.add("--steps", &steps, "Steps to take");
  flags.parse(argc, argv);

  xg::State checkpoint = xg::io::load(checkpoint_path);
  const xg::State data = xg::io::load(data_path);
  const xg::Tensor x = data["x"].tensor().to(xg::float32);
  const xg::Tensor y = data["y"].tensor().to(xg::float32);

  Net model;
  xg::optim::AdamW opt(model.parameters());
  model.load_state_dict(checkpoint["model"]);
  opt.load_state_dict(checkpoint["optimizer"]);  // with its learning rate and other options

  std::printf("loss before %.6f\n", nn::mse_loss(model(x), y).item<double>());
  for (std::int64_t step = 0; step < steps; ++step) {
    opt.zero_grad();
    nn::mse_loss(model(x), y).backward();
    opt.step();
  }
  std::printf("loss after %.6f\n", nn::mse_loss(model(x), y).item<double>());

  // Whatever else the checkpoint holds goes back as it came.
  checkpoint["model"] = model.state_dict();
  checkpoint["optimizer"] = opt.state_dict();
  checkpoint["step"] = checkpoint["step"].integer() + steps;
  xg::io::save(output_path, checkpoint);
} catch (const std::exception& error) {
  return example::report(error);
}
