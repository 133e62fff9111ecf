using Sums = Correlation<Lane>;

/// How many packs of sums fit the 16 or 32 registers, beside the factors.
constexpr int most_sums = HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON ? 24 : 12;

/// `packs` packs at place `at` of `rows` lines from `row` on, added to what they hold if `accumulate`.
template <int rows, int packs>
HWY_NOINLINE void tile(const Sums& c, Size row, Size at, const Lane* bias, bool accumulate) {
  Pack sums[rows][packs];
  const Lane* filters[rows];
  Lane* const out = c.lines + row * c.line_step + at;
#pragma GCC unroll 8
  for (int r = 0; r < rows; ++r) {
    filters[r] = c.filters + (row + r) * c.filter_step;
#pragma GCC unroll 8
    for (int p = 0; p < packs; ++p) {
      sums[r][p] = accumulate ? load(out + r * c.line_step + p * lanes) : Pack(bias != nullptr ? bias[row + r] : 0);
    }
  }
  const Lane* const source = c.source + at;
  for (const Term term : c.terms) {
    Pack seen[packs];
#pragma GCC unroll 8
    for (int p = 0; p < packs; ++p) seen[p] = load(source + term.source + p * lanes);
#pragma GCC unroll 8
    for (int r = 0; r < rows; ++r) {
      const Pack weight = filters[r][term.weight];
#pragma GCC unroll 8
      for (int p = 0; p < packs; ++p) sums[r][p] = mul_add(weight, seen[p], sums[r][p]);
    }
  }
  const Size step = c.line_step;
#pragma GCC unroll 24
  for (int i = 0; i < rows * packs; ++i) store(sums[i / packs][i % packs], out + i / packs * step + i % packs * lanes);
}

/// Lines [first, last), `rows` at a time, in tiles of `packs` and then of fewer.
template <int rows, int packs>
void strip(const Sums& c, Size first_row, Size last_row, Size at, Size end, const Lane* bias, bool accumulate) {
  for (; end - at > (packs - 1) * lanes; at += packs * lanes) {
    for (Size row = first_row; row < last_row; row += rows) tile<rows, packs>(c, row, at, bias, accumulate);
  }
  if constexpr (packs > 1) {
    if (at < end) strip<rows, (packs + 1) / 2>(c, first_row, last_row, at, end, bias, accumulate);
  }
}

void correlate(const Sums& all, const Lane* bias) {
  // Fours in place of a last six and two keep the multipliers busier.
  const Size in_sixes = all.count % 6 == 2 && all.count > 2 ? all.count - 8 : all.count / 6 * 6;
  const Size in_fours = all.count - (all.count - in_sixes) % 4;
  // So many terms at a time that the source under a tile stays in the first-level cache.
  const Size terms = std::ssize(all.terms);
  const Size parts = terms / (is_wide_x86 && lanes * sizeof(Lane) > 32 ? 192 : 384) + 1;
  for (Size part = 0; part < parts; ++part) {
    Sums c = all;
    c.terms = all.terms.subspan(terms * part / parts, terms * (part + 1) / parts - terms * part / parts);
    for (Size run = 0, at = 0; run < c.runs.count; ++run, at += c.runs.step) {
      c.lines = all.lines - run * all.gap;
      const Size end = at + c.runs.length;
      if (in_sixes > 0) strip<6, most_sums / 6>(c, 0, in_sixes, at, end, bias, part > 0);
      if (in_fours > in_sixes) strip<4, most_sums == 12 ? 3 : 4>(c, in_sixes, in_fours, at, end, bias, part > 0);
      if (c.count > in_fours) strip<1, 8>(c, in_fours, c.count, at, end, bias, part > 0);
    }
  }
}

