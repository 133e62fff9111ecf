#pragma once

#include <xgrad/optim/groups.hpp>
#include <xgrad/optim/pack.hpp>
#include <xgrad/tensor/simd.hpp>

// The one loop that is compiled for each rule: load, widen, update, narrow, store.

namespace xgrad::optim::detail {

/// Contiguous elements of one parameter, its gradient and its state. A pointer that is null is not used.
struct Span {
  void* param = nullptr;
  const void* grad = nullptr;
  /// The float32 copy of a 16-bit parameter.
  float* master = nullptr;
  std::array<void*, max_buffers> buffers{};
  std::int64_t count = 0;
  /// Multiplies the gradient: for clipping, and negative to maximize.
  double grad_scale = 1;
  DType dtype = float32;
};

/// Applies a rule to a span. If the rule has a member `sums`, its `update` returns a pack, and the kernel returns the
/// sum of those; lanes past the end hold zeros. If it has a member `reads_only`, the parameter is not written.
using Kernel = double (*)(const void* rule, const Span& span);

template <class Isa, class Rule, class T, bool narrow>
struct RuleLoop {
  using P = Pack<T, Isa>;
  using Shorts = Vector<std::uint16_t, P::lanes>;
  using Words = Vector<std::uint32_t, P::lanes>;
  static constexpr auto lanes = static_cast<std::int64_t>(P::lanes);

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
    P x(reinterpret_cast<typename P::Values>(__builtin_convertvector(bits, Words) << 16));
    if (dtype == float16) Isa::widen_half(x.values, bits);
    return x;
  }

  [[gnu::always_inline]] static void round(Shorts& out, const P& x, DType dtype) {
    if (dtype == float16) {
      Isa::narrow_half(out, x.values);
    } else {
      // Rounds to nearest even. A NaN is replaced first, as rounding could carry out of its mantissa.
      const auto bits = reinterpret_cast<Words>(select(x == x, x, __builtin_nan("")).values);  // NOLINT
      out = __builtin_convertvector((bits + 0x7FFF + ((bits >> 16) & 1)) >> 16, Shorts);
    }
  }

  [[gnu::always_inline]] static P load(const Span& span, const void* from, std::int64_t at, std::int64_t count) {
    if constexpr (narrow) {
      Shorts bits;
      read(bits, from, at, count);
      return widened(bits, span.dtype);
    } else {
      P x;
      read(x.values, from, at, count);
      return x;
    }
  }

  template <class... State>
  [[gnu::always_inline, gnu::flatten]] static void pack(const Rule& rule, const Span& span, std::int64_t at,
                                                        std::int64_t count, P& sum, State&&... state) {
    constexpr bool complete = requires(P p) { rule.update(p, p, state...); };
    if constexpr (!complete) {
      // Loads one more buffer, until there is one for each argument of the rule.
      static_assert(sizeof...(State) < max_buffers, "a rule has `void update(P& p, P g, P& buffer...) const`");
      void* const buffer = span.buffers[sizeof...(State)];
      P next;
      if (buffer != nullptr) read(next.values, buffer, at, count);
      pack(rule, span, at, count, sum, state..., next);
      if (buffer != nullptr) write(buffer, next.values, at, count);
    } else {
      constexpr bool reads_only = requires { Rule::reads_only; };
      P p = load(span, span.param, at, count);
      P g = load(span, span.grad, at, count) * span.grad_scale;
      [[maybe_unused]] Shorts bits;
      if constexpr (narrow) {
        if (span.master != nullptr) {
          // A master weight counts only while it rounds to the parameter: anyone may have written that since.
          P master;
          read(master.values, span.master, at, count);
          round(bits, master, span.dtype);
          p = select(widened(bits, span.dtype) == p, master, p);
        }
      }
      if constexpr (requires { Rule::sums; }) {
        sum += rule.update(p, g, state...);
      } else {
        rule.update(p, g, state...);
      }
      if constexpr (narrow && !reads_only) {
        if (span.master != nullptr) write(span.master, p.values, at, count);
        round(bits, p, span.dtype);
        write(span.param, bits, at, count);
      } else if constexpr (!reads_only) {
        write(span.param, p.values, at, count);
      }
    }
  }

  [[gnu::always_inline]] static double run(const void* erased, const Span& shared) {
    // No store can reach these copies, so their members stay in registers.
    const Rule rule = *static_cast<const Rule*>(erased);
    const Span span = shared;
    P sum;
    std::int64_t at = 0;
    for (; at + lanes <= span.count; at += lanes) pack(rule, span, at, lanes, sum);
    if (at < span.count) pack(rule, span, at, (span.count - at) % lanes, sum);
    double total = 0;
    if constexpr (requires { Rule::sums; }) {
      for (std::size_t i = 0; i < P::lanes; ++i) total += sum.values[i];
    }
    return total;
  }
};

template <class Rule, class T, bool narrow>
Kernel kernel_on([[maybe_unused]] SimdTarget target) {
#if defined(__x86_64__)
  if (target == SimdTarget::avx512) return Avx512::run<RuleLoop<Avx512, Rule, T, narrow>, Span>;
  if (target == SimdTarget::avx2) return Avx2::run<RuleLoop<Avx2, Rule, T, narrow>, Span>;
#endif
  return Baseline::run<RuleLoop<Baseline, Rule, T, narrow>, Span>;
}

/// The rule's kernel for parameters of `dtype`, on the SIMD target in use.
template <class Rule>
Kernel kernel_for(DType dtype) {
  if (dtype == float32) return kernel_on<Rule, float, false>(simd_target());
  if (dtype == float64) return kernel_on<Rule, double, false>(simd_target());
  return kernel_on<Rule, float, true>(simd_target());
}

}  // namespace xgrad::optim::detail
