// Elementary functions on packs, good to a few units in the last place, with IEEE results for special values.

/// `c0 + c1 x + c2 x^2 + ...`
template <class... Rest>
HWY_INLINE Pack polynomial(Pack x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return mul_add(polynomial(x, rest...), x, c0);
  }
}

constexpr int mantissa_bits = std::numeric_limits<Real>::digits - 1;
/// Adding this rounds a small number to a whole one, and leaves that number's biased exponent in the low bits.
constexpr Real rounder = Real(1.5) * (Size{1} << mantissa_bits) + (std::numeric_limits<Real>::max_exponent - 1);
/// Within this distance of 0, `exp` is a normal number.
constexpr Real exp_range = is_float ? 87 : 708;

/// `2^n`, given `n + rounder`.
HWY_INLINE Pack power_of_two(Pack rounded) {
  return hn::BitCast(Tag(), hn::ShiftLeft<mantissa_bits>(hn::BitCast(hn::RebindToUnsigned<Tag>(), rounded.raw)));
}

/// `exp(x) = 2^n * (1 + rest)`.
struct Exponential {
  HWY_INLINE explicit Exponential(Pack x) : rounded(mul_add(x, std::numbers::log2e, rounder)) {
    // The first part of ln 2 is so short that its product with n is exact.
    const Pack n = rounded - rounder;
    const Pack r = mul_add(n, 2.1219444005469058e-4, mul_add(n, -0.693359375, x));
    const Pack tail = is_float ? polynomial(r, 0.50000001, 0.166665188, 0.0416662049, 0.00836888883, 0.00139505598)
                               : polynomial(r, 1. / 2, 1. / 6, 1. / 24, 1. / 120, 1. / 720, 1. / 5040, 1. / 40320,
                                            1. / 362880, 1. / 3628800, 1. / 39916800, 1. / 479001600, 1. / 6227020800);
    rest = mul_add(r * r, tail, r);
  }
  Pack rounded;
  Pack rest;
};

/// `exp(x)` for `x <= 0`, with 0 in place of a denormal result, which would slow down all that follows.
HWY_INLINE Pack exp_of_negative(Pack x) {
  const Exponential e(x);
  const Pack scale = power_of_two(e.rounded);
  return zero_if(x < -exp_range, mul_add(scale, e.rest, scale));
}

HWY_INLINE Pack exp(Pack x) {
  const Pack limit = exp_range * Real(1.25);
  const Exponential e(select(abs(x) > limit, copy_sign(limit, x), x));
  // In two factors, 2^n can overflow and underflow as it should.
  const Pack n = e.rounded - rounder;
  const Pack half = mul_add(n, 0.5, rounder);
  return (e.rest + 1) * power_of_two(half) * power_of_two(n - (half - rounder) + rounder);
}

/// `exp(x) - 1` for `x <= exp_range`.
HWY_INLINE Pack bounded_expm1(Pack x) {
  const Exponential e(x);
  const Pack scale = power_of_two(e.rounded);
  return select(x < -exp_range, -1, mul_add(scale, e.rest, scale - 1));
}

HWY_INLINE Pack expm1(Pack x) { return select(x > exp_range, exp(x), bounded_expm1(x)); }

HWY_INLINE Pack log(Pack x) {
  const Pack special = select(equal(x, 0), -infinity, select(x < 0, std::numeric_limits<Real>::quiet_NaN(), x));
  const Mask regular = hn::And(x > 0, x < infinity);
  return select(regular, hn::Log(Tag(), select(regular, x, 1).raw), special);
}

HWY_INLINE Pack log1p(Pack x) {
  // The quotient makes up for what was lost in rounding 1 + x.
  const Pack u = x + 1;
  return select(hn::Or(equal(u, 1), equal(u, infinity)), x, log(u) * (x / (u - 1)));
}

/// Highway's sine and cosine hold up to this angle.
HWY_INLINE bool is_moderate_angle(Pack x) { return hn::AllTrue(Tag(), abs(x) <= 30000); }
HWY_INLINE Pack sin(Pack x) {
  return is_moderate_angle(x) ? Pack(hn::Sin(Tag(), x.raw)) : each_lane(x, [](Real v) { return std::sin(v); });
}
HWY_INLINE Pack cos(Pack x) {
  return is_moderate_angle(x) ? Pack(hn::Cos(Tag(), x.raw)) : each_lane(x, [](Real v) { return std::cos(v); });
}

HWY_INLINE Pack tanh(Pack x) {
  const Pack m = bounded_expm1(abs(x) * -2);
  return copy_sign(m / (m + 2), x);
}

HWY_INLINE Pack sigmoid(Pack x) {
  const Pack e = exp_of_negative(-abs(x));
  return select(x < 0, e, 1) / (e + 1);
}

/// `erfc(x)` for `x >= 0`, given `exp(-x^2)`. The float polynomials here are minimax fits of the relative error.
HWY_INLINE Pack erfc_of_positive(Pack x, Pack gaussian) {
  if (!is_float) return each_lane(x, [](Real v) { return std::erfc(v); });
  const Pack t = 1 / mul_add(x, 0.4, 1);
  return gaussian * t *
         polynomial(t, 0.225634231, 0.226443109, 0.201887605, 0.193393167, 0.0797565493, 0.087964314, 0.0839872558,
                    -0.140319194, 0.0412530251);
}

HWY_INLINE Pack erf(Pack x) {
  if (!is_float) return each_lane(x, [](Real v) { return std::erf(v); });
  const Pack square = x * x;
  const Pack near_zero = x * polynomial(square, 1.12837917, -0.376126086, 0.112828228, -0.0267571843, 0.00471799008);
  return select(abs(x) < 0.5, near_zero, copy_sign(1 - erfc_of_positive(abs(x), exp_of_negative(-square)), x));
}
