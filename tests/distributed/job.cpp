// A small run for jobs.sh: job CHECKPOINT STEPS [FAULT]. It resumes if it can, saves every 5 steps, and prints its
// weights. FAULT is what the last rank does at step 12.

#include <mpi.h>

#include <csignal>
#include <filesystem>
#include <iostream>
#include <xgrad/distributed.hpp>
#include <xgrad/xgrad.hpp>

namespace xg = xgrad;
namespace nn = xg::nn;

namespace {

int run(const std::string& path, int steps, const std::string& fault) try {
  const xg::distributed::World world;
  xg::manual_seed(0);
  const xg::Tensor inputs = xg::randn({48, 4});
  nn::Sequential model{nn::Linear(4, 8), nn::Tanh(), nn::Linear(8, 4)};
  const xg::distributed::DataParallel parallel(model, world);
  xg::distributed::Sharded opt(xg::optim::Lookahead(xg::optim::AdamW(model.parameters(), {.lr = 0.01})), world);
  xg::train::DataLoader loader(xg::train::TensorDataset(inputs, inputs.sin()),
                               {.batch_size = 12 / world.size(), .shuffle = true, .place = world.place()});
  int step = 0;
  const xg::train::Checkpoint checkpoint{{"model", model}, {"optimizer", opt}, {"loader", loader}, {"step", step}};
  if (std::filesystem::exists(path)) checkpoint.load(path);
  if (world.rank() == 0) std::cerr << "starting at step " << step << '\n';

  while (step < steps) {
    if (step == 12 && world.rank() == world.size() - 1) {
      if (fault == "kill") std::raise(SIGKILL);
      if (fault.ends_with("throw")) throw std::runtime_error("the planned fault");
      if (fault == "exit") std::exit(0);
      if (fault == "return") return 0;
    }
    const auto [x, y] = loader.next();
    opt.zero_grad();
    nn::mse_loss(model(x), y).backward();
    opt.step();
    if (++step % 5 == 0) checkpoint.save(path);
  }
  std::cout.precision(9);
  for (const xg::Tensor& param : world.rank() == 0 ? model.parameters() : std::vector<xg::Tensor>()) {
    for (const double value : param.to_vector<double>()) std::cout << value << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << std::string(error.what()) + '\n';
  return 1;
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  const std::string fault = argc > 3 ? words[3] : "";
  const bool runs_mpi_itself = fault.starts_with("host");
  if (runs_mpi_itself) MPI_Init(&argc, &argv);
  const int status = run(words.at(1), std::stoi(words.at(2)), fault);
  if (runs_mpi_itself) MPI_Finalize();
  return status;
}
