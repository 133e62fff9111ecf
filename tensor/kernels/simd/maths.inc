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

constexpr int mantissa_bits = std::numeric_limits<Lane>::digits - 1;
/// Adding this rounds a small number to a whole one, and leaves that number's biased exponent in the low bits.
constexpr Lane rounder = Lane(1.5) * (Size{1} << mantissa_bits) + (std::numeric_limits<Lane>::max_exponent - 1);
/// Within this distance of 0, `exp` is a normal number.
constexpr Lane exp_range = is_float ? 87 : 708;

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
  const Pack limit = exp_range * Lane(1.25);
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
  const Pack special = select(equal(x, 0), -infinity, select(x < 0, std::numeric_limits<Lane>::quiet_NaN(), x));
  const Mask regular = hn::And(x > 0, x < infinity);
  return select(regular, hn::Log(Tag(), select(regular, x, 1).raw), special);
}

HWY_INLINE Pack log1p(Pack x) {
  // The quotient makes up for what was lost in rounding 1 + x.
  const Pack u = x + 1;
  return select(hn::Or(equal(u, 1), equal(u, infinity)), x, log(u) * (x / (u - 1)));
}

/// Whether `mul_add` rounds once, on which the sums in two words below depend.
constexpr bool has_fma = is_wide_x86 || HWY_TARGET == HWY_NEON;
constexpr double pi = std::numbers::pi;

/// A number to twice the precision, as the sum of two.
struct TwoWords {
  Pack high, low;
};
/// The constant `rounded + rest`. A `long double` would not do: libc++ gives its constants only a double's digits.
HWY_INLINE TwoWords two_words(double rounded, double rest) {
  const auto high = static_cast<Lane>(rounded);
  return {high, static_cast<Lane>(rounded - high + rest)};
}
/// The exact sum, for `|a| >= |b|` or `a = 0`.
HWY_INLINE TwoWords add_smaller(Pack a, Pack b) {
  const Pack sum = a + b;
  return {sum, b - (sum - a)};
}
HWY_INLINE TwoWords operator*(TwoWords a, TwoWords b) {
  const Pack high = a.high * b.high;
  return {high, mul_add(a.high, b.low, mul_add(a.low, b.high, mul_add(a.high, b.high, -high)))};
}
HWY_INLINE TwoWords add_smaller(TwoWords a, TwoWords b) {
  const TwoWords sum = add_smaller(a.high, b.high);
  return {sum.high, sum.low + (a.low + b.low)};
}

/// Whether every lane is positive, finite and no denormal.
HWY_INLINE bool is_normal(Pack x) {
  return hn::AllTrue(Tag(), hn::And(std::numeric_limits<Lane>::min() <= x, x < infinity));
}

/// Such a number as `2^exponent * mantissa`, with the mantissa between the square roots of 1/2 and 2.
struct Binade {
  HWY_INLINE explicit Binade(Pack x) {
    const hn::RebindToUnsigned<Tag> words;
    const auto bits = [&](Pack y) XGRAD_INLINE_LAMBDA { return hn::BitCast(words, y.raw); };
    const auto biased =
        hn::ShiftRight<mantissa_bits>(hn::Add(bits(x), hn::Sub(bits(1), bits(std::numbers::sqrt2 / 2))));
    constexpr Lane whole = Size{1} << mantissa_bits;
    exponent =
        Pack(hn::BitCast(Tag(), hn::Or(biased, bits(whole)))) - (whole + std::numeric_limits<Lane>::max_exponent - 1);
    mantissa = hn::BitCast(Tag(), hn::Add(hn::Sub(bits(x), hn::ShiftLeft<mantissa_bits>(biased)), bits(1)));
  }
  Pack exponent, mantissa;
};

/// `(2 atanh(s) - 2 s - 2 s^3 / 3) / s^5` at `z = s^2`. The logarithm of `m` is `2 atanh((m - 1) / (m + 1))`.
HWY_INLINE Pack atanh_tail(Pack z) {
  if (is_float) return polynomial(z, 2. / 5, 2. / 7, 2. / 9, 2. / 11);
  return polynomial(z, 2. / 5, 2. / 7, 2. / 9, 2. / 11, 2. / 13, 2. / 15, 2. / 17, 2. / 19, 2. / 21, 2. / 23);
}

/// The logarithm of normal numbers, to about ten more bits.
HWY_INLINE TwoWords precise_log(Pack x) {
  const Binade parts(x);
  const Pack top = parts.mantissa - 1;
  const TwoWords bottom = add_smaller(1, parts.mantissa);
  const Pack inverse = 1 / bottom.high;
  const Pack quotient = top * inverse;
  const TwoWords s{quotient, mul_add(-quotient, bottom.low, mul_add(-quotient, bottom.high, top)) * inverse};
  const TwoWords z = s * s;
  const TwoWords third = two_words(2. / 3, 3.700743415417188e-17);
  const TwoWords series = add_smaller(third.high, mul_add(z.high, atanh_tail(z.high), third.low));
  const TwoWords log_mantissa = add_smaller({s.high * 2, s.low * 2}, s * z * series);
  return add_smaller(two_words(std::numbers::ln2, 2.3190468138462996e-17) * TwoWords{parts.exponent, 0}, log_mantissa);
}

