#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdlib>
#include <mutex>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/locks.hpp>
#include <xgrad/tensor/internal/platform.hpp>
#include <xgrad/tensor/memory.hpp>

#if defined(__SANITIZE_ADDRESS__)
#define XGRAD_ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define XGRAD_ADDRESS_SANITIZER
#endif
#endif

namespace xgrad {
namespace {

// Reused or padded blocks would hide bad accesses from the address sanitizer.
#ifdef XGRAD_ADDRESS_SANITIZER
constexpr bool pooling = false;
#else
constexpr bool pooling = true;
#endif

constexpr std::size_t alignment = 64;
constexpr std::size_t largest_small_block = std::size_t{32} << 10;

/// Sizes go up by 64 bytes to 1 KiB, and from there in four steps to each doubling.
struct SizeClass {
  constexpr explicit SizeClass(std::size_t wanted) {
    const std::size_t last = wanted > 0 ? wanted - 1 : 0;
    const std::size_t shift = last < 1024 ? 6 : std::bit_width(last) - 3;
    index = (last >> shift) + (last < 1024 ? 0 : 4 * shift - 20);
    bytes = ((last >> shift) + 1) << shift;
  }
  std::size_t index = 0;
  std::size_t bytes = 0;
};

void* system_allocate(std::size_t bytes) {
  void* block = nullptr;
  return posix_memalign(&block, alignment, std::max<std::size_t>(bytes, 1)) == 0 ? block : nullptr;
}

[[noreturn]] void fail_to_allocate(std::size_t bytes) {
  detail::fail("out of memory: cannot allocate {} bytes", bytes);
}

/// A thread's free small blocks. It has no destructor, so using it needs no check and is safe while the thread ends.
struct SmallBlocks {
  static constexpr std::size_t capacity = std::size_t{16} << 20;

  struct Free {
    Free* next;
  };
  std::array<Free*, SizeClass(largest_small_block).index + 1> lists{};
  /// Bytes that may still be kept: none until the clean-up is in place, and none after it has run.
  std::size_t room = 0;
  bool opened = false;

  void clear() {
    for (Free*& list : lists) {
      while (list != nullptr) std::free(std::exchange(list, list->next));
    }
  }
};
thread_local constinit SmallBlocks small_blocks;
thread_local constinit bool thread_has_ended = false;

[[gnu::noinline]] void free_small_block(void* block) {
  struct AtThreadEnd {
    ~AtThreadEnd() {
      small_blocks.clear();
      small_blocks.room = 0;
      thread_has_ended = true;
    }
  };
  if (pooling && !std::exchange(small_blocks.opened, true)) {
    thread_local const AtThreadEnd clean_up;
    small_blocks.room = SmallBlocks::capacity;
  }
  std::free(block);
}

/// The free large blocks of all threads. Together with those in use they stay within 1.5 times the peak use.
class LargeBlocks {
 public:
  void* allocate(std::size_t wanted) {
    // The system may promise memory that it cannot supply, and end the process when that is touched.
    if (wanted > plausible_) fail_to_allocate(wanted);
    const std::size_t bytes = pooling ? SizeClass(wanted).bytes : wanted;
    const std::lock_guard lock(detail::mutex_of(detail::Shared::memory));
    ++clock_;
    void* block = reuse(bytes);
    const std::int64_t needed = block != nullptr ? header(block).bytes : static_cast<std::int64_t>(bytes);
    const std::int64_t peak = std::max(stats_.peak, stats_.allocated + needed);
    trim(peak + peak / 2 - stats_.allocated - needed);
    if (block == nullptr) block = create(bytes, wanted);
    if (block == nullptr) {
      trim(0);
      block = create(bytes, wanted);
    }
    if (block == nullptr) fail_to_allocate(wanted);
    stats_.allocated += needed;
    stats_.peak = peak;
    return block;
  }

  void free(void* block) noexcept {
    const std::lock_guard lock(detail::mutex_of(detail::Shared::memory));
    const std::int64_t bytes = header(block).bytes;
    stats_.allocated -= bytes;
    try {
      free_.push_back({block, bytes, clock_});
      stats_.cached += bytes;
    } catch (const std::bad_alloc&) {
      std::free(header(block).start);
    }
    if (!pooling) trim(0);
  }

  void clear() {
    const std::lock_guard lock(detail::mutex_of(detail::Shared::memory));
    trim(0);
    stats_.peak = stats_.allocated;
  }

