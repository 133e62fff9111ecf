#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/nn/internal/fused.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

/// A row's loss is `-(1 - smoothing) w[t] log p[t] - smoothing / C * sum(w log p)`, and a mean divides by `sum(w[t])`.
struct CrossEntropy {
  std::int64_t ignore_index;
  double smoothing;
  Reduction reduction;

  Tensor composite(const Tensor& logits, const Tensor& target, const Tensor& weight) const {
    const Tensor ignored = target == ignore_index;
    const Tensor classes = target.masked_fill(ignored, 0);
    const Tensor w = weight.defined() ? weight : ones({logits.size(1)}, {.dtype = logits.dtype()});
    const Tensor log_p = log_softmax(logits.masked_fill(ignored.unsqueeze(1), 0), 1);
    const Tensor counts = w.index_select(0, classes).masked_fill(ignored, 0);
    Tensor losses = -(1 - smoothing) * counts * log_p.gather(1, classes.unsqueeze(1)).squeeze(1);
    if (smoothing > 0) losses = losses - smoothing / static_cast<double>(w.numel()) * (log_p * w).sum(1);
    losses = losses.masked_fill(ignored, 0);
    if (reduction == Reduction::none) return losses;
    return reduction == Reduction::sum || ignored.all().item<bool>() ? losses.sum() : losses.sum() / counts.sum();
  }

  /// What the rows are divided by.
  template <class T>
  double divisor(const Array& target, const T* weight) const {
    if (reduction != Reduction::mean) return 1;
    double total = 0;
    bool any = false;
    for (std::int64_t i = 0; i < target.numel; ++i) {
      const std::int64_t t = target.as<std::int64_t>()[i];
      if (t != ignore_index) total += weight != nullptr ? weight[t] : 1;
      any = any || t != ignore_index;
    }
    return any ? total : 1;
  }

  /// Writes each row's loss, and its `LogSumExp` for the backward pass.
  template <class T>
  void forward(T* losses, LogSumExp<T>* totals, const Array& logits, const Array& target, const T* weight) const {
    const ReduceKernels<T>& kernels = reduce_kernels.of<T>();
    const std::int64_t classes = logits.shape[1];
    parallel_for(target.numel, grain_for(4 * classes + 128), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t t = target.as<std::int64_t>()[i];
        losses[i] = 0;
        if (t == ignore_index) continue;
        const T* row = logits.as<T>() + i * classes;
        const LogSumExp<T> total = totals[i] = kernels.log_sum_exp(row, classes);
        const auto term = [&](std::int64_t c) {
          return (total.largest - row[c] + total.rest) * (weight != nullptr ? weight[c] : 1);
        };
        double spread = 0;
        for (std::int64_t c = 0; smoothing > 0 && c < classes; ++c) spread += term(c);
        losses[i] = static_cast<T>((1 - smoothing) * term(t) + smoothing / static_cast<double>(classes) * spread);
      }
    });
  }

  template <class T>
  void backward(const Array& out, const Array& g, const LogSumExp<T>* totals, const Array& logits, const Array& target,
                const T* weight) const {
    const ReduceKernels<T>& kernels = reduce_kernels.of<T>();
    const std::int64_t classes = logits.shape[1];
    const double each = smoothing / static_cast<double>(classes);
    const double spread =
        weight != nullptr && classes > 0 ? each * kernels.fold_row(Fold::sum, weight, classes) : smoothing;
    const double inverse = 1 / divisor(target, weight);
    parallel_for(target.numel, grain_for(4 * classes + 128), [&](std::int64_t begin, std::int64_t end) {
      for (std::int64_t i = begin; i < end; ++i) {
        const std::int64_t t = target.as<std::int64_t>()[i];
        T* row = out.as<T>() + i * classes;
        if (t == ignore_index) {
          std::fill_n(row, classes, 0);
          continue;
        }
        const double incoming = g.as<T>()[g.numel > 1 ? i : 0] * inverse;
        const double own = (1 - smoothing) * (weight != nullptr ? weight[t] : 1);
        kernels.scaled_softmax(row, logits.as<T>() + i * classes, classes, totals[i],
                               static_cast<T>(incoming * (own + spread)),
                               static_cast<T>(weight != nullptr ? 0 : -incoming * each));
        for (std::int64_t c = 0; weight != nullptr && smoothing > 0 && c < classes; ++c) {
          row[c] -= static_cast<T>(incoming * each * weight[c]);
        }
        row[t] -= static_cast<T>(incoming * own);
      }
    });
  }
};

template <class T>
Tensor fused_cross_entropy(const char* op, const CrossEntropy& loss, const Tensor& logits, const Tensor& target,
                           const Tensor& weight) {
  const auto weights = [](const Tensor& w) { return w.defined() ? array(w).as<T>() : nullptr; };
  const std::int64_t rows = target.numel();
  const Tensor totals = make_tensor(Shape{rows, 2}, logits.dtype());
  Tensor y = make_tensor(Shape{rows}, logits.dtype());
  loss.forward(array(y).as<T>(), array(totals).as<LogSumExp<T>>(), array(logits), array(target), weights(weight));
  if (loss.reduction != Reduction::none) {
    const double total = rows > 0 ? reduce_kernels.of<T>().fold_row(Fold::sum, array(y).as<T>(), rows) : 0;
    y = as_tensor(total / loss.divisor(array(target), weights(weight)), logits.dtype());
  }
  record(op, y, {logits}, {logits, target, weight, totals}, [=](Backward& pass) {
    const Tensor classes = pass.saved(1);
    const Tensor w = pass.saved(2);
    if (is_grad_enabled()) {
      return backward_through(pass, 1, [&](const auto& in) { return loss.composite(in[0], classes, w); });
    }
    const Tensor x = pass.saved(0);
    Tensor result = make_tensor(x.shape(), x.dtype());
    loss.backward(array(result), array(pass.grad().contiguous()), array(pass.saved(3)).as<LogSumExp<T>>(), array(x),
                  array(classes), weights(w));
    pass.give(0, std::move(result));
  });
  return y;
}

}  // namespace

Tensor class_cross_entropy(const char* op, const Tensor& logits, const Tensor& target, const Tensor& weight,
                           std::int64_t ignore_index, double label_smoothing, Reduction reduction) {
  const OpScope scope(op);
  const DType dtype = common_floating_dtype(op, logits, {weight});
  const Tensor classes = target.to(int64).contiguous();
  const std::int64_t count = logits.shape()[1];
  for (std::int64_t i = 0; i < classes.numel(); ++i) {
    const std::int64_t t = array(classes).as<std::int64_t>()[i];
    if (t != ignore_index && (t < 0 || t >= count)) fail("{}: target {} is out of range [0, {}]", op, t, count - 1);
  }
  const CrossEntropy loss{ignore_index, label_smoothing, reduction};
  const Tensor x = logits.to(compute_type(dtype)).contiguous();
  const Tensor w = weight.defined() ? weight.to(x.dtype()).contiguous() : weight;
  if (is_tracked(w) && is_grad_enabled()) return loss.composite(x, classes, w).to(dtype);
  return visit_real(dtype, [&]<class T>() { return fused_cross_entropy<T>(op, loss, x, classes, w); }).to(dtype);
}

}  // namespace xgrad::detail
