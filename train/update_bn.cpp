#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/nn/layers/norm.hpp>
#include <xgrad/train/update_bn.hpp>

namespace xgrad::train {
namespace {

/// A batch norm, and what it had before.
struct SavedNorm {
  detail::BatchNorm& norm;
  std::optional<double> momentum = norm.options.momentum;
  Tensor mean = norm.running_mean.clone();
  Tensor variance = norm.running_var.clone();
  Tensor count = norm.num_batches_tracked.clone();
};

}  // namespace

void update_bn(const std::function<void()>& run_batches, nn::Module& model) {
  const NoGradGuard no_grad;
  std::vector<SavedNorm> norms;
  std::vector<std::pair<nn::Module&, bool>> modes;
  for (const auto& [name, module] : model.named_modules()) {
    modes.emplace_back(module, module.is_training());
    auto* norm = dynamic_cast<detail::BatchNorm*>(&module);
    if (norm == nullptr || dynamic_cast<detail::AnyInstanceNorm*>(norm) != nullptr) continue;
    if (!norm->options.track_running_stats || !norm->num_batches_tracked.defined()) continue;
    for (const Tensor& buffer : norm->buffers()) check_writable("update_bn", detail::array(buffer));
    norms.push_back({*norm});
  }
  if (norms.empty()) return;

  const auto finish = [&](bool failed) {
    // A parent comes before its children, which so keep modes of their own.
    for (const auto& [module, was_training] : modes) module.train(was_training);
    for (const auto& [norm, momentum, mean, variance, count] : norms) {
      norm.options.momentum = momentum;
      if (!failed && norm.num_batches_tracked.item<std::int64_t>() > 0) continue;
      norm.running_mean.copy_(mean);
      norm.running_var.copy_(variance);
      norm.num_batches_tracked.copy_(count);
    }
  };
  model.train();
  for (const SavedNorm& saved : norms) {
    saved.norm.options.momentum.reset();
    saved.norm.running_mean.zero_();
    saved.norm.running_var.fill_(1);
    saved.norm.num_batches_tracked.zero_();
  }
  try {
    run_batches();
  } catch (...) {
    finish(/*failed=*/true);
    throw;
  }
  finish(/*failed=*/false);
}

}  // namespace xgrad::train
