// Lanes: float
// Plain loops of fixed length, which the compiler vectorises for the target.

#include <xgrad/tensor/kernels/simd/transpose.inc>

using EightWords [[gnu::vector_size(32)]] = std::uint32_t;

/// Whether `convert_eight` takes the pair. The compiler does well enough with the others.
template <class To, class From>
constexpr bool has_conversion = is_wide_x86 && ((std::same_as<To, float> && sizeof(From) <= 2) ||
                                                (sizeof(To) == 2 && std::same_as<From, float>) ||
                                                (std::same_as<To, bool> && sizeof(From) == 8));

template <class To, class From>
HWY_INLINE void convert_eight(To* to, const From* from) {
  if constexpr (sizeof(From) == 1) {
    const hn::CappedTag<To, 8> floats;
    const hn::RebindToSigned<decltype(floats)> words;
    const auto bytes =
        hn::LoadU(hn::Rebind<std::uint8_t, decltype(floats)>(), reinterpret_cast<const std::uint8_t*>(from));
    hn::StoreU(hn::ConvertTo(floats, hn::PromoteTo(words, bytes)), floats, to);
  } else if constexpr (std::same_as<To, float>) {
    using Narrow = std::conditional_t<std::same_as<From, Half>, hwy::float16_t, hwy::bfloat16_t>;
    const hn::CappedTag<To, 8> floats;
    hn::StoreU(hn::PromoteTo(floats, hn::LoadU(hn::CappedTag<Narrow, 8>(), reinterpret_cast<const Narrow*>(from))),
               floats, to);
  } else if constexpr (std::same_as<To, Half>) {
    const hn::CappedTag<From, 8> floats;
    const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
    hn::StoreU(hn::DemoteTo(halves, hn::LoadU(floats, from)), halves, reinterpret_cast<hwy::float16_t*>(to));
  } else if constexpr (std::same_as<To, BFloat16>) {
    const hn::CappedTag<From, 8> floats;
    const hn::RebindToSigned<decltype(floats)> words;
    const hn::Rebind<std::uint16_t, decltype(floats)> halves;
    auto x = hn::LoadU(floats, from);
    x = hn::IfThenElse(hn::Eq(x, x), x, hn::Set(floats, std::numeric_limits<From>::quiet_NaN()));
    auto rounded = hn::BitCast(words, x);
    auto bits = __builtin_bit_cast(EightWords, rounded.raw);
    round_to_bfloat16(bits);
    rounded.raw = __builtin_bit_cast(decltype(rounded.raw), bits);
    hn::StoreU(hn::DemoteTo(halves, rounded), halves, reinterpret_cast<std::uint16_t*>(to));
  } else {
    const hn::CappedTag<From, 4> numbers;
    const hn::RebindToUnsigned<decltype(numbers)> words;
    const hn::Rebind<std::uint8_t, decltype(numbers)> bytes;
#pragma GCC unroll 2
    for (Size i = 0; i < 8; i += 4) {
      const auto is_zero = hn::RebindMask(words, hn::Eq(hn::LoadU(numbers, from + i), hn::Zero(numbers)));
      hn::StoreU(hn::TruncateTo(bytes, hn::IfThenZeroElse(is_zero, hn::Set(words, 1))), bytes,
                 reinterpret_cast<std::uint8_t*>(to + i));
    }
  }
}

