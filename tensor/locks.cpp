#include <pthread.h>

#include <array>
#include <thread>
#include <utility>
#include <xgrad/tensor/internal/locks.hpp>

namespace xgrad::detail {
namespace {

constexpr std::size_t generator_mutexes = 13;
struct alignas(64) Mutex : std::recursive_mutex {};
/// In the order of locking: `blas`, `gradients`, the generators', `memory`.
using Mutexes = std::array<Mutex, 3 + generator_mutexes>;

constinit std::uint32_t generation = 1;
thread_local constinit std::atomic<std::uint32_t>* last_word_taken = nullptr;

Mutexes& mutexes();

void before_fork() {
  for (Mutex& mutex : mutexes()) {
    mutex.lock();
    while (threads_in_blas > 0) std::this_thread::yield();
  }
}

void after_fork_in_parent() {
  for (Mutex& mutex : mutexes()) mutex.unlock();
}

void after_fork_in_child() {
  // The child's thread has another identity, so it cannot unlock them.
  for (Mutex& mutex : mutexes()) new (&mutex) Mutex;
  ++generation;
}

// Never destroyed, so that the destructors of globals can use the library.
Mutexes& mutexes() {
  static Mutexes& all = (pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child), *new Mutexes);
  return all;
}

// Made before the program has threads, one of which could otherwise fork while another is in the middle of it.
[[maybe_unused]] const Mutexes& made_at_start = mutexes();

}  // namespace

constinit std::atomic<int> threads_in_blas{0};

std::recursive_mutex& mutex_of(Shared shared) {
  return shared == Shared::memory ? mutexes().back() : mutexes()[static_cast<std::size_t>(shared)];
}

std::recursive_mutex& generator_mutex(const void* generator) {
  return mutexes()[2 + reinterpret_cast<std::uintptr_t>(generator) % generator_mutexes];
}

std::uint32_t fork_generation() { return generation; }

SpinGuard::SpinGuard(std::atomic<std::uint32_t>& word) : outer_(std::exchange(last_word_taken, &word)) {
  while (outer_ != &word && word.exchange(generation, std::memory_order_acquire) == generation) {
    std::this_thread::yield();
  }
}

SpinGuard::~SpinGuard() {
  if (outer_ != last_word_taken) last_word_taken->store(0, std::memory_order_release);
  last_word_taken = outer_;
}

}  // namespace xgrad::detail
