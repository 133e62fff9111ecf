// The functions of statistics and the inverse hyperbolic ones, on packs, written with those of maths.inc.

// Beyond 2^30 both are log(2 |x|) to the last bit, and the squares below could overflow.
HWY_INLINE Pack asinh(Pack x) {
  const Mask is_far = abs(x) > 0x1p30;
  const Pack near = abs(x) + x * x / (1 + sqrt(mul_add(x, x, 1)));
  return copy_sign(log1p(select(is_far, abs(x), near)) - zero_unless(is_far, 1 / abs(x) - std::numbers::ln2), x);
}
HWY_INLINE Pack acosh(Pack x) {
  const Mask is_far = x > 0x1p30;
  return log1p(x - 1 + zero_if(is_far, sqrt(x - 1) * sqrt(x + 1))) + zero_unless(is_far, std::numbers::ln2);
}
HWY_INLINE Pack atanh(Pack x) { return copy_sign(0.5 * log1p(2 * (abs(x) / (1 - abs(x)))), x); }
HWY_INLINE Pack logit(Pack x) { return log(x / (1 - x)); }

HWY_INLINE Pack hypot(Pack a, Pack b) {
  const Pack squares = mul_add(a, a, b * b);
  return is_normal(squares) ? sqrt(squares) : each_lane([](Lane x, Lane y) { return std::hypot(x, y); }, a, b);
}

HWY_INLINE Pack logaddexp(Pack a, Pack b) {
  // Equal infinities have no difference.
  return maximum(a, b) + log1p(exp_of_negative(zero_if(equal(a, b), -abs(a - b))));
}

HWY_INLINE Pack erfc(Pack x) {
  const Pack size = minimum(abs(x), 30);
  const TwoWords square = TwoWords{size, 0} * TwoWords{size, 0};
  const Pack tail = erfc_of_positive(size, exp(-square.high) * (1 - square.low));
  return select(x < 0, 2 - tail, tail);
}

HWY_INLINE Pack erfinv(Pack y) {
  // Winitzki's approximation has three digits, and each step of Halley's method triples them.
  const Pack size = abs(y);
  const Pack logarithm = -log1p(-size * size);
  const Pack p = mul_add(logarithm, -0.5, 2 / (pi * 0.147)), q = logarithm * (1 / 0.147);
  Pack x = sqrt(q / (sqrt(mul_add(p, p, q)) + p));
  for (int step = 0; step < (is_float ? 1 : 2); ++step) {
    const Pack gaussian = exp_of_negative(-(x * x));
    const Pack error = select(x < 0.5, erf(x) - size, 1 - size - erfc_of_positive(x, gaussian));
    x = x - error / mul_add(x, error, gaussian * (2 * std::numbers::inv_sqrtpi));
  }
  return copy_sign(select(equal(size, 1), infinity, x), y);
}

HWY_INLINE Pack lgamma(Pack x) {
  int sign = 0;  // `std::lgamma` would write it to a global, from every thread
  return each_lane([&sign](Lane v) { return is_float ? lgammaf_r(v, &sign) : lgamma_r(v, &sign); }, x);
}

/// Hurwitz's `sum((x + k)^-s)` over all k from 0, for `x >= 0`. For `s = 1`, where that diverges, it is `-digamma(x)`.
HWY_INLINE Pack zeta(int s, Pack x) {
  const auto power = [s](Pack base) XGRAD_INLINE_LAMBDA {
    Pack result = base;
    for (int i = 1; i < s; ++i) result = result * base;
    return result;
  };
  // The first terms are summed, and Euler and Maclaurin's formula gives the rest. These are its B(2k) / (2k)!.
  constexpr double bernoulli[] = {
      1. / 12, -1. / 720, 1. / 30240, -1. / 1209600, 1. / 47900160, -691. / 1307674368e3, 1. / 74724249600};
  constexpr int terms = is_float ? 5 : 10;
  const Pack end = x + terms, inverse = 1 / end;
  Pack series = 0;
  for (int k = is_float ? 3 : 6; k >= 0; --k) {
    series = mul_add(series, inverse * inverse * ((s + 2 * k) * (s + 2 * k + 1)), bernoulli[k]);
  }
  Pack sum = power(inverse) * mul_add(series * s, inverse, 0.5);
  for (int k = terms - 1; k >= 0; --k) sum = sum + power(1 / (x + k));
  return sum + (s == 1 ? -log(end) : zero_if(equal(x, infinity), power(inverse) * end / (s - 1)));
}

/// The order is one number for all lanes.
HWY_INLINE Pack polygamma(Pack x, Pack order) {
  const int n = static_cast<int>(hn::GetLane(order.raw));
  Lane factor = -1;
  for (int i = 1; i <= n; ++i) factor *= static_cast<Lane>(-i);
  if (hn::AllFalse(Tag(), x < 0)) return factor * zeta(n + 1, x);
  // The terms of negative `x + k` are a difference of two such sums.
  const Pack whole = hn::Floor(x.raw);
  const Pack negative = zeta(n + 1, whole + 1 - x) - zeta(n + 1, 1 - x);
  const Pack sum = zeta(n + 1, select(x < 0, x - whole, x)) + zero_unless(x < 0, n % 2 == 0 ? -negative : negative);
  const Mask is_pole = hn::And(x < 0, equal(x, whole));
  return n == 0 ? select(is_pole, std::numeric_limits<Lane>::quiet_NaN(), -sum) : factor * sum;
}
