HWY_INLINE Pack neg(Pack x) { return -x; }
HWY_INLINE Pack sign(Pack x) { return zero_unless(x > 0, 1) - zero_unless(x < 0, 1); }
HWY_INLINE Pack floor(Pack x) { return hn::Floor(x.raw); }
HWY_INLINE Pack ceil(Pack x) { return hn::Ceil(x.raw); }
HWY_INLINE Pack round(Pack x) {
  // Highway's portable rounding is wrong beyond the range of a 32-bit integer, and just under one half.
  constexpr Real whole = Size{1} << mantissa_bits;
  return select(abs(x) < whole, copy_sign(abs(x) + whole - whole, x), x);
}
HWY_INLINE Pack reciprocal(Pack x) { return 1 / x; }
HWY_INLINE Pack rsqrt(Pack x) { return 1 / sqrt(x); }

HWY_INLINE Pack add(Pack a, Pack b) { return a + b; }
HWY_INLINE Pack sub(Pack a, Pack b) { return a - b; }
HWY_INLINE Pack mul(Pack a, Pack b) { return a * b; }
HWY_INLINE Pack div(Pack a, Pack b) { return a / b; }
HWY_INLINE Pack clamp(Pack x, Pack low, Pack high) { return minimum(maximum(x, low), high); }
HWY_INLINE Pack lerp(Pack start, Pack end, Pack weight) {
  // Measured from the nearer end, so that weights of 0 and 1 are exact.
  const Mask near = abs(weight) < 0.5;
  return mul_add(select(near, weight, weight - 1), end - start, select(near, start, end));
}
HWY_INLINE Pack where(Pack condition, Pack a, Pack b) { return select(equal(condition, 0), b, a); }
HWY_INLINE Pack eq(Pack a, Pack b) { return zero_unless(equal(a, b), 1); }
HWY_INLINE Pack ne(Pack a, Pack b) { return zero_if(equal(a, b), 1); }
HWY_INLINE Pack lt(Pack a, Pack b) { return zero_unless(a < b, 1); }
HWY_INLINE Pack le(Pack a, Pack b) { return zero_unless(a <= b, 1); }

// Activations. A backward kernel takes the output `y` where that is enough, and else the input `x`.

HWY_INLINE Pack relu(Pack x) { return zero_if(x < 0, x); }
HWY_INLINE Pack relu_backward(Pack g, Pack y) { return zero_if(y <= 0, g); }
HWY_INLINE Pack tanh_backward(Pack g, Pack y) { return g * mul_add(-y, y, 1); }
HWY_INLINE Pack sigmoid_backward(Pack g, Pack y) { return g * (1 - y) * y; }

HWY_INLINE Pack leaky_relu(Pack x, Pack slope) { return select(x > 0, x, x * slope); }
HWY_INLINE Pack leaky_relu_backward(Pack g, Pack x, Pack slope) { return select(x > 0, g, g * slope); }

HWY_INLINE Pack elu(Pack x, Pack alpha) { return select(x > 0, x, alpha * bounded_expm1(x)); }
HWY_INLINE Pack elu_backward(Pack g, Pack x, Pack alpha) { return select(x > 0, g, g * alpha * exp_of_negative(x)); }

HWY_INLINE Pack softplus(Pack x, Pack beta, Pack threshold) {
  const Pack z = x * beta;
  return select(z > threshold, x, (relu(z) + log1p(exp_of_negative(-abs(z)))) / beta);
}
/// `z` is `x * beta`.
HWY_INLINE Pack softplus_backward(Pack g, Pack z, Pack threshold) { return select(z > threshold, g, g * sigmoid(z)); }

HWY_INLINE Pack silu(Pack x) { return x * sigmoid(x); }
HWY_INLINE Pack silu_backward(Pack g, Pack x) {
  const Pack s = sigmoid(x);
  return g * s * mul_add(x, 1 - s, 1);
}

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

template <class... Packs>
constexpr std::size_t arity(Pack (* /*function*/)(Packs...)) {
  return sizeof...(Packs);
}

template <auto function>
void row(Real* out, const Real* const* in, unsigned repeated, Size count) {
  constexpr std::size_t inputs = arity(function);
  Real copies[inputs][lanes];
  const Real* data[inputs];
  Size offset_mask[inputs];
#pragma GCC unroll 3
  for (std::size_t i = 0; i < inputs; ++i) {
    // A repeated number is read from a pack of copies, so that one loop serves every case.
    const bool repeats = ((repeated >> i) & 1U) != 0;
    store(*in[i], copies[i]);
    data[i] = repeats ? copies[i] : in[i];
    offset_mask[i] = repeats ? 0 : -1;
  }
  for_packs(count, [&](Size at, Size n) XGRAD_INLINE_LAMBDA {
    const auto input = [&](std::size_t i) XGRAD_INLINE_LAMBDA { return load(data[i] + (at & offset_mask[i]), n); };
    if constexpr (inputs == 1) store(function(input(0)), out + at, n);
    if constexpr (inputs == 2) store(function(input(0), input(1)), out + at, n);
    if constexpr (inputs == 3) store(function(input(0), input(1), input(2)), out + at, n);
  });
}

