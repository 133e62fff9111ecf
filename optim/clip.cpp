#include <cmath>
#include <set>
#include <xgrad/optim/clip.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::optim {
namespace {

using detail::Array;
using detail::PoolVector;

struct Clamp {
  double limit;
  template <class P>
  void update(P& x, const P& /*same*/) const {
    x = min(limit, max(-limit, x));
  }
};

/// A set whose memory comes from the pool.
template <class Key>
using PoolSet = std::set<Key, std::less<>, detail::PoolAllocator<Key>>;

/// One gradient for each parameter that has one, however often that is listed.
PoolVector<const Array*> gradients_of(const char* op, TensorList parameters) {
  detail::replay::refuse_if_recording(op, "reads the gradients on the host", "call it after the function");
  PoolVector<const Array*> grads;
  PoolSet<const detail::TensorImpl*> seen;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].defined()) detail::fail_undefined(op);
    const detail::TensorImpl& param = detail::impl(parameters[i]);
    if (param.grad && seen.insert(&param).second) grads.push_back(&param.grad->array);
  }
  return grads;
}

template <class Rule>
void rewrite(const char* op, const PoolVector<const Array*>& grads, const Rule& rule, double scale = 1) {
  detail::FusedUpdate fused;
  fused.reserve(grads.size());
  // `set_grad` can give two parameters one gradient, which is then rewritten once.
  PoolSet<std::tuple<std::uintptr_t, std::int64_t, std::int64_t>> seen;
  PoolVector<const Array*> sparse;
  for (const Array* grad : grads) {
    check_writable(op, *grad);
    const auto start = reinterpret_cast<std::uintptr_t>(grad->data);
    if (!seen.emplace(start, grad->numel, detail::span(grad->shape, grad->strides)).second) continue;
    const detail::RowList* rows = used_rows(*grad);
    if (rows != nullptr) sparse.push_back(grad);
    fused.add(rule, *grad, *grad, {.grad_scale = scale, .rows = rows});
  }
  fused.run();
  for (const Array* grad : sparse) keep_used_rows(*grad);
}

}  // namespace

double clip_grad_norm_(TensorList parameters, double max_norm, const ClipOptions& options) {
  constexpr const char* op = "clip_grad_norm_";
  const detail::OpScope scope(op);
  const detail::FloatModeGuard mode;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (max_norm != infinity) detail::check_range(op, "max_norm", max_norm, non_negative);
  if (options.norm_type != infinity) detail::check_range(op, "norm_type", options.norm_type, positive);
  const PoolVector<const Array*> grads = gradients_of(op, parameters);
  const double norm = detail::total_norm(grads, options.norm_type);
  if (options.error_if_nonfinite && !std::isfinite(norm)) {
    detail::fail("{}: the gradients' norm of order {} is {}, so they cannot be clipped", op, options.norm_type, norm);
  }
  const double factor = detail::clip_factor(norm, max_norm);
  if (factor < 1) rewrite(op, grads, detail::ScaledCopy(), factor);
  return norm;
}

void clip_grad_value_(TensorList parameters, double clip_value) {
  constexpr const char* op = "clip_grad_value_";
  const detail::OpScope scope(op);
  const detail::FloatModeGuard mode;
  if (clip_value == std::numeric_limits<double>::infinity()) return;
  detail::check_range(op, "clip_value", clip_value, non_negative);
  rewrite(op, gradients_of(op, parameters), Clamp{clip_value});
}

}  // namespace xgrad::optim
