#pragma once

#include <memory>
#include <xgrad/tensor/dtype.hpp>
#include <xgrad/tensor/memory.hpp>
#include <xgrad/tensor/shape.hpp>

namespace xgrad::detail {

/// Why a block of memory may not be written.
enum class ReadOnly : std::uint8_t { no, const_pointer, state_dict, eval_weights };

/// What a compiled function must know of memory that it has captured, to tell whether its recording still holds.
struct CaptureState {
  /// How many of the storage's owners are recordings.
  std::atomic<std::int32_t> recordings{0};
  /// Counts the events after which the function might find another tensor where it found this one.
  std::atomic<std::uint32_t> replacements{0};
  /// A hash of the set of leaves on this memory that require a gradient.
  std::atomic<std::uint32_t> leaves{0};
  /// The lowest stack frame that has begun one of the recordings. No handle below it can have been captured.
  std::atomic<std::uintptr_t> frame{UINTPTR_MAX};
};

/// A block of memory that arrays share.
class Storage : public Counted {
 public:
  /// The number of writes so far, by which a saved tensor can tell that it has changed. `Output` counts them.
  std::uint64_t version() const { return version_.load(std::memory_order_relaxed); }

  ReadOnly read_only = ReadOnly::no;
  /// The memory is someone else's, so an op may never recycle it.
  bool borrowed = false;
  /// Free for a `KernelObserver` to note when it saw the block written.
  std::uint32_t stamp = 0;
  CaptureState capture;
  /// Shared by all blocks that were made during one recording, whose number of owners so tells how many still live.
  Ref<Counted> recording;

 private:
  friend class Output;
  std::atomic<std::uint64_t> version_{0};
};

/// Strided elements of one dtype. It knows nothing of gradients. Strides count elements, and are never negative.
struct Array {
  Ref<Storage> storage;
  std::byte* data = nullptr;
  std::int64_t numel = 1;
  DType dtype = float32;
  /// The elements lie in row-major order with no gaps.
  bool contiguous = true;
  /// Set by a `replay::Recorder`, and inherited by views. It tells an argument from a capture of the same memory.
  std::uint32_t tag = 0;
  Shape shape;
  Shape strides;

  /// An array without memory.
  Array() = default;
  /// New, uninitialised and contiguous.
  Array(const Shape& sizes, DType type);
  /// Other elements of the same storage, starting `offset` elements after `source`'s first.
  Array(const Array& source, const Shape& sizes, const Shape& steps, std::int64_t offset = 0);
  /// Someone else's memory, which `owner` keeps alive if it is not null.
  static Array borrow(void* memory, DType type, const Shape& sizes, const Shape& steps, std::shared_ptr<void> owner);

  std::int64_t dim() const { return shape.size(); }
  template <class T>
  T* as() const {
    return reinterpret_cast<T*>(data);
  }
};

/// The one way to get at an array for writing: making it counts the write. Kernels take what they write as this type,
/// so no write can go uncounted. It refers to the array, and is not for keeping.
class Output {
 public:
  Output(const Array& array) : array_(&array) {
    // Threads that write disjoint parts may lose a count between them, but never all: no locked instruction needed.
    if (array.storage) array.storage->version_.store(array.storage->version() + 1, std::memory_order_relaxed);
  }

  operator const Array&() const { return *array_; }
  const Array& operator*() const { return *array_; }
  const Array* operator->() const { return array_; }

 private:
  const Array* array_;
};

/// Throws unless the elements can be written: the storage is not read-only, and no two share an address. Call it for
/// every array of a user's before the first one is written, so that an error changes nothing.
void check_writable(const char* op, const Array& target);
/// The first half of that check.
void check_not_read_only(const char* op, const Array& target);

/// The strides of a contiguous array.
Shape contiguous_strides(const Shape& shape);

}  // namespace xgrad::detail
