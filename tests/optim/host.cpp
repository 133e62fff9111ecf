#include <sys/resource.h>
#include <unistd.h>

#include <cfenv>
#include <fstream>
#include <thread>
#include <xgrad/schedule/schedule.hpp>

#include "rows.hpp"

// Optimizers in a host program: its traps, its destructors and its limit on memory.

using namespace test;

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define XGRAD_SANITIZED
#endif
#elif defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define XGRAD_SANITIZED
#endif

namespace {

/// Clips and steps when it is destroyed, which for a global is after the main thread's `thread_local`s.
struct LateTrainer {
  ~LateTrainer() {
    const Tensors params = {param({0, 0}, {3, 4})};
    const double norm = optim::clip_grad_norm_(params, 1);
    for (const std::string& name : optim::names()) {
      optim::Lookahead opt(optim::make(name, params, {{"skip_nonfinite", true}}));
      train(opt, params, 0, 2);
      const optim::EvalWeightsGuard guard(opt);
    }
    if (norm != 5 || !params[0].isfinite().all().item<bool>()) std::abort();
  }
};

}  // namespace

TEST_CASE("clipping and steps work in the destructor of a global or a thread_local") {
  static const LateTrainer global;
  const auto clip = [] { return optim::clip_grad_norm_({param({0, 0}, {3, 4})}, 1); };
  CHECK(clip() == 5);
  std::thread([&] {
    thread_local const LateTrainer local;
    clip();
  }).join();
}

#if defined(__x86_64__) && defined(__GLIBC__)

namespace {

class TrapGuard {
 public:
  static constexpr int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
  TrapGuard() {
    std::feclearexcept(FE_ALL_EXCEPT);
    feenableexcept(traps);
  }
  TrapGuard(const TrapGuard&) = delete;
  TrapGuard& operator=(const TrapGuard&) = delete;
  ~TrapGuard() { fedisableexcept(traps); }
  static bool is_on() { return (__builtin_ia32_stmxcsr() >> 7 & traps) == 0; }
};

}  // namespace

TEST_CASE("no valid step traps, and the closure keeps the host's traps") {
  with_threads(2, [] {
    for_each_row([](const Row& row) {
      if (row.name == "SSBroyden") return;  // it takes far fewer weights
      const Tensors params = start({{3, 20001}, {3}}, xg::float32);
      optim::Settings settings = {{"skip_nonfinite", true}};
      // Without an eps the spare lanes compute 0 / 0.
      if (row.name == "Adam" || row.name == "LAMB" || row.name == "Adagrad") settings.push_back({"eps", 0});
      if (row.name == "AdEMAMix") settings.insert(settings.end(), {{"beta1", 0}, {"beta3_warmup", 5}});
      const auto optimizer = row.make(params, settings);
      xg::Tensor loss = pull(params, 0);
      const TrapGuard guard;
      for (int t = 0; t < 3; ++t) {
        optimizer->step([&] {
          CHECK(TrapGuard::is_on());
          return loss;
        });
      }
      CHECK(TrapGuard::is_on());
    });
  });

  const xg::Tensor huge = param({0, 0}, {3e30, 4e30}, xg::float32);
  const xg::Tensor spoilt = param({0, 0}, {NAN, INFINITY});
  optim::SGD opt({spoilt}, {.skip_nonfinite = true});
  xg::schedule::ReduceLROnPlateau plateau(opt);
  const TrapGuard guard;
  CHECK(optim::clip_grad_norm_({huge}, 1) == Approx(5e30));
  CHECK(std::isnan(optim::clip_grad_norm_({spoilt}, 1)));
  opt.step();
  plateau.step(NAN);
  optim::clip_grad_value_({spoilt}, 1);
  CHECK_ERROR("lr must be", opt.param_groups()[0].set_lr(NAN));
}

#ifndef XGRAD_SANITIZED  // the sanitizers end the process when memory runs out

namespace {

/// Calls `action` while the system gives this process only `spare` more bytes, and returns its error.
std::string error_with_memory(std::size_t spare, const std::function<void()>& action) {
  xg::empty_cache();
  std::vector<void*> ballast;
  ballast.reserve(1 << 16);
  std::size_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  rlimit unlimited{};
  getrlimit(RLIMIT_AS, &unlimited);
  rlimit limit{pages * sysconf(_SC_PAGESIZE), unlimited.rlim_max};
  setrlimit(RLIMIT_AS, &limit);
  // Uses up what malloc still holds.
  while (void* block = std::malloc(1 << 16)) ballast.push_back(block);
  limit.rlim_cur += spare;
  setrlimit(RLIMIT_AS, &limit);
  std::string error = error_of(action);
  setrlimit(RLIMIT_AS, &unlimited);
  for (void* block : ballast) std::free(block);
  return error;
}

/// A user's optimizer, which allocates between its writes.
struct Wasteful : optim::Tensorwise {
  explicit Wasteful(const optim::Params& params) : Tensorwise(params, optim::default_options("SGD")) {}
  optim::StateLayout layout(const optim::ParamGroup& /*group*/, const xg::Tensor& /*param*/) const override {
    return {{"sum"}};
  }
  void update(const std::vector<Update>& updates) override {
    for (const Update& each : updates) each.param -= each.state[0].add_(each.grad) * each.grad.abs();
  }
};

void check_out_of_memory(const std::function<std::unique_ptr<optim::Optimizer>(const Tensors&)>& make) {
  const auto fresh = [] {
    const Tensors params = start({{4, 8}, {8, 1 << 14}, {1 << 14, 4}}, xg::float32);
    return Tensors{params[0], params[1], params[2].detach().t().detach().requires_grad_()};
  };
  const Tensors expected = fresh();
  const Tensors params = fresh();
  const auto undisturbed = make(expected);
  const auto optimizer = make(params);
  int failures = 0;
  for (int t = 0; t < 2; ++t) {
    xg::Tensor loss = pull(params, t);
    pull(expected, t);
    undisturbed->step([&] { return loss; });
    const xg::Tensor weights = flat(params);
    const xg::State state = optimizer->state_dict();
    for (std::size_t spare = 1 << 17;; spare += 1 << 18, ++failures) {
      const std::string error = error_with_memory(spare, [&] { optimizer->step([&] { return loss; }); });
      if (error == "no error") break;
      REQUIRE_THAT(error, ContainsSubstring("out of memory"));
      REQUIRE(flat(params).equal(weights));
      REQUIRE(same_state(optimizer->state_dict(), state));
    }
  }
  CHECK(failures > 0);
  CHECK(same_bits(flat(params), flat(expected)));
}

}  // namespace

TEST_CASE("a step that runs out of memory changes nothing") {
  with_threads(1, [] {
    for (const std::string name :
         {"SGD", "AdamW", "Adafactor", "LAMB", "LARS", "LBFGS", "MARS", "Muon", "Prodigy", "SOAP"}) {
      INFO(name);
      optim::Settings settings;
      if (name == "LBFGS") settings.push_back({"max_iter", 2});
      const Row row{name, settings};
      check_out_of_memory([&](const Tensors& params) { return row.make(params); });
    }
    for (const bool first : {true, false}) {
      const Row row{"SGD", {}, {{.k = 1, .sync_first_step = first}}};
      check_out_of_memory([&](const Tensors& params) { return std::make_unique<optim::Lookahead>(row.make(params)); });
    }
    check_out_of_memory([](const Tensors& params) { return std::make_unique<Wasteful>(params); });
  });
}

#endif
#endif
