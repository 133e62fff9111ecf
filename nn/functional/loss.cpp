#include <algorithm>
#include <cmath>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/nn/functional/activation.hpp>
#include <xgrad/nn/functional/loss.hpp>
#include <xgrad/nn/internal/comparison.hpp>
#include <xgrad/nn/internal/layer.hpp>

namespace xgrad::detail {

Reduction reduction_named(const char* op, std::string_view name) {
  if (name == "mean") return Reduction::mean;
  if (name == "sum") return Reduction::sum;
  if (name == "none") return Reduction::none;
  fail("{}: reduction must be 'mean', 'sum' or 'none', but is '{}'", op, name);
}

}  // namespace xgrad::detail

namespace xgrad::nn {

using namespace detail;

namespace {

constexpr double half_log_two_pi = 0.91893853320467274;

Tensor huber(const Tensor& error, double delta) {
  return unary({"huber_loss", Op::huber, Unary::Needs::input, Op::huber_backward, {delta}}, error,
               [delta](auto& g, auto& in) { return g * in.clamp(-delta, delta); });
}

/// The binary cross entropy of each logit. The inputs are the logits, the target and an optional `pos_weight`.
struct LogitLoss {
  static constexpr bool takes_strides = true;

  /// `-log(sigmoid(-x))`. Past 40, softplus is the identity to float64's precision.
  static Tensor surprise(const Tensor& x) { return softplus(x, {.threshold = 40}); }
  static Tensor times(const Tensor& x, const Tensor& weight) { return weight.defined() ? x * weight : x; }
  static Argument or_one(const Tensor& weight) { return weight.defined() ? Argument(array(weight)) : 1; }

  static FusedResult forward(TensorList in) {
    return {compute_like(in[0], Op::bce_with_logits, {array(in[0]), array(in[1]), or_one(in[2])})};
  }

  static void backward(Backward& pass) {
    const Tensor x = pass.saved(0);
    const Tensor pos_weight = pass.saved(2);
    if (pass.needs(1)) pass.give(1, times(pass.grad(), pos_weight) * surprise(-x) - pass.grad() * surprise(x));
    if (pass.needs(2)) pass.give(2, pass.grad() * (pass.saved(1) * surprise(-x)));
    // Last, as it may write over the incoming gradient.
    if (!pass.needs(0)) return;
    const Tensor target = pass.saved(1);
    pass.give(0, compute_backward(Op::bce_with_logits_backward, pass, array(x), array(target), or_one(pos_weight)));
  }

