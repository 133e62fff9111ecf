#pragma once

#include <cstring>
#include <limits>
#include <xgrad/tensor/dtype.hpp>

// The number type of optimizers' rules: a pack of floats or doubles that are computed at once. The library's own
// kernels use Highway (see kernels/), but public headers include only the standard library. This type exists so that a
// rule in a user's file is as fast as ours without Highway, and at plain -O2: it is built on the compiler's vector
// extension.
//
// A rule is compiled for no particular CPU and then inlined into a loop for one. Whatever a compiler would take
// apart before that (comparisons, broadcasts) is therefore a function of the instruction set. They take references,
// because the way to pass a vector depends on the instruction set too.

namespace xgrad::detail {

template <class T, std::size_t lanes>
struct SimdVectorOf {
  typedef T Type __attribute__((vector_size(lanes * sizeof(T))));  // NOLINT(modernize-use-using): GCC needs typedef
};
template <class T, std::size_t lanes>
using SimdVector = typename SimdVectorOf<T, lanes>::Type;

// What every instruction set has alike, compiled for its own target.
#define XGRAD_COMMON_FUNCTIONS(TARGET)                                                                        \
  template <class Loop, class Operands>                                                                       \
  [[gnu::flatten, TARGET]] static double run(const void* rule, const Operands& in, std::int64_t begin,        \
                                             std::int64_t end) {                                              \
    return Loop::run(rule, in, begin, end);                                                                   \
  }                                                                                                           \
  [[TARGET]] static void broadcast(auto& out, auto x) { out = x - std::remove_reference_t<decltype(out)>{}; } \
  [[TARGET]] static void less(auto& out, const auto& a, const auto& b) { out = a < b; }                       \
  [[TARGET]] static void equal(auto& out, const auto& a, const auto& b) { out = a == b; }

/// 16-byte vectors: SSE2, NEON, or whatever the compiler makes of them.
struct Baseline {
  static constexpr std::size_t bytes = 16;
  XGRAD_COMMON_FUNCTIONS()
  static void load_part(auto& out, const void* from, std::size_t size) { std::memcpy(&out, from, size); }
  static void store_part(void* to, const auto& x, std::size_t size) { std::memcpy(to, &x, size); }
  static void widen_half(auto& out, const auto& bits) {
    for (int i = 0; i < 4; ++i) out[i] = __builtin_bit_cast(Half, std::uint16_t{bits[i]});
  }
  static void narrow_half(auto& out, const auto& x) {
    for (int i = 0; i < 4; ++i) out[i] = Half(x[i]).bits;
  }
  // `settle` hides a product from the compiler, which would otherwise fuse it with the next sum and round once.
#if defined(__x86_64__)
  static void settle(auto& x) { asm("" : "+x"(x)); }
  static void sqrt(SimdVector<float, 4>& x) { x = __builtin_ia32_sqrtps(x); }
  static void sqrt(SimdVector<double, 2>& x) { x = __builtin_ia32_sqrtpd(x); }
#elif defined(__aarch64__)
  static void settle(auto& x) { asm("" : "+w"(x)); }
  static void sqrt(SimdVector<float, 4>& x) { asm("fsqrt %0.4s, %0.4s" : "+w"(x)); }
  static void sqrt(SimdVector<double, 2>& x) { asm("fsqrt %0.2d, %0.2d" : "+w"(x)); }
#else
  static void settle(auto& x) { asm("" : "+m"(x)); }
  static void sqrt(auto& x) {
    for (std::size_t i = 0; i < bytes / sizeof(x[0]); ++i) x[i] = __builtin_sqrt(x[i]);
  }
#endif
};

#if defined(__x86_64__)
// Single instructions stand in for <immintrin.h>, which would add a second to the compiling of every user's file.
// Clang inlines them only into a function with exactly the same target.
#define XGRAD_AVX2 gnu::target("avx2,f16c")
#define XGRAD_AVX512 gnu::target("avx512f,avx512dq,avx512bw,avx512vl")

struct Avx2 : Baseline {
  static constexpr std::size_t bytes = 32;
  XGRAD_COMMON_FUNCTIONS(XGRAD_AVX2)
  [[XGRAD_AVX2]] static void settle(auto& x) { asm("" : "+x"(x)); }
  [[XGRAD_AVX2]] static void sqrt(SimdVector<float, 8>& x) { asm("vsqrtps %0, %0" : "+x"(x)); }
  [[XGRAD_AVX2]] static void sqrt(SimdVector<double, 4>& x) { asm("vsqrtpd %0, %0" : "+x"(x)); }
  [[XGRAD_AVX2]] static void widen_half(auto& out, const auto& bits) {
    asm("vcvtph2ps {%1, %0|%0, %1}" : "=x"(out) : "x"(bits));
  }
  [[XGRAD_AVX2]] static void narrow_half(auto& out, const auto& x) {
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=x"(out) : "x"(x));
  }
  // Masked moves take whole 32-bit lanes, so 16-bit elements go the plain way.
  [[XGRAD_AVX2]] static void load_part(auto& out, const void* from, std::size_t size) {
    if constexpr (sizeof(out) == bytes) {
      const auto mask = SimdVector<int, 8>{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int>(size);
      asm("vmaskmovps {(%1), %2, %0|%0, %2, [%1]}" : "=x"(out) : "r"(from), "x"(mask) : "memory");
    } else {
      Baseline::load_part(out, from, size);
    }
  }
  [[XGRAD_AVX2]] static void store_part(void* to, const auto& x, std::size_t size) {
    if constexpr (sizeof(x) == bytes) {
      const auto mask = SimdVector<int, 8>{0, 4, 8, 12, 16, 20, 24, 28} < static_cast<int>(size);
      asm volatile("vmaskmovps {%1, %2, (%0)|[%0], %2, %1}" : : "r"(to), "x"(x), "x"(mask) : "memory");
    } else {
      Baseline::store_part(to, x, size);
    }
  }
};

struct Avx512 {
  static constexpr std::size_t bytes = 64;
  XGRAD_COMMON_FUNCTIONS(XGRAD_AVX512)
  [[XGRAD_AVX512]] static void settle(auto& x) { asm("" : "+v"(x)); }
  [[XGRAD_AVX512]] static void sqrt(SimdVector<float, 16>& x) { asm("vsqrtps %0, %0" : "+v"(x)); }
  [[XGRAD_AVX512]] static void sqrt(SimdVector<double, 8>& x) { asm("vsqrtpd %0, %0" : "+v"(x)); }
  [[XGRAD_AVX512]] static void widen_half(auto& out, const auto& bits) {
    asm("vcvtph2ps {%1, %0|%0, %1}" : "=v"(out) : "v"(bits));
  }
  [[XGRAD_AVX512]] static void narrow_half(auto& out, const auto& x) {
    asm("vcvtps2ph {$0, %1, %0|%0, %1, 0}" : "=v"(out) : "v"(x));
  }
  [[XGRAD_AVX512]] static void load_part(auto& out, const void* from, std::size_t size) {
    asm("vmovdqu8 {(%1), %0%{%2%}%{z%}|%0%{%2%}%{z%}, [%1]}"
        : "=v"(out)
        : "r"(from), "Yk"((std::uint64_t{1} << size) - 1)
        : "memory");
  }
  [[XGRAD_AVX512]] static void store_part(void* to, const auto& x, std::size_t size) {
    asm volatile("vmovdqu8 {%1, (%0)%{%2%}|[%0]%{%2%}, %1}"
                 :
                 : "r"(to), "v"(x), "Yk"((std::uint64_t{1} << size) - 1)
                 : "memory");
  }
};

#undef XGRAD_AVX2
#undef XGRAD_AVX512
#endif
#undef XGRAD_COMMON_FUNCTIONS

/// Has `+ - * /`, comparisons, `sqrt`, `cbrt`, `abs`, `sign`, `min`, `max`, `lerp`, `exp` and `select`. A `double` in
/// an expression is rounded to the element type, and stands for all lanes.
template <class T, class Isa>
struct Simd {
  using Element = T;
  static constexpr std::size_t lanes = Isa::bytes / sizeof(T);
  using Values = SimdVector<T, lanes>;
  using Bits = decltype(Values{} < Values{});  // NOLINT(misc-redundant-expression)

