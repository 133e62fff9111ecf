#include <algorithm>
#include <xgrad/autograd/internal/hooks.hpp>
#include <xgrad/distributed/data_parallel.hpp>
#include <xgrad/distributed/internal/channel.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::distributed {

using namespace detail;

namespace {

/// Averages the gradients of parameters that share a compute type, in one message.
void average_bucket(const Channel& channel, const std::vector<Tensor>& params, std::int64_t numel) {
  const Tensor bucket = make_tensor(Shape{numel}, compute_type(params[0].dtype()));
  optim::detail::for_each_part(array(bucket), params, [&](std::size_t i, const Array& part) {
    params[i].grad().defined() ? copy(part, array(params[i].grad())) : fill(part, 0);
  });
  channel.all_reduce(array(bucket), ReduceOp::sum);
  bucket /= channel.place().size;
  optim::detail::for_each_part(array(bucket), params, [&](std::size_t i, const Array& part) {
    params[i].set_grad(make_tensor(part).to(params[i].dtype()));
  });
}

}  // namespace

struct DataParallel::Replica {
  void average() const {
    const NoGradGuard no_grad;
    // The buckets depend on the dtypes, and a model may have been converted on only some ranks.
    channel->agree(
        message("{}, with {} parameters in float64", account, std::ranges::count(params, float64, &Tensor::dtype)));
    const Array users({params.size()}, int64);
    for (std::size_t i = 0; i < params.size(); ++i) users.as<std::int64_t>()[i] = params[i].grad().defined() ? 1 : 0;
    channel->all_reduce(users, ReduceOp::sum);

    for (const DType dtype : {float32, float64}) {
      std::vector<Tensor> bucket;
      std::int64_t numel = 0;
      for (std::size_t i = 0; i < params.size(); ++i) {
        if (users.as<std::int64_t>()[i] > 0 && compute_type(params[i].dtype()) == dtype) {
          bucket.push_back(params[i]);
          numel += params[i].numel();
        }
        if (!bucket.empty() && (numel * element_size(dtype) >= bucket_bytes || i + 1 == params.size())) {
          average_bucket(*channel, std::exchange(bucket, {}), std::exchange(numel, 0));
        }
      }
    }
  }

  std::shared_ptr<Channel> channel;
  std::vector<Tensor> params;
  std::vector<Tensor> buffers;
  std::string account;
  /// Each `NoSyncGuard` that lives, oldest first, and whether it is enabled.
  std::vector<std::pair<const NoSyncGuard*, bool>> guards{};
};

DataParallel::DataParallel(const nn::Module& model, const World& world) : replica_(std::make_shared<Replica>()) {
  std::string account = "a new DataParallel";
  for (const auto& [name, param] : model.named_parameters()) {
    check_writable("DataParallel", array(param));
    account += message("\nthe {}parameter '{}' of {} {}", param.requires_grad() ? "" : "frozen ", name, param.dtype(),
                       param.shape());
  }
  for (const auto& [name, buffer] : model.named_buffers()) {
    check_writable("DataParallel", array(buffer));
    account += message("\nthe buffer '{}' of {} {}", name, buffer.dtype(), buffer.shape());
  }
  world.channel_->agree(account);
  // The serial number keeps two models of one size from being taken for each other.
  *replica_ = {world.channel_, model.parameters(), model.buffers(),
               message("a backward pass through model {}", ++world.channel_->models)};
  replica_->channel->broadcast(replica_->params, 0);
  replica_->channel->broadcast(replica_->buffers, 0);
  if (world.size() == 1) return;

  const auto request_average = [replica = std::weak_ptr(replica_)](const Tensor& /*gradient*/) {
    const std::shared_ptr<Replica> alive = replica.lock();
    if (alive && (alive->guards.empty() || !alive->guards.back().second))
      after_backward(alive.get(), [alive] { alive->average(); });
  };
  for (const Tensor& param : replica_->params) {
    if (!param.is_floating_point()) continue;
    // A frozen parameter gets its hook too, for when it thaws.
    const bool trainable = param.requires_grad();
    hooks_.push_back(param.requires_grad_().register_hook(request_average));
    param.requires_grad_(trainable);
  }
}

DataParallel::~DataParallel() {
  for (const HookHandle& hook : hooks_) hook.remove();
}

void DataParallel::broadcast_buffers() const {
  replica_->channel->agree(message("a broadcast of {} buffers", replica_->buffers.size()));
  replica_->channel->broadcast(replica_->buffers, 0);
}

NoSyncGuard::NoSyncGuard(const DataParallel& parallel, bool enabled) : replica_(parallel.replica_) {
  replica_->guards.emplace_back(this, enabled);
}

NoSyncGuard::~NoSyncGuard() {
  std::erase_if(replica_->guards, [this](const auto& guard) { return guard.first == this; });
}

}  // namespace xgrad::distributed