  MemoryStats stats() {
    const std::lock_guard lock(detail::mutex_of(detail::Shared::memory));
    return stats_;
  }

 private:
  struct Header {
    void* start;
    std::int64_t bytes;
  };
  struct Free {
    void* block;
    std::int64_t bytes;
    std::uint64_t since;
  };

  static Header& header(void* block) { return static_cast<Header*>(block)[-1]; }

  /// The best fit that wastes less than half; among equals the last one freed, which is the likeliest to be in cache.
  void* reuse(std::size_t wanted) {
    const auto bytes = static_cast<std::int64_t>(wanted);
    auto best = free_.end();
    for (auto it = free_.end(); it != free_.begin();) {
      --it;
      if (it->bytes >= bytes && it->bytes < (best == free_.end() ? 2 * bytes : best->bytes)) best = it;
      if (it->bytes == bytes) break;
    }
    if (best == free_.end()) return nullptr;
    void* block = best->block;
    stats_.cached -= best->bytes;
    free_.erase(best);
    return block;
  }

  void* create(std::size_t bytes, std::size_t wanted) const {
    // Arrays that are read side by side should not all start at the same place in a page: they would share cache sets.
    const std::size_t offset = alignment * (1 + clock_ * 13 % 64);
    auto* start = static_cast<std::byte*>(system_allocate(bytes + offset));
    if (start == nullptr) return nullptr;
    detail::prefer_huge_pages(start, wanted);
    header(start + offset) = {start, static_cast<std::int64_t>(bytes)};
    return start + offset;
  }

  /// Frees the oldest blocks until at most `limit` bytes are left, and none that nothing has wanted for long.
  void trim(std::int64_t limit) {
    constexpr std::uint64_t patience = 1 << 16;
    auto kept = free_.begin();
    for (; kept != free_.end() && (stats_.cached > limit || clock_ - kept->since > patience); ++kept) {
      stats_.cached -= kept->bytes;
      std::free(header(kept->block).start);
    }
    free_.erase(free_.begin(), kept);
  }

  std::vector<Free> free_;
  std::size_t plausible_ = 4 * static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  MemoryStats stats_;
  std::uint64_t clock_ = 0;
};

// Never destroyed: a static tensor may outlive any other static.
LargeBlocks& large_blocks() {
  static auto& blocks = *new LargeBlocks;
  return blocks;
}
// Made before the program has threads, one of which could otherwise fork while another is in the middle of it.
[[maybe_unused]] const LargeBlocks& made_at_start = large_blocks();

[[gnu::noinline]] void* allocate_uncached(std::size_t bytes) {
  if (bytes > largest_small_block) return large_blocks().allocate(bytes);
  void* block = system_allocate(pooling ? SizeClass(bytes).bytes : bytes);
  if (block == nullptr) fail_to_allocate(bytes);
  // What a thread has needed for a graph, it may keep, so that a long graph costs no more for each op than a short one.
  if (bytes <= 1024 && small_blocks.opened && !thread_has_ended) small_blocks.room += SizeClass(bytes).bytes;
  return block;
}

[[gnu::noinline]] void free_large_block(void* block) { large_blocks().free(block); }

}  // namespace

void empty_cache() {
  small_blocks.clear();
  if (pooling && small_blocks.opened && !thread_has_ended) small_blocks.room = SmallBlocks::capacity;
  large_blocks().clear();
  detail::trim_heap();
}

MemoryStats memory_stats() { return large_blocks().stats(); }

namespace detail {

void* pool_allocate(std::size_t bytes) {
  if (bytes <= largest_small_block) {
    const SizeClass size(bytes);
    SmallBlocks::Free*& list = small_blocks.lists[size.index];
    if (list != nullptr) {
      small_blocks.room += size.bytes;
      return std::exchange(list, list->next);
    }
  }
  return allocate_uncached(bytes);
}

void pool_free(void* block, std::size_t bytes) noexcept {
  if (bytes > largest_small_block) return free_large_block(block);
  const SizeClass size(bytes);
  if (size.bytes > small_blocks.room) return free_small_block(block);
  small_blocks.room -= size.bytes;
  SmallBlocks::Free*& list = small_blocks.lists[size.index];
  list = new (block) SmallBlocks::Free{list};
}

}  // namespace detail
}  // namespace xgrad