HWY_INLINE Pack log2(Pack x) {
  if (!is_normal(x)) return each_lane([](Lane v) { return std::log2(v); }, x);
  const Binade parts(x);
  const Pack s = (parts.mantissa - 1) / (parts.mantissa + 1);
  const Pack z = s * s;
  const Pack rest = s * z * mul_add(z, atanh_tail(z), 2. / 3);
  return parts.exponent + mul_add(s, 2 * std::numbers::log2e, rest * std::numbers::log2e);
}

/// Exact at the powers of ten.
HWY_INLINE Pack log10(Pack x) {
  if (!has_fma || !is_normal(x)) return each_lane([](Lane v) { return std::log10(v); }, x);
  const TwoWords result = precise_log(x) * two_words(std::numbers::log10e, 1.098319650216765e-17);
  return result.high + result.low;
}

HWY_INLINE Pack pow(Pack x, Pack y) {
  const Mask is_zero = equal(x, 0);
  const Pack size = select(is_zero, 1, abs(x));
  if (!has_fma || !is_normal(size) || !hn::AllTrue(Tag(), abs(y) < 0x1p22)) {
    return each_lane([](Lane a, Lane b) { return std::pow(a, b); }, x, y);
  }
  const TwoWords product = precise_log(size) * TwoWords{y, 0};
  const TwoWords exponent = add_smaller(product.high, product.low);
  const Pack power = exp(exponent.high);
  Pack result = select(power < infinity, mul_add(power, exponent.low, power), power);
  result = select(is_zero, select(y < 0, infinity, zero_if(y > 0, 1)), result);
  const Mask is_whole = equal(hn::Floor(y.raw), y);
  const Mask is_odd = hn::AndNot(equal(hn::Floor((y * 0.5).raw), y * 0.5), is_whole);
  return select(hn::AndNot(is_whole, x < 0), std::numeric_limits<Lane>::quiet_NaN(),
                copy_sign(result, zero_unless(is_odd, x)));
}

/// Highway's sine and cosine hold up to this angle.
HWY_INLINE bool is_moderate_angle(Pack x) { return hn::AllTrue(Tag(), abs(x) <= 30000); }
HWY_INLINE Pack sin(Pack x) {
  return is_moderate_angle(x) ? Pack(hn::Sin(Tag(), x.raw)) : each_lane([](Lane v) { return std::sin(v); }, x);
}
HWY_INLINE Pack cos(Pack x) {
  return is_moderate_angle(x) ? Pack(hn::Cos(Tag(), x.raw)) : each_lane([](Lane v) { return std::cos(v); }, x);
}

HWY_INLINE Pack tan(Pack x) {
  if (!has_fma || !is_moderate_angle(x)) return each_lane([](Lane v) { return std::tan(v); }, x);
  // x = n pi / 2 + r, with pi / 2 in three words.
  const Pack n = hn::Round((x * (2 / pi)).raw);
  const Pack nearly = mul_add(n, is_float ? 4.371138828673793e-8 : -6.123233995736766e-17, mul_add(n, -pi / 2, x));
  const Pack r = mul_add(n, is_float ? 1.7151245100058819e-15 : 1.4973849048591698e-33, nearly);
  const Pack z = r * r;
  Pack odd = polynomial(z, 1. / 362880, -1. / 39916800), even = polynomial(z, 1. / 40320, -1. / 3628800);
  if (!is_float) {
    odd = mul_add(z * z, polynomial(z, 1. / 6227020800, -1. / 1307674368000, 1. / 355687428096000), odd);
    even = mul_add(z * z, polynomial(z, 1. / 479001600, -1. / 87178291200, 1. / 20922789888000), even);
  }
  const Pack cube = z * z * z;
  const Pack sine = mul_add(r * z, mul_add(cube, odd, polynomial(z, -1. / 6, 1. / 120, -1. / 5040)), r);
  const Pack cosine = mul_add(z, mul_add(cube, even, polynomial(z, -1. / 2, 1. / 24, -1. / 720)), 1);
  const Mask is_even = equal(hn::Floor((n * 0.5).raw), n * 0.5);
  return select(equal(x, 0), x, select(is_even, sine, -cosine) / select(is_even, cosine, sine));
}

