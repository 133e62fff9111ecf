#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <numbers>
#include <random>
#include <xgrad/xgrad.hpp>

#include "support/files.hpp"

namespace nn = xg::nn;
namespace optim = xg::optim;
namespace train = xg::train;

namespace {

train::TensorDataset<2> seeded_data() {
  xg::manual_seed(7);
  const xg::Tensor x = xg::rand({30, 3});
  return train::TensorDataset(x, x.argmax(1));
}

/// A run with everything in it that has state.
struct Run {
  train::DataLoader<train::TensorDataset<2>> loader{seeded_data(), {.batch_size = 8, .shuffle = true}};
  nn::Sequential model{nn::Linear(3, 6), nn::BatchNorm1d(6), nn::Tanh(), nn::Dropout(0.25), nn::Linear(6, 3)};
  optim::Lookahead opt{optim::AdamW(model.parameters(), {.lr = 0.02}), {.k = 3}};
  xg::schedule::Scheduler scheduler{opt, xg::schedule::WarmupCosine{.warmup_iters = 5, .cycle_iters = 400}};
  int steps = 0;
  double total_loss = 0;
  train::Checkpoint checkpoint{{"model", model},   {"optimizer", opt}, {"scheduler", scheduler},
                               {"loader", loader}, {"steps", steps},   {"total_loss", total_loss}};

  void learn(const std::array<xg::Tensor, 2>& batch) {
    opt.zero_grad();
    const xg::Tensor loss = nn::cross_entropy(model(batch[0]), batch[1]);
    loss.backward();
    opt.step();
    scheduler.step();
    ++steps;
    total_loss += loss.item<double>();
  }

  void take(int count) {
    for (int i = 0; i < count; ++i) learn(loader.next());
  }

  void finish(const std::function<void()>& after_step) {
    while (loader.epoch() < 100) {
      for (const auto& batch : loader) {
        learn(batch);
        after_step();
      }
    }
  }
};

/// Runs `body` in a process of its own, and returns its wait status.
int in_child(const std::function<void()>& body) {
  const pid_t child = ::fork();
  if (child == 0) {
    try {
      const xg::ThreadLimitGuard alone(1);
      body();
    } catch (...) {
      ::_exit(1);
    }
    ::_exit(0);
  }
  int status = -1;
  ::waitpid(child, &status, 0);
  return status;
}

void die(int /*signal*/) { std::raise(SIGKILL); }

/// From here on, a write past this size of file fails as on a full disk, and raises SIGXFSZ.
void limit_files_to(rlim_t bytes) {
  const rlimit limit{bytes, bytes};
  ::setrlimit(RLIMIT_FSIZE, &limit);
}

}  // namespace

TEST_CASE("a run that is killed 50 times ends with the bits of an unbroken one") {
  const test::Folder folder;
  const std::string path = folder / "run.pt";
  Run unbroken;
  unbroken.finish([] {});
  const xg::State expected = unbroken.checkpoint.state_dict();

  std::mt19937 random(1);
  int torn = 0;
  for (int kill = 0; kill < 50; ++kill) {
    const int calm_steps = static_cast<int>(random() % 6);
    const int draw = static_cast<int>(random() % 8000);
    const int status = in_child([&] {
      Run run;
      if (std::filesystem::exists(path)) run.checkpoint.load(path);
      std::signal(SIGALRM, die);
      std::signal(SIGXFSZ, die);
      const int fatal_step = run.steps + calm_steps + 1;
      run.finish([&] {
        // It dies by turns at a random byte of its next save, and at a random time in the next 2 ms.
        const itimerval soon{{0, 0}, {0, 1 + draw / 4}};
        if (run.steps == fatal_step && kill % 2 == 0) limit_files_to(draw);
        if (run.steps == fatal_step && kill % 2 == 1) ::setitimer(ITIMER_REAL, &soon, nullptr);
        if (run.steps == fatal_step + 4) die(0);  // however fast the machine, steps are left for the other kills
        if (run.steps % 3 != 0) run.checkpoint.save(path);
      });
    });
    REQUIRE((WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL));
    torn += std::filesystem::exists(path + ".partial") ? 1 : 0;
  }
  CHECK(torn >= 25);

  Run last;
  last.checkpoint.load(path);
  CHECK(last.steps > 100);
  CHECK(last.steps < 400);
  last.finish([] {});
  last.checkpoint.save(path);
  CHECK(test::same_state(xg::io::load(path), expected));
  CHECK(folder.files() == 1);
}

