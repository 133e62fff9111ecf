// One SIMD register of `Real`, with the arithmetic of a plain number. No kernel may assume how many lanes it has.

using Tag = hn::ScalableTag<Real>;
using Mask = hn::Mask<Tag>;
using Size = std::int64_t;

constexpr Size lanes = hn::MaxLanes(Tag());
constexpr bool is_float = std::is_same_v<Real, float>;
constexpr Real infinity = std::numeric_limits<Real>::infinity();

struct Pack {
  Pack() = default;
  HWY_INLINE Pack(hn::Vec<Tag> vector) : raw(vector) {}
  template <class Number, class = std::enable_if_t<std::is_arithmetic_v<Number>>>
  HWY_INLINE Pack(Number value) : raw(hn::Set(Tag(), static_cast<Real>(value))) {}
  hn::Vec<Tag> raw;
};

HWY_INLINE Pack operator+(Pack a, Pack b) { return hn::Add(a.raw, b.raw); }
HWY_INLINE Pack operator-(Pack a, Pack b) { return hn::Sub(a.raw, b.raw); }
HWY_INLINE Pack operator*(Pack a, Pack b) { return hn::Mul(a.raw, b.raw); }
HWY_INLINE Pack operator/(Pack a, Pack b) { return hn::Div(a.raw, b.raw); }
HWY_INLINE Pack operator-(Pack x) { return hn::Neg(x.raw); }
HWY_INLINE Mask operator<(Pack a, Pack b) { return hn::Lt(a.raw, b.raw); }
HWY_INLINE Mask operator<=(Pack a, Pack b) { return hn::Le(a.raw, b.raw); }
HWY_INLINE Mask operator>(Pack a, Pack b) { return hn::Gt(a.raw, b.raw); }
HWY_INLINE Mask equal(Pack a, Pack b) { return hn::Eq(a.raw, b.raw); }
HWY_INLINE Mask is_nan(Pack x) { return hn::Not(equal(x, x)); }

HWY_INLINE Pack select(Mask condition, Pack a, Pack b) { return hn::IfThenElse(condition, a.raw, b.raw); }
HWY_INLINE Pack zero_if(Mask condition, Pack x) { return hn::IfThenZeroElse(condition, x.raw); }
HWY_INLINE Pack zero_unless(Mask condition, Pack x) { return hn::IfThenElseZero(condition, x.raw); }
/// `a * b + c`, rounded once where the target can.
HWY_INLINE Pack mul_add(Pack a, Pack b, Pack c) { return hn::MulAdd(a.raw, b.raw, c.raw); }
HWY_INLINE Pack abs(Pack x) { return hn::Abs(x.raw); }
HWY_INLINE Pack sqrt(Pack x) { return hn::Sqrt(x.raw); }
HWY_INLINE Pack copy_sign(Pack size, Pack sign) { return hn::CopySign(size.raw, sign.raw); }
/// These two pass a NaN on.
HWY_INLINE Pack maximum(Pack a, Pack b) { return select(hn::Or(a > b, is_nan(a)), a, b); }
HWY_INLINE Pack minimum(Pack a, Pack b) { return select(hn::Or(a < b, is_nan(a)), a, b); }

HWY_INLINE Real sum_of(Pack x) { return hn::GetLane(hn::SumOfLanes(Tag(), x.raw)); }
HWY_INLINE Mask first(Size count) { return hn::FirstN(Tag(), static_cast<std::size_t>(count)); }

/// Reads `count` numbers. The other lanes are 0.
HWY_INLINE Pack load(const Real* from, Size count = lanes) {
  if (count == lanes) return hn::LoadU(Tag(), from);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(first(count), Tag(), from);
#else
  Real padded[lanes] = {};
  for (Size i = 0; i < std::min(count, lanes); ++i) padded[i] = from[i];
  return hn::LoadU(Tag(), padded);
#endif
}

/// Writes the first `count` lanes.
HWY_INLINE void store(Pack x, Real* to, Size count = lanes) {
  if (count == lanes) return hn::StoreU(x.raw, Tag(), to);
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  hn::BlendedStore(x.raw, first(count), Tag(), to);
#else
  Real padded[lanes];
  hn::StoreU(x.raw, Tag(), padded);
  for (Size i = 0; i < std::min(count, lanes); ++i) to[i] = padded[i];
#endif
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

/// The sum of `term(offset, count)` over a row, gathered in double from short runs.
template <class Term>
HWY_INLINE Real sum_terms(Size count, const Term& term) {
  constexpr Size run = 64 * lanes;
  double total = 0;
  for (Size start = 0; start < count; start += run) {
    Pack part = 0;
    for_packs(std::min(run, count - start),
              [&](Size i, Size n) XGRAD_INLINE_LAMBDA { part = part + pad(term(start + i, n), n, 0); });
    total += sum_of(part);
  }
  return static_cast<Real>(total);
}

/// A scalar function, lane by lane.
template <class Function>
HWY_INLINE Pack each_lane(Pack x, const Function& function) {
  Real values[lanes];
  store(x, values);
  for (Real& value : values) value = function(value);
  return load(values);
}
