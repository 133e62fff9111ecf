// One SIMD register of `Lane`, with the arithmetic of a plain number. No kernel may assume how many lanes it has.

using Tag = hn::ScalableTag<Lane>;
using Mask = hn::Mask<Tag>;
using Size = std::int64_t;

constexpr Size lanes = hn::MaxLanes(Tag());
[[maybe_unused]] constexpr bool is_float = std::is_same_v<Lane, float>;
constexpr bool is_wide_x86 = HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;
constexpr bool has_masked_moves = is_wide_x86 && sizeof(Lane) >= 4;
[[maybe_unused]] constexpr Lane infinity = std::numeric_limits<Lane>::infinity();

struct Pack {
  Pack() = default;
  HWY_INLINE Pack(hn::Vec<Tag> vector) : raw(vector) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  HWY_INLINE Pack(Number value) : raw(hn::Set(Tag(), static_cast<Lane>(value))) {}
  hn::Vec<Tag> raw;
};

HWY_INLINE Pack operator+(Pack a, Pack b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Pack operator-(Pack a, Pack b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Mask operator<(Pack a, Pack b) { return hn::Lt(a.raw, b.raw); }
HWY_INLINE Mask operator>(Pack a, Pack b) { return hn::Gt(a.raw, b.raw); }
HWY_INLINE Mask equal(Pack a, Pack b) { return hn::Eq(a.raw, b.raw); }
HWY_INLINE Mask is_nan(Pack x) { return hn::Not(equal(x, x)); }

HWY_INLINE Pack select(Mask condition, Pack a, Pack b) { return hn::IfThenElse(condition, a.raw, b.raw); }
HWY_INLINE Pack zero_if(Mask condition, Pack x) { return hn::IfThenZeroElse(condition, x.raw); }
HWY_INLINE Pack zero_unless(Mask condition, Pack x) { return hn::IfThenElseZero(condition, x.raw); }
/// These two pass a NaN on.
HWY_INLINE Pack maximum(Pack a, Pack b) { return select(hn::Or(a > b, is_nan(a)), a, b); }
HWY_INLINE Pack minimum(Pack a, Pack b) { return select(hn::Or(a < b, is_nan(a)), a, b); }

HWY_INLINE Mask first(Size count) { return hn::FirstN(Tag(), static_cast<std::size_t>(count)); }

/// Reads `count` numbers. The other lanes are 0.
HWY_INLINE Pack load(const Lane* from, Size count = lanes) {
  if (count == lanes) return hn::LoadU(Tag(), from);
  if constexpr (has_masked_moves) return hn::MaskedLoad(first(count), Tag(), from);
  Lane padded[lanes] = {};
  for (Size i = 0; i < std::min(count, lanes); ++i) padded[i] = from[i];
  return hn::LoadU(Tag(), padded);
}

/// Writes the first `count` lanes.
HWY_INLINE void store(Pack x, Lane* to, Size count = lanes) {
  if (count == lanes) return hn::StoreU(x.raw, Tag(), to);
  if constexpr (has_masked_moves) return hn::BlendedStore(x.raw, first(count), Tag(), to);
  Lane padded[lanes];
  hn::StoreU(x.raw, Tag(), padded);
  for (Size i = 0; i < std::min(count, lanes); ++i) to[i] = padded[i];
}

/// `x` in the first `count` lanes, and `rest` in the others.
HWY_INLINE Pack pad(Pack x, Size count, Pack rest) { return count == lanes ? x : select(first(count), x, rest); }

/// Marks a lambda in a kernel: it is compiled for the target, and inlined.
#undef XGRAD_INLINE_LAMBDA
#define XGRAD_INLINE_LAMBDA HWY_ATTR __attribute__((always_inline))

/// Calls `body(offset, count)` for each pack of `length` numbers. Only the last has fewer than `lanes`.
template <class Body>
HWY_INLINE void for_packs(Size length, const Body& body) {
  Size i = 0;
  for (; i + lanes <= length; i += lanes) body(i, lanes);
  if (i < length) body(i, (length - i) % lanes);
}

/// A scalar function of one or two packs, lane by lane.
template <class Function>
HWY_INLINE Pack each_lane(const Function& function, Pack a, Pack b = 0) {
  Lane left[lanes], right[lanes];
  store(a, left);
  store(b, right);
  for (Size i = 0; i < lanes; ++i) {
    if constexpr (std::is_invocable_v<Function, Lane>) {
      left[i] = static_cast<Lane>(function(left[i]));
    } else {
      left[i] = static_cast<Lane>(function(left[i], right[i]));
    }
  }
  return load(left);
}

#ifdef XGRAD_REAL_LANES
HWY_INLINE Pack operator*(Pack a, Pack b) { return hn::Mul(a.raw, b.raw); }
HWY_INLINE Pack operator/(Pack a, Pack b) {
#if HWY_TARGET == HWY_EMU128
  // Highway's emulation gives 0 for a division by 0.
  for (Size i = 0; i < lanes; ++i) a.raw.raw[i] /= b.raw.raw[i];
  return a;
#else
  return hn::Div(a.raw, b.raw);
#endif
}
HWY_INLINE Pack operator-(Pack x) { return hn::Neg(x.raw); }
HWY_INLINE Mask operator<=(Pack a, Pack b) { return hn::Le(a.raw, b.raw); }
HWY_INLINE Lane sum_of(Pack x) { return hn::GetLane(hn::SumOfLanes(Tag(), x.raw)); }

/// `a * b + c`, rounded once where the target can.
HWY_INLINE Pack mul_add(Pack a, Pack b, Pack c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
HWY_INLINE Pack abs(Pack x) { return hn::Abs(x.raw); }
HWY_INLINE Pack sqrt(Pack x) { return hn::Sqrt(x.raw); }
HWY_INLINE Pack copy_sign(Pack size, Pack sign) { return hn::CopySign(size.raw, sign.raw); }
/// The sum of `term(offset, count)` over a row, gathered in double from short runs.
template <class Term>
HWY_INLINE Lane sum_terms(Size count, const Term& term) {
  constexpr Size run = 64 * lanes;
  double total = 0;
  for (Size start = 0; start < count; start += run) {
    // Two sums, as each addition must wait for the last.
    Pack even = 0, odd = 0;
    const Size end = std::min(start + run, count);
    Size at = start;
    for (; at + 2 * lanes <= end; at += 2 * lanes) even = even + term(at, lanes), odd = odd + term(at + lanes, lanes);
    for_packs(end - at, [&](Size i, Size n) XGRAD_INLINE_LAMBDA { even = even + pad(term(at + i, n), n, 0); });
    total += sum_of(even + odd);
  }
  return static_cast<Lane>(total);
}

#include <xgrad/tensor/kernels/simd/maths.inc>
#else
// Integers wrap around on overflow.
HWY_INLINE Pack operator*(Pack a, Pack b) {
  return each_lane([](std::uint64_t x, std::uint64_t y) { return x * y; }, a, b);
}
HWY_INLINE Pack operator-(Pack x) { return 0 - x; }
HWY_INLINE Mask operator<=(Pack a, Pack b) { return hn::Not(a > b); }
HWY_INLINE Pack abs(Pack x) { return select(x < 0, -x, x); }
#endif
