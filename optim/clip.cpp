#include <algorithm>
#include <xgrad/optim/clip.hpp>
#include <xgrad/optim/internal/core.hpp>
#include <xgrad/tensor/internal/dims.hpp>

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

/// Drops each item whose key an earlier one has.
template <class Item, class Key>
void drop_repeats(PoolVector<Item>& items, const Key& key) {
  PoolVector<decltype(key(items[0]))> keys;
  keys.reserve(items.size());
  for (const Item& item : items) keys.push_back(key(item));
  std::sort(keys.begin(), keys.end());
  if (std::adjacent_find(keys.begin(), keys.end()) == keys.end()) return;
  std::vector<bool> seen(keys.size());
  std::erase_if(items, [&](const Item& item) {
    auto was_seen = seen[std::lower_bound(keys.begin(), keys.end(), key(item)) - keys.begin()];
    const bool repeat = was_seen;
    was_seen = true;
    return repeat;
  });
}

PoolVector<const Array*> gradients_of(const char* op, TensorList parameters) {
  PoolVector<const detail::TensorImpl*> params;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    if (!parameters[i].defined()) detail::fail_undefined(op);
    if (const detail::TensorImpl& param = detail::impl(parameters[i]); param.grad) params.push_back(&param);
  }
  drop_repeats(params, [](const void* param) { return reinterpret_cast<std::uintptr_t>(param); });
  PoolVector<const Array*> grads;
  grads.reserve(params.size());
  for (const detail::TensorImpl* param : params) grads.push_back(&param->grad->array);
  return grads;
}

template <class Rule>
void rewrite(const char* op, PoolVector<const Array*> grads, const Rule& rule, double scale = 1) {
  // `set_grad` can give two parameters one gradient.
  drop_repeats(grads, [](const Array* grad) {
    return std::tuple(reinterpret_cast<std::uintptr_t>(grad->data), grad->numel,
                      detail::span(grad->shape, grad->strides));
  });
  detail::FusedUpdate fused;
  for (const Array* grad : grads) {
    check_writable(op, *grad);
    fused.add(rule, *grad, *grad, {.grad_scale = scale});
  }
  fused.run();
}

}  // namespace

double clip_grad_norm_(TensorList parameters, double max_norm, const ClipOptions& options) {
  constexpr const char* op = "clip_grad_norm_";
  const detail::OpScope scope(op);
  const detail::FloatModeGuard mode;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (max_norm != infinity) detail::check_range(op, "max_norm", max_norm, non_negative);
  if (options.norm_type != infinity) detail::check_range(op, "norm_type", options.norm_type, positive);
  PoolVector<const Array*> grads = gradients_of(op, parameters);
  const double norm = detail::total_norm(grads, options.norm_type);
  if (options.error_if_nonfinite && !std::isfinite(norm)) {
    detail::fail("{}: the gradients' norm of order {} is {}, so they cannot be clipped", op, options.norm_type, norm);
  }
  const double factor = detail::clip_factor(norm, max_norm);
  if (factor < 1) rewrite(op, std::move(grads), detail::ScaledCopy(), factor);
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