TEST_CASE("a full disk is an error, and leaves the last good checkpoint") {
  const test::Folder folder;
  Run run;
  run.checkpoint.save(folder / "run.pt");
  const std::string good = test::read_file(folder / "run.pt");
  run.take(2);
  CHECK(in_child([&] {
          std::signal(SIGXFSZ, SIG_IGN);
          limit_files_to(5000);
          const std::string error = test::error_of([&] { run.checkpoint.save(folder / "run.pt"); });
          if (!error.ends_with("run.pt: cannot write it: File too large")) ::_exit(2);
        }) == 0);
  CHECK(test::read_file(folder / "run.pt") == good);
  CHECK(folder.files() == 1);
}

TEST_CASE("a load is all or nothing") {
  Run source;
  source.take(7);
  const xg::State good = source.checkpoint.state_dict();
  const std::vector<std::pair<std::string, std::function<void(xg::State&)>>> faults{
      {"'model'", [](xg::State& state) { state["model"]["4.bias"] = xg::ones({9}); }},
      {"'optimizer'", [](xg::State& state) { state["optimizer"].erase("param_groups"); }},
      {"'scheduler'", [](xg::State& state) { state["scheduler"] = 1; }},
      {"'loader'", [](xg::State& state) { state["loader"]["samples"] = 31; }},
      {"'steps': 10000000000 does not fit", [](xg::State& state) { state["steps"] = 10'000'000'000; }},
      {"no key 'total_loss'", [](xg::State& state) { state.erase("total_loss"); }},
      {"'xgrad_rng_state'", [](xg::State& state) { state["xgrad_rng_state"] = xg::ones({3}); }},
      {"format 2, and this xgrad reads up to 1", [](xg::State& state) { state["xgrad_checkpoint"] = 2; }},
      {"not a dict", [](xg::State& state) { state = xg::ones({1}); }}};
  // Two steps into a pass, a loop that is left starts again, and must still do so after a failed load.
  const auto outcome = [](int before, const std::function<void(Run&)>& interruption) {
    Run run;
    run.take(before);
    interruption(run);
    for (const auto& batch : run.loader) run.learn(batch);
    return run.checkpoint.state_dict();
  };
  for (const int before : {0, 2}) {
    const xg::State expected = outcome(before, [](Run& /*run*/) {});
    for (const auto& fault : faults) {
      INFO(fault.first << " after " << before);
      xg::State bad = good;
      fault.second(bad);
      CHECK(test::same_state(
          outcome(before, [&](Run& run) { CHECK_ERROR(fault.first, run.checkpoint.load_state_dict(bad)); }), expected));
    }
  }
}

TEST_CASE("a checkpoint holds the user's own values") {
  std::string note = "first";
  bool done = true;
  std::uint64_t seed = UINT64_MAX;
  xg::Tensor weight = xg::ones({2}, {.requires_grad = true});
  xg::Tensor history = xg::arange(3);
  xg::Tensor unset;
  const xg::Generator noise(4);
  xg::State extra = {{"a", 1}};
  train::Checkpoint checkpoint{{"note", note},       {"done", done},   {"seed", seed},  {"weight", weight},
                               {"history", history}, {"unset", unset}, {"noise", noise}};
  checkpoint.add({"extra", extra});
  const xg::State saved = checkpoint.state_dict();

  const xg::Tensor handle = weight;
  weight.detach().fill_(5);
  note = "second", done = false, seed = 0, history = xg::arange(9), unset = xg::ones({1}), extra = 2;
  const xg::Tensor draw = xg::rand({2}, {.generator = noise});
  const xg::State changed = checkpoint.state_dict();
  xg::State bad = saved;
  bad["noise"] = "text";
  CHECK_ERROR("'noise'", checkpoint.load_state_dict(bad));
  CHECK(test::same_state(checkpoint.state_dict(), changed));
  bad["weight"] = xg::ones({3});
  CHECK_ERROR("a parameter of float32 [2] cannot take float32 [3]", checkpoint.load_state_dict(bad));

  checkpoint.load_state_dict(saved);
  CHECK(test::same_state(checkpoint.state_dict(), saved));
  CHECK(seed == UINT64_MAX);
  CHECK(weight.is_same(handle));
  CHECK(history.add_(1).equal(xg::arange(1, 4)));
  CHECK(xg::rand({2}, {.generator = noise}).equal(draw));
  CHECK_ERROR("'note' is used twice", checkpoint.add({"note", note}));
  CHECK_ERROR("kept for the format", checkpoint.add({"xgrad_checkpoint", note}));
}

TEST_CASE("a checkpoint of format 1 still loads") {
  // Written by `Run` after 6 steps. It must never be written again: it stands for the files that users have.
  const std::string path = XGRAD_TEST_DIR "/train/reference/format_1.pt";
  const xg::State file = xg::io::load(path);
  Run run;
  run.checkpoint.load(path);
  CHECK(run.steps == 6);
  CHECK(run.total_loss == file["total_loss"].real());
  CHECK(test::same_state(run.model.state_dict(), file["model"]));
  const xg::State optimizer = run.opt.state_dict();
  CHECK(test::same_state(optimizer["fast_state"], file["optimizer"]["fast_state"]));
  CHECK(test::same_state(optimizer["slow_state"], file["optimizer"]["slow_state"]));
  CHECK(run.scheduler.last_epoch() == 6);
  CHECK(run.opt.param_groups()[0].lr() == Approx(0.01 * (1 + std::cos(std::numbers::pi / 395))).epsilon(1e-12));
  CHECK(xg::default_generator().get_state() == file["xgrad_rng_state"].tensor().to_vector<std::uint8_t>());

  const xg::Generator shuffler;
  shuffler.set_state(file["loader"]["order_rng_state"].tensor().to_vector<std::uint8_t>());
  const xg::Tensor third_batch = xg::randperm(30, {.generator = shuffler}).narrow(0, 16, 8);
  CHECK(run.loader.epoch() == 1);
  CHECK(run.loader.next()[0].equal(run.loader.dataset().batch(third_batch)[0]));
}

TEST_CASE("a run passes from PyTorch to xgrad and back") {
  const char* python = test::python();
  if (python == nullptr) return;
  const test::Folder folder;
  test::run_python(python, "train/reference/peers.py", {"start", folder.path()});
  for (const std::string name : {"SGD", "Adam", "AdamW"}) {
    nn::Sequential model{nn::Linear(4, 8, {.bias = false}), nn::BatchNorm1d(8), nn::Tanh(), nn::Linear(8, 3)};
    const std::vector<xg::Tensor> p = model.parameters();
    const auto opt = optim::make(name, std::vector{p[0], p[1], p[2]});
    opt->add_param_group({std::vector{p[3], p[4]}});
    int step = 0;
    xg::Tensor x;
    xg::Tensor y;
    const train::Checkpoint checkpoint{{"model", model}, {"optimizer", *opt}, {"step", step}, {"x", x}, {"y", y}};
    checkpoint.load(folder / (name + ".pt"));
    REQUIRE(step == 5);
    for (; step < 10; ++step) {
      opt->zero_grad();
      nn::cross_entropy(model(x[step]), y[step]).backward();
      opt->step();
    }
    checkpoint.save(folder / (name + ".pt"));
  }
  CHECK_THAT(test::run_python(python, "train/reference/peers.py", {"finish", folder.path()}),
             ContainsSubstring("AdamW: "));
}
