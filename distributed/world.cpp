#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <exception>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/distributed/internal/channel.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::distributed {

using namespace detail;

World::World()
    : channel_(std::make_shared<Channel>()),
      place_(channel_->place()),
      previous_threads_(get_num_threads()),
      exceptions_(std::uncaught_exceptions()) {
  const int neighbours = channel_->count_neighbours();
  if (std::getenv("XGRAD_NUM_THREADS") == nullptr && std::getenv("OMP_NUM_THREADS") == nullptr) {
    set_num_threads(std::max(1, previous_threads_ / neighbours));
  }
  process_place = place_;
}

World::~World() {
  channel_->close(/*failing=*/std::uncaught_exceptions() > exceptions_);
  process_place = {};
  set_num_threads(previous_threads_);
}

void World::barrier() const { channel_->agree("a barrier"); }

void World::broadcast(const Tensor& x, int src) const {
  check_writable("broadcast", array("broadcast", x));
  channel_->agree(message("a broadcast of {} {} from rank {}", x.dtype(), x.shape(), src));
  if (src < 0 || src >= size()) fail("broadcast: rank {} is out of range [0, {})", src, size());
  channel_->broadcast({x}, src);
}

void World::all_reduce(const Tensor& x, ReduceOp op) const {
  constexpr std::array names{"sum", "avg", "min", "max"};
  const Array& target = array("all_reduce", x);
  check_writable("all_reduce", target);
  channel_->agree(message("an all_reduce ({}) of {} {}", names.at(static_cast<int>(op)), x.dtype(), x.shape()));
  if (op == ReduceOp::avg && !x.is_floating_point()) fail("all_reduce: avg needs floats, but got {}", x.dtype());

  Tensor wide = x.detach().to(x.is_floating_point() ? compute_type(x.dtype()) : int64).clone();
  // MPI's minimum and maximum may drop a NaN, and not on every rank alike.
  const bool may_drop_nan = x.is_floating_point() && (op == ReduceOp::min || op == ReduceOp::max);
  const Tensor nans = may_drop_nan ? wide.isnan().to(int64) : Tensor();
  channel_->all_reduce(array(wide), op);
  if (may_drop_nan) {
    channel_->all_reduce(array(nans), ReduceOp::sum);
    wide.masked_fill_(nans > 0, NAN);
  }
  if (op == ReduceOp::avg) wide /= size();
  copy(target, array(wide));
}

double World::all_reduce(double value, ReduceOp op) const {
  const Tensor x = full({}, value, {.dtype = float64});
  all_reduce(x, op);
  return x.item<double>();
}

}  // namespace xgrad::distributed
