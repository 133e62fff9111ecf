// xgrad's side of the workloads. steps.py and libtorch/steps.cpp are the same in PyTorch and LibTorch.

#include <array>
#include <thread>
#include <xgrad/xgrad.hpp>

#include "gpt.hpp"
#include "xgrad_side.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;
namespace optim = xg::optim;

namespace {

using bench::Sizes;

/// `sizes` holds the batch, then the widths.
nn::Sequential make_mlp(const Sizes& sizes) {
  nn::Sequential model;
  for (std::size_t i = 2; i < sizes.size(); ++i) {
    if (i > 2) model.push_back(nn::ReLU());
    model.push_back(nn::Linear(sizes[i - 1], sizes[i]));
  }
  return model;
}

nn::Sequential make_cnn() {
  return nn::Sequential{nn::Conv2d(1, 16, 3, {.padding = 1}),
                        nn::ReLU(),
                        nn::MaxPool2d(2),
                        nn::Conv2d(16, 32, 3, {.padding = 1}),
                        nn::ReLU(),
                        nn::MaxPool2d(2),
                        nn::Flatten(),
                        nn::Linear(32 * 7 * 7, 10)};
}

struct Recurrent : nn::Layer {
  nn::LSTM& lstm = register_module("lstm", nn::LSTM(64, 128, {.batch_first = true}));
  nn::Linear& head = register_module("head", nn::Linear(128, 10));

  xg::Tensor forward(const xg::Tensor& x) override { return head(lstm(x).output.select(1, -1)); }
};

class Training : public bench::Workload {
 public:
  double loss() override { return loss_.item<double>(); }

 protected:
  xg::Tensor loss_;
};

class Fixture : public Training {
 public:
  void step() override {
    optimizer_.zero_grad();
    const xg::Tensor x = xg::rand({3});
    const xg::Tensor y = xg::stack({x[0] + x[1], -x[2]});
    loss_ = (y - model_(x)).pow(2).sum();
    loss_.backward();
    optimizer_.step();
  }

 private:
  nn::Linear model_{3, 2, {.bias = false}};
  optim::AdamW optimizer_{model_.parameters()};
};

/// Classifies a fixed batch, or with `varying` a part of it whose size changes at every step.
template <class Model>
class Classify : public Training {
 public:
  Classify(Model model, xg::Tensor input, xg::Tensor labels, bool varying)
      : model_(std::move(model)), input_(std::move(input)), labels_(std::move(labels)), varying_(varying) {}

  void step() override {
    optimizer_.zero_grad();
    if (varying_) {
      const auto rows = xg::randint(1, input_.size(0) + 1, {1}).template item<std::int64_t>();
      loss_ = nn::cross_entropy(model_(input_.narrow(0, 0, rows)), labels_.narrow(0, 0, rows));
    } else {
      loss_ = nn::cross_entropy(model_(input_), labels_);
    }
    loss_.backward();
    optimizer_.step();
  }

 private:
  Model model_;
  xg::Tensor input_;
  xg::Tensor labels_;
  bool varying_;
  optim::AdamW optimizer_{model_.parameters()};
};

template <class Model>
std::unique_ptr<bench::Workload> classify(Model model, const xg::Tensor& input, const xg::Tensor& labels,
                                          bool varying = false) {
  return std::make_unique<Classify<Model>>(std::move(model), input, labels, varying);
}

class Infer : public bench::Workload {
 public:
  explicit Infer(const Sizes& sizes) : input_(xg::randn({sizes.at(0), sizes.at(1)})), model_(make_mlp(sizes)) {}
  void step() override {
    const xg::NoGradGuard no_grad;
    output_ = model_(input_);
  }
  double loss() override { return output_.abs().sum().item<double>(); }

 private:
  xg::Tensor input_;
  nn::Sequential model_;
  xg::Tensor output_;
};

class Update : public bench::Workload {
 public:
  Update(std::int64_t count, std::int64_t size) : parameters_(make_parameters(count, size)) {}
  void step() override { optimizer_.step(); }
  double loss() override { return (parameters_.back() * parameters_.back().grad()).mean().item<double>(); }

