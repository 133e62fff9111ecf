#include <algorithm>
#include <numeric>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

#if __has_include(<xtensor/containers/xstorage.hpp>)
#include <xtensor/containers/xstorage.hpp>
#else
#include <xtensor/xstorage.hpp>
#endif

namespace xgrad::detail {
namespace {

struct OwnedStorage final : Storage {
  explicit OwnedStorage(std::size_t size) : bytes(size) {}
  xt::uvector<std::byte, PoolAllocator<std::byte>> bytes;
};

/// A few elements, in the same block as the storage itself.
struct SmallStorage final : Storage {
  alignas(64) std::array<std::byte, 64> bytes;
};

struct BorrowedStorage final : Storage {
  explicit BorrowedStorage(std::shared_ptr<void> keep) : owner(std::move(keep)) { borrowed = true; }
  std::shared_ptr<void> owner;
};

/// The number of elements. Every product of sizes, in bytes too, is known to fit afterwards, even if one size is 0.
std::int64_t checked_numel(const Shape& shape) {
  std::int64_t numel = 1;
  std::int64_t bound = sizeof(double);
  for (const std::int64_t size : shape) {
    if (size < 0) fail("{}: shape {} has a negative size", running_op, shape);
    if (__builtin_mul_overflow(bound, std::max<std::int64_t>(size, 1), &bound)) {
      fail("{}: the size of shape {} overflows", running_op, shape);
    }
    numel *= size;
  }
  return numel;
}

bool is_contiguous(const Shape& shape, const Shape& strides) {
  std::int64_t expected = 1;
  for (std::int64_t i = shape.size() - 1; i >= 0; --i) {
    if (shape[i] != 1 && strides[i] != expected) return false;
    expected *= shape[i];
  }
  return true;
}

void set_contiguous_strides(Shape& sizes) {
  std::int64_t step = 1;
  for (std::int64_t i = sizes.size() - 1; i >= 0; --i) step *= std::max<std::int64_t>(std::exchange(sizes[i], step), 1);
}

}  // namespace

Array::Array(const Shape& sizes, DType type) : numel(checked_numel(sizes)), dtype(type), shape(sizes), strides(sizes) {
  set_contiguous_strides(strides);
  const std::int64_t bytes = numel * element_size(type);
  const auto take = [this](auto owned) {
    data = owned->bytes.data();
    storage = std::move(owned);
  };
  bytes <= 64 ? take(Ref<SmallStorage>::make()) : take(Ref<OwnedStorage>::make(bytes));
  array_bytes_made += bytes;
  if (replay::recorder != nullptr) replay::recorder->note_new(*this);
}

Array::Array(const Array& source, const Shape& sizes, const Shape& steps, std::int64_t offset)
    : storage(source.storage),
      data(source.data),
      numel(checked_numel(sizes)),
      dtype(source.dtype),
      contiguous(numel == 0 || is_contiguous(sizes, steps)),
      tag(source.tag),
      shape(sizes),
      strides(steps) {
  if (numel > 0) data += offset * element_size(dtype);
}

Array Array::borrow(void* memory, DType type, const Shape& sizes, const Shape& steps, std::shared_ptr<void> owner) {
  Array whole;
  whole.storage = Ref<BorrowedStorage>::make(std::move(owner));
  whole.data = static_cast<std::byte*>(memory);
  whole.dtype = type;
  return {whole, sizes, steps};
}

Shape contiguous_strides(const Shape& shape) {
  checked_numel(shape);
  Shape strides = shape;
  set_contiguous_strides(strides);
  return strides;
}

Array broadcast_to(const Array& source, const Shape& shape) {
  Shape strides = shape;
  for (std::int64_t i = -shape.size(); i < 0; ++i) {
    strides[i] = i >= -source.dim() && source.shape[i] == shape[i] ? source.strides[i] : 0;
  }
  return {source, shape, strides};
}

Array narrowed(const Array& source, std::int64_t dim, std::int64_t start, std::int64_t length) {
  Shape shape = source.shape;
  shape[dim] = length;
  return {source, shape, source.strides, start * source.strides[dim]};
}

Shape memory_order(const Array& x) {
  Shape order = x.shape;
  std::iota(order.begin(), order.end(), 0);
  for (std::int64_t i = 0; i < x.dim(); ++i) {
    for (std::int64_t j = i + 1; j < x.dim(); ++j) {
      const auto place = [&](std::int64_t at) { return std::pair(-x.strides[order[at]], order[at]); };
      if (x.strides[order[i]] != 0 && place(j) < place(i)) std::swap(order[i], order[j]);
    }
  }
  return order;
}

Array permuted(const Array& source, const Shape& order) {
  Shape shape = order;
  Shape strides = order;
  for (std::int64_t dim = 0; dim < order.size(); ++dim) {
    shape[dim] = source.shape[order[dim]];
    strides[dim] = source.strides[order[dim]];
  }
  return {source, shape, strides};
}

bool same_elements(const Array& a, const Array& b) {
  return a.data == b.data && a.dtype == b.dtype && a.shape == b.shape && a.strides == b.strides;
}

bool overlaps_itself(const Array& x) {
  if (x.contiguous) return false;
  // No two elements meet if each stride clears everything that the smaller strides can reach.
  for (std::int64_t i = 0; i < x.dim(); ++i) {
    std::int64_t reach = 0;
    for (std::int64_t j = 0; j < x.dim(); ++j) {
      if (j != i && x.strides[j] <= x.strides[i]) reach += (x.shape[j] - 1) * x.strides[j];
    }
    if (x.shape[i] > 1 && x.strides[i] <= reach) return true;
  }
  return false;
}

void check_not_read_only(const char* op, const Array& target) {
  constexpr std::array reasons{
      "", "it wraps a pointer to const; clone() it first",
      "it is part of a state dict, which is a snapshot; edit a clone() and use load_state_dict",
      "it holds evaluation weights while an EvalWeightsGuard lives"};
  if (const ReadOnly reason = target.storage->read_only; reason != ReadOnly::no) {
    fail("{}: the tensor is read-only: {}", op, reasons.at(static_cast<std::size_t>(reason)));
  }
}

void check_writable(const char* op, const Array& target) {
  check_not_read_only(op, target);
  if (overlaps_itself(target)) {
    fail("{}: several elements of the tensor share an address (shape {}, strides {}): write into a clone{}", op,
         target.shape, target.strides,
         span(target.shape, target.strides) == 1 ? "; or, if skip_init has left this weight out, load or initialise it"
                                                 : "");
  }
}

bool overlap(const Array& a, const Array& b) {
  if (a.storage.get() != b.storage.get() && !a.storage->borrowed && !b.storage->borrowed) return false;
  const auto end = [](const Array& x) { return x.data + span(x.shape, x.strides) * element_size(x.dtype); };
  return std::less()(a.data, end(b)) && std::less()(b.data, end(a));
}

}  // namespace xgrad::detail
