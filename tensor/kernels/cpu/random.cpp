#include <algorithm>
#include <cmath>
#include <numeric>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/twister.hpp>
#include <xgrad/tensor/kernels/random.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// Sets the elements to `next(twister)`, in order.
template <class Next>
void draw(const Array& out, const Generator& generator, Next next) {
  Twister& twister = Twister::of(generator);
  const std::lock_guard lock(twister.mutex());
  std::generate_n(out.as<std::invoke_result_t<Next, Twister&>>(), out.numel, [&] { return next(twister); });
}

void run_draw_uniform(Output out, const Generator& generator, double from, double to) {
  visit_real(out->dtype, [&]<class T>() {
    const auto low = static_cast<T>(from);
    const auto high = static_cast<T>(to);
    T* values = out->as<T>();
    Twister& twister = Twister::of(generator);
    const std::lock_guard lock(twister.mutex());
    twister.uniform(values, out->numel);
    if (low == 0 && high == 1) return;
    std::transform(values, values + out->numel, values, [=](T uniform) {
      const T value = std::fma(uniform, high - low, low);
      return value == high ? low : value;
    });
  });
}

void run_draw_normal(Output out, const Generator& generator, double mean, double deviation, bool one_by_one) {
  constexpr Size block = 16;
  const Size count = out->numel;
  if (one_by_one || count < block) {
    const Array values({count}, float64);
    draw(values, generator, [=](Twister& twister) { return twister.normal() * deviation + mean; });
    return copy(reshaped(out, {count}), values);
  }
  // PyTorch turns 16 uniform numbers at a time into normal ones. If some elements are left over, it draws the last 16
  // again. Before that it has drawn numbers for those too, unless they are 16-bit.
  const DType dtype = compute_type(out->dtype);
  const Size whole = count / block * block;
  const Array uniforms({whole == count ? count : (out->dtype == dtype ? count : whole) + block}, dtype);
  run_draw_uniform(uniforms, generator, 0, 1);
  const Array values = out->dtype == dtype ? *out : Array({count}, dtype);
  const auto transform = [&](Size to, Size from, Size blocks) {
    const auto half = [&](const Array& of, Size offset) { return Array(of, {blocks, block / 2}, {block, 1}, offset); };
    const Array u = half(uniforms, from), v = half(uniforms, from + block / 2);
    kernels::apply(Op::box_muller_cos, dtype, half(values, to), {u, v});
    kernels::apply(Op::box_muller_sin, dtype, half(values, to + block / 2), {u, v});
  };
  transform(0, 0, whole / block);
  if (whole != count) transform(count - block, uniforms.numel - block, 1);
  if (deviation != 1) kernels::apply(Op::mul, dtype, values, {values, deviation});
  if (mean != 0 || out->dtype != dtype) kernels::apply(Op::add, dtype, out, {reshaped(values, out->shape), mean});
}

void run_draw_integers(Output out, const Generator& generator, Size low, std::uint64_t range) {
  draw(out, generator, [=](Twister& twister) {
    if (range == 0) return static_cast<Size>(twister.bits64());
    return static_cast<Size>((range < (1U << 28) ? twister.bits32() : twister.bits64()) % range + low);
  });
}

void run_draw_permutation(Output out, const Generator& generator) {
  const Size n = out->numel;
  Size* order = out->as<Size>();
  std::iota(order, order + n, 0);
  Twister& twister = Twister::of(generator);
  const std::lock_guard lock(twister.mutex());
  // The remainder of 32 bits is noticeably uneven for a very long permutation.
  const bool is_long = n >= UINT32_MAX / 20;
  for (Size i = 0; i + 1 < n; ++i)
    std::swap(order[i], order[i + (is_long ? twister.bits64() : twister.bits32()) % (n - i)]);
}

void run_draw_categories(Output out, const Generator& generator, const Array& weights) {
  const Size size = weights.shape[1];
  const Array limits = copy_of(weights, weights.dtype);
  visit_real(weights.dtype, [&]<class T>() {
    for (T* row = limits.as<T>(); row != limits.as<T>() + limits.numel; row += size) {
      std::partial_sum(row, row + size, row);
      std::for_each(row, row + size, [total = row[size - 1]](T& limit) { limit /= total; });
    }
    draw(out, generator, [&, i = Size{0}](Twister& twister) mutable -> Size {
      const T* row = limits.as<T>() + i++ / out->shape[1] * size;
      return std::lower_bound(row, row + size - 1, twister.uniform<double>()) - row;
    });
  });
}

}  // namespace

constinit decltype(kernels::draw_uniform) kernels::draw_uniform{"draw_uniform", run_draw_uniform};
constinit decltype(kernels::draw_normal) kernels::draw_normal{"draw_normal", run_draw_normal};
constinit decltype(kernels::draw_integers) kernels::draw_integers{"draw_integers", run_draw_integers};
constinit decltype(kernels::draw_permutation) kernels::draw_permutation{"draw_permutation", run_draw_permutation};
constinit decltype(kernels::draw_categories) kernels::draw_categories{"draw_categories", run_draw_categories};

}  // namespace xgrad::detail
