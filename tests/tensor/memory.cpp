#include <atomic>
#include <thread>
#include <xgrad/xgrad.hpp>

#include "support/check.hpp"

// The sanitizers bring their own allocator.
#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define XGRAD_TEST_SANITIZED
#endif
#endif
#if defined(__GLIBC__) && !defined(XGRAD_TEST_SANITIZED) && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)

namespace {

std::atomic<long> system_allocations = 0;

}  // namespace

// These replace the C library's entry points in this program, for OpenBLAS and `new` too.
// NOLINTBEGIN
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return ++system_allocations, __libc_malloc(bytes); }
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return ++system_allocations, __libc_calloc(count, bytes);
}
void* realloc(void* block, std::size_t bytes) noexcept { return ++system_allocations, __libc_realloc(block, bytes); }
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return ++system_allocations, __libc_memalign(alignment, bytes);
}
int posix_memalign(void** block, std::size_t alignment, std::size_t bytes) noexcept {
  *block = aligned_alloc(alignment, bytes);
  return *block != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND

TEST_CASE("a steady training step, plain or compiled, does not call the system's allocator") {
  namespace nn = xg::nn;
  const auto allocations_in_steps = [](nn::Sequential model, const xg::Tensor& x, bool compiles = false) {
    const xg::Tensor labels = xg::randint(4, {x.size(0)});
    xg::optim::AdamW optimizer(model.parameters());
    std::function<void()> passes = [&] { nn::cross_entropy(model(x), labels).backward(); };
    if (compiles) passes = xg::compile(passes);
    const auto count_steps = [&] {
      const long before = system_allocations;
      for (int step = 0; step < 10; ++step) {
        optimizer.zero_grad();
        passes();
        optimizer.step();
      }
      return system_allocations - before;
    };
    xg::empty_cache();
    CHECK(count_steps() > 0);
    return count_steps();
  };
  test::with_threads(2, [&] {
    for (const bool compiles : {false, true}) {
      CHECK(allocations_in_steps({nn::Linear(16, 64), nn::ReLU(), nn::Linear(64, 64), nn::ReLU(), nn::Linear(64, 4)},
                                 xg::randn({32, 16}), compiles) == 0);
    }
  });
  test::with_threads(1, [&] {
    CHECK(allocations_in_steps({nn::Conv2d(1, 8, 3), nn::BatchNorm2d(8), nn::GELU(), nn::MaxPool2d(2), nn::Flatten(),
                                nn::Dropout(), nn::LayerNorm({392}), nn::Linear(392, 4)},
                               xg::randn({16, 1, 16, 16})) == 0);
  });
}

#endif

TEST_CASE("the pool stays bounded while shapes change, and can be released") {
  xg::empty_cache();
  const std::int64_t before = xg::memory_stats().allocated;
  xg::manual_seed(6);
  std::vector<xg::Tensor> live(8);
  double worst = 0;
  for (int i = 0; i < 2000; ++i) {
    live[i % 8] = xg::empty({xg::randint(10'000, 20'000 << (i / 400), {1}).item<std::int64_t>()});
    const xg::MemoryStats stats = xg::memory_stats();
    worst = std::max(worst, static_cast<double>(stats.allocated + stats.cached) / static_cast<double>(stats.peak));
  }
  CHECK(worst <= 1.5);
  CHECK(xg::memory_stats().allocated >= before + std::int64_t{8} * 40'000);
  live.clear();
  xg::empty_cache();
  CHECK(xg::memory_stats().cached == 0);
  CHECK(xg::memory_stats().allocated == before);
}

TEST_CASE("blocks of every size are aligned and do not overlap, and outlive the thread that made them") {
  std::vector<xg::Tensor> blocks;
  std::thread([&] {
    for (std::int64_t size = 1; size < 100'000; size += 1 + size / 9) {
      xg::zeros({size + 1}, {.dtype = xg::uint8});
      blocks.push_back(xg::full({size}, blocks.size(), {.dtype = xg::uint8}));
    }
  }).join();
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    CHECK(reinterpret_cast<std::uintptr_t>(blocks[i].data_ptr<std::uint8_t>()) % 64 == 0);
    CHECK((blocks[i] == i).all().item<bool>());
  }
}
