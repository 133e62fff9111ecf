#include <algorithm>
#include <cstring>
#include <unordered_set>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/cpu/loop.hpp>
#include <xgrad/tensor/kernels/index.hpp>
#include <xgrad/tensor/kernels/simd/elementwise.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// A contiguous tensor as [outer, size, inner], and what is chosen from it as [outer, count, inner].
struct SliceRows {
  SliceRows(const Shape& whole, DimRange dims, const Array& chosen)
      : outer(size_between(whole, 0, dims.first)),
        size(size_between(whole, dims.first, dims.last)),
        inner(size_between(whole, dims.last, whole.size())),
        count(chosen.numel),
        positions(chosen.as<Size>()) {}

  /// Calls `visit(row of the whole, row of the choice)` for the chosen rows from `begin` up to `end`, in order.
  template <class Visit>
  void for_rows(Size begin, Size end, const Visit& visit) const {
    for (Size block = begin / count; block * count < end; ++block) {
      const Size start = block * count;
      const Size stop = std::min(end, start + count);
      for (Size row = std::max(begin, start); row < stop; ++row) {
        visit(block * size + positions[row - start], row);
      }
    }
  }

  Size outer, size, inner, count;
  const Size* positions;
};

/// Calls `body` with the bytes in a row, as a constant for single elements so that their `memcpy` is one move.
template <class Body>
void with_row_bytes(Size bytes, const Body& body) {
  if (bytes == 2) return body(std::integral_constant<Size, 2>());
  if (bytes == 4) return body(std::integral_constant<Size, 4>());
  if (bytes == 8) return body(std::integral_constant<Size, 8>());
  body(bytes);
}

/// Calls `visit(slice of whole, slice of chosen)` for each position, with views that suit any strides of `whole`.
template <class Visit>
void for_views(const Array& whole, DimRange dims, const Array& positions, const Array& chosen, const Visit& visit) {
  const SliceRows rows(whole.shape, dims, positions);
  Shape shape = whole.shape;
  for (Size d = dims.first; d < dims.last; ++d) shape[d] = 1;
  Shape steps = contiguous_strides(shape);
  for (Size d = 0; d < dims.first; ++d) steps[d] *= rows.count;
  for (Size i = 0; i < rows.count; ++i) {
    Size offset = 0;
    for (Size d = dims.last - 1, rest = rows.positions[i]; d >= dims.first; rest /= whole.shape[d--]) {
      offset += rest % whole.shape[d] * whole.strides[d];
    }
    visit(Array(whole, shape, whole.strides, offset), Array(chosen, shape, steps, i * rows.inner));
  }
}

/// Going slice by slice pays only where it spares a copy of a much larger tensor.
bool few_of_strided(const Array& whole, const Array& positions) {
  constexpr Size elements_per_view = 64;
  return !whole.contiguous && positions.numel * elements_per_view < whole.numel;
}

void run_take(Output out, const Array& whole, DimRange dims, const Array& positions) {
  const Array& chosen = out;
  if (chosen.numel == 0) return;
  if (few_of_strided(whole, positions)) {
    return for_views(whole, dims, positions, chosen, [](const Array& from, const Array& to) { copy(to, from); });
  }
  const Array source = dense(whole, whole.dtype);
  const SliceRows rows(whole.shape, dims, positions);
  with_row_bytes(rows.inner * element_size(whole.dtype), [&](auto bytes) {
    parallel_for(rows.outer * rows.count, grain_for(rows.inner), [&](Size begin, Size end) {
      rows.for_rows(begin, end, [to = chosen.data, from = source.data, bytes](Size place, Size row) {
        std::memcpy(to + row * bytes, from + place * bytes, bytes);
      });
    });
  });
}

/// Threads share out the outer blocks or the columns, never the positions, so each sum has one order.
template <class T>
void add_rows(T* whole, const SliceRows& rows, const T* chosen) {
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;  // so that an overflow wraps
  const auto add_row = elementwise_loops.of<T>()[Op::add];
  const auto add = [&](Size first_block, Size last_block, Size left, Size right) {
    rows.for_rows(first_block * rows.count, last_block * rows.count, [&](Size place, Size row) {
      T* to = whole + place * rows.inner;
      const T* from = chosen + row * rows.inner;
      if (right - left < 16) {
        for (Size i = left; i < right; ++i) to[i] = static_cast<T>(static_cast<Sum>(to[i]) + from[i]);
      } else {
        add_row(to + left, std::array<const T*, 2>{to + left, from + left}.data(), 0, right - left);
      }
    });
  };
  if (rows.outer > 1) {
    parallel_for(rows.outer, grain_for(rows.count * rows.inner),
                 [&](Size begin, Size end) { add(begin, end, 0, rows.inner); });
  } else {
    constexpr Size fewest_columns = 64;
    parallel_for(rows.inner, std::max(fewest_columns, grain_for(rows.count)),
                 [&](Size begin, Size end) { add(0, 1, begin, end); });
  }
}

