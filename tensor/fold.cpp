#include <algorithm>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fold.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

/// One long row, in fixed blocks that threads can share.
template <class T>
T fold_long_row(const ReduceKernels<T>& kernels, Fold kind, const T* x, std::int64_t length) {
  constexpr std::int64_t block = 2 * grain_for(1);
  if (length <= block) return static_cast<T>(kernels.fold_row(kind, x, length));
  PoolVector<T> parts((length + block - 1) / block);
  parallel_for(std::ssize(parts), 1, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      parts[i] = static_cast<T>(kernels.fold_row(kind, x + i * block, std::min(block, length - i * block)));
    }
  });
  return fold_long_row(kernels, kind, parts.data(), std::ssize(parts));
}

/// Folds the middle of [outer, length, inner].
template <class T>
void fold_middle(Fold kind, T* out, const T* x, std::int64_t outer, std::int64_t length, std::int64_t inner) {
  const ReduceKernels<T>& kernels = reduce_kernels.of<T>();
  parallel_for(outer * inner, std::max<std::int64_t>(grain_for(length / 2), inner > 1 ? 16 : 1),
               [&](std::int64_t begin, std::int64_t end) {
                 for (std::int64_t at = begin, count = 1; at < end; at += count) {
                   if (inner == 1) {
                     out[at] = fold_long_row(kernels, kind, x + at * length, length);
                   } else {
                     count = std::min(inner - at % inner, end - at);
                     const T* first = x + at / inner * length * inner + at % inner;
                     kernels.fold_columns(kind, out + at, first, length, count, inner);
                   }
                 }
               });
}

}  // namespace

Shape folded_shape(const Shape& shape, unsigned mask) {
  Shape result = shape;
  for (std::int64_t dim = 0; dim < shape.size(); ++dim) {
    if (((mask >> dim) & 1U) != 0) result[dim] = 1;
  }
  return result;
}

Array fold(Fold kind, const Array& x, unsigned mask) {
  const DType dtype = compute_type(x.dtype);
  if (!x.contiguous || x.dtype != dtype) return fold(kind, dense(x, dtype), mask);
  // The innermost run of folded dimensions now, and then the others.
  std::int64_t dim = x.dim() - 1;
  std::int64_t inner = 1;
  std::int64_t length = 1;
  const auto is_folded = [&] { return ((mask >> dim) & 1U) != 0; };
  for (; dim >= 0 && (!is_folded() || x.shape[dim] == 1); --dim) inner *= x.shape[dim];
  for (; dim >= 0 && (is_folded() || x.shape[dim] == 1); --dim) length *= x.shape[dim];
  const unsigned later = mask & ((1U << (dim + 1)) - 1);
  Array out(folded_shape(x.shape, mask & ~later), dtype);
  if (x.numel == 0) {
    fill(out, 0);
  } else {
    visit_real(dtype, [&]<class T>() { fold_middle(kind, out.as<T>(), x.as<T>(), out.numel / inner, length, inner); });
  }
  if (later != 0) out = fold(kind, out, later);
  return out;
}

Array running_sum(const Array& x, std::int64_t dim) {
  Array out(x.shape, is_floating_point(x.dtype) ? float64 : int64);
  copy(out, x);
  const Around sizes(x.shape, dim);
  const auto run = [&](auto* data) {
    for (std::int64_t block = 0; block < sizes.outer; ++block, data += sizes.length * sizes.inner) {
      for (std::int64_t i = sizes.inner; i < sizes.length * sizes.inner; ++i) data[i] += data[i - sizes.inner];
    }
  };
  // Unsigned, so that an overflow wraps.
  out.dtype == float64 ? run(out.as<double>()) : run(out.as<std::uint64_t>());
  return out;
}

}  // namespace xgrad::detail
