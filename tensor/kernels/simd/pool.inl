/// Reads `count` numbers that lie `stride` apart. `known` is the stride if that is 1 or 2, and else 0. With `roomy`,
/// two whole packs are readable.
template <int known>
HWY_INLINE Pack load_strided(const Lane* from, Size stride, Size count, bool roomy) {
  if (known == 1) return load(from, roomy ? lanes : count);
#if HWY_TARGET != HWY_SCALAR
  if (known == 2 && roomy) return hn::ConcatEven(Tag(), load(from + lanes).raw, load(from).raw);
#endif
  Lane values[lanes] = {};
  for (Size i = 0; i < std::min(count, lanes); ++i) values[i] = from[i * stride];
  return load(values);
}

template <int known>
void max_pool(Lane* out, Place<Lane>* winners, const Lane* planes, Size channels, const Windows& windows) {
  const Slide down = windows.down;
  const Slide across = windows.across;
  const Size height = down.places();
  const Size width = across.places();
  const Size outputs = channels * height * width;
  const Size last_roomy = (channels * down.size - down.extent() + 1) * across.size - across.extent() - 2 * lanes;
  const hn::RebindToSigned<Tag> integers;
  const auto integer = [&](Size value)
                           XGRAD_INLINE_LAMBDA { return hn::Set(integers, static_cast<Place<Lane>>(value)); };
  Place<Lane> lane_places[lanes];
  for (Size i = 0; i < lanes; ++i) lane_places[i] = static_cast<Place<Lane>>(i * across.stride);
  for (Size plane = 0, at = 0; at < outputs; plane += down.size * across.size) {
    for (Size row = 0; row < height; ++row, at += width) {
      for (Size column = 0; column < width; column += lanes) {
        const Size corner = row * down.stride * across.size + column * across.stride;
        const Size count = std::min(lanes, width - column);
        const bool roomy = plane + corner <= last_roomy;
        Pack best = -infinity;
        auto winner = integer(corner);
        for (Size i = 0; i < down.taps; ++i) {
          for (Size j = 0, place = corner + i * down.dilation * across.size; j < across.taps;
               ++j, place += across.dilation) {
            const Pack seen = load_strided<known>(planes + plane + place, across.stride, count, roomy);
            const Mask wins = hn::Or(seen > best, is_nan(seen));
            best = select(wins, seen, best);
            winner = hn::IfThenElse(hn::RebindMask(integers, wins), integer(place), winner);
          }
        }
        // A whole pack is quicker to write than a part, and the next row overwrites what spills.
        const Size writable = std::min(lanes, outputs - at - column);
        store(best, out + at + column, writable);
        if (winners == nullptr) continue;
        Place<Lane> last[lanes];
        hn::StoreU(hn::Add(winner, hn::LoadU(integers, lane_places)), integers,
                   writable == lanes ? winners + at + column : last);
        if (writable < lanes) std::copy_n(last, writable, winners + at + column);
      }
    }
  }
}

void any_max_pool(Lane* out, Place<Lane>* winners, const Lane* planes, Size channels, const Windows& windows) {
  const Size stride = windows.across.stride;
  (stride == 1 ? max_pool<1> : stride == 2 ? max_pool<2> : max_pool<0>)(out, winners, planes, channels, windows);
}

void blend(Lane* y, const Lane* x, Size width, const Size* from, const Size* to, const Lane* weights, Size count) {
  for (Size k = 0; k < count; ++k) {
    const Lane weight = weights[k];
    if (weight == 0) continue;
    const Lane* const row = x + from[k] * width;
    Lane* const sums = y + to[k] * width;
    // The tail is scalar, as a read would have to wait for a masked write just before it.
    Size i = 0;
    for (; i + lanes <= width; i += lanes) store(load(sums + i) + weight * load(row + i), sums + i);
    for (; i < width; ++i) sums[i] += weight * row[i];
  }
}

void row_products(Lane* out, const Lane* x, const Lane* g, Size width, const Size* from, const Size* to, Size count) {
  for (Size k = 0; k < count; ++k) {
    const Lane *const a = x + from[k] * width, *const b = g + to[k] * width;
    Size i = 0;
    Pack sums = 0;
    for (; i + lanes <= width; i += lanes) sums = mul_add(load(a + i), load(b + i), sums);
    Lane sum = i > 0 ? sum_of(sums) : 0;
    for (; i < width; ++i) sum += a[i] * b[i];
    out[k] = sum;
  }
}

constexpr PoolLoops<Lane> table{any_max_pool, blend, row_products};