HWY_INLINE Pack asin(Pack x) { return hn::Asin(Tag(), x.raw); }
HWY_INLINE Pack acos(Pack x) { return hn::Acos(Tag(), x.raw); }
HWY_INLINE Pack atan(Pack x) { return hn::Atan(Tag(), x.raw); }

HWY_INLINE Pack atan2(Pack y, Pack x) {
  const Mask is_steep = abs(x) < abs(y);
  const Pack ratio = select(is_steep, abs(x), abs(y)) / select(is_steep, abs(y), abs(x));
  // Two zeros or two infinities have no ratio.
  Pack angle = atan(select(equal(abs(x), abs(y)), zero_if(equal(x, 0), 1), ratio));
  angle = select(is_steep, pi / 2 - angle, angle);
  return copy_sign(select(copy_sign(1, x) < 0, pi - angle, angle), y);
}

// Far out both are exp(|x|) / 2, which is finite for a little longer than exp itself: there it is taken in halves.
HWY_INLINE Pack sinh(Pack x) {
  const Mask is_far = abs(x) > exp_range;
  const Pack e = bounded_expm1(minimum(select(is_far, abs(x) * 0.5, abs(x)), exp_range));
  return copy_sign(select(is_far, e * 0.5 * e, (e + e / (e + 1)) * 0.5), x);
}
HWY_INLINE Pack cosh(Pack x) {
  const Mask is_far = abs(x) > exp_range;
  const Pack e = exp(select(is_far, abs(x) * 0.5, abs(x)));
  return mul_add(e * 0.5, select(is_far, e, 1), 0.5 / e);
}

HWY_INLINE Pack tanh(Pack x) {
  const Pack m = bounded_expm1(abs(x) * -2);
  return copy_sign(m / (m + 2), x);
}

HWY_INLINE Pack sigmoid(Pack x) {
  const Pack e = exp_of_negative(-abs(x));
  return select(x < 0, e, 1) / (e + 1);
}

/// `erfc(x)` for `x >= 0`, given `exp(-x^2)`. The polynomials here are minimax fits for float, and Chebyshev fits for
/// double.
HWY_INLINE Pack erfc_of_positive(Pack x, Pack gaussian) {
  if (!is_float) {
    // Shepherd and Laframboise's form: (1 + 2 x) exp(x^2) erfc(x) is nearly flat, as a function of this ratio.
    const Pack u = 1 - 7.5 / (x + 3.75);
    const Pack even =
        polynomial(u * u, 1.2375126308378275, 0.003585415485479575, -0.10880393014246645, -0.05869339857631061,
                   -0.00974657968596217, 0.000293714390578856, 5.164649341002877e-05, -1.1437980374495534e-05,
                   1.7419011945194367e-06, -2.4851108650210706e-07, 3.195398612057818e-08, -2.618520156503145e-09);
    const Pack odd =
        polynomial(u * u, -0.14024059858554702, 0.08227673849014977, 0.09230432116025894, 0.028362277420377335,
                   0.001755625843431864, -0.00029015404203352704, 2.2384138525656757e-05, -9.733875167494142e-07,
                   -5.741076073013916e-08, 2.3398534313040898e-08, -3.798189797736207e-09, 3.2052623379289157e-10);
    return gaussian * mul_add(u, odd, even) / mul_add(x, 2, 1);
  }
  const Pack t = 1 / mul_add(x, 0.4, 1);
  return gaussian * t *
         polynomial(t, 0.225634231, 0.226443109, 0.201887605, 0.193393167, 0.0797565493, 0.087964314, 0.0839872558,
                    -0.140319194, 0.0412530251);
}

HWY_INLINE Pack erf(Pack x) {
  const Pack square = x * x;
  const Pack slope =
      is_float ? polynomial(square, 1.12837917, -0.376126086, 0.112828228, -0.0267571843, 0.00471799008)
               : polynomial(square, 1.1283791670955126, -0.3761263890318375, 0.1128379167095487, -0.02686617064499972,
                            0.0052239776220169365, -0.0008548326510724796, 0.00012055286202005714,
                            -1.4923003368152099e-05, 1.637123442577e-06, -1.462091340945175e-07);
  return select(abs(x) < 0.5, x * slope, copy_sign(1 - erfc_of_positive(abs(x), exp_of_negative(-square)), x));
}

/// The gradients of their inputs, from that of the output `y`.
HWY_INLINE Pack tanh_backward(Pack g, Pack y) { return g * mul_add(-y, y, 1); }
HWY_INLINE Pack sigmoid_backward(Pack g, Pack y) { return g * (1 - y) * y; }

HWY_INLINE Lane largest_lane(Pack x) {
#if HWY_TARGET == HWY_EMU128
  // Highway's emulation starts from the lowest finite number.
  if (hn::AllTrue(Tag(), equal(x, -infinity))) return -infinity;
#endif
  return hn::GetLane(hn::MaxOfLanes(Tag(), x.raw));
}