 private:
  static std::vector<xg::Tensor> make_parameters(std::int64_t count, std::int64_t size) {
    std::vector<xg::Tensor> parameters(count);
    for (xg::Tensor& parameter : parameters) {
      parameter = xg::zeros({size}, {.requires_grad = true});
      parameter.set_grad(xg::rand({size}));
    }
    return parameters;
  }

  std::vector<xg::Tensor> parameters_;
  optim::AdamW optimizer_{parameters_};
};

/// The limit of arithmetic: one large product.
class Product : public Training {
 public:
  explicit Product(std::int64_t size) : matrix_(xg::rand({size, size})) {}
  void step() override { loss_ = xg::matmul(matrix_, matrix_)[0][0]; }

 private:
  xg::Tensor matrix_;
};

#ifdef __x86_64__
// Narrower vectors than the processor's cannot keep its memory busy.
__attribute__((target_clones("avx512f", "avx2", "default")))
#endif
void touch(float* __restrict p, float* __restrict m, float* __restrict v, const float* __restrict g, std::int64_t count) {
  // A whole number of vectors, without which GCC does not vectorise at -O2.
  for (std::int64_t i = 0; i < count / 16 * 16; ++i) {
    p[i] += g[i];
    m[i] += g[i];
    v[i] += g[i];
  }
}

/// The limit of memory: AdamW's traffic, four arrays read and three written, with next to no arithmetic.
class Stream : public bench::Workload {
 public:
  Stream(std::int64_t count, std::int64_t size) : size_(count * size) {
    for (xg::Tensor& array : arrays_) array = xg::ones({size_});
  }
  void step() override {
    const int threads = xg::get_num_threads();
    std::vector<std::jthread> workers;
    workers.reserve(threads);
    for (int i = 0; i < threads; ++i) {
      workers.emplace_back([=, this] {
        const auto start = [&](int array) { return arrays_.at(array).data_ptr<float>() + i * (size_ / threads); };
        touch(start(0), start(1), start(2), start(3), size_ / threads);
      });
    }
  }
  double loss() override { return arrays_[0][0].item<double>(); }

 private:
  std::int64_t size_;
  std::array<xg::Tensor, 4> arrays_;
};

std::unique_ptr<bench::Workload> load(const std::string& kind, const Sizes& sizes) {
  xg::manual_seed(0);
  if (kind == "fixture") return std::make_unique<Fixture>();
  if (kind == "infer") return std::make_unique<Infer>(sizes);
  if (kind == "adamw") return std::make_unique<Update>(sizes.at(0), sizes.at(1));
  if (kind == "product") return std::make_unique<Product>(sizes.at(0));
  if (kind == "stream") return std::make_unique<Stream>(sizes.at(0), sizes.at(1));

  // Every side draws the input, then the labels, then the weights.
  const std::int64_t batch = sizes.at(0);
  if (kind == "mlp" || kind == "varying") {
    const xg::Tensor input = xg::randn({batch, sizes.at(1)});
    const xg::Tensor labels = xg::randint(sizes.back(), {batch});
    return classify(make_mlp(sizes), input, labels, kind == "varying");
  }
  if (kind == "cnn") {
    const xg::Tensor input = xg::randn({batch, 1, 28, 28});
    const xg::Tensor labels = xg::randint(10, {batch});
    return classify(make_cnn(), input, labels);
  }
  if (kind == "gpt") {
    const xg::Tensor input = xg::randint(bench::vocabulary, {batch, bench::length});
    const xg::Tensor labels = xg::randint(bench::vocabulary, {batch * bench::length});
    return classify(bench::Gpt(), input, labels);
  }
  if (kind == "lstm") {
    const xg::Tensor input = xg::randn({batch, 32, 64});
    const xg::Tensor labels = xg::randint(10, {batch});
    return classify(Recurrent(), input, labels);
  }
  throw std::invalid_argument("unknown kind of workload: " + kind);
}

}  // namespace

int main(int argc, char** argv) { return bench::serve(bench::xgrad_side(load), argc, argv); }
