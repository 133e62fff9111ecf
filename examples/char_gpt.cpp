// A small GPT that learns a text byte by byte, and then writes some of its own.

#include <cstdio>
#include <fstream>
#include <iostream>
#include <sstream>
#include <xgrad/xgrad.hpp>

#include "support/resume.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;
using xg::Tensor;

namespace {

constexpr std::int64_t vocabulary = 256;
constexpr std::int64_t context = 64;
constexpr std::int64_t width = 128;
constexpr std::int64_t heads = 4;
constexpr std::int64_t depth = 4;

struct Block : nn::Layer {
  nn::LayerNorm& norm1 = register_module("norm1", nn::LayerNorm(width));
  nn::Linear& qkv = register_module("qkv", nn::Linear(width, 3 * width));
  nn::Linear& proj = register_module("proj", nn::Linear(width, width));
  nn::LayerNorm& norm2 = register_module("norm2", nn::LayerNorm(width));
  nn::Sequential& mlp =
      register_module("mlp", nn::Sequential{nn::Linear(width, 4 * width), nn::GELU(), nn::Linear(4 * width, width)});

  Tensor forward(const Tensor& x) override {
    // Queries, keys and values, each [batch, heads, time, width / heads].
    const auto parts = qkv(norm1(x)).unflatten(-1, {3, heads, -1}).permute({2, 0, 3, 1, 4}).unbind();
    const Tensor mixed = nn::scaled_dot_product_attention(parts[0], parts[1], parts[2], {.is_causal = true});
    const Tensor y = x + proj(mixed.transpose(1, 2).flatten(2));
    return y + mlp(norm2(y));
  }
};

struct Gpt : nn::Layer {
  nn::Embedding& token = register_module("token", nn::Embedding(vocabulary, width));
  nn::Embedding& position = register_module("position", nn::Embedding(context, width));
  nn::ModuleList<Block>& blocks = register_module("blocks", nn::ModuleList<Block>());
  nn::LayerNorm& norm = register_module("norm", nn::LayerNorm(width));
  nn::Linear& head = register_module("head", nn::Linear(width, vocabulary, {.bias = false}));

  Gpt() {
    while (blocks.size() < depth) blocks.push_back(Block());
    nn::init::normal_(token.weight, 0, 0.05);
    nn::init::normal_(position.weight, 0, 0.05);
    head.weight = token.weight;
  }

  /// From bytes [batch, time] to the logits of each next byte, in float32 whatever the weights are.
  Tensor forward(const Tensor& bytes) override {
    Tensor x = token(bytes) + position(xg::arange(bytes.size(1)));
    for (Block& block : blocks) x = block(x);
    return head(norm(x)).to(xg::float32);
  }
};

Tensor bytes_of(const std::string& text) {
  return xg::from_vector(std::vector<std::uint8_t>(text.begin(), text.end())).to(xg::int64);
}

Tensor read_bytes(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw xg::Error("cannot open " + path + "; name a text file, or install the package `fortunes`");
  std::ostringstream text;
  text << file.rdbuf();
  if (text.str().size() < 20 * context)
    throw xg::Error(path + " must hold at least " + std::to_string(20 * context) + " bytes");
  return bytes_of(text.str());
}

/// The mean loss in nats of predicting each byte of the windows [batch, context + 1] from those before it.
Tensor next_byte_loss(Gpt& model, const Tensor& windows) {
  return nn::cross_entropy(model(windows.narrow(1, 0, context)).flatten(0, 1), windows.narrow(1, 1, context).flatten());
}

double mean_loss(Gpt& model, const Tensor& text) {
  const xg::NoGradGuard no_grad;
  const Tensor windows = text.unfold(0, context + 1, context);
  double total = 0;
  for (const Tensor& batch : windows.split(32)) total += next_byte_loss(model, batch).item<double>() * batch.size(0);
  return total / windows.size(0);
}

/// The entropy of a byte given the one before it: no table of pairs has a lower loss on this text.
double bigram_entropy(const Tensor& text) {
  const Tensor pairs = text.unfold(0, 2, 1);
  const Tensor codes = pairs.select(1, 0) * vocabulary + pairs.select(1, 1);
  const Tensor counts = xg::zeros({vocabulary * vocabulary})
                            .index_add(0, codes, xg::ones({codes.numel()}))
                            .view({vocabulary, vocabulary});
  return -counts.xlogy(counts / counts.sum(1, /*keepdim=*/true).clamp(1)).sum().item<double>() / codes.numel();
}

std::string continued(Gpt& model, std::string text, std::int64_t count, double temperature) {
  const xg::NoGradGuard no_grad;
  for (std::int64_t i = 0; i < count; ++i) {
    const Tensor recent = bytes_of(text.substr(text.size() - std::min<std::size_t>(text.size(), context)));
    const Tensor logits = model(recent.unsqueeze(0))[0][-1];
    text += static_cast<char>(xg::multinomial((logits / temperature).softmax(0), 1).item<int>());
  }
  return text;
}

}  // namespace

