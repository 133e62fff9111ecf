static_assert(2 * lanes <= ImageLoops<Lane>::slack);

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

/// Calls `body(offset in the planes, offset in the rows, length)` for the runs of places, in the order of the rows.
template <class Body>
HWY_INLINE void for_runs(const Windows& windows, Size step, Size channels, Size first_place, Size count,
                         const Body& body) {
  const Slide down = windows.down;
  const Slide across = windows.across;
  const Size width = across.places();
  const Size first_column = first_place % width;
  const Size top = first_place / width * down.stride;
  const Size head = std::min(count, width - first_column);
  const Size line_step = down.stride * across.size;
  Size row = 0;
  for (Size channel = 0; channel < channels; ++channel) {
    for (Size i = 0; i < down.taps; ++i) {
      for (Size j = 0; j < across.taps; ++j, row += step) {
        Size line = (channel * down.size + top + i * down.dilation) * across.size + j * across.dilation;
        body(line + first_column * across.stride, row, head);
        Size done = head;
        for (; done + width <= count; done += width) body(line += line_step, row + done, width);
        if (done < count) body(line + line_step, row + done, count - done);
      }
    }
  }
}

template <int known>
void im2col(Lane* rows, Size step, const Lane* planes, Size channels, const Windows& windows, Size first_place,
            Size count) {
  const Size stride = known != 0 ? known : windows.across.stride;
  for_runs(windows, step, channels, first_place, count, [=](Size from, Size to, Size length) XGRAD_INLINE_LAMBDA {
    // What spills past a run is overwritten by the next.
    for (Size i = 0; i < length; i += lanes) {
      store(load_strided<known>(planes + from + i * stride, stride, length - i, true), rows + to + i);
    }
  });
}

void col2im(Lane* planes, const Lane* rows, Size step, Size channels, const Windows& windows, Size first_place,
            Size count) {
  const Size stride = windows.across.stride;
  for_runs(windows, step, channels, first_place, count, [=](Size to, Size from, Size length) XGRAD_INLINE_LAMBDA {
    if (stride > 1) {
      for (Size i = 0; i < length; ++i) planes[to + i * stride] += rows[from + i];
      return;
    }
    for_packs(length, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
      store(load(planes + to + i) + pad(load(rows + from + i), n, 0), planes + to + i);
    });
  });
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

void any_im2col(Lane* rows, Size step, const Lane* planes, Size channels, const Windows& windows, Size first_place,
                Size count) {
  const Size stride = windows.across.stride;
  (stride == 1   ? im2col<1>
   : stride == 2 ? im2col<2>
                 : im2col<0>)(rows, step, planes, channels, windows, first_place, count);
}

void any_max_pool(Lane* out, Place<Lane>* winners, const Lane* planes, Size channels, const Windows& windows) {
  const Size stride = windows.across.stride;
  (stride == 1 ? max_pool<1> : stride == 2 ? max_pool<2> : max_pool<0>)(out, winners, planes, channels, windows);
}

constexpr ImageLoops<Lane> table{any_im2col, col2im, any_max_pool};
