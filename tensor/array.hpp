#pragma once

#include <memory>
#include <xgrad/tensor/dtype.hpp>
#include <xgrad/tensor/memory.hpp>
#include <xgrad/tensor/shape.hpp>

namespace xgrad::detail {

/// A block of memory that arrays share.
struct Storage : Counted {
  /// Counts writes, so that a saved tensor can tell that it has changed.
  std::atomic<std::uint64_t> version{0};
  /// Why the block may not be written, or null if it may.
  const char* read_only = nullptr;
  /// The memory is someone else's, so an op may never recycle it.
  bool borrowed = false;

  /// Threads that write disjoint parts may lose a count between them, but never all: no locked instruction needed.
  void count_write() { version.store(version.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed); }
};

/// Strided elements of one dtype. It knows nothing of gradients. Strides count elements, and are never negative.
struct Array {
  Ref<Storage> storage;
  std::byte* data = nullptr;
  std::int64_t numel = 1;
  DType dtype = float32;
  /// The elements lie in row-major order with no gaps.
  bool contiguous = true;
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

/// The strides of a contiguous array.
Shape contiguous_strides(const Shape& shape);

}  // namespace xgrad::detail