int main(int argc, char** argv) try {
  std::string path = "/usr/share/games/fortunes/cookie";
  std::int64_t steps = 1500;
  double lr = 2e-3;
  bool bfloat16 = false;
  std::string prompt = "The ";
  std::int64_t length = 400;
  std::int64_t seed = 0;
  example::Flags flags("Trains a small transformer on a text file, and samples from it.");
  flags.add("FILE", &path, "The text");
  flags.add("--steps", &steps, "Training steps");
  flags.add("--lr", &lr, "The peak learning rate");
  flags.add("--bfloat16", &bfloat16, "Keep the weights in bfloat16, and train them with AdamWeightDecayX");
  flags.add("--prompt", &prompt, "The start of the sample");
  flags.add("--length", &length, "Bytes to sample");
  flags.add("--seed", &seed, "The seed of the weights, the batches and the sample");
  example::Resume resume(flags, "char_gpt.pt");
  flags.parse(argc, argv);

  xg::manual_seed(seed);
  const Tensor text = read_bytes(path);
  const std::vector<Tensor> parts = text.split({text.numel() - text.numel() / 10, text.numel() / 10});
  const Tensor& held_out = parts[1];
  xg::train::DataLoader loader(xg::train::TensorDataset(parts[0].unfold(0, context + 1, 1)),
                               {.batch_size = 16, .shuffle = true});

  Gpt model;
  if (bfloat16) model.to(xg::bfloat16);
  std::cout << model << std::endl;
  const auto opt =
      xg::optim::make(bfloat16 ? "AdamWeightDecayX" : "AdamW", model.parameters(), {{"lr", lr}, {"weight_decay", 0.1}});
  xg::schedule::Scheduler scheduler(
      *opt,
      xg::schedule::WarmupCosine{.max_lr = lr, .min_lr = lr / 10, .warmup_iters = steps / 20, .cycle_iters = steps});
  resume.start({{"model", model}, {"optimizer", *opt}, {"scheduler", scheduler}, {"loader", loader}});

  xg::train::ProgressBar bar(steps, {.desc = "training", .initial = scheduler.last_epoch()});
  while (scheduler.last_epoch() < steps && !resume.interrupted()) {
    opt->zero_grad();
    const Tensor loss = next_byte_loss(model, loader.next()[0]);
    loss.backward();
    xg::optim::clip_grad_norm_(model.parameters(), 1.0);
    opt->step();
    scheduler.step();
    bar.update({{"loss", loss.item<double>()}});
  }
  bar.close();
  if (resume.interrupted()) return resume.save_and_stop();

  model.eval();
  std::cout << '\n' << continued(model, prompt.empty() ? "\n" : prompt, length, /*temperature=*/0.8) << "\n\n";
  std::printf("held-out loss %.3f nats a byte; bigram entropy %.3f\n", mean_loss(model, held_out),
              bigram_entropy(held_out));
} catch (const std::exception& error) {
  return example::report(error);
}