ElementwiseKernels<Real>::Row find(Op op) {
  switch (op) {
    case Op::neg: return row<neg>;
    case Op::abs: return row<abs>;
    case Op::sign: return row<sign>;
    case Op::floor: return row<floor>;
    case Op::ceil: return row<ceil>;
    case Op::round: return row<round>;
    case Op::relu: return row<relu>;
    case Op::reciprocal: return row<reciprocal>;
    case Op::sqrt: return row<sqrt>;
    case Op::rsqrt: return row<rsqrt>;
    case Op::exp: return row<exp>;
    case Op::expm1: return row<expm1>;
    case Op::log: return row<log>;
    case Op::log1p: return row<log1p>;
    case Op::sin: return row<sin>;
    case Op::cos: return row<cos>;
    case Op::tanh: return row<tanh>;
    case Op::sigmoid: return row<sigmoid>;
    case Op::erf: return row<erf>;
    case Op::gelu: return row<gelu>;
    case Op::gelu_tanh: return row<gelu_tanh>;
    case Op::silu: return row<silu>;
    case Op::leaky_relu: return row<leaky_relu>;
    case Op::elu: return row<elu>;
    case Op::softplus: return row<softplus>;
    case Op::add: return row<add>;
    case Op::sub: return row<sub>;
    case Op::mul: return row<mul>;
    case Op::div: return row<div>;
    case Op::maximum: return row<maximum>;
    case Op::minimum: return row<minimum>;
    case Op::clamp: return row<clamp>;
    case Op::lerp: return row<lerp>;
    case Op::where: return row<where>;
    case Op::eq: return row<eq>;
    case Op::ne: return row<ne>;
    case Op::lt: return row<lt>;
    case Op::le: return row<le>;
    case Op::relu_backward: return row<relu_backward>;
    case Op::tanh_backward: return row<tanh_backward>;
    case Op::sigmoid_backward: return row<sigmoid_backward>;
    case Op::gelu_backward: return row<gelu_backward>;
    case Op::gelu_tanh_backward: return row<gelu_tanh_backward>;
    case Op::silu_backward: return row<silu_backward>;
    case Op::leaky_relu_backward: return row<leaky_relu_backward>;
    case Op::elu_backward: return row<elu_backward>;
    case Op::softplus_backward: return row<softplus_backward>;
  }
  return nullptr;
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

void dropout(Real* out, const Real* x, Size count, const DropoutMask& mask, Size first_position) {
  const Pack threshold = std::round(mask.probability * 0x1p24);
  const Pack scale = mask.probability < 1 ? 1 / (1 - mask.probability) : 0;
  const std::uint64_t key = mask.key;
  for_packs(count, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(load(x + i, n) * zero_if(hash_positions(Tag(), key, first_position + i) < threshold, scale), out + i, n);
  });
}

void lstm(Real* next_h, Real* next_c, Real* gates, const Real* c, Size size) {
  row<sigmoid>(gates, &gates, 0, 2 * size);
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack candidate = tanh(load(gates + 2 * size + i, n));
    store(candidate, gates + 2 * size + i, n);
    store(sigmoid(load(gates + 3 * size + i, n)), gates + 3 * size + i, n);
    store(mul_add(load(gates + size + i, n), load(c + i, n), load(gates + i, n) * candidate), next_c + i, n);
  });
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    store(load(gates + 3 * size + i, n) * tanh(load(next_c + i, n)), next_h + i, n);
  });
}

void lstm_backward(Real* d_gates, Real* d_c, const Real* d_next_h, const Real* next_c, const Real* gates, const Real* c,
                   Size size) {
  for_packs(size, [&](Size i, Size n) XGRAD_INLINE_LAMBDA {
    const Pack input = load(gates + i, n), forget = load(gates + size + i, n);
    const Pack candidate = load(gates + 2 * size + i, n), output = load(gates + 3 * size + i, n);
    const Pack squashed = tanh(load(next_c + i, n));
    const Pack d_h = load(d_next_h + i, n);
    const Pack d_cell = load(d_c + i, n) + tanh_backward(d_h * output, squashed);
    store(sigmoid_backward(d_cell * candidate, input), d_gates + i, n);
    store(sigmoid_backward(d_cell * load(c + i, n), forget), d_gates + size + i, n);
    store(tanh_backward(d_cell * input, candidate), d_gates + 2 * size + i, n);
    store(sigmoid_backward(d_h * squashed, output), d_gates + 3 * size + i, n);
    store(d_cell * forget, d_c + i, n);
  });
}

constexpr ElementwiseKernels<Real> table{find, dropout, lstm, lstm_backward};
