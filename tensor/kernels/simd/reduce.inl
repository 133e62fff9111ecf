// Lanes: float double int64_t uint8_t

template <Reducer reducer>
struct Reduction {
  using Limits = std::numeric_limits<Lane>;
  static constexpr Lane neutral = reducer == Reducer::max   ? (Limits::has_infinity ? -infinity : Limits::lowest())
                                  : reducer == Reducer::min ? (Limits::has_infinity ? infinity : Limits::max())
                                                            : reducer == Reducer::prod;
  static constexpr Size strip = 512;

  static HWY_INLINE Pack combine(Pack a, Pack b) {
    if (reducer == Reducer::max) return maximum(a, b);
    if (reducer == Reducer::min) return minimum(a, b);
    return reducer == Reducer::prod ? a * b : a + b;
  }

  static HWY_INLINE Pack add_term(Pack total, const Lane* from, Size count = lanes) {
    const Pack x = pad(load(from, count), count, neutral);
    return combine(total, reducer == Reducer::sum_of_squares ? x * x : x);
  }

  /// Four packs from each of `count` places that lie `step` apart. The four sums keep the adders busy.
  static HWY_INLINE void add_terms(Pack (&totals)[4], const Lane* x, Size count, Size step) {
    totals[0] = totals[1] = totals[2] = totals[3] = neutral;
    for (; count > 0; --count, x += step) {
#pragma GCC unroll 4
      for (Size i = 0; i < 4; ++i) totals[i] = add_term(totals[i], x + i * lanes);
    }
  }

  static HWY_INLINE Lane across_lanes(Pack x) {
#ifdef XGRAD_REAL_LANES
    if (reducer <= Reducer::sum_of_squares || !hn::AllFalse(Tag(), is_nan(x))) return sum_of(x);
    if (reducer != Reducer::prod) return reducer == Reducer::max ? largest_lane(x) : -largest_lane(-x);
#endif
    Lane each[lanes];
    store(x, each);
    Pack total = neutral;
    for (const Lane value : each) total = combine(total, value);
    return hn::GetLane(total.raw);
  }

  /// By halves, which keeps a sum's error at the logarithm of the count.
  static void row(Pack& out, const Lane* x, Size count) {
    Pack totals[4];
    if (count > 128 * lanes) {
      const Size half = count / (8 * lanes) * (4 * lanes);
      row(totals[0], x, half);
      row(totals[1], x + half, count - half);
      out = combine(totals[0], totals[1]);
      return;
    }
    const Size whole = count / (4 * lanes) * (4 * lanes);
    Pack sums[4];
    add_terms(sums, x, count / (4 * lanes), 4 * lanes);
    for_packs(count - whole,
              [&](Size i, Size n) XGRAD_INLINE_LAMBDA { sums[0] = add_term(sums[0], x + whole + i, n); });
    out = combine(combine(sums[0], sums[1]), combine(sums[2], sums[3]));
  }

  static void rows(Lane* out, const Lane* x, Size count, Size length) {
    Pack total;
    for (Size i = 0; i < count; ++i) {
      row(total, x + i * length, length);
      out[i] = across_lanes(total);
    }
  }

  /// A strip at a time, again by halves.
  static void columns(Lane* out, const Lane* x, Size rows, Size count, Size step) {
    for (; count > strip; count -= strip, out += strip, x += strip) columns(out, x, rows, strip, step);
    if (rows > 32) {
      Lane lower[strip];
      columns(out, x, rows / 2, count, step);
      columns(lower, x + rows / 2 * step, rows - rows / 2, count, step);
      return for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
        store(combine(load(out + i, n), load(lower + i, n)), out + i, n);
      });
    }
    for (; count >= 4 * lanes; count -= 4 * lanes, out += 4 * lanes, x += 4 * lanes) {
      Pack totals[4];
      add_terms(totals, x, rows, step);
#pragma GCC unroll 4
      for (Size i = 0; i < 4; ++i) store(totals[i], out + i * lanes);
    }
    for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
      Pack total = neutral;
      for (Size r = 0; r < rows; ++r) total = add_term(total, x + r * step + i, n);
      store(total, out + i, n);
    });
  }
};

template <Reducer... reducers>
constexpr ReduceLoops<Lane> table_of{{{{Reduction<reducers>::rows, Reduction<reducers>::columns}...}}};

constexpr ReduceLoops<Lane> table =
    table_of<Reducer::sum, Reducer::sum_of_squares, Reducer::prod, Reducer::max, Reducer::min>;
