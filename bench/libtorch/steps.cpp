// LibTorch's side of the workloads in ../steps.cpp.

#include <torch/torch.h>

#include "../serve.hpp"

namespace nn = torch::nn;

namespace {

using bench::Sizes;

nn::Sequential make_mlp(const Sizes& sizes) {
  nn::Sequential model;
  for (std::size_t i = 2; i < sizes.size(); ++i) {
    if (i > 2) model->push_back(nn::ReLU());
    model->push_back(nn::Linear(sizes[i - 1], sizes[i]));
  }
  return model;
}

nn::Sequential make_cnn() {
  nn::Sequential model;
  for (const auto& [from, to] : {std::pair{1, 16}, std::pair{16, 32}}) {
    model->push_back(nn::Conv2d(nn::Conv2dOptions(from, to, 3).padding(1)));
    model->push_back(nn::ReLU());
    model->push_back(nn::MaxPool2d(2));
  }
  model->push_back(nn::Flatten());
  model->push_back(nn::Linear(32 * 7 * 7, 10));
  return model;
}

constexpr std::int64_t vocabulary = 256;
constexpr std::int64_t length = 64;
constexpr std::int64_t width = 128;
constexpr std::int64_t heads = 4;

struct Block : nn::Module {
  nn::LayerNorm norm1 = register_module("norm1", nn::LayerNorm(nn::LayerNormOptions({width})));
  nn::Linear qkv = register_module("qkv", nn::Linear(width, 3 * width));
  nn::Linear proj = register_module("proj", nn::Linear(width, width));
  nn::LayerNorm norm2 = register_module("norm2", nn::LayerNorm(nn::LayerNormOptions({width})));
  nn::Linear up = register_module("up", nn::Linear(width, 4 * width));
  nn::Linear down = register_module("down", nn::Linear(4 * width, width));

  torch::Tensor forward(const torch::Tensor& x) {
    const auto parts = qkv(norm1(x)).view({-1, length, 3, heads, width / heads}).permute({2, 0, 3, 1, 4}).unbind(0);
    const auto mixed = torch::scaled_dot_product_attention(parts[0], parts[1], parts[2], {}, 0, /*is_causal=*/true);
    const auto y = x + proj(mixed.transpose(1, 2).reshape({-1, length, width}));
    return y + down(torch::gelu(up(norm2(y))));
  }
};

nn::Sequential make_blocks() {
  nn::Sequential blocks;
  for (int i = 0; i < 4; ++i) blocks->push_back(std::make_shared<Block>());
  return blocks;
}

struct Gpt : nn::Module {
  nn::Embedding tokens = register_module("tokens", nn::Embedding(vocabulary, width));
  nn::Embedding positions = register_module("positions", nn::Embedding(length, width));
  nn::Sequential blocks = register_module("blocks", make_blocks());
  nn::LayerNorm norm = register_module("norm", nn::LayerNorm(nn::LayerNormOptions({width})));
  nn::Linear head = register_module("head", nn::Linear(width, vocabulary));

  torch::Tensor forward(const torch::Tensor& x) {
    return head(norm(blocks->forward(tokens(x) + positions(torch::arange(length))))).view({-1, vocabulary});
  }
};

struct Recurrent : nn::Module {
  nn::LSTM lstm = register_module("lstm", nn::LSTM(nn::LSTMOptions(64, 128).batch_first(true)));
  nn::Linear head = register_module("head", nn::Linear(128, 10));

  torch::Tensor forward(const torch::Tensor& x) { return head(std::get<0>(lstm(x)).select(1, -1)); }
};

class Training : public bench::Workload {
 public:
  double loss() override { return loss_.item<double>(); }

 protected:
  torch::Tensor loss_;
};

class Fixture : public Training {
 public:
  void step() override {
    optimizer_.zero_grad();
    const torch::Tensor x = torch::rand({3});
    const torch::Tensor y = torch::stack({x[0] + x[1], -x[2]});
    loss_ = (y - model_(x)).pow(2).sum();
    loss_.backward();
    optimizer_.step();
  }

