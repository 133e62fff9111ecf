// The gpt workload on each rank of an mpirun, with one thread: bench_distributed STEPS [sharded]
// It prints the samples a second, the largest share of the optimizer's state in bytes, and rank 0's last loss.

#include <chrono>
#include <iostream>
#include <xgrad/distributed.hpp>

#include "gpt.hpp"

namespace xg = xgrad;

namespace {

std::int64_t bytes_in(const xg::State& state) {
  if (state.is_tensor()) return state.tensor().numel() * element_size(state.tensor().dtype());
  std::int64_t bytes = 0;
  if (state.is_dict()) {
    for (const auto& item : state.items()) bytes += bytes_in(item.value);
  }
  return bytes;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr std::int64_t batch = 16;
  const int steps = argc > 1 ? std::stoi(argv[1]) : 20;
  const xg::distributed::World world;
  xg::set_num_threads(1);
  xg::manual_seed(world.rank());
  const xg::Tensor input = xg::randint(bench::vocabulary, {batch, bench::length});
  const xg::Tensor labels = xg::randint(bench::vocabulary, {batch * bench::length});
  bench::Gpt model;
  const xg::distributed::DataParallel parallel(model, world);
  std::unique_ptr<xg::optim::Optimizer> opt = std::make_unique<xg::optim::AdamW>(model.parameters());
  const xg::optim::Optimizer& local = *opt;
  if (argc > 2) opt = std::make_unique<xg::distributed::Sharded>(std::move(opt), world);

  xg::Tensor loss;
  auto start = std::chrono::steady_clock::now();
  for (int step = -3; step < steps; ++step) {
    if (step == 0) start = std::chrono::steady_clock::now();
    opt->zero_grad();
    loss = xg::nn::cross_entropy(model(input), labels);
    loss.backward();
    opt->step();
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const auto bytes = static_cast<double>(bytes_in(local.state_dict()));
  const double most = world.all_reduce(bytes, xg::distributed::ReduceOp::max);
  const double rate = static_cast<double>(batch * world.size() * steps) / elapsed.count();
  if (world.rank() == 0) std::cout << rate << ' ' << most << ' ' << loss.item<double>() << '\n';
}
