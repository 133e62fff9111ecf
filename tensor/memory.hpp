#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace xgrad {

/// Returns the memory that xgrad keeps for reuse to the system: all large blocks, and this thread's small ones.
void empty_cache();

/// Bytes in large blocks (over 32 KiB), for the whole process.
struct MemoryStats {
  std::int64_t allocated = 0;  ///< held by tensors now
  std::int64_t peak = 0;       ///< the most that tensors have held since `empty_cache()`
  std::int64_t cached = 0;     ///< kept for reuse
};
MemoryStats memory_stats();

namespace detail {

/// 64-byte aligned memory from the pool. Any thread may free it, giving the same size.
void* pool_allocate(std::size_t bytes);
void pool_free(void* block, std::size_t bytes) noexcept;

template <class T>
struct PoolAllocator {
  using value_type = T;
  PoolAllocator() = default;
  template <class U>
  PoolAllocator(const PoolAllocator<U>& /*other*/) {}
  T* allocate(std::size_t count) { return static_cast<T*>(pool_allocate(count * sizeof(T))); }
  void deallocate(T* block, std::size_t count) noexcept { pool_free(block, count * sizeof(T)); }
  friend bool operator==(PoolAllocator /*a*/, PoolAllocator /*b*/) { return true; }
};

template <class T>
using PoolVector = std::vector<T, PoolAllocator<T>>;

/// A pooled object with its reference count inside it, owned through `Ref`.
class Counted {
 public:
  Counted() = default;
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;
  virtual ~Counted() = default;

  static void* operator new(std::size_t bytes) { return pool_allocate(bytes); }  // NOLINT(misc-new-delete-overloads)
  static void operator delete(void* block, std::size_t bytes) { pool_free(block, bytes); }

  std::int32_t owners() const { return references_.load(std::memory_order_acquire); }
  bool unique() const { return owners() == 1; }
  void retain() { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    // A sole owner cannot race with anyone, and so skips the locked instruction.
    if (unique() || references_.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

 private:
  virtual void destroy() noexcept { delete this; }

  std::atomic<std::int32_t> references_{1};
};

template <class T>
class Ref {
 public:
  Ref() = default;
  template <class... Args>
  static Ref make(Args&&... args) {
    Ref made;
    made.object_ = new T(std::forward<Args>(args)...);
    return made;
  }
  /// One more owner of an object that already has one.
  explicit Ref(T* object) : object_(object) {
    if (object_) object_->retain();
  }
  Ref(const Ref& other) : Ref(other.object_) {}
  Ref(Ref&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  template <class Derived>
  Ref(Ref<Derived> other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_) object_->release();
  }

  T* get() const { return object_; }
  T* operator->() const { return object_; }
  T& operator*() const { return *object_; }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  template <class>
  friend class Ref;
  T* object_ = nullptr;
};

}  // namespace detail
}  // namespace xgrad
