#include <algorithm>
#include <cstring>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/cpu/loop.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/kernels/simd/elementwise.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// Copying is so quick that it takes more elements than arithmetic to be worth a thread.
constexpr Size copy_grain = 4 * grain_for(1);

template <class T>
void apply_as(Op op, const Array& out, Arguments in) {
  constexpr std::size_t most = Loop::most_arrays - 1;
  const auto row = elementwise_loops.of<T>()[op];
  Loop::Arrays arrays{&out};
  std::array<T, most> numbers{};
  std::array<const T*, most> rows{};
  unsigned repeated = 0;
  bool is_one_row = out.contiguous && out.dtype == dtype_of<T>;
  for (std::size_t i = 0; i < in.size(); ++i) {
    const auto& [x, number] = std::data(in)[i];
    arrays[i + 1] = x;
    numbers[i] = std::is_integral_v<T> ? static_cast<T>(number.integer()) : static_cast<T>(number.real());
    rows[i] = x != nullptr ? x->template as<T>() : &numbers[i];
    const bool repeats =
        x == nullptr || x->numel == 1 || (!x->contiguous && std::ranges::count(x->strides, 0) == x->dim());
    if (repeats) repeated |= 1U << i;
    if (x != nullptr) is_one_row &= x->dtype == dtype_of<T> && (repeats || (x->contiguous && x->numel == out.numel));
  }
  // Most calls need no plan, which for a small array would cost more than the work.
  if (is_one_row && out.numel < 2 * grain_for(1)) return row(out.as<T>(), rows.data(), repeated, out.numel);
  if (is_one_row) {
    constexpr Size unit = 64;
    return parallel_for((out.numel + unit - 1) / unit, grain_for(unit), [&](Size begin, Size end) {
      std::array<const T*, most> parts = rows;
      for (std::size_t i = 0; i < in.size(); ++i) parts[i] += ((repeated >> i) & 1U) != 0 ? 0 : begin * unit;
      row(out.as<T>() + begin * unit, parts.data(), repeated, std::min(end * unit, out.numel) - begin * unit);
    });
  }
  Block::for_each(arrays, grain_for(1), [&](Block& block) {
    std::array<const T*, most> parts = rows;
    unsigned repeated_here = repeated;
    for (std::size_t i = 0; i < in.size(); ++i) {
      if (arrays[i + 1] == nullptr) continue;
      parts[i] = static_cast<const T*>(block.read(i + 1, dtype_of<T>));
      if (block.repeats(i + 1)) repeated_here |= 1U << i;
    }
    void* results = block.destination(dtype_of<T>);
    row(static_cast<T*>(results), parts.data(), repeated_here, block.size());
    block.write(results, dtype_of<T>);
  });
}

void run_apply(Op op, DType dtype, Output out, Arguments in) {
  if (out->numel > 0) visit_lanes(lane_type(dtype, in), [&]<class T>() { apply_as<T>(op, out, in); });
}

void run_accumulate(Output target, const Array& from) {
  const Array& to = target;
  if (!overlaps_itself(to)) return run_apply(Op::add, to.dtype, target, {to, from});
  // One slice at a time, along the dimension whose slices can be told apart soonest.
  const auto cost = [&](Size dim) {
    return std::tuple(to.shape[dim] == 1, overlaps_itself(narrowed(to, dim, 0, 1)), to.shape[dim]);
  };
  Size best = 0;
  for (Size dim = 1; dim < to.dim(); ++dim) best = cost(dim) < cost(best) ? dim : best;
  const Array source = broadcast_to(from, to.shape);
  for (Size i = 0; i < to.shape[best]; ++i) run_accumulate(narrowed(to, best, i, 1), narrowed(source, best, i, 1));
}

void run_copy(Output to, const Array& from) {
  if (to->numel == 0) return;
  const bool is_one_row =
      to->contiguous && from.contiguous && (from.numel == to->numel || (from.numel == 1 && from.dtype == to->dtype));
  if (!is_one_row) return Block::for_each({&*to, &from}, copy_grain / 2, [](Block& block) { block.copy(); });
  const Size step = from.numel == 1 ? 0 : 1;
  parallel_for(to->numel, copy_grain, [&](Size begin, Size end) {
    convert(to->data + begin * element_size(to->dtype), to->dtype, 1,
            from.data + begin * step * element_size(from.dtype), from.dtype, step, end - begin);
  });
}

void run_from_host(Output to, const void* from, DType dtype) {
  convert(to->data, to->dtype, 1, from, dtype, 1, to->numel);
}

