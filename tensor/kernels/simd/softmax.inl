/// A NaN may be missed here, but then it spoils the sum that follows.
HWY_INLINE Lane largest(const Lane* x, Size count) {
  Pack top = -infinity;
  for_packs(count,
            [&](Size i, Size n) XGRAD_INLINE_LAMBDA { top = hn::Max(top.raw, pad(load(x + i, n), n, -infinity).raw); });
  return largest_lane(top);
}

bool softmax(Lane* out, const Lane* x, Size count) {
  const Lane top = largest(x, count);
  if (top == -infinity) {
    const bool has_nan = std::any_of(x, x + count, [](Lane v) { return std::isnan(v); });
    std::fill_n(out, count, std::numeric_limits<Lane>::quiet_NaN());
    return has_nan;
  }
  const Lane total = sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack e = exp_of_negative(load(x + i, n) - top);
    store(e, out + i, n);
    return e;
  });
  const Pack inverse = 1 / total;
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { store(load(out + i, n) * inverse, out + i, n); });
  return true;
}

LogSumExp<Lane> log_sum_exp(const Lane* x, Size count) {
  const Lane top = largest(x, count);
  const auto term = [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return exp_of_negative(load(x + i, n) - top); };
  return {top, std::log(sum_terms(count, term))};
}

void log_softmax(Lane* out, const Lane* x, Size count) {
  const LogSumExp<Lane> total = log_sum_exp(x, count);
  for_packs(count, [&](Size i, Size n)
                       XGRAD_INLINE_LAMBDA { store(load(x + i, n) - total.largest - total.rest, out + i, n); });
}

void scaled_softmax(Lane* out, const Lane* x, Size count, LogSumExp<Lane> total, Lane scale, Lane offset) {
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(mul_add(exp_of_negative(load(x + i, n) - total.largest - total.rest), scale, offset), out + i, n);
  });
}

void softmax_backward(Lane* out, const Lane* g, const Lane* y, Size count, Lane scale) {
  const Lane mean =
      sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(g + i, n) * load(y + i, n); });
  for_packs(count, [&](Size i, Size n)
                       XGRAD_INLINE_LAMBDA { store((load(g + i, n) - mean) * load(y + i, n) * scale, out + i, n); });
}

void log_softmax_backward(Lane* out, const Lane* g, const Lane* y, Size count) {
  const Lane total = sum_terms(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { return load(g + i, n); });
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(mul_add(exp_of_negative(load(y + i, n)), -total, load(g + i, n)), out + i, n);
  });
}

/// 24 random bits for each position, by MurmurHash3's final mix with the key's halves worked in.
template <class Floats>
HWY_INLINE Pack hash_positions(Floats floats, std::uint64_t key, Size first_position) {
  const hn::Rebind<std::uint32_t, Floats> words;
  auto x = hn::Add(hn::Iota(words, 0), hn::Set(words, static_cast<std::uint32_t>(first_position)));
  x = hn::Add(hn::Mul(x, hn::Set(words, 0x9e3779b1U)), hn::Set(words, static_cast<std::uint32_t>(key)));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<16>(x)), hn::Set(words, 0x85ebca6bU));
  x = hn::Xor(x, hn::Set(words, static_cast<std::uint32_t>(key >> 32)));
  x = hn::Mul(hn::Xor(x, hn::ShiftRight<13>(x)), hn::Set(words, 0xc2b2ae35U));
  const auto bits = hn::BitCast(hn::Rebind<std::int32_t, Floats>(), hn::ShiftRight<8>(x));
  if constexpr (sizeof(hn::TFromD<Floats>) == 4) {
    return hn::ConvertTo(floats, bits);
  } else {
    return hn::PromoteTo(floats, bits);
  }
}

void dropout(Lane* out, const Lane* x, Size count, std::uint64_t key, double probability, Size first_position) {
  const Pack threshold = std::round(probability * 0x1p24);
  const Pack scale = probability < 1 ? 1 / (1 - probability) : 0;
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(load(x + i, n) * zero_if(hash_positions(Tag(), key, first_position + i) < threshold, scale), out + i, n);
  });
}

constexpr SoftmaxLoops<Lane> table{softmax,          log_softmax,          log_sum_exp, scaled_softmax,
                                   softmax_backward, log_softmax_backward, dropout};
