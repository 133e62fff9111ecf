// Losses whose targets are lists of classes.

#include <algorithm>
#include <cmath>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/kernels/layers.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

Size in_range(const char* what, Size value, Size most) {
  if (value < 0 || value > most) fail("{} {} is out of range [0, {}]", what, value, most);
  return value;
}

void run_multilabel_margin(Output losses, Output slopes, const Array& x, const Array& classes) {
  const Size width = x.shape[-1];
  visit_real(x.dtype, [&]<class T>() {
    parallel_for(losses->numel, grain_for(width * width), [&](Size begin, Size end) {
      PoolVector<T> shares(width);  // of each class in the loss: 0 for those in the list
      for (Size row = begin; row < end; ++row) {
        const T* const scores = x.as<T>() + row * width;
        T* const slope = slopes->as<T>() + row * width;
        const Size* const first = classes.as<Size>() + row * width;
        const std::span<const Size> list(first, std::find(first, first + width, -1));
        std::fill_n(slope, width, T{0});
        std::ranges::fill(shares, 1 / static_cast<T>(width));
        for (const Size own : list) shares[in_range("multilabel_margin_loss: target", own, width - 1)] = 0;
        double loss = 0;
        for (const Size own : list) {
          T total = 0;
          for (Size i = 0; i < width; ++i) {
            const T excess = 1 - scores[own] + scores[i];
            const T share = shares[i] * (excess > 0);
            loss += shares[i] * std::max<T>(excess, 0);
            slope[i] += share;
            total += share;
          }
          slope[own] -= total;
        }
        losses->as<T>()[row] = static_cast<T>(loss);
      }
    });
  });
}

double log_sum(double a, double b, double c) {
  if (a < b) std::swap(a, b);
  if (a < c) std::swap(a, c);
  return a == -INFINITY ? a : a + std::log(1 + std::exp(b - a) + (c == -INFINITY ? 0 : std::exp(c - a)));
}

/// The ways to align one sample's steps with its target. A path walks through `labels`, the target with blanks around
/// each of its classes. It starts at one of the first two, and ends at one of the last two. Chances are logarithms.
template <class T>
struct Alignments {
  const T* log_probs;
  Size steps, stride;
  PoolVector<Size> labels;
  /// [steps + 1, labels]: the chance of all paths that are at a label after so many steps.
  PoolVector<double> reached{};

  /// A path may jump over the blank before a label, unless that parts two equal ones.
  bool may_jump_to(Size s) const { return s >= 2 && s < std::ssize(labels) && labels[s] != labels[s - 2]; }

  double forward() {
    const Size count = std::ssize(labels);
    reached.assign((steps + 1) * count, -INFINITY);
    reached[0] = 0;
    double* row = reached.data();
    for (Size t = 0; t < steps; ++t, row += count) {
      for (Size s = 0; s < count; ++s) {
        row[count + s] = log_probs[t * stride + labels[s]] +
                         log_sum(row[s], s > 0 ? row[s - 1] : -INFINITY, may_jump_to(s) ? row[s - 2] : -INFINITY);
      }
    }
    return log_sum(row[count - 1], count > 1 ? row[count - 2] : -INFINITY, -INFINITY);
  }

  /// Takes from each step's slopes the share of `total` that passes through each class.
  void backward(T* slopes, double total) const {
    const Size count = std::ssize(labels);
    PoolVector<double> rest(count + 1, -INFINITY);  // the chance of the later steps, from each label
    rest[count - 1] = 0;
    for (Size t = steps - 1; t >= 0; --t) {
      for (Size s = 0; s < count; ++s) {
        const double later = log_sum(rest[s], rest[s + 1], may_jump_to(s + 2) ? rest[s + 2] : -INFINITY);
        slopes[t * stride + labels[s]] -= static_cast<T>(std::exp(reached[(t + 1) * count + s] + later - total));
        rest[s] = later + log_probs[t * stride + labels[s]];
      }
    }
  }
};

void run_ctc(Output losses, Output slopes, const Array& log_probs, const Array& targets, const Array& input_lengths,
             const Array& target_lengths, Size blank, bool zero_infinity) {
  const Size length = log_probs.shape[0], batch = losses->numel, classes = log_probs.shape[-1];
  const Size* const counts = target_lengths.as<Size>();
  PoolVector<Size> starts(batch + 1, 0);
  for (Size i = 0; i < batch; ++i) {
    in_range("ctc_loss: input length", input_lengths.as<Size>()[i], length);
    const bool padded = targets.dim() == 2;
    in_range("ctc_loss: target length", counts[i], targets.shape[-1] - (padded ? 0 : starts[i]));
    starts[i + 1] = starts[i] + (padded ? targets.shape[1] : counts[i]);
  }
  if (starts[batch] != targets.numel)
    fail("ctc_loss: there are {} targets, but their lengths sum to {}", targets.numel, starts[batch]);
  visit_real(log_probs.dtype, [&]<class T>() {
    parallel_for(batch, grain_for(length * 64), [&](Size begin, Size end) {
      for (Size i = begin; i < end; ++i) {
        Alignments<T> paths{log_probs.as<T>() + i * classes, input_lengths.as<Size>()[i], batch * classes,
                            PoolVector<Size>(2 * counts[i] + 1, blank)};
        for (Size s = 0; s < counts[i]; ++s) {
          paths.labels[2 * s + 1] = in_range("ctc_loss: target", targets.as<Size>()[starts[i] + s], classes - 1);
        }
        const double total = paths.forward();
        if (zero_infinity && total == -INFINITY) paths.steps = 0;
        losses->as<T>()[i] = zero_infinity && total == -INFINITY ? 0 : static_cast<T>(-total);
        if (!slopes->storage) continue;
        T* const own = slopes->as<T>() + i * classes;
        paths.backward(own, total);
        for (Size t = paths.steps; t < length; ++t) std::fill_n(own + t * paths.stride, classes, T{0});
      }
    });
  });
}

}  // namespace

constinit decltype(kernels::ctc) kernels::ctc{"ctc", run_ctc};
constinit decltype(kernels::multilabel_margin) kernels::multilabel_margin{"multilabel_margin", run_multilabel_margin};

}  // namespace xgrad::detail
