#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/float_mode.hpp>
#include <xgrad/tensor/internal/locks.hpp>
#include <xgrad/tensor/internal/platform.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad {
namespace {

constexpr int most_threads = 1024;

std::atomic<int> process_threads{0};

int default_threads() {
  for (const char* name : {"XGRAD_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
    if (text == nullptr || *text == '\0') continue;
    char* rest = nullptr;
    const long count = std::strtol(text, &rest, 10);
    if (count >= 1 && count <= most_threads && (*rest == '\0' || *rest == ',')) return static_cast<int>(count);
    detail::warn(detail::message("{}={} is ignored: it is not a number from 1 to {}", name, text, most_threads));
  }
  return std::min(detail::available_cpus(), most_threads);
}

int checked_count(const char* op, int count) {
  if (count < 1 || count > most_threads)
    detail::fail("{}: {} threads is out of range [1, {}]", op, count, most_threads);
  return count;
}

/// Waits actively for `done`, which is cheaper than a sleep if it comes within a training step's pauses.
template <class Done>
bool spin_until(const Done& done) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::microseconds(300);
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    // Gives the core away if the machine has more work than cores.
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return done();
}

struct Job {
  detail::RangeTask task;
  const void* body;
  std::int64_t count;
  std::int64_t parts;
  std::atomic<std::int64_t> unfinished;
  std::uint64_t float_mode = detail::FloatModeGuard::read();
  std::atomic<bool> failed{false};
  std::exception_ptr error{};

  void run(std::int64_t part) {
    const auto edge = [this](std::int64_t i) { return count / parts * i + std::min(i, count % parts); };
    try {
      const detail::FloatModeGuard as_caller(float_mode);
      task(body, edge(part), edge(part + 1));
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
    unfinished.fetch_sub(1, std::memory_order_release);
  }
};

/// A thread that always takes the same part of a job, so that its cache holds the same part of the data.
class alignas(64) Worker {
 public:
  void start(std::int64_t part) {
    std::thread([this, part] {
      // A signal to the process is the host's business, and must wake one of its own threads.
      sigset_t signals;
      sigfillset(&signals);
      for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF}) sigdelset(&signals, fault);
      pthread_sigmask(SIG_BLOCK, &signals, nullptr);
      for (;;) {
        wait();
        try_to_run(part);
      }
    }).detach();
  }

  void offer(Job& job) {
    job_.store(&job);
    if (asleep_.load()) {
      { const std::lock_guard lock(mutex_); }
      wake_.notify_one();
    }
  }

  /// Runs the part unless another thread has taken it.
  void try_to_run(std::int64_t part) {
    if (Job* job = job_.exchange(nullptr)) job->run(part);
  }

 private:
  void wait() {
    const auto offered = [this] { return job_.load() != nullptr; };
    if (spin_until(offered)) return;
    std::unique_lock lock(mutex_);
    asleep_.store(true);
    // Any offer ends the sleep, even one that was taken back: more work tends to follow.
    if (!offered()) wake_.wait(lock);
    asleep_.store(false);
  }

  std::atomic<Job*> job_{nullptr};
  std::atomic<bool> asleep_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
};

/// 0, or the fork generation of the thread that has the workers. A child thus finds them free.
std::atomic<std::uint32_t> workers_taken{0};

void run_on_workers(Job& job) {
  // Never destroyed, as the threads are never joined: they sleep until the process ends. A child of a fork
  // inherits none of them, and starts its own.
  static constinit std::deque<Worker>* pool = nullptr;
  static constinit std::uint32_t pool_generation = 0;
  if (pool_generation != detail::fork_generation()) {
    pool = new std::deque<Worker>;
    pool_generation = detail::fork_generation();
  }
  std::deque<Worker>& workers = *pool;
  while (std::ssize(workers) < job.parts - 1) {
    Worker& worker = workers.emplace_back();
    try {
      worker.start(std::ssize(workers));
    } catch (const std::system_error&) {
      detail::warn("a worker thread could not be started, so the caller does its share");
    }
  }
  for (std::int64_t part = 1; part < job.parts; ++part) workers[part - 1].offer(job);
  job.run(0);
  // A worker that is still waking up, or has no core, is not waited for.
  for (std::int64_t part = 1; part < job.parts; ++part) workers[part - 1].try_to_run(part);
  while (!spin_until([&] { return job.unfinished.load(std::memory_order_acquire) == 0; })) {
  }
}

}  // namespace

void set_num_threads(int count) {
  process_threads.store(checked_count("set_num_threads", count), std::memory_order_relaxed);
}

int get_num_threads() {
  int count = process_threads.load(std::memory_order_relaxed);
  if (int unset = 0; count == 0) process_threads.compare_exchange_strong(unset, count = default_threads());
  return std::min(count, detail::mode_number(detail::Mode::thread_limit, most_threads));
}

ThreadLimitGuard::ThreadLimitGuard(int count)
    : ModeGuard(detail::Mode::thread_limit, checked_count("ThreadLimitGuard", count)) {}

void detail::run_parallel(std::int64_t count, std::int64_t grain, RangeTask task, const void* body) {
  const std::int64_t parts = std::min<std::int64_t>(get_num_threads(), count / std::max<std::int64_t>(grain, 1));
  const std::uint32_t taken = fork_generation();
  if (parts < 2 || workers_taken.load(std::memory_order_relaxed) == taken ||
      workers_taken.exchange(taken, std::memory_order_acquire) == taken) {
    return task(body, 0, count);
  }
  struct GiveBack {
    ~GiveBack() { workers_taken.store(0, std::memory_order_release); }
  } const give_back;
  Job job{task, body, count, parts, parts};
  run_on_workers(job);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace xgrad
