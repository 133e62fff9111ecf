#include <algorithm>
#include <cmath>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/layers.hpp>
#include <xgrad/tensor/kernels/simd/pool.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// How far a window's first tap that is no padding lies from its first tap, which is at `start`.
Size past_padding(const Slide& slide, Size start) {
  const Size taps = (std::max<Size>(slide.padding - start, 0) + slide.dilation - 1) / slide.dilation;
  return std::min(taps, slide.taps - 1) * slide.dilation;
}

void run_max_pool(Output y, Output winners, const Array& x, const Windows& windows) {
  const Size width = windows.across.size;
  const Size size = windows.down.size * width;
  const Size places = windows.down.places() * windows.across.places();
  visit_real(x.dtype, [&]<class T>() {
    auto* const found = winners->as<Place<T>>();
    parallel_for(x.numel / size, grain_for(size), [&](Size begin, Size end) {
      pool_loops.of<T>().max_pool(y->as<T>() + begin * places, found != nullptr ? found + begin * places : nullptr,
                                  x.as<T>() + begin * size, end - begin, windows);
      if (found == nullptr || windows.down.padding + windows.across.padding == 0) return;
      // In a window that is all -inf the first tap has won, but the padding must not take the gradient.
      for (Size i = begin * places; i < end * places; ++i) {
        if (y->as<T>()[i] != -INFINITY) continue;
        found[i] +=
            past_padding(windows.down, found[i] / width) * width + past_padding(windows.across, found[i] % width);
      }
    });
  });
}

template <class T>
void add_at_places(T* plane, const Place<T>* places, const T* values, Size count) {
  Size i = 0;
  // Four places are read first, because a processor may hold a read back until it knows where earlier writes go.
  for (; i + 4 <= count; i += 4) {
    const std::array at{places[i], places[i + 1], places[i + 2], places[i + 3]};
#pragma GCC unroll 4
    for (std::size_t j = 0; j < at.size(); ++j) plane[at[j]] += values[i + j];
  }
  for (; i < count; ++i) plane[places[i]] += values[i];
}

void run_max_pool_backward(Output d_x, const Array& g, const Array& winners, bool accumulate) {
  const Size size = d_x->shape[-2] * d_x->shape[-1];
  const Size places = g.shape[-2] * g.shape[-1];
  visit_real(g.dtype, [&]<class T>() {
    parallel_for(g.numel / places, grain_for(size), [&](Size begin, Size end) {
      for (Size i = begin; i < end; ++i) {
        T* plane = d_x->as<T>() + i * size;
        if (!accumulate) std::fill_n(plane, size, T{0});
        add_at_places(plane, winners.as<Place<T>>() + i * places, g.as<T>() + i * places, places);
      }
    });
  });
}

void run_blend(Output y, const Array& x, Size dim, const Array& from, const Array& to, const Array& weights) {
  const SplitShape sizes(x.shape, dim);
  const Size length = sizes.length, count = y->shape[dim], inner = sizes.inner;
  visit_real(x.dtype, [&]<class T>() {
    const auto blend_rows = [&](T* sums, const T* rows, Size width) {
      std::fill_n(sums, count * width, T{0});
      pool_loops.of<T>().blend(sums, rows, width, from.as<Size>(), to.as<Size>(), weights.as<T>(), weights.numel);
    };
    parallel_for(sizes.outer, grain_for(weights.numel * inner), [&](Size begin, Size end) {
      // Along the last dimension, groups of lines are transposed, so that each tap fills whole registers.
      constexpr Size group = 64;
      for (; inner == 1 && begin + group <= end; begin += group) {
        const Array rows = copy_of(Array(x, {length, group}, {1, length}, begin * length), x.dtype);
        const Array sums({count, group}, x.dtype);
        blend_rows(sums.as<T>(), rows.as<T>(), group);
        copy(Array(y, {count, group}, {1, count}, begin * count), sums);
      }
      for (Size i = begin; i < end; ++i)
        blend_rows(y->as<T>() + i * count * inner, x.as<T>() + i * length * inner, inner);
    });
  });
}

