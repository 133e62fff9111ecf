#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/simd/reduce.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// Calls `visit(result, elements)` for each line along `dim`. In both, neighbours are `sizes.inner` apart.
template <class Visit>
void for_lines(const Array& positions, const Array& x, const SplitShape& sizes, Size grain, const Visit& visit) {
  if (positions.numel == 0) return;
  const Array wide = dense(x, wide_type(x.dtype));
  const Size results = positions.numel / (sizes.outer * sizes.inner);
  visit_lanes(wide.dtype, [&]<class T>() {
    parallel_for(sizes.outer * sizes.inner, grain, [&](Size begin, Size end) {
      for (Size block = begin / sizes.inner, i = begin % sizes.inner; begin < end; ++begin) {
        visit(positions.as<Size>() + block * results * sizes.inner + i,
              wide.as<const T>() + block * sizes.length * sizes.inner + i);
        if (++i == sizes.inner) i = 0, ++block;
      }
    });
  });
}

template <class T, class Beats>
Size find_best(const T* line, Size length, Size step, Beats beats) {
  Size place = 0;
  T best = line[0];
  for (Size i = 0; i < length; ++i) {
    const T value = line[i * step];
    if (std::floating_point<T> && std::isnan(value)) return i;
    place = beats(value, best) ? i : place;
    best = beats(value, best) ? value : best;
  }
  return place;
}

void run_find_extremes(Output positions, const Array& x, Size dim, bool largest) {
  const SplitShape sizes(x.shape, dim);
  for_lines(positions, x, sizes, grain_for(sizes.length), [&]<class T>(Size* place, const T* line) {
    if (sizes.inner == 1 && sizes.length >= 32) {
      T best{};
      reduce_loops.of<T>()[largest ? Reducer::max : Reducer::min].rows(&best, line, 1, sizes.length);
      *place = std::find(line, line + sizes.length, best) - line;
      if (*place < sizes.length) return;  // or else it is a NaN
    }
    *place = largest ? find_best(line, sizes.length, sizes.inner, std::greater())
                     : find_best(line, sizes.length, sizes.inner, std::less());
  });
}

/// An integer that orders as the number does, with both zeros equal and NaN on top.
template <class T>
std::int64_t sort_key(T value) {
  if constexpr (std::floating_point<T>) {
    if (std::isnan(value)) return INT64_MAX;
    const auto magnitude = std::bit_cast<std::int64_t>(std::abs(static_cast<double>(value)));
    return value < 0 ? -magnitude : magnitude;
  } else {
    return value;
  }
}

/// Keys with their positions, which break ties and so make any sort stable.
using Ranked = PoolVector<std::pair<Size, Size>>;

/// Sorts by one byte of the keys after another, from the lowest, but for those that all keys share.
void radix_sort(Ranked& ranked) {
  std::uint64_t differences = 0;
  for (const auto& each : ranked) differences |= each.first ^ ranked[0].first;
  Ranked sorted(ranked.size());
  for (int shift = 0; shift < 64; shift += 8) {
    if (((differences >> shift) & 0xFFU) == 0) continue;
    const auto digit = [shift](Size key) { return (static_cast<std::uint64_t>(key ^ INT64_MIN) >> shift) & 0xFFU; };
    std::array<Size, 256> starts{};
    for (const auto& each : ranked) ++starts[digit(each.first)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Size{0});
    for (const auto& each : ranked) sorted[starts[digit(each.first)]++] = each;
    ranked.swap(sorted);
  }
}

void run_find_order(Output positions, const Array& x, Size dim, bool descending) {
  const SplitShape sizes(x.shape, dim);
  const Size k = SplitShape(positions->shape, dim).length, length = sizes.length, step = sizes.inner;
  for_lines(positions, x, sizes, grain_for(8 * length), [=](Size* places, const auto* line) {
    const auto key = [=](Size i) { return sort_key(line[i * step]) ^ (descending ? -1 : 0); };
    // A few are kept in a heap with the worst on top, which most elements need only be compared with.
    const bool are_few = 16 * k <= length;
    Ranked ranked(are_few ? k : length);
    for (Size i = 0; i < std::ssize(ranked); ++i) ranked[i] = {key(i), i};
    if (are_few) {
      std::make_heap(ranked.begin(), ranked.end());
      for (Size i = k, worst = ranked[0].first; i < length; ++i) {
        if (key(i) >= worst) [[likely]]
          continue;
        std::pop_heap(ranked.begin(), ranked.end());
        ranked.back() = {key(i), i};
        std::push_heap(ranked.begin(), ranked.end());
        worst = ranked[0].first;
      }
    }
    ranked.size() >= 128 && !are_few ? radix_sort(ranked) : std::sort(ranked.begin(), ranked.end());
    for (Size i = 0; i < k; ++i) places[i * step] = ranked[i].second;
  });
}

void run_find_medians(Output positions, const Array& x, Size dim) {
  const SplitShape sizes(x.shape, dim);
  const Size length = sizes.length, step = sizes.inner;
  for_lines(positions, x, sizes, grain_for(8 * length), [=]<class T>(Size* place, const T* line) {
    PoolVector<T> values(length);
    for (*place = 0; *place < length; ++*place) {
      if (std::isnan(values[*place] = line[*place * step])) return;
    }
    const auto middle = values.begin() + (length - 1) / 2;
    std::nth_element(values.begin(), middle, values.end());
    // Among its equals, it is the one that a stable sort would put there.
    Size earlier = std::count(values.begin(), middle, *middle);
    for (*place = 0; line[*place * step] != *middle || earlier-- > 0;) ++*place;
  });
}

void run_search(Output positions, const Array& sorted, const Array& values, bool right) {
  const Size length = sorted.shape[-1], per_row = sorted.dim() == 1 ? values.numel : values.shape[-1];
  visit_lanes(sorted.dtype, [&]<class T>() {
    parallel_for(values.numel, grain_for(16), [&](Size begin, Size end) {
      for (Size i = begin; i < end; ++i) {
        const T value = values.as<T>()[i], *row = sorted.as<T>() + i / per_row * length;
        // Written so that a NaN goes to the end.
        const auto is_before = [=](T element) { return right ? !(element > value) : !(element >= value); };
        positions->as<Size>()[i] = std::partition_point(row, row + length, is_before) - row;
      }
    });
  });
}

}  // namespace

constinit decltype(kernels::find_extremes) kernels::find_extremes{"find_extremes", run_find_extremes};
constinit decltype(kernels::find_medians) kernels::find_medians{"find_medians", run_find_medians};
constinit decltype(kernels::search) kernels::search{"search", run_search};
constinit decltype(kernels::find_order) kernels::find_order{"find_order", run_find_order};

}  // namespace xgrad::detail
