// Lanes: float double int64_t uint8_t
// The formula of each function in functions.hpp, but for the elementary ones, which are in maths.inc, and the
// special ones, in special.inc.

HWY_INLINE Pack eq(Pack a, Pack b) { return zero_unless(equal(a, b), 1); }
HWY_INLINE Pack ne(Pack a, Pack b) { return zero_if(equal(a, b), 1); }
HWY_INLINE Pack lt(Pack a, Pack b) { return zero_unless(a < b, 1); }
HWY_INLINE Pack le(Pack a, Pack b) { return zero_unless(a <= b, 1); }
HWY_INLINE Pack logical_and(Pack a, Pack b) { return zero_if(hn::Or(equal(a, 0), equal(b, 0)), 1); }
HWY_INLINE Pack logical_or(Pack a, Pack b) { return zero_if(hn::And(equal(a, 0), equal(b, 0)), 1); }
HWY_INLINE Pack logical_xor(Pack a, Pack b) { return zero_unless(hn::Xor(equal(a, 0), equal(b, 0)), 1); }

HWY_INLINE Pack neg(Pack x) { return -x; }
HWY_INLINE Pack sign(Pack x) { return zero_unless(x > 0, 1) - zero_unless(x < 0, 1); }
HWY_INLINE Pack relu(Pack x) { return zero_if(x < 0, x); }
HWY_INLINE Pack add(Pack a, Pack b) { return a + b; }
HWY_INLINE Pack sub(Pack a, Pack b) { return a - b; }
HWY_INLINE Pack mul(Pack a, Pack b) { return a * b; }
HWY_INLINE Pack clamp(Pack x, Pack low, Pack high) { return minimum(maximum(x, low), high); }
HWY_INLINE Pack where(Pack condition, Pack a, Pack b) { return select(equal(condition, 0), b, a); }

/// Division that rounds down, from one that leaves `rest`: the remainder gets the sign of `b`.
struct FloorDivision {
  HWY_INLINE FloorDivision(Pack quotient_so_far, Pack rest, Pack b) {
    const Mask is_over = hn::Or(hn::And(rest<0, b> 0), hn::And(rest > 0, b < 0));
    quotient = select(is_over, quotient_so_far - 1, quotient_so_far);
    remainder = select(is_over, rest + b, rest);
  }
  Pack quotient, remainder;
};

#ifndef XGRAD_REAL_LANES

HWY_INLINE Pack floor(Pack x) { return x; }
HWY_INLINE Pack ceil(Pack x) { return x; }
HWY_INLINE Pack round(Pack x) { return x; }
HWY_INLINE Pack trunc(Pack x) { return x; }

HWY_INLINE FloorDivision divide(Pack a, Pack b) {
  const auto towards_zero = [](std::int64_t x, std::int64_t y) -> std::uint64_t {
    if (y == 0) fail("floor_divide or remainder: integer division of {} by zero", x);
    return y == -1 ? -static_cast<std::uint64_t>(x) : x / y;
  };
  const Pack quotient = each_lane(towards_zero, a, b);
  return {quotient, a - quotient * b, b};
}

HWY_INLINE Pack pow(Pack a, Pack b) {
  const auto by_squaring = [](std::uint64_t base, std::int64_t exponent) -> std::uint64_t {
    if (exponent < 0) return base == 1 || base == UINT64_MAX ? (exponent % 2 == 0 ? 1 : base) : 0;
    std::uint64_t result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
    return result;
  };
  return each_lane(by_squaring, a, b);
}

#else

#include <xgrad/tensor/kernels/simd/special.inc>

HWY_INLINE Pack floor(Pack x) { return hn::Floor(x.raw); }
HWY_INLINE Pack ceil(Pack x) { return hn::Ceil(x.raw); }
HWY_INLINE Pack round(Pack x) {
  // Highway's portable rounding is wrong beyond the range of a 32-bit integer, and just under one half.
  constexpr Lane whole = Size{1} << mantissa_bits;
  return select(abs(x) < whole, copy_sign(abs(x) + whole - whole, x), x);
}
HWY_INLINE Pack trunc(Pack x) { return copy_sign(floor(abs(x)), x); }
HWY_INLINE Pack reciprocal(Pack x) { return 1 / x; }
HWY_INLINE Pack rsqrt(Pack x) { return 1 / sqrt(x); }

HWY_INLINE Pack div(Pack a, Pack b) { return a / b; }
HWY_INLINE Pack mul3(Pack a, Pack b, Pack c) { return a * (b * c); }
HWY_INLINE Pack add_product(Pack a, Pack b, Pack c) { return a + b * c; }
HWY_INLINE Pack sub_product(Pack a, Pack b, Pack c) { return a - b * c; }
HWY_INLINE Pack mul4(Pack a, Pack b, Pack c, Pack d) { return a * b * (c * d); }
HWY_INLINE Pack xlogy(Pack x, Pack y) { return zero_if(hn::AndNot(is_nan(y), equal(x, 0)), x * log(y)); }
HWY_INLINE Pack nan_to_num(Pack x, Pack nan, Pack high, Pack low) {
  return select(abs(x) < infinity, x, select(x > 0, high, select(x < 0, low, nan)));
}
HWY_INLINE Pack lerp(Pack start, Pack end, Pack weight) {
  // Measured from the nearer end, so that weights of 0 and 1 are exact.
  const Mask near = abs(weight) < 0.5;
  return mul_add(select(near, weight, weight - 1), end - start, select(near, start, end));
}

