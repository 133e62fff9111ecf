// Convolution as matrix products. The windows of one image are unfolded a tile at a time, small enough for the cache.

#include <algorithm>
#include <bit>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/product.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/simd/image.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// The sizes of one piece of work: one group of channels of one sample.
struct Piece {
  Piece(const Convolution& convolution, const Shape& x, const Shape& y)
      : channels(x[1] / convolution.groups),
        height(x[2]),
        width(x[3]),
        filters(y[1] / convolution.groups),
        places(y[2] * y[3]),
        depth(channels * convolution.windows.down.taps * convolution.windows.across.taps) {}

  Size input_size() const { return channels * height * width; }
  Size output_size() const { return filters * places; }
  Size grain() const { return grain_for_products(std::max<Size>(filters, 8) * places * depth); }

  Size channels, height, width, filters, places, depth;
};

/// One thread's padded copy of a piece's input, and its tile of unfolded windows.
template <class T>
class Unfolder {
 public:
  Unfolder(const Convolution& convolution, const Piece& piece)
      : convolution_(convolution),
        piece_(piece),
        tile_(tile_size(piece)),
        // An odd number of cache lines, so that the rows spread over all of the cache's sets.
        step_(((tile_ + slack) / 16 | 1) * 16),
        padded_({piece.channels * windows().down.size * windows().across.size + slack}, dtype_of<T>),
        rows_({piece.depth, step_}, dtype_of<T>) {
    clear();
  }

  void clear() const { std::fill_n(padded_.as<T>(), padded_.numel, 0); }

  /// Calls `body(first place, count)` for each tile.
  template <class Body>
  void for_tiles(const Body& body) const {
    for (Size first = 0; first < piece_.places; first += tile_) body(first, std::min(tile_, piece_.places - first));
  }

  void load(const T* x) const {
    for (Size c = 0; c < piece_.channels; ++c) {
      product_loops.of<T>().copy(interior(c), windows().across.size,
                                 {x + c * piece_.height * piece_.width, piece_.width, 1}, piece_.height, piece_.width);
    }
  }

  void store(T* x) const {
    for (Size c = 0; c < piece_.channels; ++c) {
      product_loops.of<T>().copy(x + c * piece_.height * piece_.width, piece_.width,
                                 {interior(c), windows().across.size, 1}, piece_.height, piece_.width);
    }
  }

  /// The tile as a matrix of [depth, count].
  Matrix<T> im2col(Size first, Size count) const {
    image_loops.of<T>().im2col(rows_.as<T>(), step_, padded_.as<T>(), piece_.channels, windows(), first, count);
    return {rows_.as<T>(), step_, 1};
  }

  /// Adds `a b`, a matrix of [depth, count], to the padded planes.
  void col2im(Matrix<T> a, Matrix<T> b, Size first, Size count) const {
    multiply<T>({piece_.depth, count, piece_.filters, a, b, rows_.as<T>(), step_});
    image_loops.of<T>().col2im(padded_.as<T>(), rows_.as<T>(), step_, piece_.channels, windows(), first, count);
  }

 private:
  static constexpr Size slack = ImageLoops<T>::slack;

  static Size tile_size(const Piece& piece) {
    const Size most = std::clamp<Size>((Size{1} << 17) / Size{sizeof(T)} / piece.depth, 128, 1024);
    const Size tiles = (piece.places + most - 1) / most;
    return ((piece.places + tiles - 1) / tiles + 15) / 16 * 16;
  }

  const Windows& windows() const { return convolution_.windows; }
  T* interior(Size channel) const {
    return padded_.as<T>() + (channel * windows().down.size + windows().down.padding) * windows().across.size +
           windows().across.padding;
  }

  const Convolution& convolution_;
  const Piece& piece_;
  Size tile_;
  Size step_;
  Array padded_;
  Array rows_;
};