  static Tensor composite(TensorList in) {
    return times(in[1] * surprise(-in[0]), in[2]) + (1 - in[1]) * surprise(in[0]);
  }
};

void check_probabilities(const Tensor& x, const char* complaint) {
  kernels::refuse(array(x.clamp(0, 1) != x), array(x), complaint);
}

Tensor soft_cross_entropy(const Tensor& logits, const Tensor& target, std::int64_t dim,
                          const CrossEntropyOptions& options) {
  if (options.ignore_index >= 0) {
    fail("cross_entropy: ignore_index {} has no meaning for a target of probabilities", options.ignore_index);
  }
  const Comparison pair("cross_entropy", logits, target, options.reduction);
  Tensor shares = pair.target;
  if (const double smoothing = options.label_smoothing; smoothing > 0) {
    shares = shares * (1 - smoothing) + smoothing / static_cast<double>(logits.size(dim));
  }
  if (options.weight.defined()) {
    Shape along_classes{logits.size(dim)};
    for (std::int64_t d = dim + 1; d < logits.dim(); ++d) along_classes.push_back(1);
    shares = pair.weigh(shares, "weight", options.weight.reshape(along_classes));
  }
  // A class that is masked with -inf and has no share adds 0, not NaN.
  const Tensor log_p = pair.input.log_softmax(dim);
  const Tensor drops = shares.requires_grad() ? log_p.isinf() & (shares == 0) : shares == 0;
  return pair.reduce(-(shares * log_p.masked_fill(drops, 0)).sum(dim));
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Comparison pair("mse_loss", input, target, options.reduction);
  return pair.reduce((pair.input - pair.target).square());
}

Tensor l1_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Comparison pair("l1_loss", input, target, options.reduction);
  return pair.reduce((pair.input - pair.target).abs());
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossOptions& options) {
  const Comparison pair("huber_loss", input, target, options.reduction);
  if (std::isnan(options.delta) || options.delta <= 0)
    fail("huber_loss: delta must be positive, but is {}", options.delta);
  return pair.reduce(huber(pair.input - pair.target, options.delta));
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossOptions& options) {
  const Comparison pair("smooth_l1_loss", input, target, options.reduction);
  const double beta = options.beta;
  if (std::isnan(beta) || beta < 0) fail("smooth_l1_loss: beta must not be negative, but is {}", beta);
  const Tensor error = pair.input - pair.target;
  return pair.reduce(beta == 0 ? error.abs() : huber(error, beta) / beta);
}

Tensor cross_entropy(const Tensor& logits, const Tensor& target, const CrossEntropyOptions& options) {
  const char* const op = "cross_entropy";
  const std::int64_t dim = class_dim(op, logits, options.weight);
  probability(op, "label_smoothing", options.label_smoothing);
  if (target.defined() && target.is_floating_point() && target.shape() == logits.shape()) {
    return soft_cross_entropy(logits, target, dim, options);
  }
  check_class_indices(op, logits, dim, target);
  const Reduction reduction = reduction_named(op, options.reduction);
  const auto of_rows = [&](const Tensor& rows, const Tensor& classes) {
    const Tensor weight = options.weight.defined() ? options.weight.to(logits.dtype()) : Tensor();
    return class_cross_entropy(op, rows, classes, weight, options.ignore_index, options.label_smoothing, reduction);
  };
  if (logits.dim() == 2) return of_rows(logits, target);

  Dims classes_last;
  for (std::int64_t d = 0; d < logits.dim(); ++d) {
    if (d != dim) classes_last.push_back(d);
  }
  classes_last.push_back(dim);
  const Tensor loss = of_rows(logits.permute(classes_last).reshape({target.numel(), logits.size(dim)}),
                              target.reshape({target.numel()}));
  return reduction == Reduction::none ? loss.view(target.shape()) : loss;
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossOptions& options) {
  const char* const op = "nll_loss";
  const std::int64_t dim = class_dim(op, input, options.weight);
  check_class_indices(op, input, dim, target);
  const Reduction reduction = reduction_named(op, options.reduction);
  const Tensor classes = target.to(int64);
  const Tensor ignored = classes == options.ignore_index;
  const Tensor index = make_tensor(
      checked_positions({.op = op, .size = input.size(dim), .names_last = true}, classes.masked_fill(ignored, 0)));

  const DType wide = compute_type(input.dtype());
  Tensor weights = (~ignored).to(wide);
  if (options.weight.defined()) {
    weights = weights * options.weight.to(wide).index_select(0, index.reshape({index.numel()})).view(index.shape());
  }
  const Tensor picked = input.gather(dim, index.unsqueeze(dim)).select(dim, 0).to(wide);
  Tensor loss = (-picked).masked_fill(ignored, 0) * weights;
  if (reduction != Reduction::none) loss = loss.sum();
  if (reduction == Reduction::mean) {
    const Tensor total = weights.sum();
    loss = loss / total.masked_fill(total == 0, 1);
  }
  return loss.to(input.dtype());
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BCELossOptions& options) {
  const Comparison pair("binary_cross_entropy", input, target, options.reduction);
  const Tensor p = pair.input.detach();
  const Tensor t = pair.target.detach();
  check_probabilities(p, "binary_cross_entropy: the input must lie in [0, 1], but holds {}");
  check_probabilities(t, "binary_cross_entropy: the target must lie in [0, 1], but holds {}");
  // The floor on the logarithms would leave a wholly wrong prediction with no gradient, so the formula is its own.
  Tensor loss = (t - 1) * (-p).log1p().clamp(-100) - t * p.log().clamp(-100);
  record("binary_cross_entropy", loss, {pair.input, pair.target}, {pair.input, pair.target}, [](Backward& pass) {
    const Tensor x = pass.saved(0);
    if (pass.needs(0)) pass.give(0, pass.grad() * (x - pass.saved(1)) / ((1 - x) * x).clamp(1e-12F));
    if (pass.needs(1)) pass.give(1, pass.grad() * ((-x).log1p().clamp(-100) - x.log().clamp(-100)));
  });
  return pair.reduce(pair.weigh(loss, "weight", options.weight));
}

Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& target,
                                        const BCEWithLogitsLossOptions& options) {
  const Comparison pair("binary_cross_entropy_with_logits", logits, target, options.reduction);
  const Tensor losses = fused("binary_cross_entropy_with_logits", LogitLoss{},
                              {pair.input, pair.target, pair.fitted("pos_weight", options.pos_weight)});
  return pair.reduce(pair.weigh(losses, "weight", options.weight));
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivLossOptions& options) {
  const std::string_view reduction = options.reduction;
  const bool batch_mean = reduction == "batchmean";
  if (!batch_mean && reduction != "mean" && reduction != "sum" && reduction != "none") {
    fail("kl_div: reduction must be 'batchmean', 'mean', 'sum' or 'none', but is '{}'", reduction);
  }
  const Comparison pair("kl_div", input, target, batch_mean ? "none" : reduction);
  const Tensor& t = pair.target;
  const Tensor loss = options.log_target ? t.exp() * (t - pair.input) : t.xlogy(t) - t * pair.input;
  return pair.reduce(batch_mean ? loss.sum() / (input.dim() == 0 ? 1 : input.size(0)) : loss);
}

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, const PoissonNLLLossOptions& options) {
  const Comparison pair("poisson_nll_loss", input, target, options.reduction);
  const Tensor &x = pair.input, &t = pair.target;
  const Tensor loss = options.log_input ? exp(x) - t * x : x - t * log(x + options.eps);
  if (!options.full) return pair.reduce(loss);
  const Tensor k = t.clamp(1);
  return pair.reduce(loss + ((k + 0.5) * log(k) - k + half_log_two_pi).masked_fill(t <= 1, 0));
}

Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, Operand var,
                         const GaussianNLLLossOptions& options) {
  const Comparison pair("gaussian_nll_loss", input, target, options.reduction);
  Tensor variance = as_tensor(var, pair.input.dtype());
  if (array("gaussian_nll_loss", variance).dim() == input.dim() - 1) variance = variance.unsqueeze(-1);
  variance = pair.fitted("var", variance);
  kernels::refuse(array(variance < 0), array(variance), "gaussian_nll_loss: var must not be negative, but holds {}");
  variance = raised_to(variance, options.eps);
  const Tensor loss = 0.5 * (log(variance) + (pair.input - pair.target).square() / variance);
  return pair.reduce(options.full ? loss + half_log_two_pi : loss);
}

Tensor soft_margin_loss(const Tensor& input, const Tensor& target, const LossOptions& options) {
  const Comparison pair("soft_margin_loss", input, target, options.reduction);
  return pair.reduce(-logsigmoid(pair.input * pair.target));
}

Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target, const BCELossOptions& options) {
  const Comparison pair("multilabel_soft_margin_loss", input, target, options.reduction);
  const Tensor losses = binary_cross_entropy_with_logits(pair.input, pair.target, {.reduction = "none"});
  return pair.reduce(pair.weigh(losses, "weight", options.weight).mean(-1));
}

}  // namespace xgrad::nn