void run_to_host(void* to, DType dtype, const Array& from) {
  if (from.contiguous) return convert(to, dtype, 1, from.data, from.dtype, 1, from.numel);
  run_copy(Array::borrow(to, dtype, from.shape, contiguous_strides(from.shape), nullptr), from);
}

void run_flip(Output to, const Array& from, unsigned mask) {
  // Here alone an array has negative strides.
  Array reversed = from;
  reversed.contiguous = false;
  for (Size dim = 0; dim < from.dim() && from.numel > 0; ++dim) {
    if (((mask >> dim) & 1U) == 0) continue;
    reversed.data += (from.shape[dim] - 1) * from.strides[dim] * element_size(from.dtype);
    reversed.strides[dim] *= -1;
  }
  run_copy(to, reversed);
}

void run_fill(Output to, Scalar value) {
  if (to->numel == 1) return store_number(to->data, to->dtype, value);
  alignas(double) std::array<std::byte, sizeof(double)> element{};
  store_number(element.data(), to->dtype, value);
  Array source;
  source.data = element.data();
  source.dtype = to->dtype;
  run_copy(to, source);
}

void run_ramp(Output to, Scalar start, Scalar step, Size first) {
  const bool is_exact = start.dtype() != float64 && step.dtype() != float64;
  constexpr Size run = 256;
  std::array<std::uint64_t, run> values{};
  for (Size done = 0; done < to->numel; done += run) {
    const Size count = std::min(run, to->numel - done);
    for (Size i = 0, n = first + done; i < count; ++i, ++n) {
      values[i] = is_exact ? start.integer() + static_cast<std::uint64_t>(n) * step.integer()
                           : std::bit_cast<std::uint64_t>(start.real() + static_cast<double>(n) * step.real());
    }
    convert(to->data + done * element_size(to->dtype), to->dtype, 1, values.data(), is_exact ? int64 : float64, 1,
            count);
  }
}

void run_keep_triangle(Output matrices, Size diagonal, bool lower) {
  const Size rows = matrices->shape[-2];
  const Size columns = matrices->shape[-1];
  const Size bytes = element_size(matrices->dtype);
  const Size first_edge = std::clamp(diagonal, -rows, columns) + (lower ? 1 : 0);
  for (Size start = 0, row = 0; start < matrices->numel; start += columns, row = row + 1 < rows ? row + 1 : 0) {
    const Size edge = std::clamp<Size>(first_edge + row, 0, columns);
    std::memset(matrices->data + (start + (lower ? edge : 0)) * bytes, 0, (lower ? columns - edge : edge) * bytes);
  }
}

void run_refuse(const Array& wrong, const Array& values, const char* pattern) {
  const Array marks = dense(wrong, boolean);
  const Size place = std::find(marks.as<bool>(), marks.as<bool>() + marks.numel, true) - marks.as<bool>();
  if (place == marks.numel) return;
  const Array all = broadcast_to(values, marks.shape);
  if (is_floating_point(all.dtype)) fail(pattern, dense(all, float64).as<double>()[place]);
  fail(pattern, dense(all, int64).as<Size>()[place]);
}

}  // namespace

DType lane_type(DType dtype, Arguments in) {
  if (is_floating_point(dtype)) return dtype == float64 ? float64 : float32;
  // Bytes are computed as bytes only if every argument is one, so that 300 or -1 keeps its value.
  const auto is_wide = [](const Argument& x) {
    return x.array != nullptr ? x.array->dtype > uint8 : x.number.integer() < 0 || x.number.integer() > 255;
  };
  return dtype > uint8 || std::ranges::any_of(in, is_wide) ? int64 : uint8;
}

constinit decltype(kernels::refuse) kernels::refuse{"refuse", run_refuse};
constinit decltype(kernels::apply) kernels::apply{"apply", run_apply};
constinit decltype(kernels::accumulate) kernels::accumulate{"accumulate", run_accumulate};
constinit decltype(kernels::copy) kernels::copy{"copy", run_copy};
constinit decltype(kernels::from_host) kernels::from_host{"from_host", run_from_host};
constinit decltype(kernels::to_host) kernels::to_host{"to_host", run_to_host};
constinit decltype(kernels::flip) kernels::flip{"flip", run_flip};
constinit decltype(kernels::fill) kernels::fill{"fill", run_fill};
constinit decltype(kernels::ramp) kernels::ramp{"ramp", run_ramp};
constinit decltype(kernels::keep_triangle) kernels::keep_triangle{"keep_triangle", run_keep_triangle};

Array copy_of(const Array& from, DType dtype) {
  Array result(from.shape, dtype);
  copy(result, from);
  return result;
}

}  // namespace xgrad::detail
