// The training runs of table_time_to_loss.py. Each line of the standard input asks for one:
//
//   PROBLEM OPTIMIZER STEPS SEED [OPTION VALUE]...
//
// It is answered with the CPU seconds that the steps took on one thread, and the loss on held-out data after them.

#include <ctime>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <xgrad/xgrad.hpp>

#include "../examples/support/fashion.cpp"  // NOLINT(bugprone-suspicious-include)

namespace {

namespace xg = xgrad;
namespace nn = xg::nn;
namespace optim = xg::optim;
using xg::Tensor;

struct Problem {
  Tensor inputs, targets, held_out_inputs, held_out_targets;
  std::int64_t batch_size;
  std::function<nn::Sequential()> make_model;
  std::function<Tensor(const Tensor& output, const Tensor& target)> loss;
  /// Whether the first layer suits Muon. An embedding or a layer of few inputs does not, and nor does any last layer.
  bool first_layer_is_hidden = false;
};

Tensor cross_entropy(const Tensor& logits, const Tensor& classes) {
  return nn::cross_entropy(logits.flatten(0, -2), classes.flatten());
}

/// A smooth function on [-1, 1]⁴, without noise.
Problem regression() {
  const Tensor x = 2 * xg::rand({65536 + 4096, 4}) - 1;
  const std::vector<Tensor> c = x.split(1, 1);
  const Tensor y = (2 * c[0] + c[1]).sin() * c[2].cos() + c[1] * c[3] + (-c[2].square() - c[3].square()).exp();
  const auto model = [] {
    return nn::Sequential{nn::Linear(4, 64),  nn::SiLU(), nn::Linear(64, 64), nn::SiLU(),
                          nn::Linear(64, 64), nn::SiLU(), nn::Linear(64, 1)};
  };
  const auto loss = [](const Tensor& output, const Tensor& target) { return nn::mse_loss(output, target); };
  const std::vector<Tensor> xs = x.split(65536);
  const std::vector<Tensor> ys = y.split(65536);
  return {xs[0], ys[0], xs[1], ys[1], 512, model, loss};
}

Problem fashion() {
  const auto [images, labels] = example::read_fashion(example::fashion_folder, "train").tensors();
  const auto [test_images, test_labels] = example::read_fashion(example::fashion_folder, "t10k").tensors();
  const auto model = [] {
    return nn::Sequential{nn::Linear(784, 128), nn::ReLU(), nn::Linear(128, 64), nn::ReLU(), nn::Linear(64, 10)};
  };
  return {images.flatten(1), labels, test_images.flatten(1), test_labels, 128, model, cross_entropy, true};
}

constexpr std::int64_t vocabulary = 128;
constexpr std::int64_t context = 32;
constexpr std::int64_t width = 64;

struct Embeddings : nn::Layer {
  nn::Embedding& token = register_module("token", nn::Embedding(vocabulary, width));
  nn::Embedding& position = register_module("position", nn::Embedding(context, width));
  Tensor forward(const Tensor& x) override { return 0.05 * (token(x) + position.weight); }
};

struct Block : nn::Layer {
  nn::TransformerEncoderLayer& layer = register_module(
      "layer", nn::TransformerEncoderLayer(
                   width, 4, {.dim_feedforward = 4 * width, .dropout = 0, .batch_first = true, .norm_first = true}));
  Tensor forward(const Tensor& x) override { return layer(x, {.is_causal = true}); }
};

/// The text of examples/char_gpt.cpp, and a smaller model of its kind.
Problem gpt() {
  std::ifstream file("/usr/share/games/fortunes/cookie", std::ios::binary);
  if (!file) throw xg::Error("the GPT's text is missing: install the package `fortunes`");
  const std::vector<std::uint8_t> bytes(std::istreambuf_iterator<char>(file), {});
  const Tensor text = xg::from_vector(bytes).to(xg::int64).clamp(0, vocabulary - 1);
  const std::vector<Tensor> parts = text.split({text.numel() - 8192, 8192});
  const Tensor windows = parts[0].unfold(0, context + 1, 1);
  const Tensor held_out = parts[1].unfold(0, context + 1, context);
  const auto model = [] {
    return nn::Sequential{Embeddings(), Block(), Block(), nn::LayerNorm(width), nn::Linear(width, vocabulary)};
  };
  const auto before = [](const Tensor& x) { return x.narrow(1, 0, context).contiguous(); };
  const auto after = [](const Tensor& x) { return x.narrow(1, 1, context).contiguous(); };
  return {before(windows), after(windows), before(held_out), after(held_out), 16, model, cross_entropy};
}

std::unique_ptr<optim::Optimizer> make_optimizer(const Problem& problem, nn::Sequential& model, const std::string& name,
                                                 optim::Settings settings) {
  if (optim::default_options(name).has("weight_decay")) settings.push_back({"weight_decay", 0});
  if (name != "Muon") return optim::make(name, model.parameters(), settings);
  std::vector<Tensor> hidden;
  std::vector<Tensor> outer;
  const auto layers = model.named_children();
  for (std::size_t i = 0; i < layers.size(); ++i) {
    const bool is_hidden = i == 0 ? problem.first_layer_is_hidden : i + 1 < layers.size();
    for (const Tensor& param : layers[i].second.parameters()) (is_hidden ? hidden : outer).push_back(param);
  }
  settings.push_back({"adjust_lr_fn", "match_rms_adamw"});
  return optim::make(name, {{hidden}, {outer, {{"use_muon", false}}}}, settings);
}

void run(const Problem& problem, std::istream& words) {
  std::string name;
  std::int64_t steps = 0;
  std::uint64_t seed = 0;
  words >> name >> steps >> seed;
  optim::Settings settings;
  std::string option;
  for (double value = 0; words >> option >> value;) settings.push_back({option, value});

  xg::manual_seed(seed);
  nn::Sequential model = problem.make_model();
  const auto opt = make_optimizer(problem, model, name, settings);
  xg::schedule::Scheduler scheduler(
      *opt,
      xg::schedule::WarmupCosine{.max_lr = opt->defaults().lr(), .warmup_iters = steps / 20, .cycle_iters = steps});
  const std::clock_t start = std::clock();
  for (std::int64_t step = 0; step < steps; ++step) {
    const Tensor batch = xg::randint(problem.inputs.size(0), {problem.batch_size});
    opt->zero_grad();
    const Tensor loss = problem.loss(model(problem.inputs[batch]), problem.targets[batch]);
    if (!std::isfinite(loss.item<double>())) break;
    loss.backward();
    opt->step();
    scheduler.step();
  }
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  const xg::NoGradGuard no_grad;
  const Tensor loss = problem.loss(model(problem.held_out_inputs), problem.held_out_targets);
  std::cout << seconds << ' ' << loss.item<double>() << std::endl;
}

}  // namespace

int main() try {
  xg::set_num_threads(1);
  const std::map<std::string, Problem (*)()> makers = {{"regression", regression}, {"fashion", fashion}, {"gpt", gpt}};
  std::map<std::string, Problem> problems;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream words(line);
    std::string name;
    words >> name;
    if (!makers.contains(name)) throw xg::Error("there is no problem '" + name + "'");
    xg::manual_seed(0);
    if (!problems.contains(name)) problems.emplace(name, makers.at(name)());
    run(problems.at(name), words);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
