#include <tuple>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/elementwise.hpp>
#include <xgrad/tensor/internal/walk.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

template <class T>
using Row = typename ElementwiseKernels<T>::Row;

/// Any strides and dtypes: what the kernel cannot use in place goes through buffers that stay in the cache.
template <class T>
[[gnu::noinline]] void apply_strided(Row<T> kernel, const Array& out, std::initializer_list<Input> inputs) {
  constexpr std::int64_t chunk = 512;
  constexpr std::size_t result = 3;
  std::array<const Array*, 4> arrays{nullptr, nullptr, nullptr, &out};
  for (std::size_t i = 0; i < inputs.size(); ++i) arrays[i] = std::data(inputs)[i].array;
  const Walk<4> walk(out.shape, arrays);

  std::array<std::int64_t, 4> steps{};
  std::array<bool, 4> staged{};
  unsigned repeated = 0;
  bool any_staged = false;
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i] != nullptr) {
      steps[i] = walk.step(i) / element_size(arrays[i]->dtype);
      staged[i] = arrays[i]->dtype != dtype_of<T> || steps[i] > 1;
      any_staged = any_staged || staged[i];
    }
    if (steps[i] == 0) repeated |= 1U << i;
  }

  parallel_for(out.numel, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
    alignas(64) std::array<std::array<T, chunk>, 4> buffers;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::array<T*, 4> rows{};
    for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = buffers[i].data();
    for (std::size_t i = 0; i < inputs.size(); ++i) buffers[i][0] = static_cast<T>(std::data(inputs)[i].number.real());
    walk.rows(begin, end, [&](const Walk<4>::Addresses& at, std::int64_t length) {
      for (std::int64_t done = 0, count = 0; done < length; done += count) {
        count = any_staged ? std::min(chunk, length - done) : length;
        for (std::size_t i = 0; i < arrays.size(); ++i) {
          if (arrays[i] == nullptr) continue;
          std::byte* address = at[i] + done * walk.step(i);
          if (!staged[i]) {
            rows[i] = reinterpret_cast<T*>(address);
          } else if (i != result) {
            convert(rows[i], dtype_of<T>, 1, address, arrays[i]->dtype, steps[i], steps[i] == 0 ? 1 : count);
          }
        }
        kernel(rows[result], rows.data(), repeated, count);
        if (staged[result]) {
          convert(at[result] + done * walk.step(result), out.dtype, steps[result], rows[result], dtype_of<T>, 1, count);
        }
      }
    });
  });
}

template <class T>
void apply_as(Op op, const Array& out, std::initializer_list<Input> inputs) {
  const Row<T> kernel = elementwise_kernels.of<T>().find(op);
  bool flat = out.contiguous && out.dtype == dtype_of<T>;
  std::array<T, 3> numbers{};
  std::array<const T*, 3> rows{};
  unsigned repeated = 0;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Input& input = std::data(inputs)[i];
    const Array* x = input.array;
    numbers[i] = static_cast<T>(input.number.real());
    rows[i] = x != nullptr ? x->as<T>() : &numbers[i];
    flat = flat && (x == nullptr || x->dtype == dtype_of<T>);
    if (x != nullptr && x->contiguous && x->numel == out.numel) continue;
    flat = flat && (x == nullptr || span(x->shape, x->strides) == 1);
    repeated |= 1U << i;
  }
  if (!flat) return apply_strided<T>(kernel, out, inputs);
  if (out.numel < 2 * grain_for(1)) return kernel(out.as<T>(), rows.data(), repeated, out.numel);
  parallel_for(out.numel, grain_for(1), [&](std::int64_t begin, std::int64_t end) {
    std::array<const T*, 3> part = rows;
    for (std::size_t i = 0; i < inputs.size(); ++i) part[i] += ((repeated >> i) & 1U) != 0 ? 0 : begin;
    kernel(out.as<T>() + begin, part.data(), repeated, end - begin);
  });
}

}  // namespace

void apply(Op op, DType dtype, Output out, std::initializer_list<Input> inputs) {
  if (out->numel > 0) visit_real(dtype, [&]<class T>() { apply_as<T>(op, out, inputs); });
}

void accumulate(const Array& to, const Array& from) {
  if (!overlaps_itself(to)) return apply(Op::add, to.dtype, to, {to, from});
  // One slice at a time, along the dimension whose slices can be told apart soonest.
  const auto without = [](const Array& x, std::int64_t dim, std::int64_t index) {
    Shape shape = x.shape;
    shape[dim] = 1;
    return Array(x, shape, x.strides, index * x.strides[dim]);
  };
  const auto cost = [&](std::int64_t dim) {
    return std::tuple(to.shape[dim] == 1, overlaps_itself(without(to, dim, 0)), to.shape[dim]);
  };
  std::int64_t best = 0;
  for (std::int64_t dim = 1; dim < to.dim(); ++dim) best = cost(dim) < cost(best) ? dim : best;
  const Array source = broadcast_to(from, to.shape);
  for (std::int64_t i = 0; i < to.shape[best]; ++i) accumulate(without(to, best, i), without(source, best, i));
}

}  // namespace xgrad::detail
