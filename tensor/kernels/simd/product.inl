// A matrix product for the sizes at which BLAS spends its time preparing. `a` is read where it lies, and `b` is
// taken one panel of columns at a time, small enough to stay in the first-level cache.

constexpr int tile_rows = 6;
/// The accumulators of a tile leave a few of the 16 or 32 registers free.
constexpr int tile_packs = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 4 : 2;
constexpr Size panel_width = tile_packs * lanes;
constexpr Size panel_depth = std::min<Size>(256, 24576 / (panel_width * sizeof(Lane)));
constexpr Size block_rows = 44 * tile_rows;

#include <xgrad/tensor/kernels/simd/transpose.inc>

void copy(Lane* out, Size out_step, Matrix<Lane> from, Size rows, Size columns) {
  if (from.column_step == 1) {
    for (const Lane* in = from.data; rows > 0; --rows, in += from.row_step, out += out_step) {
      for (Size i = 0; i + lanes < columns; i += lanes) store(load(in + i), out + i);
      // A whole pack that overlaps the one before is quicker to write than a part.
      const Size count = std::min(columns, lanes);
      store(load(in + columns - count, count), out + columns - count, count);
    }
    return;
  }
  if (from.row_step == 1 && transpose(out, out_step, from.data, from.column_step, rows, columns)) return;
  for (Size r = 0; r < rows; ++r) {
    for (Size c = 0; c < columns; ++c) out[r * out_step + c] = from.data[r * from.row_step + c * from.column_step];
  }
}

/// Rows `row` to `row + rows` of a product whose `b` is one panel, readable up to a whole number of packs.
template <int rows, int packs>
HWY_NOINLINE void tile(const Product<Lane>& p, Size row) {
  Pack sums[rows][packs];
  const Lane* a[rows];
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) {
    a[r] = p.a.data + (row + r) * p.a.row_step;
    __builtin_prefetch(p.out + (row + r) * p.out_step + p.n - 1, 1);
#pragma GCC unroll 8
    for (int c = 0; c < packs; ++c) sums[r][c] = 0;
  }
  const Size a_step = p.a.column_step;
  const Size b_step = p.b.row_step;
  const Lane* b = p.b.data;
  Size at = 0;
#pragma GCC unroll 2
  for (Size k = p.k; k > 0; --k, at += a_step, b += b_step) {
    Pack right[packs];
#pragma GCC unroll 8
    for (int c = 0; c < packs; ++c) right[c] = load(b + c * lanes);
#pragma GCC unroll 8
    for (int r = 0; r < rows; ++r) {
      const Pack left = a[r][at];
#pragma GCC unroll 8
      for (int c = 0; c < packs; ++c) sums[r][c] = mul_add(left, right[c], sums[r][c]);
    }
  }
  const Matrix<Lane> start = p.start.from(row, 0);
  const Size out_step = p.out_step;
  Lane* out = p.out + row * out_step;
  const auto finish = [&](Size last) XGRAD_INLINE_LAMBDA {
#pragma GCC unroll 8
    for (int r = 0; r < rows; ++r) {
#pragma GCC unroll 8
      for (int c = 0; c < packs; ++c) {
        const Size n = c + 1 < packs ? lanes : last;
        Pack sum = sums[r][c];
        if (start.data != nullptr) {
          const Lane* from = start.data + r * start.row_step;
          sum = sum + (start.column_step == 0 ? Pack(*from) : load(from + c * lanes, n));
        }
        store(sum, out + r * out_step + c * lanes, n);
      }
    }
  };
  finish(p.n - (packs - 1) * lanes);
}

/// Runs of numbers that will soon be needed.
struct Ahead {
  /// Asks for the next `lines` cache lines.
  HWY_INLINE void fetch(Size lines) {
    for (; lines > 0 && runs > 0; --lines) {
      __builtin_prefetch(data + at, 0, 2);
      at += 64 / sizeof(Lane);
      if (at < length) continue;
      at = 0;
      if (--runs > 0) data += step;
    }
  }
  const Lane* data = nullptr;
  Size step = 0, runs = 0, length = 0, at = 0;
};

