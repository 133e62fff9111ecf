#include <algorithm>
#include <cmath>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/layers.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/simd/norm.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

void run_row_norm(Output y, Output moments, const Array& x, const Array& weight, const Array& bias,
                  NormOptions options) {
  const Size size = weight.numel;
  visit_real(x.dtype, [&]<class T>() {
    parallel_for(x.numel / size, grain_for(2 * size), [&](Size begin, Size end) {
      for (Size row = begin; row < end; ++row) {
        moments->as<Moments<T>>()[row] =
            norm_loops.of<T>().normalise(y->as<T>() + row * size, x.as<T>() + row * size, weight.as<T>(), bias.as<T>(),
                                         size, static_cast<T>(options.eps), options.centred);
      }
    });
  });
}

void run_row_norm_backward(Output d_x, Output d_parameters, const Array& g, const Array& x, const Array& weight,
                           const Array& moments, NormOptions options) {
  const Size size = weight.numel;
  const Size rows = x.numel / size;
  // The parameters' gradients are summed in fixed blocks of rows, whatever the number of threads.
  constexpr Size block = 32;
  const Array sums({(rows + block - 1) / block, 2, size}, x.dtype);
  visit_real(x.dtype, [&]<class T>() {
    parallel_for(sums.shape[0], grain_for(2 * block * size), [&](Size begin, Size end) {
      std::fill_n(sums.as<T>() + 2 * size * begin, 2 * size * (end - begin), 0);
      for (Size row = begin * block; row < std::min(end * block, rows); ++row) {
        T* sum = sums.as<T>() + row / block * 2 * size;
        const Size at = row * size;
        norm_loops.of<T>().normalise_backward(d_x->as<T>() + at, sum, sum + size, g.as<T>() + at, x.as<T>() + at,
                                              weight.as<T>(), size, moments.as<Moments<T>>()[row], options.centred);
      }
    });
  });
  kernels::reduce(Reducer::sum, d_parameters, sums);
}

/// The planes of [N, C, ...], in the sets that share their statistics.
struct PlaneSets {
  SplitShape sizes;
  Size groups;
  double eps;
  bool measures;

  Size sets() const { return groups == 0 ? sizes.length : sizes.outer * groups; }
  Size members() const { return groups == 0 ? sizes.outer : sizes.length / groups; }
  double set_size() const { return static_cast<double>(members() * sizes.inner); }

  template <class Body>
  void for_sets(const Body& body) const {
    parallel_for(sets(), grain_for(2 * members() * sizes.inner), [&](Size begin, Size end) {
      for (Size set = begin; set < end; ++set) body(set);
    });
  }

  /// Calls `body(plane, offset, channel)` for the planes of a set.
  template <class Body>
  void for_planes(Size set, const Body& body) const {
    for (Size i = 0, count = members(); i < count; ++i) {
      const Size plane = groups == 0 ? i * sizes.length + set : set * count + i;
      body(plane, plane * sizes.inner, groups == 0 ? set : plane % sizes.length);
    }
  }

  /// `statistics` is [sets, 2]: the mean and the variance. They are written if it measures, and else read.
  template <class T>
  void forward(T* y, T* statistics, const T* x, const T* weight, const T* bias) const {
    const NormLoops<T>& loops = norm_loops.of<T>();
    for_sets([&](Size set) {
      T& mean = statistics[2 * set];
      T& variance = statistics[2 * set + 1];
      if (measures) {
        // Summed from the first number, so that a large common offset costs no digits.
        const T first = x[(groups == 0 ? set : set * members()) * sizes.inner];
        double total = 0;
        for_planes(set, [&](auto, auto at, auto) { total += loops.sum(x + at, first, sizes.inner); });
        mean = static_cast<T>(first + total / set_size());
        total = 0;
        for_planes(set, [&](auto, auto at, auto) { total += loops.sum_products(nullptr, x + at, mean, sizes.inner); });
        variance = static_cast<T>(total / set_size());
      }
      const auto scale = static_cast<T>(1 / std::sqrt(variance + eps));
      for_planes(set, [&](auto, auto at, auto c) {
        loops.affine(y + at, x + at, {mean, scale * weight[c]}, bias[c], nullptr, 0, sizes.inner);
      });
    });
  }

  /// Writes the input's gradient, and each plane's share of those of the weight and the bias.
  template <class T>
  void backward(T* out, T* d_weight, T* d_bias, const T* g, const T* statistics, const T* x, const T* weight) const {
    const NormLoops<T>& loops = norm_loops.of<T>();
    for_sets([&](Size set) {
      const T mean = statistics[2 * set];
      const double scale = 1 / std::sqrt(statistics[2 * set + 1] + eps);
      double level = 0;
      double slope = 0;
      for_planes(set, [&](auto plane, auto at, auto c) {
        d_bias[plane] = loops.sum(g + at, 0, sizes.inner);
        d_weight[plane] = static_cast<T>(loops.sum_products(g + at, x + at, mean, sizes.inner) * scale);
        level += weight[c] * d_bias[plane];
        slope += weight[c] * d_weight[plane];
      });
      const auto x_scale = static_cast<T>(measures ? -slope * scale * scale / set_size() : 0);
      const auto offset = static_cast<T>(measures ? -level * scale / set_size() : 0);
      for_planes(set, [&](auto, auto at, auto c) {
        loops.affine(out + at, x + at, {mean, x_scale}, offset, g + at, static_cast<T>(scale * weight[c]), sizes.inner);
      });
    });
  }
};

void run_channel_norm(Output y, Output statistics, const Array& x, const Array& weight, const Array& bias,
                      NormOptions options) {
  const PlaneSets sets{{x.shape, 1}, options.groups, options.eps, options.measures};
  visit_real(x.dtype, [&]<class T>() {
    sets.forward(y->as<T>(), statistics->as<T>(), x.as<T>(), weight.as<T>(), bias.as<T>());
  });
}

void run_channel_norm_backward(Output d_x, Output d_parameters, const Array& g, const Array& x, const Array& weight,
                               const Array& statistics, NormOptions options) {
  const PlaneSets sets{{x.shape, 1}, options.groups, options.eps, options.measures};
  visit_real(x.dtype, [&]<class T>() {
    T* d_weight = d_parameters->as<T>();
    sets.backward(d_x->as<T>(), d_weight, d_weight + d_parameters->numel / 2, g.as<T>(), statistics.as<T>(), x.as<T>(),
                  weight.as<T>());
  });
}

}  // namespace

constinit decltype(kernels::row_norm) kernels::row_norm{"row_norm", run_row_norm};
constinit decltype(kernels::row_norm_backward) kernels::row_norm_backward{"row_norm_backward", run_row_norm_backward};
constinit decltype(kernels::channel_norm) kernels::channel_norm{"channel_norm", run_channel_norm};
constinit decltype(kernels::channel_norm_backward) kernels::channel_norm_backward{"channel_norm_backward",
                                                                                  run_channel_norm_backward};

}  // namespace xgrad::detail
