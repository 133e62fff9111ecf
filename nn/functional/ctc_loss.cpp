#include <xgrad/nn/functional/loss.hpp>
#include <xgrad/nn/internal/comparison.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::nn {

using namespace detail;

Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, const CTCLossOptions& options) {
  constexpr const char* op = "ctc_loss";
  const Reduction reduction = reduction_named(op, options.reduction);
  check_floating_input(op, log_probs);
  if (log_probs.dim() != 2 && log_probs.dim() != 3)
    fail("{}: log_probs must be [T, N, C] or [T, C], but is {}", op, log_probs.shape());
  const std::int64_t batch = log_probs.dim() == 3 ? log_probs.size(1) : 1;
  if (options.blank < 0 || options.blank >= log_probs.size(-1)) {
    fail("{}: blank {} is out of range [0, {}]", op, options.blank, log_probs.size(-1) - 1);
  }
  const auto integers = [&](const char* name, const Tensor& given, bool fits) {
    if (!fits || given.is_floating_point() || given.dtype() == boolean) {
      fail("{}: {} must be integers for a batch of {}, but is {} {}", op, name, batch, given.dtype(), given.shape());
    }
    return dense(array(given), int64);
  };
  const Array labels =
      integers("targets", targets, array(op, targets).dim() == 1 || (targets.dim() == 2 && targets.size(0) == batch));
  const Array steps = integers("input_lengths", input_lengths, array(op, input_lengths).numel == batch);
  const Array counts = integers("target_lengths", target_lengths, array(op, target_lengths).numel == batch);

  const OpScope scope(op);
  const Tensor x = log_probs.to(compute_type(log_probs.dtype())).contiguous();
  const Tensor slopes = is_grad_enabled() && x.requires_grad() ? exp(x.detach()) : Tensor();
  Tensor losses = make_tensor(x.dim() == 3 ? Shape{batch} : Shape(), x.dtype());
  kernels::ctc(array(losses), array_or_none(slopes), array(x), labels, steps, counts, options.blank,
               options.zero_infinity);
  record(op, losses, {x}, {x, slopes}, [](Backward& pass) {
    Tensor slope = pass.saved(1).detach();
    record("ctc_loss_backward", slope, {pass.saved(0)}, {},
           [](Backward&) { fail("ctc_loss: there is no second derivative"); });
    pass.give(0, pass.grad().unsqueeze(-1) * slope);
  });
  if (reduction == Reduction::mean) losses = losses / target_lengths.reshape(losses.shape()).clamp(1);
  return reduced(losses, reduction).to(log_probs.dtype());
}

}  // namespace xgrad::nn