void run_put(Output out, const Array& values, DimRange dims, const Array& positions) {
  const Array& whole = out;
  if (values.numel == 0) return;
  const Array chosen = dense(values, whole.dtype);
  if (few_of_strided(whole, positions)) {
    return for_views(whole, dims, positions, chosen, [](const Array& to, const Array& from) { copy(to, from); });
  }
  const Array target = dense(whole, whole.dtype);
  const SliceRows rows(whole.shape, dims, positions);
  with_row_bytes(rows.inner * element_size(whole.dtype), [&](auto bytes) {
    rows.for_rows(0, rows.outer * rows.count, [to = target.data, from = chosen.data, bytes](Size place, Size row) {
      std::memcpy(to + place * bytes, from + row * bytes, bytes);
    });
  });
  if (!whole.contiguous) copy(whole, target);
}

void run_put_sum(Output whole, const Array& values, DimRange dims, const Array& positions) {
  if (values.numel == 0) return;
  const Array chosen = dense(values, whole->dtype);
  visit_lanes(whole->dtype, [&]<class T>() {
    add_rows(whole->as<T>(), {whole->shape, dims, positions}, chosen.as<T>());
  });
}

[[noreturn]] void fail_index(IndexRange range, Size entry) {
  if (range.names_last) fail("{}: index {} is out of range [0, {}]", range.op, entry, range.size - 1);
  fail("{}: index {} is out of range [{}, {})", range.op, entry, range.from_end ? -range.size : 0, range.size);
}

void run_locate(Output positions, const Array& index, IndexRange range, Size step, const Shape& strides) {
  if (index.numel == 0) return;
  const Array given = dense(index, int64);
  // An array of bytes that is never read: its steps in the loop are the strides.
  Array coordinates;
  coordinates.dtype = uint8;
  coordinates.data = given.data;
  coordinates.shape = strides.empty() ? Shape() : index.shape;
  coordinates.strides = strides;
  Loop lines(index.shape, {&*positions, &given, &coordinates});
  const Size length = std::exchange(lines.sizes[0], 1);
  lines.for_each(0, lines.count(),
                 [&, step, length, along = lines.steps[0][2]](const Loop::Addresses& at, const Loop::Sizes& line) {
                   Size offset = 0;
                   for (Size dim = 1; dim < lines.rank; ++dim) offset += line[dim] * lines.steps[dim][2];
                   const Size size = range.size, lowest = range.from_end ? -size : 0;
                   for (Size i = 0; i < length; ++i, offset += along) {
                     const Size entry = reinterpret_cast<const Size*>(at[1])[i];
                     if (entry < lowest || entry >= size) fail_index(range, entry);
                     reinterpret_cast<Size*>(at[0])[i] = (entry < 0 ? entry + size : entry) * step + offset;
                   }
                 });
}

void run_repeat_positions(Output positions, const Array& counts) {
  const Array each = dense(counts, int64);
  Size* out = positions->as<Size>();
  for (Size i = 0; i < each.numel; ++i) out = std::fill_n(out, each.as<Size>()[i], i);
}

void run_find_nonzero(Output coordinates, const Array& marks) {
  Size* out = coordinates->as<Size>();
  const Size* const end = out + coordinates->numel;
  const Size rank = marks.dim();
  std::array<Size, Shape::max_rank> at{};
  for (const bool* mark = marks.as<bool>(); out < end; ++mark) {
    // Written in any case and kept only if marked, as a branch would be mispredicted.
    for (Size dim = 0; dim < rank; ++dim) out[dim] = at[dim];
    out += *mark ? rank : 0;
    for (Size dim = rank - 1; ++at[dim] == marks.shape[dim] && dim > 0; --dim) at[dim] = 0;
  }
}

void run_mark_last(Output marks, const Array& positions, Size size) {
  // A bit for each place, unless that would cost more than a set of the positions themselves.
  std::vector<bool> written(size / 4096 <= positions.numel ? size : 0);
  std::unordered_set<Size> few;
  for (Size i = positions.numel - 1; i >= 0; --i) {
    const Size place = positions.as<Size>()[i];
    marks->as<bool>()[i] = written.empty() ? few.insert(place).second : !written[place];
    if (!written.empty()) written[place] = true;
  }
}

}  // namespace

constinit decltype(kernels::locate) kernels::locate{"locate", run_locate};
constinit decltype(kernels::repeat_positions) kernels::repeat_positions{"repeat_positions", run_repeat_positions};
constinit decltype(kernels::find_nonzero) kernels::find_nonzero{"find_nonzero", run_find_nonzero};
constinit decltype(kernels::mark_last) kernels::mark_last{"mark_last", run_mark_last};
constinit decltype(kernels::take) kernels::take{"take", run_take};
constinit decltype(kernels::put) kernels::put{"put", run_put};
constinit decltype(kernels::put_sum) kernels::put_sum{"put_sum", run_put_sum};

}  // namespace xgrad::detail