HWY_INLINE FloorDivision divide(Pack a, Pack b) {
  const Pack ratio = a / b;
  // While the quotient is a small whole number, what it leaves is exact.
  if (has_fma && hn::AllTrue(Tag(), hn::And(abs(ratio) < Size{1} << (mantissa_bits - 1), abs(b) < infinity))) {
    const Pack rest = mul_add(-floor(ratio), b, a);
    return {floor(ratio), select(equal(rest, 0), copy_sign(0, a), rest), b};
  }
  const Pack rest = each_lane([](Lane x, Lane y) { return std::fmod(x, y); }, a, b);
  return {select(equal(b, 0), ratio, round((a - rest) / b)), rest, b};
}

/// The two normal numbers that Box and Muller make from two uniform ones.
HWY_INLINE Pack box_muller_cos(Pack u, Pack v) { return sqrt(-2 * log(1 - u)) * cos(2 * pi * v); }
HWY_INLINE Pack box_muller_sin(Pack u, Pack v) { return sqrt(-2 * log(1 - u)) * sin(2 * pi * v); }

HWY_INLINE Pack abs_backward(Pack g, Pack x) { return g * sign(x); }
HWY_INLINE Pack sqrt_backward(Pack g, Pack y) { return g / (y + y); }
HWY_INLINE Pack sin_backward(Pack g, Pack x) { return g * cos(x); }
HWY_INLINE Pack cos_backward(Pack g, Pack x) { return g * -sin(x); }
/// The gradient of the divisor.
HWY_INLINE Pack div_backward(Pack g, Pack a, Pack b) { return -g * (a / b / b); }

HWY_INLINE Pack huber(Pack error, Pack delta) {
  const Pack slope = clamp(error, -delta, delta);
  return slope * (error - slope * 0.5);
}
HWY_INLINE Pack huber_backward(Pack g, Pack error, Pack delta) { return g * clamp(error, -delta, delta); }

// The two classes keep a term each, so that a confident prediction loses no digits, and share one exponential.
HWY_INLINE Pack bce_with_logits(Pack x, Pack target, Pack pos_weight) {
  const Pack tail = log1p(exp_of_negative(-abs(x)));
  return target * (relu(-x) + tail) * pos_weight + (1 - target) * (relu(x) + tail);
}
HWY_INLINE Pack bce_with_logits_backward(Pack g, Pack x, Pack target, Pack pos_weight) {
  const Pack e = exp_of_negative(-abs(x));
  const Pack likely = 1 / (e + 1);
  const Pack unlikely = e / (e + 1);
  return g * (1 - target) * select(x < 0, unlikely, likely) - g * pos_weight * target * select(x < 0, likely, unlikely);
}

// Activations. A backward function takes the output `y` where that is enough, and else the input `x`.

HWY_INLINE Pack relu_backward(Pack g, Pack y) { return zero_if(y <= 0, g); }
/// A bound that is NaN is absent.
HWY_INLINE Pack clamp_backward(Pack g, Pack x, Pack low, Pack high) {
  return zero_if(hn::Or(hn::Or(x <= low, high <= x), is_nan(x)), g);
}

HWY_INLINE Pack leaky_relu(Pack x, Pack slope) { return select(x > 0, x, x * slope); }
HWY_INLINE Pack leaky_relu_backward(Pack g, Pack x, Pack slope) { return select(x > 0, g, g * slope); }

HWY_INLINE Pack elu(Pack x, Pack alpha) { return select(x > 0, x, alpha * bounded_expm1(x)); }
HWY_INLINE Pack elu_backward(Pack g, Pack x, Pack alpha) { return select(x > 0, g, g * alpha * exp_of_negative(x)); }

HWY_INLINE Pack softplus(Pack x, Pack beta, Pack threshold) {
  const Pack z = x * beta;
  return select(z > threshold, x, (relu(z) + log1p(exp_of_negative(-abs(z)))) / beta);
}
HWY_INLINE Pack softplus_backward(Pack g, Pack x, Pack beta, Pack threshold) {
  return select(x * beta > threshold, g, g * sigmoid(x * beta));
}

HWY_INLINE Pack silu(Pack x) { return x * sigmoid(x); }
HWY_INLINE Pack silu_backward(Pack g, Pack x) {
  const Pack s = sigmoid(x);
  return g * s * mul_add(x, 1 - s, 1);
}

HWY_INLINE Pack hardswish(Pack x) { return x * clamp(x + 3, 0, 6) / 6; }
HWY_INLINE Pack hardswish_backward(Pack g, Pack x) { return zero_if(x <= -3, select(3 <= x, g, g * (x / 3 + 0.5))); }

