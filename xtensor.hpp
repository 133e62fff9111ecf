#pragma once

// Tensors from xtensor expressions, and xtensor views of tensors. Link `xgrad::xtensor`.

#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/tensor/xtensor_headers.hpp>

namespace xgrad {

namespace detail {

/// A strided view over the span of memory that the tensor covers.
template <class T>
auto xtensor_view(const char* op, const Tensor& x) {
  std::shared_ptr<void> owner = lend_memory(op, x, dtype_of<T>, /*writable=*/!std::is_const_v<T>);
  xt::svector<std::size_t> shape;
  xt::svector<std::ptrdiff_t> strides;
  std::int64_t span = 1;
  for (std::int64_t d = 0; d < x.dim(); ++d) {
    shape.push_back(static_cast<std::size_t>(x.size(d)));
    // xtensor broadcasts a dimension of size 1 by its stride, which must be 0.
    strides.push_back(x.size(d) == 1 ? 0 : x.stride(d));
    span += (x.size(d) - 1) * x.stride(d);
  }
  const std::vector<std::size_t> flat{static_cast<std::size_t>(x.numel() > 0 ? span : 0)};
  return xt::strided_view(xt::adapt_smart_ptr(x.data_ptr<T>(), flat, std::move(owner)), std::move(shape),
                          std::move(strides), 0, xt::layout_type::dynamic);
}

}  // namespace detail

/// A tensor with a copy of the expression's values. The dtype is the elements' unless one is given.
template <class Expression>
Tensor from_xtensor(const xt::xexpression<Expression>& expression, const TensorOptions& options = {}) {
  using T = std::remove_cvref_t<typename Expression::value_type>;
  const Expression& values = expression.derived_cast();
  const std::vector<std::size_t> shape(values.shape().begin(), values.shape().end());
  const Tensor x = empty(shape, {.dtype = dtype_of<T>});
  if (x.numel() > 0) {
    auto elements = xt::adapt(x.data_ptr<T>(), static_cast<std::size_t>(x.numel()), xt::no_ownership(), shape);
    xt::noalias(elements) = values;
  }
  return x.to(options.dtype.value_or(x.dtype())).requires_grad_(options.requires_grad);
}

/// A read-only xtensor view of the tensor's own memory, which it keeps alive. `T` must match the dtype.
template <class T>
auto as_xtensor(const Tensor& x) {
  return detail::xtensor_view<const T>("as_xtensor", x);
}

/// The same, but writable. Making it and dropping it each count as a change of the tensor, so a backward pass that
/// needs the old values is an error. A tensor that requires a gradient gives one only under `NoGradGuard`.
template <class T>
auto as_writable_xtensor(const Tensor& x) {
  return detail::xtensor_view<T>("as_writable_xtensor", x);
}

}  // namespace xgrad