void run_convolve(Output out, const Array& x, const Array& weight, const Array& bias, const Convolution& geometry) {
  const Array& y = out;
  if (y.numel == 0) return;
  const Size groups = geometry.groups;
  const Piece piece(geometry, x.shape, y.shape);
  visit_real(y.dtype, [&]<class T>() {
    parallel_for(x.shape[0] * groups, piece.grain(), [&](Size begin, Size end) {
      const Unfolder<T> unfolder(geometry, piece);
      for (Size i = begin; i < end; ++i) {
        const Size filter = i % groups * piece.filters;
        const Matrix<T> start{bias.storage ? bias.as<T>() + filter : nullptr, 1, 0};
        unfolder.load(x.as<T>() + i * piece.input_size());
        unfolder.for_tiles([&](Size first, Size count) {
          multiply<T>({piece.filters,
                       count,
                       piece.depth,
                       {weight.as<T>() + filter * piece.depth, piece.depth, 1},
                       unfolder.im2col(first, count),
                       y.as<T>() + i * piece.output_size() + first,
                       piece.places,
                       start});
        });
      }
    });
  });
}

void run_convolve_input_gradient(Output out, const Array& d_y, const Array& weight, const Convolution& geometry) {
  const Array& d_x = out;
  if (d_x.numel == 0 || d_y.numel == 0) return fill(d_x, 0);
  const Size groups = geometry.groups;
  const Piece piece(geometry, d_x.shape, d_y.shape);
  visit_real(d_x.dtype, [&]<class T>() {
    parallel_for(d_x.shape[0] * groups, piece.grain(), [&](Size begin, Size end) {
      const Unfolder<T> unfolder(geometry, piece);
      for (Size i = begin; i < end; ++i) {
        const Matrix<T> filters{weight.as<T>() + i % groups * piece.filters * piece.depth, piece.depth, 1};
        if (i > begin) unfolder.clear();
        unfolder.for_tiles([&](Size first, Size count) {
          unfolder.col2im(filters.t(), {d_y.as<T>() + i * piece.output_size() + first, piece.places, 1}, first, count);
        });
        unfolder.store(d_x.as<T>() + i * piece.input_size());
      }
    });
  });
}

void run_convolve_weight_gradient(Output out, const Array& x, const Array& d_y, const Convolution& geometry) {
  const Array& d_weight = out;
  if (d_weight.numel == 0 || d_y.numel == 0) return fill(d_weight, 0);
  const Size groups = geometry.groups;
  const Piece piece(geometry, x.shape, d_y.shape);
  const Size samples = x.shape[0];
  // Each part of the batch is summed into a gradient of its own, transposed so that the unfolded rows need not be. The
  // parts do not depend on the threads. A large weight has one, whose products the threads share instead.
  const Size most_parts = d_weight.numel <= (1 << 17) ? std::min<Size>(samples, 16) : 1;
  const auto parts = static_cast<Size>(
      std::bit_floor<std::uint64_t>(std::clamp<Size>(samples * groups / piece.grain(), 1, most_parts)));
  const Array sums({parts, groups, piece.depth, piece.filters}, x.dtype);
  visit_real(x.dtype, [&]<class T>() {
    parallel_for(parts, 1, [&](Size begin, Size end) {
      const Unfolder<T> unfolder(geometry, piece);
      for (Size part = begin; part < end; ++part) {
        const Size start = samples * part / parts * groups;
        for (Size i = start; i < samples * (part + 1) / parts * groups; ++i) {
          T* sum = sums.as<T>() + (part * groups + i % groups) * piece.depth * piece.filters;
          unfolder.load(x.as<T>() + i * piece.input_size());
          unfolder.for_tiles([&](Size first, Size count) {
            const Matrix<T> g{d_y.as<T>() + i * piece.output_size() + first, piece.places, 1};
            multiply(
                Product<T>{piece.depth, piece.filters, count, unfolder.im2col(first, count), g.t(), sum, piece.filters}
                    .adding(i >= start + groups || first > 0));
          });
        }
      }
    });
  });
  const Shape shape{groups, piece.filters, piece.depth};
  const Array total = parts > 1 ? Array({1, groups, piece.depth, piece.filters}, x.dtype) : sums;
  if (parts > 1) kernels::reduce(Reducer::sum, total, sums);
  copy(reshaped(d_weight, shape), {total, shape, {piece.filters * piece.depth, 1, piece.filters}});
}

}  // namespace

constinit decltype(kernels::convolve) kernels::convolve{"convolve", run_convolve};
constinit decltype(kernels::convolve_input_gradient) kernels::convolve_input_gradient{"convolve_input_gradient",
                                                                                      run_convolve_input_gradient};
constinit decltype(kernels::convolve_weight_gradient) kernels::convolve_weight_gradient{"convolve_weight_gradient",
                                                                                        run_convolve_weight_gradient};

}  // namespace xgrad::detail
