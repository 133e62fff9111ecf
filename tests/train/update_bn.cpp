#include <xgrad/xgrad.hpp>

#include "support/check.hpp"

namespace nn = xg::nn;
using test::distance;
using xg::Tensor;
using xg::train::update_bn;

TEST_CASE("update_bn leaves instance norms alone, as PyTorch's does") {
  nn::InstanceNorm1d norm(1, {.track_running_stats = true});
  xg::train::update_bn([&] { norm(xg::tensor({{{1.0, 3.0}}})); }, norm);
  CHECK(norm.running_mean.item<double>() == 0);
}

TEST_CASE("update_bn gives the mean of the batches' statistics, and restores modes and momenta") {
  nn::Sequential model{nn::BatchNorm1d(1, {.momentum = 0.3}), nn::Dropout(),
                       nn::BatchNorm1d(1, {.track_running_stats = false})};
  auto& norm = dynamic_cast<nn::BatchNorm1d&>(model[0]);
  model(xg::tensor({{50.0}, {70.0}}));
  model.eval();
  model[1].train();

  const Tensor x = xg::tensor({{1.0}, {3.0}, {2.0}, {6.0}});
  xg::train::DataLoader loader(xg::train::TensorDataset{x, xg::arange(4)}, {.batch_size = 2});
  xg::optim::WeightAverage average(model.parameters());
  average.update();
  const xg::optim::EvalWeightsGuard averaged(average);
  update_bn(loader, model);
  const auto statistics = [&] { return xg::cat({norm.running_mean, norm.running_var}); };
  CHECK(distance(statistics(), {(2 + 4) / 2.0, (2 + 8) / 2.0}) < 1e-6);
  CHECK((!model.is_training() && !norm.is_training() && model[1].is_training() && norm.options.momentum == 0.3));

  // No batch, and a bad one, leave the statistics as they were.
  update_bn(std::vector<Tensor>(), model);
  CHECK_ERROR("BatchNorm1d", update_bn(std::vector{2 * x, xg::ones({2, 3})}, model));
  CHECK(distance(statistics(), {3, 5}) < 1e-6);
  CHECK((!norm.is_training() && norm.options.momentum == 0.3 && norm.num_batches_tracked.item<int>() == 2));

  update_bn([&] { model(x.narrow(0, 0, 2)); }, model);
  CHECK(distance(statistics(), {2, 2}) < 1e-6);
}
