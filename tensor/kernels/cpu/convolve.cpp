// Convolution as sums of shifted lines: see `FlatLayout`.

#include <algorithm>
#include <bit>
#include <numeric>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/cpu/flat_layout.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/product.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// A piece of work: one bundle of samples, some groups, and in each of those some of the channels to compute.
struct Piece {
  Size first_sample, samples, first_group, groups, first_channel, channels;

  /// Its part of an array that has `each` channels in a group: all of them, or only those to compute.
  Array whole_groups(const Array& x, Size each) const { return part(x, first_group * each, groups * each); }
  Array computed(const Array& x, Size each) const {
    return part(x, first_group * each + first_channel, groups * channels);
  }
  Array part(const Array& x, Size first, Size count) const {
    return narrowed(narrowed(x, 0, first_sample, samples), 1, first, count);
  }
};

/// The sizes of a convolution from `x` to `y`, and its division into pieces.
template <class T>
struct Work {
  Work(const Convolution& geometry, const Shape& x, const Shape& y)
      : layout(geometry.windows, x, y, loops.lanes_in_pack),
        samples(x[0]),
        groups(geometry.groups),
        channels(x[1] / groups),
        filters(y[1] / groups),
        taps(geometry.windows.down.taps * geometry.windows.across.taps),
        places(y[2] * y[3]),
        bundles((samples - 1) / layout.bundle() + 1),
        // Narrow groups, as in a depthwise convolution, go several at a time.
        groups_at_once(
            std::clamp<Size>(16384 / ((channels * layout.phases() + filters) * layout.line_step()), 1, groups)),
        batches((groups - 1) / groups_at_once + 1),
        is_pointwise(taps == 1 && geometry.windows.down.size == x[2] && geometry.windows.across.size == x[3] &&
                     places == x[2] * x[3] && places >= 64 && filters > 1) {}

  /// Into how many shares to cut `count` channels, so that `jobs` pieces become enough for the threads.
  Size shares(Size jobs, Size count) const {
    return groups_at_once > 1 ? 1
                              : std::clamp<Size>(get_num_threads() / std::gcd<Size>(jobs, get_num_threads()), 1,
                                                 jobs >= 4 * get_num_threads() ? 1 : (count + 11) / 12);
  }

  Piece piece(Size bundle, Size batch, Size share, Size shares, Size count) const {
    const Size sample = bundle * layout.bundle(), group = batch * groups_at_once;
    return {sample,
            std::min(layout.bundle(), samples - sample),
            group,
            std::min(groups_at_once, groups - group),
            count * share / shares,
            count * (share + 1) / shares - count * share / shares};
  }

  /// The grain for `jobs` equal parts of the whole.
  Size grain(Size jobs) const {
    return grain_for_products(samples * groups * std::max<Size>(filters, 8) * channels * taps * places / jobs);
  }

  /// Calls `body(piece, lines to read, lines to write)` for all pieces, where `count` channels of a group are computed.
  void for_pieces(Size count, Size lines_read, Size lines_written, const auto& body) const {
    const Size cuts = shares(bundles * batches, count), jobs = bundles * batches * cuts;
    parallel_for(jobs, grain(jobs), [&](Size begin, Size end) {
      const Array read = layout.make_lines(groups_at_once * lines_read, dtype_of<T>, true);
      const Array written = layout.make_lines(groups_at_once * lines_written, dtype_of<T>, false);
      for (Size i = begin; i < end; ++i)
        body(piece(i / cuts / batches, i / cuts % batches, i % cuts, cuts, count), read, written);
    });
  }

  /// What an output sums: each tap of each channel of its group.
  PoolVector<Term> terms() const {
    PoolVector<Term> all;
    all.reserve(channels * layout.taps().size());
    for (Size c = 0; c < channels; ++c) {
      for (const auto& tap : layout.taps())
        all.push_back({c * taps + tap.index, (c * layout.phases() + tap.phase) * layout.line_step() + tap.shift});
    }
    return all;
  }

  /// Interleaving samples is quick only along long rows. So where rows are short or strided, a part passes through
  /// room in which it is interleaved as a whole. Otherwise the part is its own stage.
  Array stage_for(const Array& part) const {
    const Shape& sizes = part.shape;
    if (layout.bundle() == 1 || (layout.phases() == 1 && layout.covers_input() && sizes[3] >= 16)) return part;
    return permuted(Array({sizes[1], sizes[2], sizes[3], sizes[0]}, part.dtype), {3, 0, 1, 2});
  }
  static void pass_on(const Array& to, const Array& from) {
    if (to.data != from.data) copy(to, from);
  }