  /// The lanes in which a comparison holds.
  struct Mask {
    Mask() = default;
    [[gnu::always_inline]] Mask(const Mask& other) : bits(other.bits) {}  // NOLINT(modernize-use-equals-default)
    Mask& operator=(const Mask&) = default;
    [[gnu::always_inline]] explicit Mask(const Bits& from) : bits(from) {}
    [[gnu::always_inline]] friend Mask operator!(const Mask& a) { return Mask(~a.bits); }
    [[gnu::always_inline]] friend Mask operator&(const Mask& a, const Mask& b) { return Mask(a.bits & b.bits); }
    [[gnu::always_inline]] friend Mask operator|(const Mask& a, const Mask& b) { return Mask(a.bits | b.bits); }
    Bits bits{};
  };

  Simd() = default;
  // With a copy constructor of its own, a pack is passed in the same way on every instruction set.
  [[gnu::always_inline]] Simd(const Simd& other) : values(other.values) {}  // NOLINT(modernize-use-equals-default)
  [[gnu::always_inline]] Simd& operator=(const Simd& other) {               // NOLINT
    values = other.values;
    return *this;
  }
  [[gnu::always_inline]] Simd(double x) { Isa::broadcast(values, static_cast<T>(x)); }
  [[gnu::always_inline]] explicit Simd(const Values& from) : values(from) {}
  [[gnu::always_inline]] explicit Simd(const Bits& from) : values(reinterpret_cast<Values>(from)) {}

