#include <algorithm>
#include <cmath>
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
  void for_rows(Size begin, Size end, Visit visit) const {
    // A copy, which the compiler knows that no write can change.
    const SliceRows own = *this;
    for (Size block = begin / count; block * own.count < end; ++block) {
      const Size start = block * own.count;
      const Size stop = std::min(end, start + own.count);
#pragma GCC unroll 4
      for (Size row = std::max(begin, start); row < stop; ++row)
        visit(block * own.size + own.positions[row - start], row);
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
    if (rows.inner == 1) {
      return rows.for_rows(first_block * rows.count, last_block * rows.count, [=](Size place, Size row) {
        whole[place] = static_cast<T>(static_cast<Sum>(whole[place]) + chosen[row]);
      });
    }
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

void run_put_reduce(Reducer reducer, Output whole, const Array& values, const Array& positions) {
  const Array chosen = dense(values, whole->dtype);
  visit_lanes(whole->dtype, [&]<class T>() {
    using Wrapping = std::conditional_t<std::is_integral_v<T>, std::uint64_t, T>;
    for (Size i = 0; i < chosen.numel; ++i) {
      T& to = whole->as<T>()[positions.as<Size>()[i]];
      const T from = chosen.as<T>()[i];
      if (reducer == Reducer::prod || std::isnan(from)) {
        to = static_cast<T>(static_cast<Wrapping>(to) * from);
      } else {
        to = reducer == Reducer::max ? std::max(to, from) : std::min(to, from);
      }
    }
  });
}

[[noreturn]] void fail_index(IndexRange range, Size entry) {
  if (range.names_last) fail("{}: index {} is out of range [0, {}]", range.op, entry, range.size - 1);
  fail("{}: index {} is out of range [{}, {})", range.op, entry, range.from_end ? -range.size : 0, range.size);
}

void locate_line(Size* out, const Size* entries, Size count, IndexRange range, Size step, Size offset, Size along) {
#pragma GCC unroll 4
  for (Size i = 0; i < count; ++i, offset += along) {
    Size entry = entries[i];
    // One comparison finds a negative entry too.
    if (static_cast<std::uint64_t>(entry) >= static_cast<std::uint64_t>(range.size)) [[unlikely]] {
      if (entry >= 0 || !range.from_end || entry < -range.size) fail_index(range, entry);
      entry += range.size;
    }
    out[i] = entry * step + offset;
  }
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
  lines.for_each(0, lines.count(), [&](const Loop::Addresses& at, const Loop::Sizes& line) {
    Size offset = 0;
    for (Size dim = 1; dim < lines.rank; ++dim) offset += line[dim] * lines.steps[dim][2];
    locate_line(reinterpret_cast<Size*>(at[0]), reinterpret_cast<const Size*>(at[1]), length, range, step, offset,
                lines.steps[0][2]);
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
  if (out == end) return;
  const Size last = marks.dim() - 1, length = marks.shape[last];
  PoolVector<Size> found(std::min<Size>(length, 1024) + 1);
  std::array<Size, Shape::max_rank> at{};
  for (const bool* line = marks.as<bool>(); out < end; line += length) {
    for (Size start = 0; start < length; start += 1024) {
      // Written in any case and kept only if marked, as a branch would be mispredicted.
      Size* next = found.data();
      for (Size i = start, stop = std::min(length, start + 1024); i < stop; next += line[i++]) *next = i;
      const Size count = next - found.data();
      for (Size dim = 0; dim <= last; ++dim) {
        for (Size i = 0; i < count; ++i) out[i * (last + 1) + dim] = dim == last ? found[i] : at[dim];
      }
      out += count * (last + 1);
    }
    for (Size dim = last - 1; dim >= 0 && ++at[dim] == marks.shape[dim]; --dim) at[dim] = 0;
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
constinit decltype(kernels::put_reduce) kernels::put_reduce{"put_reduce", run_put_reduce};
constinit decltype(kernels::put_sum) kernels::put_sum{"put_sum", run_put_sum};

}  // namespace xgrad::detail