/// `length` elements from `from[0]`, `from[step]` and on.
template <Size length, Size step, class To, class From>
HWY_INLINE void move_run(To* HWY_RESTRICT to, const From* HWY_RESTRICT from) {
  if constexpr (has_conversion<To, From>) {
#pragma GCC unroll 4
    for (Size i = 0; i < length; i += 8) convert_eight(to + i, from + i);
  } else if constexpr (std::same_as<To, From> && is_wide_x86 && length * sizeof(To) % 32 == 0 &&
                       (step == 0 || step == 1 || sizeof(To) >= 4)) {
    constexpr Size n = 32 / sizeof(To);
    const hn::FixedTag<To, n> tag;
#pragma GCC unroll 8
    for (Size i = 0; i < length; i += n) {
      if constexpr (step == 0) {
        hn::StoreU(hn::Set(tag, *from), tag, to + i);
      } else if constexpr (step == 1) {
        hn::StoreU(hn::LoadU(tag, from + i), tag, to + i);
      } else if constexpr (step == -1) {
        hn::StoreU(hn::Reverse(tag, hn::LoadU(tag, from - i - (n - 1))), tag, to + i);
      } else {
#if HWY_TARGET != HWY_SCALAR
        // The second half is read one place early, so as to end on the last element.
        const auto upper = hn::DupOdd(hn::LoadU(tag, from + 2 * i + n - 1));
        hn::StoreU(hn::ConcatEven(tag, upper, hn::LoadU(tag, from + 2 * i)), tag, to + i);
#endif
      }
    }
  } else if constexpr (std::same_as<To, From> && step == 1) {
    hwy::CopyBytes<length * sizeof(To)>(from, to);
  } else {
    // Compilers leave loops on bool and on structs alone, so the elements pass as unsigned integers.
    using Bits = hwy::UnsignedFromSize<sizeof(From)>;
    using Result = hwy::UnsignedFromSize<sizeof(To)>;
    Result results[length];
    for (Size i = 0; i < length; ++i) {
      Bits bits;
      hwy::CopyBytes<sizeof(bits)>(from + i * step, &bits);
      if constexpr (std::same_as<To, bool> && sizeof(From) == 2) {
        results[i] = (bits & 0x7fffU) != 0 ? 1 : 0;
      } else if constexpr (std::same_as<To, bool>) {
        results[i] = std::bit_cast<From>(bits) != 0 ? 1 : 0;
      } else {
        results[i] = std::bit_cast<Result>(cast<To>(std::bit_cast<From>(bits)));
      }
    }
    hwy::CopyBytes<sizeof(results)>(results, to);
  }
}

/// Rows of 8 or more. The last run of each overlaps the one before.
template <Size step, class To, class From>
HWY_INLINE void move_rows(Grid to, Grid from, Size rows, Size columns) {
  const auto for_rows = [&](const auto& body) XGRAD_INLINE_LAMBDA {
    for (Size row = 0; row < rows; ++row)
      body(static_cast<To*>(to.data) + row * to.row_step, static_cast<const From*>(from.data) + row * from.row_step);
  };
  const Size last = columns - 8;
  if (columns <= 16) {
    return for_rows([=](To* out, const From* in) XGRAD_INLINE_LAMBDA {
      move_run<8, step>(out, in);
      move_run<8, step>(out + last, in + last * step);
    });
  }
  for_rows([=](To* out, const From* in) XGRAD_INLINE_LAMBDA {
    Size i = 0;
    for (; i + 32 <= columns; i += 32) move_run<32, step>(out + i, in + i * step);
    if (i == columns) return;
    for (; i < last; i += 8) move_run<8, step>(out + i, in + i * step);
    move_run<8, step>(out + last, in + last * step);
  });
}

/// Rows of 2 to 7 neighbours, each as one piece.
template <class T, Size length = 2>
HWY_INLINE void copy_short_rows(T* out, Size out_step, const T* in, Size in_step, Size rows, Size columns) {
  if constexpr (length < 7) {
    if (columns > length) return copy_short_rows<T, length + 1>(out, out_step, in, in_step, rows, columns);
  }
#pragma GCC unroll 4
  for (Size row = 0; row < rows; ++row) move_run<length, 1>(out + row * out_step, in + row * in_step);
}

