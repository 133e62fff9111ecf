#pragma once

// Every lock of the library. Their rule: none is held in the child of a `fork()`, whatever the parent's other threads
// were doing. `fork()` waits for the mutexes, so that what they protect is whole in the child.

#include <atomic>
#include <cstdint>
#include <mutex>

namespace xgrad::detail {

/// What all threads share. A thread that holds one's mutex may take only a later one's.
enum class Shared : std::uint8_t { blas, gradients, memory };
std::recursive_mutex& mutex_of(Shared shared);
/// The mutex of a random generator, which comes between those of `gradients` and `memory`.
std::recursive_mutex& generator_mutex(const void* generator);

/// The threads that are inside OpenBLAS. `fork()` waits for them too, as OpenBLAS has locks of its own.
extern std::atomic<int> threads_in_blas;

/// 1 in the process that was started, and one more in each child. Threads are not inherited, so whatever refers to
/// them is valid for one generation.
std::uint32_t fork_generation();

/// Holds a lock that is only a word in the object that it protects, for the few instructions that change a pointer.
/// The word is 0 or the generation of its holder, and so is free in a child. A thread may take its last one again.
class SpinGuard {
 public:
  explicit SpinGuard(std::atomic<std::uint32_t>& word);
  SpinGuard(const SpinGuard&) = delete;
  SpinGuard& operator=(const SpinGuard&) = delete;
  ~SpinGuard();

 private:
  std::atomic<std::uint32_t>* outer_;
};

/// The same kind of lock for long work: a thread that finds it taken sleeps. It may not be taken twice.
class WaitGuard {
 public:
  explicit WaitGuard(std::atomic<std::uint32_t>& word) : word_(word) {
    for (const std::uint32_t held = fork_generation(); word.exchange(held) == held;) word.wait(held);
  }
  WaitGuard(const WaitGuard&) = delete;
  WaitGuard& operator=(const WaitGuard&) = delete;
  ~WaitGuard() {
    word_ = 0;
    word_.notify_one();
  }

 private:
  std::atomic<std::uint32_t>& word_;
};

}  // namespace xgrad::detail
