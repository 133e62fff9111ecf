// The one reduction. Contiguous arrays of the output's dtype are reduced one run of dimensions at a time. All others
// are cut into pieces that fit the cache, and each piece is made such an array.

#include <algorithm>
#include <numeric>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/simd/move.hpp>
#include <xgrad/tensor/kernels/simd/reduce.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// What combines results that `reducer` has made.
Reducer follow_up(Reducer reducer) { return reducer == Reducer::sum_of_squares ? Reducer::sum : reducer; }

/// Reduces the middle of [outer, length, inner].
template <class T>
void reduce_middle(Reducer reducer, T* out, const T* x, Size outer, Size length, Size inner) {
  const auto& loops = reduce_loops.of<T>()[reducer];
  // Short rows would leave most lanes empty, so `bundle` of them are taken at a time.
  constexpr Size short_row = 16, bundle = 64;
  const Size grain = std::max<Size>(grain_for(length / 2), inner > 1 ? 16 : 1);
  parallel_for(outer * inner, grain, [&](Size begin, Size end) {
    if (inner == 1 && (length >= short_row || end - begin < 8))
      return loops.rows(out + begin, x + begin * length, end - begin, length);
    std::array<T, short_row * bundle> spare;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (Size at = begin, count = 0; at < end; at += count) {
      const T* first = x + at / inner * length * inner + at % inner;
      count = std::min(inner == 1 ? std::ssize(spare) / length : inner - at % inner, end - at);
      if (inner == 1) {
        mover(dtype_of<T>, dtype_of<T>)({spare.data(), count, 1}, {const_cast<T*>(first), 1, length}, length, count);
        loops.columns(out + at, spare.data(), length, count, count);
      } else if (count == inner && inner < short_row && length >= 4 * bundle) {
        // Rows side by side make one long row, whose parts are then reduced with that of the rows left over.
        const Size side_by_side = bundle / 2, left = length % side_by_side;
        loops.columns(spare.data(), first, length / side_by_side, side_by_side * inner, side_by_side * inner);
        if (left > 0)
          loops.columns(spare.data() + side_by_side * inner, first + (length - left) * inner, left, inner, inner);
        reduce_loops.of<T>()[follow_up(reducer)].columns(out + at, spare.data(), side_by_side + (left > 0 ? 1 : 0),
                                                         inner, inner);
      } else {
        loops.columns(out + at, first, length, count, inner);
      }
    }
  });
}

/// For contiguous arrays of one dtype: the innermost run of reduced dimensions now, and then the others.
void reduce_contiguous(Reducer reducer, const Array& out, const Array& x) {
  Shape shape = x.shape;
  Size dim = x.dim() - 1;
  Size inner = 1;
  Size length = 1;
  for (; dim >= 0 && out.shape[dim] == shape[dim]; --dim) inner *= shape[dim];
  for (; dim >= 0 && out.shape[dim] == 1; --dim) length *= std::exchange(shape[dim], 1);
  const auto into = [&](const Array& to) {
    visit_lanes(x.dtype,
                [&]<class T>() { reduce_middle(reducer, to.as<T>(), x.as<T>(), to.numel / inner, length, inner); });
  };
  if (shape == out.shape) return into(out);
  const Array partial(shape, out.dtype);
  into(partial);
  reduce_contiguous(follow_up(reducer), out, partial);
}

/// The dimensions of `x` are in the order of its memory. `out` has any strides.
void reduce_in_pieces(Reducer reducer, const Array& out, const Array& x) {
  // A few outputs cannot be shared among threads, and many would make the pieces' results as large as the input.
  constexpr Size few_outputs = 256;
  const bool is_ready = x.contiguous && x.dtype == out.dtype;
  const Size piece = is_ready ? 4 * grain_for(1) : grain_for(1);
  if (x.numel <= piece || (is_ready && out.numel > few_outputs)) {
    if (is_ready && out.contiguous) return reduce_contiguous(reducer, out, x);
    const Array result = out.contiguous ? out : Array(out.shape, out.dtype);
    reduce_contiguous(reducer, result, dense(x, out.dtype));
    if (!out.contiguous) copy(out, result);
    return;
  }
  Size dim = 0;
  while ((out.numel > few_outputs ? out : x).shape[dim] == 1) ++dim;
  const Size size = x.shape[dim];
  const Size length =
      std::max({Size{1}, piece / (x.numel / size), out.numel > few_outputs ? few_outputs / (out.numel / size) : 1});
  const Size pieces = (size + length - 1) / length;
  const bool is_kept = out.shape[dim] > 1;
  Shape shape = out.shape;
  shape[dim] = pieces;
  const Array results = is_kept ? out : Array(shape, out.dtype);
  parallel_for(pieces, 1, [&](Size begin, Size end) {
    for (Size i = begin; i < end; ++i) {
      const Size count = std::min(length, size - i * length);
      reduce_in_pieces(reducer, narrowed(results, dim, is_kept ? i * length : i, is_kept ? count : 1),
                       narrowed(x, dim, i * length, count));
    }
  });
  if (!is_kept) reduce_in_pieces(follow_up(reducer), out, results);
}

