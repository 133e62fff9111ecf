// Softmax, and the cross-entropy and dropout that share its loops.

#include <algorithm>
#include <cmath>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/kernels/layers.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/simd/reduce.hpp>
#include <xgrad/tensor/kernels/simd/softmax.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// Calls `body(loops, row, length)` for each row of a contiguous array.
template <class Body>
void for_rows(const Array& x, const Body& body) {
  const Size length = x.dim() > 0 ? x.shape[-1] : 1;
  visit_real(x.dtype, [&]<class T>() {
    const SoftmaxLoops<T>& loops = softmax_loops.of<T>();
    parallel_for(x.numel > 0 ? x.numel / length : 0, grain_for(4 * length + 64), [&](Size begin, Size end) {
      for (Size row = begin; row < end; ++row) body(loops, row, length);
    });
  });
}

void run_softmax(Output y, const Array& x, bool logarithm) {
  for_rows(x, [&]<class T>(const SoftmaxLoops<T>& loops, Size row, Size length) {
    if (logarithm) return loops.log_softmax(y->as<T>() + row * length, x.as<T>() + row * length, length);
    loops.softmax(y->as<T>() + row * length, x.as<T>() + row * length, length);
  });
}

void run_softmax_backward(Output d_x, const Array& g, const Array& y, bool logarithm) {
  for_rows(g, [&]<class T>(const SoftmaxLoops<T>& loops, Size row, Size length) {
    const Size at = row * length;
    if (logarithm) return loops.log_softmax_backward(d_x->as<T>() + at, g.as<T>() + at, y.as<T>() + at, length);
    loops.softmax_backward(d_x->as<T>() + at, g.as<T>() + at, y.as<T>() + at, length, 1);
  });
}

void run_dropout(Output y, const Array& x, const Array& key, double probability) {
  visit_real(x.dtype, [&]<class T>() {
    parallel_for(x.numel, grain_for(1), [&](Size begin, Size end) {
      softmax_loops.of<T>().dropout(y->as<T>() + begin, x.as<T>() + begin, end - begin, *key.as<std::uint64_t>(),
                                    probability, begin);
    });
  });
}

double weight_of(const Array& weight, Size target) {
  if (!weight.storage) return 1;
  return weight.dtype == float64 ? weight.as<double>()[target] : weight.as<float>()[target];
}

double sum_of(const Array& x) {
  return visit_real(x.dtype, [&]<class T>() -> double {
    T total = 0;
    if (x.numel > 0) reduce_loops.of<T>()[Reducer::sum].rows(&total, x.as<T>(), 1, x.numel);
    return total;
  });
}

/// What the rows' losses are divided by. It checks the classes.
double divisor(const Array& logits, const Array& classes, const Array& weight, CrossEntropyParameters parameters) {
  double total = 0;
  bool any = false;
  for (const Size t : std::span(classes.as<Size>(), classes.numel)) {
    if (t == parameters.ignore_index) continue;
    if (t < 0 || t >= logits.shape[1])
      fail("{}: target {} is out of range [0, {}]", parameters.op, t, logits.shape[1] - 1);
    total += weight_of(weight, t);
    any = true;
  }
  return any && parameters.averages ? total : 1;
}

void run_cross_entropy(Output loss, Output totals, const Array& logits, const Array& classes, const Array& weight,
                       CrossEntropyParameters parameters) {
  const double count = divisor(logits, classes, weight, parameters);
  const double smoothing = parameters.smoothing;
  const Array losses = loss->dim() > 0 ? *loss : Array(classes.shape, logits.dtype);
  fill(losses, 0);
  for_rows(logits, [&]<class T>(const SoftmaxLoops<T>& loops, Size i, Size length) {
    const Size t = classes.as<Size>()[i];
    if (t == parameters.ignore_index) return;
    const T* row = logits.as<T>() + i * length;
    const LogSumExp<T> total = totals->as<LogSumExp<T>>()[i] = loops.log_sum_exp(row, length);
    const auto term = [&](Size c) { return (total.largest - row[c] + total.rest) * weight_of(weight, c); };
    double spread = 0;
    for (Size c = 0; smoothing > 0 && c < length; ++c) spread += term(c);
    losses.as<T>()[i] = static_cast<T>((1 - smoothing) * term(t) + smoothing / static_cast<double>(length) * spread);
  });
  if (loss->dim() == 0) fill(loss, sum_of(losses) / count);
}

void run_cross_entropy_backward(Output d_logits, const Array& g, const Array& totals, const Array& logits,
                                const Array& classes, const Array& weight, CrossEntropyParameters parameters) {
  const double inverse = 1 / divisor(logits, classes, weight, parameters);
  const double smoothing = parameters.smoothing;
  const double each = smoothing / static_cast<double>(logits.shape[1]);
  const double spread = weight.storage ? each * sum_of(weight) : smoothing;
  for_rows(logits, [&]<class T>(const SoftmaxLoops<T>& loops, Size i, Size length) {
    const Size t = classes.as<Size>()[i];
    T* row = d_logits->as<T>() + i * length;
    if (t == parameters.ignore_index) return static_cast<void>(std::fill_n(row, length, 0));
    const double incoming = g.as<T>()[g.numel > 1 ? i : 0] * inverse;
    const double own = (1 - smoothing) * weight_of(weight, t);
    loops.scaled_softmax(row, logits.as<T>() + i * length, length, totals.as<LogSumExp<T>>()[i],
                         static_cast<T>(incoming * (own + spread)),
                         static_cast<T>(weight.storage ? 0 : -incoming * each));
    for (Size c = 0; weight.storage && smoothing > 0 && c < length; ++c)
      row[c] -= static_cast<T>(incoming * each * weight.as<T>()[c]);
    row[t] -= static_cast<T>(incoming * own);
  });
}

}  // namespace

constinit decltype(kernels::softmax) kernels::softmax{"softmax", run_softmax};
constinit decltype(kernels::softmax_backward) kernels::softmax_backward{"softmax_backward", run_softmax_backward};
constinit decltype(kernels::dropout) kernels::dropout{"dropout", run_dropout};
constinit decltype(kernels::cross_entropy) kernels::cross_entropy{"cross_entropy", run_cross_entropy};
constinit decltype(kernels::cross_entropy_backward) kernels::cross_entropy_backward{"cross_entropy_backward",
                                                                                    run_cross_entropy_backward};

}  // namespace xgrad::detail