HWY_INLINE Pack hardsigmoid(Pack x) { return clamp(x + 3, 0, 6) / 6; }
HWY_INLINE Pack hardsigmoid_backward(Pack g, Pack x) { return zero_unless(abs(x) < 3, g * (1.0 / 6)); }

// With `e = exp(x)` and `n = e (e + 2)`, tanh(softplus(x)) is `n / (n + 2)`. Past 20 that is 1, and `n` could overflow.
HWY_INLINE Pack mish(Pack x) {
  const Pack e = exp(minimum(x, 20)), n = e * (e + 2);
  return x * (n / (n + 2));
}
HWY_INLINE Pack mish_backward(Pack g, Pack x) {
  const Pack e = exp(minimum(x, 20)), n = e * (e + 2), share = 1 / (n + 2);
  return g * share * mul_add(4 * minimum(x, 20), e * (e + 1) * share, n);
}

HWY_INLINE Pack thresholded(Pack x, Pack limit, Pack value) { return select(x <= limit, value, x); }
HWY_INLINE Pack thresholded_backward(Pack g, Pack x, Pack limit) { return zero_if(x <= limit, g); }
HWY_INLINE Pack hardshrink(Pack x, Pack lambda) { return zero_if(abs(x) <= lambda, x); }
HWY_INLINE Pack softshrink(Pack x, Pack lambda) { return x - clamp(x, -lambda, lambda); }
HWY_INLINE Pack shrink_backward(Pack g, Pack x, Pack lambda) { return zero_if(abs(x) <= lambda, g); }

/// The standard normal distribution function, given `exp(-x^2 / 2)`.
HWY_INLINE Pack normal_cdf(Pack x, Pack gaussian) {
  const Pack tail = 0.5 * erfc_of_positive(abs(x) * (std::numbers::sqrt2 / 2), gaussian);
  return select(x < 0, tail, 1 - tail);
}
HWY_INLINE Pack gelu(Pack x) { return x * normal_cdf(x, exp_of_negative(x * x * -0.5)); }
HWY_INLINE Pack gelu_backward(Pack g, Pack x) {
  const Pack gaussian = exp_of_negative(x * x * -0.5);
  return g * mul_add(x * (std::numbers::inv_sqrtpi / std::numbers::sqrt2), gaussian, normal_cdf(x, gaussian));
}

// (1 + tanh(u)) / 2 is sigmoid(2 u).
constexpr double gelu_linear = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double gelu_cubic = 0.044715 * gelu_linear;
HWY_INLINE Pack gelu_tanh(Pack x) { return x * sigmoid(x * mul_add(x * x, gelu_cubic, gelu_linear)); }
HWY_INLINE Pack gelu_tanh_backward(Pack g, Pack x) {
  const Pack s = sigmoid(x * mul_add(x * x, gelu_cubic, gelu_linear));
  return g * mul_add(s * (1 - s) * x, mul_add(x * x, 3 * gelu_cubic, gelu_linear), s);
}

#endif

HWY_INLINE Pack remainder(Pack a, Pack b) { return divide(a, b).remainder; }
HWY_INLINE Pack floor_divide(Pack a, Pack b) { return divide(a, b).quotient; }

// The loop around a formula.

template <auto function, std::size_t... i>
HWY_INLINE void row_of(Lane* out, const Lane* const* in, unsigned repeated, Size count, std::index_sequence<i...>) {
  // A repeated number is read from a pack of copies, so that one loop serves every case.
  Lane copies[sizeof...(i)][lanes];
  (store(*in[i], copies[i]), ...);
  const Lane* data[] = {((repeated >> i) & 1U) != 0 ? copies[i] : in[i]...};
  const Size moves[] = {((repeated >> i) & 1U) != 0 ? 0 : -1 ...};
  for_packs(count, [&](Size at, Size n) XGRAD_INLINE_LAMBDA {
    // Lanes past the end hold 1, which no function finds hard or refuses.
    store(function(pad(load(data[i], n), n, 1)...), out + at, n);
    ((data[i] += n & moves[i]), ...);
  });
}

template <class... Packs>
constexpr auto arguments_of(Pack (* /*function*/)(Packs...)) {
  return std::index_sequence_for<Packs...>();
}

template <auto function>
void row(Lane* out, const Lane* const* in, unsigned repeated, Size count) {
  row_of<function>(out, in, repeated, count, arguments_of(function));
}

#undef XGRAD_ROW
#define XGRAD_ROW(name) row<name>,
constexpr ElementwiseLoops<Lane>::Row rows[] = {XGRAD_TESTS(XGRAD_ROW) XGRAD_ARITHMETIC(XGRAD_ROW)
#ifdef XGRAD_REAL_LANES
                                                    XGRAD_REAL_FUNCTIONS(XGRAD_ROW)
#endif
};

constexpr ElementwiseLoops<Lane> table{rows};