void run_reduce(Reducer reducer, Output out, const Array& x) {
  if (x.numel == 0) return fill(out, reducer == Reducer::prod || reducer == Reducer::min ? 1 : 0);
  if (x.contiguous) return reduce_in_pieces(reducer, out, x);
  // Copies of one element, as `expand` makes them, are read once.
  for (Size dim = 0; dim < x.dim() && reducer != Reducer::prod; ++dim) {
    if (x.strides[dim] != 0 || x.shape[dim] == 1) continue;
    const Array once(narrowed(out, dim, 0, 1).shape, out->dtype);
    run_reduce(reducer, once, narrowed(x, dim, 0, 1));
    const bool adds_copies = reducer <= Reducer::sum_of_squares && out->shape[dim] == 1;
    return kernels::apply(Op::mul, once.dtype, out, {once, adds_copies ? x.shape[dim] : 1});
  }
  const Shape order = memory_order(x);
  reduce_in_pieces(reducer, permuted(out, order), permuted(x, order));
}

template <class T>
void cumsum_as(T* out, const T* x, const SplitShape& sizes, bool reverse) {
  // Unsigned, so that an overflow wraps.
  using Sum = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
  const auto [outer, length, inner] = sizes;
  const Size step = reverse ? -inner : inner;
  parallel_for(outer * inner, std::max<Size>(grain_for(length), std::min<Size>(inner, 16)),
               [&, length = length, inner = inner](Size begin, Size end) {
                 constexpr Size strip = 256, run = 8;
                 for (Size line = begin, count = 0; line < end; line += count) {
                   count = std::min({strip, inner - line % inner, end - line});
                   Size at = (line / inner * length + (reverse ? length - 1 : 0)) * inner + line % inner;
                   if (count < run) {
                     Sum sum = 0;
                     for (Size i = 0; i < length; ++i, at += step) out[at] = static_cast<T>(sum += x[at]);
                     count = 1;
                     continue;
                   }
                   // Neighbouring lines together, in runs of a fixed length that the compiler vectorises.
                   count -= count % run;
                   std::array<Sum, strip> sums{};
                   for (Size i = 0; i < length; ++i, at += step) {
                     for (Size j = 0; j < count; j += run) {
                       for (Size k = j; k < j + run; ++k) sums[k] += x[at + k];
                       for (Size k = j; k < j + run; ++k) out[at + k] = static_cast<T>(sums[k]);
                     }
                   }
                 }
               });
}

void run_cumsum(Output out, const Array& x, Size dim, bool reverse) {
  if (x.numel == 0) return;
  const Array in = dense(x, wide_type(x.dtype));
  const Array sums = out->dtype == in.dtype ? *out : in;
  visit_lanes(in.dtype, [&]<class T>() { cumsum_as(sums.as<T>(), in.as<T>(), {x.shape, dim}, reverse); });
  if (out->dtype != in.dtype) copy(out, sums);
}

void run_scan(Output y, const Array& factors, const Array& terms, Size dim, bool reverse) {
  const Array a = dense(factors, y->dtype), b = terms.storage ? dense(terms, y->dtype) : no_array;
  const SplitShape sizes(a.shape, dim);
  const Size length = sizes.length, inner = sizes.inner, step = reverse ? -inner : inner;
  visit_lanes(a.dtype, [&]<class T>() {
    using Wide = std::conditional_t<std::is_integral_v<T>, std::uint64_t, double>;
    parallel_for(a.numel > 0 ? sizes.outer * inner : 0, grain_for(length), [&](Size begin, Size end) {
      for (Size line = begin; line < end; ++line) {
        Size at = (line / inner * length + (reverse ? length - 1 : 0)) * inner + line % inner;
        Wide carried = b.storage ? 0 : 1;
        for (Size i = 0; i < length; ++i, at += step) {
          if (!reverse) carried *= a.as<T>()[at];
          if (b.storage) carried += b.as<T>()[at];
          y->as<T>()[at] = static_cast<T>(carried);
          if (reverse) carried *= a.as<T>()[at];
        }
      }
    });
  });
}

}  // namespace

constinit decltype(kernels::scan) kernels::scan{"scan", run_scan};
constinit decltype(kernels::reduce) kernels::reduce{"reduce", run_reduce};
constinit decltype(kernels::cumsum) kernels::cumsum{"cumsum", run_cumsum};

}  // namespace xgrad::detail
