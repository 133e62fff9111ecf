// xgrad's side of table_costs.py: jobs that could take more time or memory than they need.

#include <map>
#include <xgrad/xgrad.hpp>
#include <xgrad/xtensor.hpp>

#include "xgrad_side.hpp"

namespace xg = xgrad;
namespace nn = xg::nn;

namespace {

using bench::Sizes;
/// The timed part of a job. The function that makes it prepares its inputs.
using Action = std::function<xg::Tensor()>;

class Job final : public bench::Workload {
 public:
  explicit Job(Action action) : action_(std::move(action)) {}
  void step() override {
    result_ = xg::Tensor();
    result_ = action_();
  }
  /// From a few elements only, so that it adds nothing to the peak of memory.
  double loss() override {
    const xg::Tensor some = result_.detach().flatten().narrow(0, 0, std::min<std::int64_t>(result_.numel(), 1000));
    return some.to(xg::float64).abs().mean().item<double>();
  }

 private:
  Action action_;
  xg::Tensor result_;
};

Action linear_on_one_row(xg::DType dtype) {
  const xg::Tensor x = xg::rand({1, 896}).to(dtype);
  const auto layer = std::make_shared<nn::Linear>(896, 32000);
  layer->to(dtype);
  return [=] {
    const xg::NoGradGuard no_grad;
    return (*layer)(x);
  };
}

/// Forward and backward. `sizes` holds the batch, the channels, the map's side, the kernel's side and the groups.
Action convolution(const Sizes& sizes) {
  const std::int64_t channels = sizes.at(1);
  const std::int64_t kernel = sizes.at(3);
  const std::int64_t groups = sizes.at(4);
  const xg::Tensor x = xg::randn({sizes[0], channels, sizes[2], sizes[2]}).requires_grad_();
  const xg::Tensor weight = xg::randn({channels, channels / groups, kernel, kernel}).requires_grad_();
  const xg::Tensor gradient = xg::randn(x.shape());
  return [=] {
    const xg::Tensor y = nn::conv2d(x, weight, {}, {.padding = kernel / 2, .groups = groups});
    return xg::grad(y, {x, weight}, {.grad_outputs = {gradient}})[0];
  };
}

Action scalar_graph(std::int64_t ops) {
  return [ops] {
    const xg::Tensor x = xg::full({}, 0.5, {.requires_grad = true});
    xg::Tensor y = x;
    for (std::int64_t i = 0; i < ops; i += 2) y = y * x + x;
    y.backward();
    return x.grad();
  };
}

Action add_bytes(std::int64_t n) {
  return [x = xg::ones({n}, {.dtype = xg::uint8})] { return x + x; };
}

Action integer_product(std::int64_t rows) {
  const xg::Tensor a = xg::randint(10, {rows, 256});
  const xg::Tensor b = xg::randint(10, {256, 256});
  return [=] { return a.matmul(b); };
}

Action sum_of_bfloat16(std::int64_t n) {
  return [x = xg::ones({n}, {.dtype = xg::bfloat16})] { return x.sum(); };
}

Action views_of_views(std::int64_t n) {
  return [n] {
    const xg::Tensor x = xg::ones({n + 1}, {.requires_grad = true});
    xg::Tensor rest = x;
    for (std::int64_t i = 0; i < n; ++i) rest = rest.narrow(0, 1, n - i);
    rest.sum().backward();
    return x.grad();
  };
}

Action write_rows(std::int64_t n) {
  return [n] {
    const xg::Tensor buffer = xg::zeros({n, 64});
    const xg::Tensor row = xg::ones({64}, {.requires_grad = true});
    for (std::int64_t i = 0; i < n; ++i) buffer[xg::tensor({i})] = row;
    buffer.sum().backward();
    return row.grad();
  };
}

/// Only its first step is a first forward.
Action first_forward(std::int64_t layers) {
  const auto model = std::make_shared<nn::Sequential>();
  for (std::int64_t i = 0; i < layers; ++i) model->push_back(nn::Linear(2, 2));
  return [model] { return (*model)(xg::ones({1, 2})); };
}

struct ManyParameters : nn::Module {
  explicit ManyParameters(std::int64_t n) {
    for (std::int64_t i = 0; i < n; ++i) register_parameter("weight" + std::to_string(i), xg::ones({1}));
  }
};

Action register_parameters(std::int64_t n) {
  return [n] { return ManyParameters(n).parameters().back(); };
}

Action add_groups(std::int64_t n) {
  return [n] {
    const auto parameter = [] { return std::vector{xg::ones({1}, {.requires_grad = true})}; };
    xg::optim::AdamW optimizer(parameter());
    const xg::schedule::Scheduler scheduler(optimizer, xg::schedule::ExponentialLR{0.9});
    for (std::int64_t i = 0; i < n; ++i) optimizer.add_param_group({parameter()});
    return xg::tensor(scheduler.get_last_lr().back());
  };
}

xt::xarray<float> make_xarray(std::int64_t side) {
  const auto size = static_cast<std::size_t>(side);
  return xt::ones<float>({size, size});
}

Action from_xtensor(std::int64_t side) {
  return [a = make_xarray(side)] { return xg::from_xtensor(a * 2.0F + a); };
}

Action assign_xtensor(std::int64_t side) {
  return [a = make_xarray(side), result = xt::xarray<float>()]() mutable {
    result = a * 2.0F + a;
    return xg::tensor(result(0, 0));
  };
}

Action make_action(const std::string& kind, const Sizes& sizes) {
  if (kind == "linear-bfloat16") return linear_on_one_row(xg::bfloat16);
  if (kind == "linear-float32") return linear_on_one_row(xg::float32);
  if (kind == "conv") return convolution(sizes);
  const std::map<std::string, Action (*)(std::int64_t)> sized = {
      {"graph", scalar_graph},           {"add-uint8", add_bytes},           {"matmul-int64", integer_product},
      {"sum-bfloat16", sum_of_bfloat16}, {"views", views_of_views},          {"write-rows", write_rows},
      {"first-forward", first_forward},  {"register", register_parameters},  {"groups", add_groups},
      {"from-xtensor", from_xtensor},    {"assign-xtensor", assign_xtensor},
  };
  if (!sized.contains(kind)) throw std::invalid_argument("unknown kind of workload: " + kind);
  return sized.at(kind)(sizes.at(0));
}

std::unique_ptr<bench::Workload> load(const std::string& kind, const Sizes& sizes) {
  xg::manual_seed(0);
  return std::make_unique<Job>(make_action(kind, sizes));
}

}  // namespace

int main(int argc, char** argv) { return bench::serve(bench::xgrad_side(load), argc, argv); }
