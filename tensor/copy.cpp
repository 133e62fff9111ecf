#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/walk.hpp>
#include <xgrad/tensor/kernels/product.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

/// Copying is so quick that it takes more elements than arithmetic to be worth a thread.
constexpr std::int64_t copy_grain = 4 * grain_for(1);

/// Copies matrix by matrix, for a source whose last two dimensions are swapped in memory.
template <class T>
void copy_transposed(const Walk<2>& walk, std::int64_t numel) {
  const std::int64_t columns = walk.size(0);
  const std::int64_t rows = walk.size(1);
  const auto elements = [&](std::size_t array, std::int64_t dim) {
    return walk.step(array, dim) / static_cast<std::int64_t>(sizeof(T));
  };
  parallel_for(numel / columns, grain_for(columns), [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t row = begin, count = 0; row < end; row += count) {
      count = std::min({rows - row % rows, end - row, std::int64_t{64}});
      walk.rows(row * columns, row * columns + 1, [&](const Walk<2>::Addresses& at, std::int64_t /*length*/) {
        product_kernels.of<T>().copy(reinterpret_cast<T*>(at[0]), elements(0, 1),
                                     {reinterpret_cast<T*>(at[1]), 1, elements(1, 0)}, count, columns);
      });
    }
  });
}

void copy_strided(const Array& to, const Array& from) {
  const Walk<2> walk(to.shape, {&to, &from});
  const std::int64_t to_step = walk.step(0) / element_size(to.dtype);
  const std::int64_t from_step = walk.step(1) / element_size(from.dtype);
  if (to.dtype == from.dtype && to.dtype >= float32 && to_step == 1 && from_step > 1 && walk.rank() >= 2 &&
      walk.step(1, 1) == element_size(from.dtype)) {
    return visit_real(to.dtype, [&]<class T>() { copy_transposed<T>(walk, to.numel); });
  }
  parallel_for(to.numel, copy_grain, [&](std::int64_t begin, std::int64_t end) {
    walk.rows(begin, end, [&](const Walk<2>::Addresses& at, std::int64_t length) {
      convert(at[0], to.dtype, to_step, at[1], from.dtype, from_step, length);
    });
  });
}

}  // namespace

void copy(Output target, const Array& from) {
  const Array& to = target;
  if (to.numel == 0) return;
  if (!to.contiguous || !from.contiguous || (from.numel != to.numel && from.numel != 1)) return copy_strided(to, from);
  const std::int64_t from_step = from.numel == 1 ? 0 : 1;
  parallel_for(to.numel, copy_grain, [&](std::int64_t begin, std::int64_t end) {
    convert(to.data + begin * element_size(to.dtype), to.dtype, 1,
            from.data + begin * from_step * element_size(from.dtype), from.dtype, from_step, end - begin);
  });
}

void fill(Output to, Scalar value) {
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  put(element.data(), to->dtype, value);
  Array source;
  source.data = element.data();
  source.dtype = to->dtype;
  copy(to, source);
}

Array dense(const Array& from, DType dtype) {
  if (from.contiguous && from.dtype == dtype) return from;
  Array result(from.shape, dtype);
  copy(result, from);
  return result;
}

}  // namespace xgrad::detail
