// The conditions of a host program that a test inside Catch cannot set up: host CASE

#include <cblas.h>
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <csignal>
#include <filesystem>
#include <iostream>
#include <map>
#include <sstream>
#include <thread>
#include <xgrad/xgrad.hpp>

namespace {

namespace xg = xgrad;
namespace nn = xg::nn;
using xg::Tensor;

void expect(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "failed: " << what << std::endl;
  std::_Exit(1);
}
#define EXPECT(...) expect(__VA_ARGS__, #__VA_ARGS__)

/// Whether a product that is large enough for OpenBLAS is right.
bool large_product_is_right(int value) {
  return (xg::full({1024, 512}, 1.0 * value).matmul(xg::ones({512, 512})) == 512 * value).all().item<bool>();
}

void guards() {
  const Tensor w = xg::ones({2}, {.requires_grad = true});
  {
    const xg::NoGradGuard no_grad;
    EXPECT(!(w * 2).requires_grad());
    const xg::EnableGradGuard enable;
    EXPECT((w * 2).requires_grad());
  }
  {
    const xg::ThreadLimitGuard one(1);
    const xg::GeneratorGuard own(xg::Generator(5));
    const xg::Profiler profiler;
    EXPECT(xg::rand({3}).equal(xg::rand({3}, {.generator = xg::Generator(5)})));
    EXPECT(xg::get_num_threads() == 1 && !profiler.entries().empty());
  }
  bool caught = false;
  try {
    const xg::DetectAnomalyGuard detect;
    xg::sqrt(-w);
  } catch (const xg::Error&) {
    caught = true;
  }
  EXPECT(caught);
  // Options are found by their type, of which the caller has a copy of its own.
  const xg::optim::SGD sgd({w}, {.lr = 0.5});
  EXPECT(sgd.param_groups()[0].as<xg::optim::SGDOptions>().lr == 0.5);
}

/// It has a process to itself, as the warning is given once.
void cycle() {
  std::ostringstream text;
  std::streambuf* const before = std::cerr.rdbuf(text.rdbuf());
  for (int i = 0; i < 3; ++i) {
    const Tensor w = xg::ones({2}, {.requires_grad = true});
    w.square().sum().backward({.create_graph = true});
    w.set_grad({});
  }
  std::cerr.rdbuf(before);
  EXPECT(text.str().find("grad()") != std::string::npos && text.str().find('\n') + 1 == text.str().size());
}

void forks() {
  xg::set_num_threads(2);
  const Tensor w = xg::ones({64, 64}, {.requires_grad = true});
  const Tensor table = xg::ones({8, 8});
  const std::vector<std::function<void()>> jobs{
      [] { xg::randn({50000}); }, [] { xg::empty({20000}), xg::empty_cache(); },
      [&] { (w.t() * table[1][1]).sum().backward(); }, [] { EXPECT(large_product_is_right(1)); }};
  for (const auto& job : jobs) {
    std::atomic<bool> stop = false;
    std::thread other([&] {
      while (!stop) job();
    });
    for (int i = 0; i < 25; ++i) {
      const pid_t child = fork();
      if (child == 0) {
        alarm(60);
        for (const auto& each : jobs) each();
        EXPECT(std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}) >= 2);
        std::_Exit(0);
      }
      int status = 1;
      waitpid(child, &status, 0);
      EXPECT(status == 0);
    }
    stop = true;
    other.join();
  }
}

/// A host that blocks a signal in order to wait for it must get it, although the workers started earlier.
void signals() {
  xg::set_num_threads(2);
  xg::ones({1 << 20}).exp();
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &set, nullptr);
  kill(getpid(), SIGTERM);
  std::this_thread::sleep_for(std::chrono::milliseconds(100));
  int received = 0;
  EXPECT(sigwait(&set, &received) == 0 && received == SIGTERM);
}

void traps() {
  xg::set_num_threads(2);
  const Tensor angles = xg::linspace(-3, 3, 100000);
  const Tensor to_nearest = angles.exp();
  std::fesetround(FE_UPWARD);
  EXPECT(angles.exp().equal(to_nearest) && std::fegetround() == FE_UPWARD);
  std::fesetround(FE_TONEAREST);

  constexpr int trapped = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  feenableexcept(trapped);
  for (const xg::DType dtype : {xg::float16, xg::float32, xg::float64}) {
    for (const int rows : {3, 20001}) {
      const Tensor x = xg::ones({rows, 3}, {.dtype = dtype, .requires_grad = true});
      const Tensor y = x / x + x.sqrt() + x.log() + (x - 1).log1p() + x.rsqrt() + x.pow(x) + nn::softplus(x * 100);
      EXPECT(y.isfinite().all().item<bool>());
      (y.mean() + x.std() + x.amax() + nn::layer_norm(x, {3}).softmax(1).mean()).backward();
      xg::optim::AdamW({x}).step();
    }
  }
  const Tensor q = xg::randn({1, 2, 5, 3}, {.requires_grad = true});
  nn::scaled_dot_product_attention(q, q, q, {.is_causal = true}).sum().backward();
  nn::max_pool2d(q, 2, {.padding = 1}).sum().backward();
  EXPECT(xg::to_string(xg::tensor({0.0, 1.0})) == "tensor([0., 1.])" && fegetexcept() == trapped);
}

void train_a_little() {
  nn::Linear layer(300, 300);
  xg::optim::AdamW opt(layer.parameters());
  layer(xg::randn({4, 300})).sum().backward();
  EXPECT(xg::optim::clip_grad_norm_(layer.parameters(), 1) > 1);
  opt.step();
}

/// It trains before `main`, and after the main thread's own variables have been destroyed.
const struct Global {
  Global() { train_a_little(); }
  ~Global() { train_a_little(); }
} global;

void blas() {
  xg::set_num_threads(2);
  const auto openmp_threads = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "omp_get_max_threads"));
  openblas_set_num_threads(3);
  // Newer builds of OpenBLAS leave OpenMP's count alone in that call.
  if (openmp_threads != nullptr) reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "omp_set_num_threads"))(3);
  const int before = openblas_get_num_threads();
  const auto count_threads = [] { return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {}); };
  xg::ones({1 << 20}).exp();
  const auto threads_before = count_threads();
  const auto work = [] {
    for (int i = 0; i < 100; ++i) {
      EXPECT(large_product_is_right(i));
      const Tensor q = nn::init::orthogonal_(xg::empty({40, 40}));
      EXPECT(q.matmul(q.t()).allclose(xg::eye(40), {.atol = 1e-5}));
    }
  };
  work();
  EXPECT(count_threads() == threads_before);  // no team has been started
  std::thread other(work);
  work();
  other.join();
  EXPECT(openblas_get_num_threads() == before && (openmp_threads == nullptr || openmp_threads() == 3));
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, int> builds{{"serial", OPENBLAS_SEQUENTIAL}, {"openmp", OPENBLAS_OPENMP}};
  if (argc > 2 && openblas_get_parallel() != builds.at(argv[2])) {
    std::cout << "skipped: libopenblas0-" << argv[2] << " is not installed\n";
    return 77;
  }
  const std::map<std::string, void (*)()> cases{
      {"guards", guards},          {"fork", forks}, {"signals", signals}, {"traps", traps},
      {"globals", train_a_little}, {"blas", blas},  {"cycle", cycle}};
  cases.at(argc > 1 ? argv[1] : "guards")();
}
