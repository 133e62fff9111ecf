template <Fold fold>
constexpr Real neutral = fold == Fold::sum   ? 0
                         : fold == Fold::max ? -infinity
                                             : infinity;

template <Fold fold>
HWY_INLINE Pack combine(Pack a, Pack b) {
  return fold == Fold::sum ? a + b : fold == Fold::max ? maximum(a, b) : minimum(a, b);
}

HWY_INLINE Real largest_lane(Pack x) {
#if HWY_TARGET == HWY_EMU128
  // Highway's emulation starts from the lowest finite number.
  if (hn::AllTrue(Tag(), equal(x, -infinity))) return -infinity;
#endif
  return hn::GetLane(hn::MaxOfLanes(Tag(), x.raw));
}

/// Folds by halves, which keeps a sum's error at the logarithm of the count.
template <Fold fold>
Real fold_row(const Real* x, Size count) {
  if (count > 64 * lanes) {
    const Size half = count / (8 * lanes) * (4 * lanes);
    return hn::GetLane(combine<fold>(fold_row<fold>(x, half), fold_row<fold>(x + half, count - half)).raw);
  }
  Pack a = neutral<fold>, b = a, c = a, d = a;
  for (; count >= 4 * lanes; x += 4 * lanes, count -= 4 * lanes) {
    a = combine<fold>(a, load(x));
    b = combine<fold>(b, load(x + lanes));
    c = combine<fold>(c, load(x + 2 * lanes));
    d = combine<fold>(d, load(x + 3 * lanes));
  }
  for_packs(count,
            [&](Size i, Size n) XGRAD_INLINE_LAMBDA { a = combine<fold>(a, pad(load(x + i, n), n, neutral<fold>)); });
  const Pack all = combine<fold>(combine<fold>(a, b), combine<fold>(c, d));
  if (fold == Fold::sum || !hn::AllFalse(Tag(), is_nan(all))) return sum_of(all);
  return fold == Fold::max ? largest_lane(all) : -largest_lane(-all);
}

constexpr Size strip = 512;

/// At most `strip` columns, again by halves.
template <Fold fold>
void fold_strip(Real* out, const Real* x, Size rows, Size columns, Size step) {
  if (rows > 32) {
    Real lower[strip];
    fold_strip<fold>(out, x, rows / 2, columns, step);
    fold_strip<fold>(lower, x + rows / 2 * step, rows - rows / 2, columns, step);
    return for_packs(columns, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
      store(combine<fold>(load(out + i, n), load(lower + i, n)), out + i, n);
    });
  }
  Size start = 0;
  for (; start + 4 * lanes <= columns; start += 4 * lanes) {
    Pack a = neutral<fold>, b = a, c = a, d = a;
    for (Size r = 0; r < rows; ++r) {
      const Real* row = x + r * step + start;
      a = combine<fold>(a, load(row));
      b = combine<fold>(b, load(row + lanes));
      c = combine<fold>(c, load(row + 2 * lanes));
      d = combine<fold>(d, load(row + 3 * lanes));
    }
    store(a, out + start);
    store(b, out + start + lanes);
    store(c, out + start + 2 * lanes);
    store(d, out + start + 3 * lanes);
  }
  for_packs(columns - start, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    Pack total = neutral<fold>;
    for (Size r = 0; r < rows; ++r) total = combine<fold>(total, load(x + r * step + start + i, n));
    store(total, out + start + i, n);
  });
}

double any_fold_row(Fold fold, const Real* x, Size count) {
  return (fold == Fold::sum   ? fold_row<Fold::sum>
          : fold == Fold::max ? fold_row<Fold::max>
                              : fold_row<Fold::min>)(x, count);
}

void any_fold_columns(Fold fold, Real* out, const Real* x, Size rows, Size columns, Size step) {
  const auto kernel = fold == Fold::sum   ? fold_strip<Fold::sum>
                      : fold == Fold::max ? fold_strip<Fold::max>
                                          : fold_strip<Fold::min>;
  for (Size i = 0; i < columns; i += strip) kernel(out + i, x + i, rows, std::min(strip, columns - i), step);
}

/// A NaN may be missed here, but then it spoils the sum that follows.
HWY_INLINE Real largest(const Real* x, Size count) {
  Pack top = -infinity;
  for_packs(count,
            [&](Size i, Size n) XGRAD_INLINE_LAMBDA { top = hn::Max(top.raw, pad(load(x + i, n), n, -infinity).raw); });
  return largest_lane(top);
}

bool softmax(Real* out, const Real* x, Size count) {
  const Real top = largest(x, count);
  if (top == -infinity) {
    const bool has_nan = std::isnan(fold_row<Fold::max>(x, count));
    std::fill_n(out, count, std::numeric_limits<Real>::quiet_NaN());
    return has_nan;
  }
  const Real total = sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack e = exp_of_negative(load(x + i, n) - top);
    store(e, out + i, n);
    return e;
  });
  const Pack inverse = 1 / total;
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { store(load(out + i, n) * inverse, out + i, n); });
  return true;
}

LogSumExp<Real> log_sum_exp(const Real* x, Size count) {
  const Real top = largest(x, count);
  const auto term = [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return exp_of_negative(load(x + i, n) - top); };
  return {top, std::log(sum_terms(count, term))};
}

void log_softmax(Real* out, const Real* x, Size count) {
  const LogSumExp<Real> total = log_sum_exp(x, count);
  for_packs(count, [&](Size i, Size n)
                       XGRAD_INLINE_LAMBDA { store(load(x + i, n) - total.largest - total.rest, out + i, n); });
}

void scaled_softmax(Real* out, const Real* x, Size count, LogSumExp<Real> total, Real scale, Real offset) {
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(mul_add(exp_of_negative(load(x + i, n) - total.largest - total.rest), scale, offset), out + i, n);
  });
}

void softmax_backward(Real* out, const Real* g, const Real* y, Size count, Real scale) {
  const Real mean =
      sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(g + i, n) * load(y + i, n); });
  for_packs(count, [&](Size i, Size n)
                       XGRAD_INLINE_LAMBDA { store((load(g + i, n) - mean) * load(y + i, n) * scale, out + i, n); });
}

void log_softmax_backward(Real* out, const Real* g, const Real* y, Size count) {
  const Real total = fold_row<Fold::sum>(g, count);
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(mul_add(exp_of_negative(load(y + i, n)), -total, load(g + i, n)), out + i, n);
  });
}

constexpr ReduceKernels<Real> table{any_fold_row, any_fold_columns, softmax,          log_softmax,
                                    log_sum_exp,  scaled_softmax,   softmax_backward, log_softmax_backward};