void run_row_products(Output products, const Array& x, const Array& g, const Array& from, const Array& to) {
  visit_real(x.dtype, [&]<class T>() {
    parallel_for(products->numel, grain_for(x.shape[1]), [&](Size begin, Size end) {
      pool_loops.of<T>().row_products(products->as<T>() + begin, x.as<T>(), g.as<T>(), x.shape[1],
                                      from.as<Size>() + begin, to.as<Size>() + begin, end - begin);
    });
  });
}

/// Where the adaptive windows lie along each dimension of a volume. A plane or a line is a thin volume.
struct AdaptiveWindows {
  struct Range {
    Size begin, end;
  };
  Shape sizes{1, 1, 1};
  std::array<PoolVector<Range>, 3> ranges;

  AdaptiveWindows(const Shape& shape, const Shape& counts) {
    for (Size dim = -3; dim < 0; ++dim) {
      const bool is_pooled = dim >= -counts.size();
      const Size size = sizes[dim] = is_pooled ? shape[dim] : 1, count = is_pooled ? counts[dim] : 1;
      for (Size i = 0; i < count; ++i)
        ranges[dim + 3].push_back({i * size / count, ((i + 1) * size + count - 1) / count});
    }
  }

  template <class T>
  Size winner(const T* volume, Range deep, Range down, Range across) const {
    const Size height = sizes[1], width = sizes[2];
    Size best = (deep.begin * height + down.begin) * width + across.begin;
    T largest = volume[best];
    for (Size plane = deep.begin; plane < deep.end; ++plane) {
      for (Size row = plane * height + down.begin; row < plane * height + down.end; ++row) {
        for (Size i = row * width + across.begin; i < row * width + across.end; ++i) {
          if (volume[i] <= largest) continue;
          if (std::isnan(volume[i])) return i;
          largest = volume[best = i];
        }
      }
    }
    return best;
  }
};

void run_find_window_maxima(Output winners, const Array& x, const Shape& counts) {
  const AdaptiveWindows windows(x.shape, counts);
  const Size size = windows.sizes.numel();
  visit_real(x.dtype, [&]<class T>() {
    parallel_for(x.numel / size, grain_for(size), [&](Size begin, Size end) {
      Size* next = winners->as<Size>() + begin * counts.numel();
      for (Size i = begin; i < end; ++i) {
        for (const auto deep : windows.ranges[0]) {
          for (const auto down : windows.ranges[1]) {
            for (const auto across : windows.ranges[2])
              *next++ = windows.winner(x.as<T>() + i * size, deep, down, across);
          }
        }
      }
    });
  });
}

void run_find_bag_maxima(Output winners, const Array& rows, const Array& bags) {
  const Size count = rows.shape[0], width = rows.shape[1];
  std::fill_n(winners->as<Size>(), winners->numel, count);
  visit_real(rows.dtype, [&]<class T>() {
    const T* const values = rows.as<T>();
    for (Size row = 0; row < count; ++row) {
      Size* const best = winners->as<Size>() + bags.as<Size>()[row] * width;
      for (Size i = 0; i < width; ++i) {
        const Size rival = std::min(best[i], row);
        best[i] = values[row * width + i] > values[rival * width + i] ? row : rival;
      }
    }
  });
}

}  // namespace

constinit decltype(kernels::blend) kernels::blend{"blend", run_blend};
constinit decltype(kernels::row_products) kernels::row_products{"row_products", run_row_products};
constinit decltype(kernels::find_window_maxima) kernels::find_window_maxima{"find_window_maxima",
                                                                            run_find_window_maxima};
constinit decltype(kernels::find_bag_maxima) kernels::find_bag_maxima{"find_bag_maxima", run_find_bag_maxima};
constinit decltype(kernels::max_pool) kernels::max_pool{"max_pool", run_max_pool};
constinit decltype(kernels::max_pool_backward) kernels::max_pool_backward{"max_pool_backward", run_max_pool_backward};

}  // namespace xgrad::detail
