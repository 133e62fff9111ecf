#pragma once

#include <xgrad/optim/groups.hpp>
#include <xgrad/tensor/pack.hpp>
#include <xgrad/tensor/simd.hpp>

// The one loop that is compiled for each rule: load, widen, update, narrow, store. It is compiled with the flags of the
// rule's own file, so nothing in it may depend on those.

namespace xgrad::optim::detail {

inline constexpr std::size_t max_rule_buffers = 32;

/// The contiguous elements of one parameter, its gradient and its state.
struct RuleOperands {
  void* param = nullptr;
  const void* grad = nullptr;
  /// The float32 copy of a 16-bit parameter, or null.
  float* master = nullptr;
  /// One for each buffer that the rule takes. It sees zeros for one that is null.
  void* const* buffers = nullptr;
  /// Multiplies the gradient: for clipping, and negative to maximize.
  double grad_scale = 1;
  DType dtype = float32;
  /// The seed of a 16-bit parameter's stochastic rounding, or 0 to round to nearest.
  std::uint64_t rounding_key = 0;

  [[gnu::always_inline]] bool operator==(const RuleOperands&) const = default;
};

/// Applies a rule to the elements from `begin` to `end`.
using RuleKernel = double (*)(const void* rule, const RuleOperands& operands, std::int64_t begin, std::int64_t end);

/// The rule's `update` returns a pack, and the kernel returns the sum of those. Lanes past the end are given zeros.
template <class Rule>
concept Sums = Rule::sums;
/// The rule writes its buffers, but not the parameter.
template <class Rule>
concept ReadsOnly = Rule::reads_only;

/// What a kernel does with its rule: it updates, or it writes nothing and counts where a `Cautious` rule's momentum
/// agrees with the gradient.
enum class RulePass : std::uint8_t { update, count };

/// `T` is the type of the arithmetic, and `narrow` says that parameter and gradient have 16 bits.
template <class Isa, class Rule, class T, bool narrow, RulePass pass>
struct RuleLoop {
  using P = Simd<T, Isa>;
  using Values = typename P::Values;
  using Shorts = SimdVector<std::uint16_t, P::lanes>;
  using Words = SimdVector<std::uint32_t, P::lanes>;
  static constexpr auto lanes = static_cast<std::int64_t>(P::lanes);

  static constexpr bool counts = pass == RulePass::count;
  static constexpr bool writes_param = !counts && !ReadsOnly<Rule>;

  /// How many buffers the rule's `update` takes.
  template <class... State>
  static constexpr std::size_t count_buffers() {
    if constexpr (requires(const Rule rule, P p, State&... state) { rule.update(p, p, state...); }) {
      return sizeof...(State);
    } else if constexpr (sizeof...(State) < max_rule_buffers) {
      return count_buffers<P, State...>();
    } else {
      static_assert(sizeof...(State) == 0, "a rule has `void update(P& p, P g, P& buffer...) const`");
    }
  }
  static constexpr std::size_t buffer_count = count_buffers();
  using Buffers = std::array<void*, buffer_count>;

  [[gnu::always_inline]] static void read(auto& out, const void* from, std::int64_t at, std::int64_t count) {
    constexpr auto size = static_cast<std::int64_t>(sizeof(out[0]));
    if (count == lanes) {
      std::memcpy(&out, static_cast<const char*>(from) + at * size, sizeof(out));
    } else {
      std::remove_reference_t<decltype(out)> part{};
      Isa::load_part(part, static_cast<const char*>(from) + at * size, static_cast<std::size_t>(count * size));
      out = part;
    }
  }

  [[gnu::always_inline]] static void write(void* to, const auto& x, std::int64_t at, std::int64_t count) {
    constexpr auto size = static_cast<std::int64_t>(sizeof(x[0]));
    const auto copy = x;
    if (count == lanes) {
      std::memcpy(static_cast<char*>(to) + at * size, &copy, sizeof(copy));
    } else {
      Isa::store_part(static_cast<char*>(to) + at * size, copy, static_cast<std::size_t>(count * size));
    }
  }

  [[gnu::always_inline]] static P widened(const Shorts& bits, DType dtype) {
    P x(reinterpret_cast<Values>(__builtin_convertvector(bits, Words) << 16));
    if (dtype == float16) Isa::widen_half(x.values, bits);
    return x;
  }

  [[gnu::always_inline]] static void round(Shorts& out, const P& x, DType dtype) {
    if (dtype == float16) {
      Isa::narrow_half(out, x.values);
    } else {
      // Rounds to nearest even. A NaN is replaced first, as rounding could carry out of its mantissa.
      P hidden = x;
      Isa::settle(hidden.values);  // or -ffast-math would take `x == x` for granted
      auto bits =
          reinterpret_cast<Words>(select(x == hidden, x, P(reinterpret_cast<Values>(Words{} + 0x7FC00000))).values);
      xgrad::detail::round_to_bfloat16(bits);
      out = __builtin_convertvector(bits, Shorts);
    }
  }