template <int packs>
void panel(const Product<Lane>& p, Ahead ahead) {
  if constexpr (packs > 1) {
    if (p.n <= (packs - 1) * lanes) return panel<packs - 1>(p, ahead);
  }
  Size row = 0;
  const Size lines =
      ahead.runs > 0 ? std::min<Size>(p.k * Size{panel_width * sizeof(Lane) * tile_rows / 64} / p.m + 2, 48) : 0;
  // Two tiles of four keep the multipliers busy, where one of six and one of two would not.
  for (; p.m - row >= tile_rows && p.m - row != 8; row += tile_rows) {
    ahead.fetch(lines);
    tile<tile_rows, packs>(p, row);
  }
  for (; p.m - row >= 4; row += 4) tile<4, packs>(p, row);
  for (; p.m - row >= 2; row += 2) tile<2, packs>(p, row);
  if (row < p.m) tile<1, packs>(p, row);
}

/// A whole pack of 16-bit floats.
template <class Narrow, class Floats = Tag>
HWY_INLINE Pack load(const Narrow* from, Size /*count*/) requires(sizeof(Narrow) == 2) {
  if constexpr (is_wide_x86 && is_float) {
    using Bits = std::conditional_t<std::same_as<Narrow, Half>, hwy::float16_t, hwy::bfloat16_t>;
    return hn::PromoteTo(Floats(), hn::LoadU(hn::Rebind<Bits, Floats>(), reinterpret_cast<const Bits*>(from)));
  } else {
    Lane wide[lanes];
    for (Size i = 0; i < lanes; ++i) wide[i] = cast<Lane>(from[i]);
    return load(wide);
  }
}

/// Dot products of `rows` rows of `a` with `columns` columns of `b`, all contiguous. Its elements are at `b_data`.
template <int rows, int columns, class Element>
void dot_tile(const Product<Lane>& p, const Element* b_data, Size row, Size column) {
  Pack sums[rows][columns];
#pragma GCC unroll 16
  for (int i = 0; i < rows * columns; ++i) sums[i / columns][i % columns] = 0;
  const Matrix<Lane> a = p.a.from(row, 0);
  const Matrix<Element> b{b_data + column * p.b.column_step, 1, p.b.column_step};
  for_packs(p.k, [&](Size k, Size n) XGRAD_INLINE_LAMBDA {
#pragma GCC unroll 8
    for (int c = 0; c < columns; ++c) {
      const Pack right = load(b.data + c * b.column_step + k, n);
#pragma GCC unroll 8
      for (int r = 0; r < rows; ++r) sums[r][c] = mul_add(load(a.data + r * a.row_step + k, n), right, sums[r][c]);
    }
  });
#pragma GCC unroll 16
  for (int i = 0; i < rows * columns; ++i) {
    const Size r = row + i / columns;
    const Size c = column + i % columns;
    const Lane start = p.start.data != nullptr ? *p.start.from(r, c).data : 0;
    p.out[r * p.out_step + c] = start + sum_of(sums[i / columns][i % columns]);
  }
}

template <int columns, class Element>
HWY_INLINE void dot_columns(const Product<Lane>& p, const Element* b, Size column) {
  Size row = 0;
  if constexpr (columns == 1) {
    for (; row + 4 <= p.m; row += 4) dot_tile<4, 1>(p, b, row, column);
  }
  for (; row + 3 <= p.m && p.m - row != 4; row += 3) dot_tile<3, columns>(p, b, row, column);
  for (; row + 2 <= p.m; row += 2) dot_tile<2, columns>(p, b, row, column);
  if (row < p.m) dot_tile<1, columns>(p, b, row, column);
}

template <class Element>
void multiply_by_dots(const Product<Lane>& p, const Element* b) {
  Size column = 0;
  // One row has too few sums to hide the latency of memory, unless it takes many columns.
  for (; p.m == 1 && column + 8 <= p.n; column += 8) dot_tile<1, 8>(p, b, 0, column);
  for (; column + 4 <= p.n; column += 4) dot_columns<4>(p, b, column);
  for (; column < p.n; ++column) dot_columns<1>(p, b, column);
}