/// The sums of four packs, which share their shuffles.
HWY_INLINE std::array<Lane, 4> sums_of(Pack a, Pack b, Pack c, Pack d) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (is_float) {
    const auto merge = [](Pack x, Pack y) XGRAD_INLINE_LAMBDA {
      return Pack(hn::InterleaveLower(Tag(), x.raw, y.raw)) + hn::InterleaveUpper(Tag(), x.raw, y.raw);
    };
    // Each four lanes now hold a part of each sum.
    Lane parts[lanes];
    store(merge(merge(a, c), merge(b, d)), parts);
    std::array<Lane, 4> sums{};
#pragma GCC unroll 16
    for (Size i = 0; i < lanes; ++i) sums[i % 4] = i < 4 ? parts[i] : sums[i % 4] + parts[i];
    return sums;
  }
#endif
  return {sum_of(a), sum_of(b), sum_of(c), sum_of(d)};
}

/// The dot products of `rows` lines with the sources of `terms` terms.
template <int rows, int terms>
HWY_NOINLINE void dot_tile(const Sums& c, Size row, const Term* term, Size start, Runs runs) {
  Pack sums[rows][terms];
  const Lane* lines[rows];
  const Lane* sources[terms];
#pragma GCC unroll 24
  for (int i = 0; i < rows * terms; ++i) {
    sums[i / terms][i % terms] = 0;
    lines[i / terms] = c.lines + (row + i / terms) * c.line_step;
    sources[i % terms] = c.source + term[i % terms].source;
  }
  for (Size back = 0; runs.count > 0; --runs.count, start += runs.step, back += c.gap) {
    for (Size at = start; at < start + runs.length; at += lanes) {
      Pack gradients[rows];
#pragma GCC unroll 8
      for (int r = 0; r < rows; ++r) gradients[r] = load(lines[r] - back + at);
#pragma GCC unroll 9
      for (int t = 0; t < terms; ++t) {
        const Pack seen = load(sources[t] + at);
#pragma GCC unroll 8
        for (int r = 0; r < rows; ++r) sums[r][t] = mul_add(gradients[r], seen, sums[r][t]);
      }
    }
  }
  const auto pack = [&](int i) XGRAD_INLINE_LAMBDA { return i < rows * terms ? sums[i / terms][i % terms] : Pack(0); };
#pragma GCC unroll 6
  for (int first = 0; first < rows * terms; first += 4) {
    const std::array<Lane, 4> totals = sums_of(pack(first), pack(first + 1), pack(first + 2), pack(first + 3));
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) {
      const int at = first + i;
      if (at < rows * terms) c.filters[(row + at / terms) * c.filter_step + term[at % terms].weight] += totals[i];
    }
  }
}

/// The terms from `first_term` on, `terms` at a time and then fewer.
template <int rows, int terms>
void dot_strip(const Sums& c, Size row, Size first_term, Size start, Runs runs) {
  for (; first_term + terms <= std::ssize(c.terms); first_term += terms)
    dot_tile<rows, terms>(c, row, &c.terms[first_term], start, runs);
  if constexpr (terms > 1) dot_strip<rows, (terms + 1) / 3>(c, row, first_term, start, runs);
}

void add_to_filters(const Sums& all) {
  Sums c = all;
  // So many places at a time that a tile's lines stay in the first-level cache.
  constexpr Size places = 5120 / sizeof(Lane) / lanes * lanes;
  const Size runs_at_once = std::max<Size>(places / c.runs.length, 1);
  for (Size run = 0; run < c.runs.count; run += runs_at_once) {
    c.lines = all.lines - run * all.gap;
    for (Size at = 0; at < c.runs.length; at += places) {
      const Runs runs{std::min(runs_at_once, c.runs.count - run), c.runs.step, std::min(places, c.runs.length - at)};
      Size row = 0;
      for (; row + 3 <= c.count && c.count - row != 4; row += 3)
        dot_strip<3, most_sums / 3>(c, row, 0, run * runs.step + at, runs);
      for (; row + 2 <= c.count; row += 2) dot_strip<2, 5>(c, row, 0, run * runs.step + at, runs);
      if (row < c.count) dot_strip<1, 9>(c, row, 0, run * runs.step + at, runs);
    }
  }
}

constexpr ConvolveLoops<Lane> table{correlate, add_to_filters, lanes};