/// Each input `columns` times in a row. A store of `run` copies may reach into the next rows, which are written later.
template <Size run, class T>
HWY_INLINE void repeat_each(T* out, const T* in, Size in_step, Size rows, Size columns) {
  Size row = 0;
#pragma GCC unroll 4
  for (; row < rows - run / 2; ++row) move_run<run, 0>(out + row * columns, in + row * in_step);
  for (; row < rows; ++row) std::fill_n(out + row * columns, columns, in[row * in_step]);
}

/// Copies a tall matrix of 2 to 7 columns, or returns false if there is no quick way.
template <class T>
HWY_INLINE bool copy_narrow(Grid to, Grid from, Size rows, Size columns) {
  auto* out = static_cast<T*>(to.data);
  const auto* in = static_cast<const T*>(from.data);
  const bool is_dense = to.row_step == columns;
  if (to.column_step != 1 || columns < 2 || rows < 16) return false;
  if (from.column_step == 0 && is_dense) {
    columns <= 4 ? repeat_each<4>(out, in, from.row_step, rows, columns)
                 : repeat_each<8>(out, in, from.row_step, rows, columns);
    return true;
  }
  if (from.column_step != 1) return false;
  // One row, repeated, is copied from what has been written so far.
  const Size copied = from.row_step == 0 && is_dense ? 16 : rows;
  copy_short_rows(out, to.row_step, in, from.row_step, copied, columns);
  for (Size done = copied; done < rows; done *= 2)
    std::copy_n(out, std::min(done, rows - done) * columns, out + done * columns);
  return true;
}

template <class To, class From>
[[gnu::flatten]] void move(const Grid& target, const Grid& source, Size rows, Size columns) {
  Grid to{target.data, target.row_step, target.column_step}, from{source.data, source.row_step, source.column_step};
  if (columns < 8 && rows > columns) {
    if constexpr (std::same_as<To, From>) {
      if (copy_narrow<To>(to, from, rows, columns)) return;
    }
    std::swap(rows, columns);
    std::swap(to.row_step, to.column_step);
    std::swap(from.row_step, from.column_step);
  }
  auto* out = static_cast<To*>(to.data);
  const auto* in = static_cast<const From*>(from.data);
  if (to.column_step == 1 && columns >= 8) {
    if (from.column_step == 1) return move_rows<1, To, From>(to, from, rows, columns);
    if constexpr (std::same_as<To, From>) {
      if (from.column_step == 0) return move_rows<0, To, From>(to, from, rows, columns);
      if (from.column_step == 2) return move_rows<2, To, From>(to, from, rows, columns);
      if (from.column_step == -1) return move_rows<-1, To, From>(to, from, rows, columns);
      if (from.row_step == 1 && transpose(out, to.row_step, in, from.column_step, rows, columns)) return;
    }
  }
  if constexpr (std::same_as<To, From>) {
    if (to.row_step == 1 && from.column_step == 1 && transpose(out, to.column_step, in, from.row_step, columns, rows))
      return;
  }
  for (Size row = 0; row < rows; ++row, out += to.row_step, in += from.row_step) {
#pragma GCC unroll 4
    for (Size i = 0; i < columns; ++i) out[i * to.column_step] = cast<To>(in[i * from.column_step]);
  }
}

/// A copy moves bits, and a boolean reads as a byte.
template <class To, class From>
constexpr Mover mover_of() {
  if constexpr (std::same_as<To, From>) {
    return move<hwy::UnsignedFromSize<sizeof(To)>, hwy::UnsignedFromSize<sizeof(To)>>;
  } else {
    return move<To, std::conditional_t<std::same_as<From, bool>, std::uint8_t, From>>;
  }
}

template <class To, class... From>
constexpr std::array<Mover, 8> movers_to{mover_of<To, From>()...};
template <class... T>
constexpr MoveLoops<Lane> movers_among{{movers_to<T, T...>...}};

constexpr auto table = movers_among<bool, std::uint8_t, std::int32_t, std::int64_t, Half, BFloat16, float, double>;