 private:
  nn::Linear model_{nn::LinearOptions(3, 2).bias(false)};
  torch::optim::AdamW optimizer_{model_->parameters()};
};

template <class Model>
class Classify : public Training {
 public:
  Classify(Model model, torch::Tensor input, torch::Tensor labels)
      : model_(std::move(model)), input_(std::move(input)), labels_(std::move(labels)) {}

  void step() override {
    optimizer_.zero_grad();
    loss_ = nn::functional::cross_entropy(model_->forward(input_), labels_);
    loss_.backward();
    optimizer_.step();
  }

 private:
  Model model_;
  torch::Tensor input_;
  torch::Tensor labels_;
  torch::optim::AdamW optimizer_{model_->parameters()};
};

template <class Model>
std::unique_ptr<bench::Workload> classify(Model model, const torch::Tensor& input, const torch::Tensor& labels) {
  return std::make_unique<Classify<Model>>(std::move(model), input, labels);
}

class Infer : public bench::Workload {
 public:
  explicit Infer(const Sizes& sizes) : input_(torch::randn({sizes.at(0), sizes.at(1)})), model_(make_mlp(sizes)) {}
  void step() override {
    const c10::InferenceMode no_grad;
    output_ = model_->forward(input_);
  }
  double loss() override { return output_.abs().sum().item<double>(); }

 private:
  torch::Tensor input_;
  nn::Sequential model_;
  torch::Tensor output_;
};

class Update : public bench::Workload {
 public:
  Update(std::int64_t count, std::int64_t size) : parameters_(make_parameters(count, size)) {}
  void step() override { optimizer_.step(); }
  double loss() override { return (parameters_.back() * parameters_.back().grad()).mean().item<double>(); }

 private:
  static std::vector<torch::Tensor> make_parameters(std::int64_t count, std::int64_t size) {
    std::vector<torch::Tensor> parameters(count);
    for (torch::Tensor& parameter : parameters) {
      parameter = torch::zeros({size}, torch::requires_grad());
      parameter.mutable_grad() = torch::rand({size});
    }
    return parameters;
  }

  std::vector<torch::Tensor> parameters_;
  torch::optim::AdamW optimizer_{parameters_};
};

std::unique_ptr<bench::Workload> load(const std::string& kind, const Sizes& sizes) {
  torch::manual_seed(0);
  if (kind == "fixture") return std::make_unique<Fixture>();
  if (kind == "infer") return std::make_unique<Infer>(sizes);
  if (kind == "adamw") return std::make_unique<Update>(sizes.at(0), sizes.at(1));

  const std::int64_t batch = sizes.at(0);
  if (kind == "mlp") {
    const torch::Tensor input = torch::randn({batch, sizes.at(1)});
    const torch::Tensor labels = torch::randint(sizes.back(), {batch});
    return classify(make_mlp(sizes), input, labels);
  }
  if (kind == "cnn") {
    const torch::Tensor input = torch::randn({batch, 1, 28, 28});
    const torch::Tensor labels = torch::randint(10, {batch});
    return classify(make_cnn(), input, labels);
  }
  if (kind == "gpt") {
    const torch::Tensor input = torch::randint(vocabulary, {batch, length});
    const torch::Tensor labels = torch::randint(vocabulary, {batch * length});
    return classify(std::make_shared<Gpt>(), input, labels);
  }
  if (kind == "lstm") {
    const torch::Tensor input = torch::randn({batch, 32, 64});
    const torch::Tensor labels = torch::randint(10, {batch});
    return classify(std::make_shared<Recurrent>(), input, labels);
  }
  throw std::invalid_argument("unknown kind of workload: " + kind);
}

}  // namespace

int main(int argc, char** argv) {
  const auto info = [] { return "LibTorch " TORCH_VERSION ", " + at::get_cpu_capability(); };
  return bench::serve({.info = info, .set_threads = torch::set_num_threads, .load = load}, argc, argv);
}