  [[gnu::always_inline]] friend Simd operator-(const Simd& a) { return Simd(-a.values); }
  [[gnu::always_inline]] friend Simd operator+(const Simd& a, const Simd& b) { return Simd(a.values + b.values); }
  [[gnu::always_inline]] friend Simd operator-(const Simd& a, const Simd& b) { return Simd(a.values - b.values); }
  [[gnu::always_inline]] friend Simd operator/(const Simd& a, const Simd& b) { return Simd(a.values / b.values); }
  [[gnu::always_inline]] friend Simd operator*(const Simd& a, const Simd& b) {
    Simd product(a.values * b.values);
    Isa::settle(product.values);
    return product;
  }
  [[gnu::always_inline]] Simd& operator+=(const Simd& other) { return *this = *this + other; }
  [[gnu::always_inline]] Simd& operator-=(const Simd& other) { return *this = *this - other; }
  [[gnu::always_inline]] Simd& operator*=(const Simd& other) { return *this = *this * other; }
  [[gnu::always_inline]] Simd& operator/=(const Simd& other) { return *this = *this / other; }

  [[gnu::always_inline]] friend Mask operator<(const Simd& a, const Simd& b) {
    Mask mask;
    Isa::less(mask.bits, a.values, b.values);
    return mask;
  }
  [[gnu::always_inline]] friend Mask operator==(const Simd& a, const Simd& b) {
    Mask mask;
    Isa::equal(mask.bits, a.values, b.values);
    return mask;
  }
  [[gnu::always_inline]] friend Mask operator!=(const Simd& a, const Simd& b) { return !(a == b); }
  [[gnu::always_inline]] friend Mask operator>(const Simd& a, const Simd& b) { return b < a; }
  [[gnu::always_inline]] friend Mask operator<=(const Simd& a, const Simd& b) { return (a < b) | (a == b); }
  [[gnu::always_inline]] friend Mask operator>=(const Simd& a, const Simd& b) { return b <= a; }