  void load_input(const Array& lines, const Array& part) const {
    const Array stage = stage_for(part);
    pass_on(stage, part);
    for (Size phase = 0; phase < layout.phases(); ++phase)
      copy(layout.phase_in(lines, stage, phase), layout.phase_of(stage, phase));
  }
  void load_output(const Array& lines, const Array& part) const {
    const Array stage = stage_for(part);
    pass_on(stage, part);
    copy(layout.output_in(lines, stage), stage);
  }
  void store_output(const Array& part, const Array& lines) const {
    const Array stage = stage_for(part);
    copy(stage, layout.output_in(lines, stage));
    pass_on(part, stage);
  }

  /// The sums of group `g` of a piece, from the input's lines to the output's, or to its own part `y` if it has none.
  Correlation<T> sums(const Piece& piece, Size g, const Array& x_lines, const Array& y, T* weight,
                      const PoolVector<Term>& all) const {
    const Size y_step = output_in_place ? places : layout.line_step();
    const Runs runs = output_in_place ? layout.output_rows() : layout.output_runs();
    return {piece.channels,
            y.as<T>() + g * filters * y_step,
            y_step,
            weight + ((piece.first_group + g) * filters + piece.first_channel) * channels * taps,
            channels * taps,
            x_lines.as<T>() + g * channels * layout.phases() * layout.line_step(),
            all,
            runs,
            output_in_place ? runs.step - runs.length : 0};
  }

  /// A 1 by 1 convolution of large planes is a plain product. This calls `body(x, y, weight)` for samples [first, last)
  /// and each group, with the offsets of the three matrices.
  void for_products(Size first, Size last, const auto& body) const {
    for (Size i = first * groups; i < last * groups; ++i)
      body(i * channels * places, i * filters * places, i % groups * filters * channels);
  }

  const ConvolveLoops<T>& loops = convolve_loops.of<T>();
  FlatLayout layout;
  Size samples, groups, channels, filters, taps, places, bundles, groups_at_once, batches;
  bool is_pointwise;
  bool output_in_place = layout.leaves_output_in_place();
};

template <class T>
void convolve_as(const Work<T>& w, const Array& y, const Array& x, T* weight, const T* bias) {
  if (w.is_pointwise) {
    return parallel_for(w.samples, w.grain(w.samples), [&](Size begin, Size end) {
      w.for_products(begin, end, [&](Size in, Size out, Size at) {
        multiply<T>({w.filters,
                     w.places,
                     w.channels,
                     {weight + at, w.channels, 1},
                     {x.as<T>() + in, w.places, 1},
                     y.as<T>() + out,
                     w.places,
                     Matrix<T>{bias, 1, 0}.from(at / w.channels, 0)});
      });
    });
  }
  const PoolVector<Term> terms = w.terms();
  w.for_pieces(w.filters, w.channels * w.layout.phases(), w.output_in_place ? 0 : w.filters,
               [&](const Piece& piece, const Array& x_lines, const Array& y_lines) {
                 w.load_input(x_lines, piece.whole_groups(x, w.channels));
                 const Array part = piece.computed(y, w.filters);
                 for (Size g = 0; g < piece.groups; ++g) {
                   w.loops.correlate(
                       w.sums(piece, g, x_lines, w.output_in_place ? part : y_lines, weight, terms),
                       bias != nullptr ? bias + (piece.first_group + g) * w.filters + piece.first_channel : nullptr);
                 }
                 if (!w.output_in_place) w.store_output(part, y_lines);
               });
}

template <class T>
void input_gradient_as(const Work<T>& w, const Array& d_x, const Array& d_y, T* weight) {
  if (w.is_pointwise) {
    return parallel_for(w.samples, w.grain(w.samples), [&](Size begin, Size end) {
      w.for_products(begin, end, [&](Size in, Size out, Size at) {
        multiply<T>({w.channels,
                     w.places,
                     w.filters,
                     {weight + at, 1, w.channels},
                     {d_y.as<T>() + out, w.places, 1},
                     d_x.as<T>() + in,
                     w.places});
      });
    });
  }
  const Size phases = w.layout.phases(), step = w.layout.line_step();
  // A phase of the input sums its own taps of each filter, shifted the other way.
  PoolVector<PoolVector<Term>> terms(phases);
  for (Size f = 0; f < w.filters; ++f) {
    for (const auto& tap : w.layout.taps())
      terms[tap.phase].push_back({f * w.channels * w.taps + tap.index, f * step - tap.shift});
  }
  w.for_pieces(
      w.channels, w.filters, w.channels * phases, [&](const Piece& piece, const Array& y_lines, const Array& x_lines) {
        w.load_output(y_lines, piece.whole_groups(d_y, w.filters));
        const Array target = piece.computed(d_x, w.channels), part = w.stage_for(target);
        if (!w.layout.covers_input()) fill(part, 0);
        for (Size phase = 0; phase < phases; ++phase) {
          for (Size g = 0; g < piece.groups; ++g) {
            T* const filters =
                weight + ((piece.first_group + g) * w.filters * w.channels + piece.first_channel) * w.taps;
            w.loops.correlate(
                {piece.channels, x_lines.as<T>() + (g * w.channels * phases + phase) * step, phases * step, filters,
                 w.taps, y_lines.as<T>() + g * w.filters * step, terms[phase], w.layout.input_runs(phase)},
                nullptr);
          }
          copy(w.layout.phase_of(part, phase), w.layout.phase_in(x_lines, part, phase));
        }
        w.pass_on(target, part);
      });
}

