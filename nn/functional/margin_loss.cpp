// The losses that are 0 once a score is ahead of its rivals by a margin.

#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/nn/functional/distance.hpp>
#include <xgrad/nn/functional/loss.hpp>
#include <xgrad/nn/internal/comparison.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

Tensor triplet_loss(const char* op, const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                    const TripletMarginWithDistanceLossOptions& options) {
  const Reduction reduction = reduction_named(op, options.reduction);
  if (!(options.margin > 0)) fail("{}: margin must be positive, but is {}", op, options.margin);
  if (array(op, anchor).dim() != array(op, positive).dim() || anchor.dim() != array(op, negative).dim()) {
    fail("{}: the anchor {}, the positive {} and the negative {} must have as many dimensions", op, anchor.shape(),
         positive.shape(), negative.shape());
  }
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return options.distance_function ? options.distance_function(a, b) : pairwise_distance(a, b);
  };
  const Tensor near = distance(anchor, positive);
  Tensor far = distance(anchor, negative);
  if (options.swap) far = minimum(far, distance(positive, negative));
  return reduced((options.margin + near - far).clamp(0), reduction);
}

void check_score_rows(const char* op, const Tensor& x) {
  check_floating_input(op, x);
  if (x.dim() < 1 || x.dim() > 2 || x.size(-1) == 0)
    fail("{}: the input must be [N, C] or [C], but is {}", op, x.shape());
}

}  // namespace

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, const HingeEmbeddingLossOptions& options) {
  const Comparison pair("hinge_embedding_loss", input, target, options.reduction);
  const Tensor apart = (options.margin - pair.input).clamp(0);
  return pair.reduce(where(pair.target != 1, apart, 0) + where(pair.target != -1, pair.input, 0));
}

Tensor margin_ranking_loss(const Tensor& a, const Tensor& b, const Tensor& target, const MarginLossOptions& options) {
  const Comparison pair("margin_ranking_loss", a, b, options.reduction);
  if (!target.defined()) fail_undefined("margin_ranking_loss");
  return pair.reduce((options.margin - pair.weigh(pair.input - pair.target, "the target", target)).clamp(0));
}

Tensor cosine_embedding_loss(const Tensor& a, const Tensor& b, const Tensor& target, const MarginLossOptions& options) {
  constexpr const char* op = "cosine_embedding_loss";
  const Comparison pair(op, a, b, options.reduction);
  check_score_rows(op, a);
  if (array(op, target).dim() != a.dim() - 1 || (target.numel() != 1 && target.numel() != a.size(0))) {
    fail("{}: the target {} must have an entry for each row of the inputs {}", op, target.shape(), a.shape());
  }
  const auto squares = [](const Tensor& x) { return x.square().sum(-1) + 1e-12; };
  const Tensor cosine = (pair.input * pair.target).sum(-1) / sqrt(squares(pair.input) * squares(pair.target));
  return pair.reduce(where(target == 1, 1 - cosine, 0) + where(target == -1, (cosine - options.margin).clamp(0), 0));
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossOptions& options) {
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return pairwise_distance(a, b, {options.p, options.eps});
  };
  return triplet_loss("triplet_margin_loss", anchor, positive, negative,
                      {distance, options.margin, options.swap, options.reduction});
}

Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                         const TripletMarginWithDistanceLossOptions& options) {
  return triplet_loss("triplet_margin_with_distance_loss", anchor, positive, negative, options);
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& target, const MultiMarginLossOptions& options) {
  constexpr const char* op = "multi_margin_loss";
  check_score_rows(op, input);
  check_class_indices(op, input, class_dim(op, input, options.weight), target);
  if (options.p != 1 && options.p != 2) fail("{}: p must be 1 or 2, but is {}", op, options.p);
  const Reduction reduction = reduction_named(op, options.reduction);
  const Tensor classes =
      make_tensor(checked_positions({.op = op, .size = input.size(-1), .names_last = true}, target.to(int64)));
  const Tensor x = input.to(compute_type(input.dtype()));
  const Tensor own = classes.unsqueeze(-1);
  const Tensor excess = relu(x + (options.margin - x.gather(-1, own))).scatter(-1, own, 0);
  Tensor losses = (options.p == 1 ? excess : excess.square()).mean(-1);
  if (options.weight.defined()) losses = losses * options.weight.to(x.dtype())[own].squeeze(-1);
  return reduced(losses, reduction).to(input.dtype());
}

Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  constexpr const char* op = "multilabel_margin_loss";
  check_score_rows(op, input);
  if (array(op, target).shape != input.shape() || (target.dtype() != int64 && target.dtype() != int32)) {
    fail("{}: the target must be integers of the input's shape {}, but is {} {}", op, input.shape(), target.dtype(),
         target.shape());
  }
  const Reduction reduction = reduction_named(op, options.reduction);
  const Tensor x = input.to(compute_type(input.dtype())).contiguous();
  const Tensor slopes = empty_like(x);
  Tensor losses = make_tensor(x.dim() == 2 ? Shape{x.size(0)} : Shape(), x.dtype());
  kernels::multilabel_margin(array(losses), array(slopes), array(x), dense(array(target), int64));
  record(op, losses, {x}, {slopes}, [](Backward& pass) { pass.give(0, pass.grad().unsqueeze(-1) * pass.saved(0)); });
  return reduced(losses, reduction).to(input.dtype());
}

}  // namespace xgrad::nn