  /// `a` where the mask holds, and `b` elsewhere.
  [[gnu::always_inline]] friend Simd select(const Mask& mask, const Simd& a, const Simd& b) {
    return Simd((reinterpret_cast<Bits>(a.values) & mask.bits) | (reinterpret_cast<Bits>(b.values) & ~mask.bits));
  }
  /// These two give `b` if either is NaN.
  [[gnu::always_inline]] friend Simd min(const Simd& a, const Simd& b) { return select(a < b, a, b); }
  [[gnu::always_inline]] friend Simd max(const Simd& a, const Simd& b) { return select(a > b, a, b); }
  [[gnu::always_inline]] friend Simd abs(const Simd& x) {
    using Word = std::conditional_t<sizeof(T) == 4, std::int32_t, std::int64_t>;
    return Simd(reinterpret_cast<Bits>(x.values) & std::numeric_limits<Word>::max());
  }
  /// -1, 0 or 1; NaN stays.
  [[gnu::always_inline]] friend Simd sign(const Simd& x) { return select(x > 0, 1, select(x < 0, -1, x)); }
  [[gnu::always_inline]] friend Simd lerp(const Simd& from, const Simd& to, const Simd& weight) {
    return from + weight * (to - from);
  }
  [[gnu::always_inline]] friend Simd sqrt(const Simd& x) {
    Simd root = x;
    Isa::sqrt(root.values);
    return root;
  }
  /// For normal numbers and 0. An infinity counts as a large number.
  [[gnu::always_inline]] friend Simd cbrt(const Simd& x) {
    constexpr bool single = sizeof(T) == 4;
    const Simd size = min(std::numeric_limits<T>::max(), abs(x));
    // A third of the bits has a third of the exponent, once its bias is put back. That is within 4% of the root.
    Bits third = reinterpret_cast<Bits>(size.values) >> 2;
#pragma GCC unroll 4
    for (int shift = 2; shift <= 16; shift *= 2) third += third >> shift;
    using Word = std::conditional_t<single, std::int32_t, std::int64_t>;
    Simd root(third + static_cast<Word>(single ? 0x2A5137A0 : 0x2A9F789300000000));
    // Each of Newton's steps doubles the correct digits.
#pragma GCC unroll 4
    for (int i = 0; i < (single ? 3 : 4); ++i) root = lerp(root, size / (root * root), 1.0 / 3);
    return sign(x) * root;
  }
  /// Good to a few units in the last place. It saturates beyond ±87 for floats and ±708 for doubles.
  [[gnu::always_inline]] friend Simd exp(const Simd& x) {
    constexpr bool single = sizeof(T) == 4;
    constexpr double limit = single ? 87 : 708;
    // Adding 1.5 * 2^mantissa rounds to an integer, and leaves that integer in the low bits.
    constexpr double shifter = single ? 0x1.8p23 : 0x1.8p52;
    const Simd bounded = min(limit, max(-limit, x));
    Simd shifted = bounded * 1.4426950408889634 + shifter;
    Isa::settle(shifted.values);
    const Simd n = shifted - shifter;
    // ln 2 is taken off in two parts, the first of them exactly.
    Simd r = bounded - n * 0.693359375;
    Isa::settle(r.values);
    r += n * 2.1219444005469058e-4;
    double coefficient = 1 / (single ? 5040.0 : 6227020800.0);  // 1/k!
    Simd series = coefficient;
#pragma GCC unroll 13
    for (int k = single ? 7 : 13; k > 0; --k) series = series * r + (coefficient *= k);
    using Unsigned = SimdVector<std::conditional_t<single, std::uint32_t, std::uint64_t>, lanes>;
    const Unsigned power = (reinterpret_cast<Unsigned>(shifted.values) + (single ? 127 : 1023)) << (single ? 23 : 52);
    return series * Simd(reinterpret_cast<Values>(power));
  }

  Values values{};
};

}  // namespace xgrad::detail