template <class T>
void weight_gradient_as(const Work<T>& w, const Array& d_weight, const Array& x, const Array& d_y) {
  // Each part of the batch is summed into a gradient of its own. The parts do not depend on the threads. A large weight
  // has one, and the threads share its filters instead.
  const Size units = w.is_pointwise ? w.samples : w.bundles;
  const Size most_parts = d_weight.numel <= (1 << 17) ? std::min<Size>(units, 16) : 1;
  const auto parts =
      static_cast<Size>(std::bit_floor<std::uint64_t>(std::clamp<Size>(units / w.grain(units), 1, most_parts)));
  const Array sums = parts > 1 ? Array({parts, d_weight.numel}, x.dtype) : d_weight;
  fill(sums, 0);
  const PoolVector<Term> terms = w.terms();
  const Size batches = w.is_pointwise ? 1 : w.batches;
  const Size cuts = w.is_pointwise ? 1 : w.shares(parts * batches, w.filters), jobs = parts * batches * cuts;
  parallel_for(jobs, w.grain(jobs), [&](Size begin, Size end) {
    const Size room = w.is_pointwise ? 0 : w.groups_at_once;
    const Array x_lines = w.layout.make_lines(room * w.channels * w.layout.phases(), x.dtype, true);
    const Array y_lines = w.layout.make_lines(w.output_in_place ? 0 : room * w.filters, x.dtype, true);
    for (Size i = begin; i < end; ++i) {
      const Size part = i / cuts / batches, first = units * part / parts, last = units * (part + 1) / parts;
      T* const sum = sums.as<T>() + part * d_weight.numel;
      w.for_products(first, w.is_pointwise ? last : first, [&](Size in, Size out, Size at) {
        multiply(Product<T>{w.filters,
                            w.channels,
                            w.places,
                            {d_y.as<T>() + out, w.places, 1},
                            {x.as<T>() + in, 1, w.places},
                            sum + at,
                            w.channels}
                     .adding());
      });
      for (Size bundle = first; bundle < last && !w.is_pointwise; ++bundle) {
        const Piece piece = w.piece(bundle, i / cuts % batches, i % cuts, cuts, w.filters);
        // The samples that a last bundle lacks must add nothing.
        if (piece.samples < w.layout.bundle() && w.bundles > 1) fill(x_lines, 0), fill(y_lines, 0);
        w.load_input(x_lines, piece.whole_groups(x, w.channels));
        const Array gradient = piece.computed(d_y, w.filters);
        if (!w.output_in_place) w.load_output(y_lines, gradient);
        for (Size g = 0; g < piece.groups; ++g)
          w.loops.add_to_filters(w.sums(piece, g, x_lines, w.output_in_place ? gradient : y_lines, sum, terms));
      }
    }
  });
  if (parts > 1) kernels::reduce(Reducer::sum, reshaped(d_weight, {1, d_weight.numel}), sums);
}

void run_convolve(Output y, const Array& x, const Array& weight, const Array& bias, const Convolution& geometry) {
  if (y->numel == 0) return;
  visit_real(x.dtype, [&]<class T>() {
    convolve_as<T>({geometry, x.shape, y->shape}, y, x, weight.as<T>(), bias.as<T>());
  });
}

void run_convolve_input_gradient(Output d_x, const Array& d_y, const Array& weight, const Convolution& geometry) {
  if (d_x->numel == 0 || d_y.numel == 0) return fill(d_x, 0);
  visit_real(d_y.dtype, [&]<class T>() {
    input_gradient_as<T>({geometry, d_x->shape, d_y.shape}, d_x, d_y, weight.as<T>());
  });
}

void run_convolve_weight_gradient(Output d_weight, const Array& x, const Array& d_y, const Convolution& geometry) {
  if (d_weight->numel == 0 || d_y.numel == 0) return fill(d_weight, 0);
  visit_real(x.dtype, [&]<class T>() { weight_gradient_as<T>({geometry, x.shape, d_y.shape}, d_weight, x, d_y); });
}

}  // namespace

constinit decltype(kernels::convolve) kernels::convolve{"convolve", run_convolve};
constinit decltype(kernels::convolve_input_gradient) kernels::convolve_input_gradient{"convolve_input_gradient",
                                                                                      run_convolve_input_gradient};
constinit decltype(kernels::convolve_weight_gradient) kernels::convolve_weight_gradient{"convolve_weight_gradient",
                                                                                        run_convolve_weight_gradient};

}  // namespace xgrad::detail