  /// Random bits that depend only on the key and on each element's position: a hash by Wellons, with the key mixed in.
  [[gnu::always_inline]] static void draw(Words& bits, std::uint64_t key, std::int64_t at) {
    Words low;
    Words high;
    Isa::broadcast(low, static_cast<std::uint32_t>(key + at));
    Isa::broadcast(high, static_cast<std::uint32_t>(key >> 32U));
    static constexpr std::array<std::uint32_t, 16> positions{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    std::memcpy(&bits, &positions, sizeof(bits));
    bits += low;
    bits = ((bits ^ (bits >> 16)) * 0x7FEB352DU) ^ high;
    bits = (bits ^ (bits >> 15)) * 0x846CA68BU;
    bits ^= bits >> 16;
  }

  /// One of the two 16-bit numbers around `x`, with the chances that make its mean `x`. It adds random bits in the
  /// places that 16 bits lack, and then cuts those places off.
  [[gnu::always_inline]] static P rounded_at_random(const P& x, const RuleOperands& in, std::int64_t at) {
    const bool half = in.dtype == float16;
    Words noise;
    Words lacking;
    draw(noise, in.rounding_key, at);
    Isa::broadcast(lacking, half ? 0x1FFFU : 0xFFFFU);
    // The denormals of float16 are spaced as its lowest normal numbers, so they are rounded up there.
    const P lift = half ? select(abs(x) < 0x1p-14, sign(x) * 0x1p-14, 0) : 0;
    const Words cut = (reinterpret_cast<Words>((x + lift).values) + (noise & lacking)) & ~lacking;
    return select(abs(x) < 3e38, P(reinterpret_cast<Values>(cut)) - lift, x);
  }

  [[gnu::always_inline]] static P load(const void* from, DType dtype, std::int64_t at, std::int64_t count) {
    if constexpr (narrow) {
      Shorts bits;
      read(bits, from, at, count);
      return widened(bits, dtype);
    } else {
      P x;
      read(x.values, from, at, count);
      return x;
    }
  }

  /// Updates `count` elements, which is one pack or less. Neither this nor `run` may be `always_inline`: GCC would then
  /// come to the rule too late to flatten it, and keep a call for each of its instructions.
  template <class... State>
  [[gnu::flatten]] static void update_pack(const Rule& rule, const RuleOperands& in, const Buffers& buffers,
                                           std::int64_t at, std::int64_t count, P& sum, State&... state) {
    if constexpr (sizeof...(State) < buffer_count) {
      // Loads one more buffer, until there is one for each argument of the rule.
      void* const buffer = buffers[sizeof...(State)];
      P next;
      if (buffer != nullptr) read(next.values, buffer, at, count);
      update_pack(rule, in, buffers, at, count, sum, state..., next);
      if (buffer != nullptr && !counts) write(buffer, next.values, at, count);
    } else {
      P p = load(in.param, in.dtype, at, count);
      P g = load(in.grad, in.dtype, at, count) * in.grad_scale;
      [[maybe_unused]] Shorts bits;
      if constexpr (narrow) {
        if (in.master != nullptr) {
          // A master weight counts only while it rounds to the parameter: anyone may have written that since.
          P master;
          read(master.values, in.master, at, count);
          round(bits, master, in.dtype);
          p = select(widened(bits, in.dtype) == p, master, p);
        }
      }
      if constexpr (counts) {
        sum += select(rule.update(p, g, state...) > 0, 1, 0);
      } else if constexpr (Sums<Rule>) {
        sum += rule.update(p, g, state...);
      } else {
        rule.update(p, g, state...);
      }
      if constexpr (narrow && writes_param) {
        if (in.master != nullptr) {
          write(in.master, p.values, at, count);
        } else if (in.rounding_key != 0) {
          p = rounded_at_random(p, in, at);
        }
        round(bits, p, in.dtype);
        write(in.param, bits, at, count);
      } else if constexpr (writes_param) {
        write(in.param, p.values, at, count);
      }
    }
  }

  [[gnu::flatten]] static double run(const void* erased, const RuleOperands& operands, std::int64_t at,
                                     std::int64_t end) {
    // No store can reach these copies, so their members stay in registers.
    const Rule rule = *static_cast<const Rule*>(erased);
    const RuleOperands in = operands;
    Buffers buffers{};
#pragma GCC unroll 32
    for (std::size_t i = 0; i != buffer_count; ++i) buffers[i] = in.buffers[i];
    P sum;
    for (; at + lanes <= end; at += lanes) update_pack(rule, in, buffers, at, lanes, sum);
    if (at < end) update_pack(rule, in, buffers, at, (end - at) % lanes, sum);
    double total = 0;
    if constexpr (Sums<Rule> || counts) {
      for (std::size_t i = 0; i < P::lanes; ++i) total += sum.values[i];
    }
    return total;
  }
};

template <class Rule, class T, bool narrow, RulePass pass>
RuleKernel kernel_on([[maybe_unused]] SimdTarget target) {
#if defined(__x86_64__)
  if (target == SimdTarget::avx512) return Avx512::run<RuleLoop<Avx512, Rule, T, narrow, pass>, RuleOperands>;
  if (target == SimdTarget::avx2) return Avx2::run<RuleLoop<Avx2, Rule, T, narrow, pass>, RuleOperands>;
#endif
  return Baseline::run<RuleLoop<Baseline, Rule, T, narrow, pass>, RuleOperands>;
}

/// The rule's kernel for parameters of `dtype`, on the SIMD target in use.
template <class Rule, RulePass pass = RulePass::update>
RuleKernel kernel_for(DType dtype) {
  if (dtype == float32) return kernel_on<Rule, float, false, pass>(simd_target());
  if (dtype == float64) return kernel_on<Rule, double, false, pass>(simd_target());
  return kernel_on<Rule, float, true, pass>(simd_target());
}

}  // namespace xgrad::optim::detail