void multiply_narrow([[maybe_unused]] const Product<Lane>& p, [[maybe_unused]] const std::uint16_t* b,
                     [[maybe_unused]] DType dtype) {
  if constexpr (is_float) {
    dtype == float16 ? multiply_by_dots(p, reinterpret_cast<const Half*>(b))
                     : multiply_by_dots(p, reinterpret_cast<const BFloat16*>(b));
  }
}

/// `total` in equal parts of at most `most`, rounded up to a multiple of `unit`.
HWY_INLINE Size even_part(Size total, Size most, Size unit) {
  if (total <= most) return total;
  const Size parts = (total + most - 1) / most;
  return ((total + parts - 1) / parts + unit - 1) / unit * unit;
}

void multiply_by_panels(const Product<Lane>& p) {
  // Rows of `b` that lie far apart would crowd a few sets of the cache. If they are read often they are packed. If
  // not, a few of them at a time follow the memory best.
  const bool scattered =
      p.b.column_step == 1 && std::min(p.k, panel_depth) * p.b.row_step > 2 * panel_depth * panel_width;
  const bool read_often = p.m > 3 * tile_rows;
  const Size depth = even_part(p.k, scattered && !read_often && p.n > 128 ? 16 : panel_depth, 1);
  const Size rows = even_part(p.m, block_rows, tile_rows);
  alignas(64) Lane packed[panel_depth * panel_width];
  for (Size row = 0; row < p.m; row += rows) {
    for (Size k = 0; k < p.k; k += depth) {
      for (Size column = 0; column < p.n; column += panel_width) {
        Lane* out = p.out + row * p.out_step + column;
        Product<Lane> part{std::min(rows, p.m - row),
                           std::min(panel_width, p.n - column),
                           std::min(depth, p.k - k),
                           p.a.from(row, k),
                           p.b.from(k, column),
                           out,
                           p.out_step,
                           k > 0 ? Matrix<Lane>{out, p.out_step, 1} : p.start.from(row, column)};
        Ahead next_panel;
        if (column + 2 * panel_width <= p.n && p.n * p.k >= 32768) {
          const Matrix<Lane> b = p.b.from(k, column + panel_width);
          if (b.column_step == 1) next_panel = {b.data, b.row_step, part.k, panel_width};
          if (b.row_step == 1) next_panel = {b.data, b.column_step, panel_width, part.k};
        }
        const bool ragged = part.n % lanes != 0;
        if (p.b.column_step != 1 || ragged || (scattered && read_often)) {
          for (Size i = 0; ragged && i < part.k; ++i) store(0, packed + i * panel_width + part.n / lanes * lanes);
          copy(packed, panel_width, part.b, part.k, part.n);
          part.b = {packed, panel_width, 1};
        }
        panel<tile_packs>(part, next_panel);
      }
    }
  }
}

void multiply(const Product<Lane>& p) {
  // With few rows or columns, transposing `b` would cost more than summing across lanes.
  const bool is_thin = p.m <= std::clamp<Size>(p.k / (2 * lanes), 4, 48) ||
                       p.n <= std::min(p.k / (4 * lanes), lanes + 4) || 2 * p.n <= lanes;
  if (!is_thin || p.a.column_step != 1 || p.b.row_step != 1 || p.k < 2 * lanes) return multiply_by_panels(p);
  // Rows in blocks that stay in the cache while the columns pass.
  for (Size row = 0; row < p.m; row += 48) {
    const Product<Lane> part{
        std::min<Size>(48, p.m - row), p.n, p.k, p.a.from(row, 0), p.b, p.out + row * p.out_step, p.out_step,
        p.start.from(row, 0)};
    multiply_by_dots(part, p.b.data);
  }
}

constexpr ProductLoops<Lane> table{multiply, copy, multiply_narrow, panel_width};
