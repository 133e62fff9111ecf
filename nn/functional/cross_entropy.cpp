#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/internal/cores.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::detail {
namespace {

/// The inputs are the logits, the classes, and their weights or none.
struct CrossEntropy {
  CrossEntropyParameters parameters;
  Reduction reduction;

  static bool has_kernel(TensorList in) { return !is_tracked(in[2]) || !is_grad_enabled(); }

  FusedResult forward(TensorList in) const {
    Tensor totals = make_tensor(Shape{in[1].numel(), 2}, in[0].dtype());
    Tensor loss = make_tensor(reduction == Reduction::none ? in[1].shape() : Shape(), in[0].dtype());
    kernels::cross_entropy(array(loss), array(totals), array(in[0]), array(in[1]), array_or_none(in[2]), parameters);
    return {std::move(loss), {std::move(totals)}};
  }

  void backward(Backward& pass) const {
    const Tensor logits = pass.saved(0);
    Tensor d_logits = make_tensor(logits.shape(), logits.dtype());
    kernels::cross_entropy_backward(array(d_logits), array(pass.grad()), array(pass.saved(3)), array(logits),
                                    array(pass.saved(1)), array_or_none(pass.saved(2)), parameters);
    pass.give(0, std::move(d_logits));
  }

  Tensor composite(TensorList in) const {
    const Tensor &logits = in[0], &target = in[1], &weight = in[2];
    const double smoothing = parameters.smoothing;
    const Tensor ignored = target == parameters.ignore_index;
    const Tensor classes = target.masked_fill(ignored, 0);
    const Tensor w = weight.defined() ? weight : ones({logits.size(1)}, {.dtype = logits.dtype()});
    const Tensor log_p = log_softmax(logits.masked_fill(ignored.unsqueeze(1), 0), 1);
    const Tensor counts = w.index_select(0, classes).masked_fill(ignored, 0);
    Tensor losses = -(1 - smoothing) * counts * log_p.gather(1, classes.unsqueeze(1)).squeeze(1);
    if (smoothing > 0) losses = losses - smoothing / static_cast<double>(w.numel()) * (log_p * w).sum(1);
    losses = losses.masked_fill(ignored, 0);
    if (reduction == Reduction::none) return losses;
    return reduction == Reduction::sum ? losses.sum() : losses.sum() / counts.sum().masked_fill(ignored.all(), 1);
  }
};

}  // namespace

Tensor class_cross_entropy(const char* op, const Tensor& logits, const Tensor& target, const Tensor& weight,
                           std::int64_t ignore_index, double label_smoothing, Reduction reduction) {
  const CrossEntropy loss{{op, ignore_index, label_smoothing, reduction == Reduction::mean}, reduction};
  return fused(op, loss, {logits, target.to(int64), weight});
}

}  // namespace xgrad::detail
