#pragma once

// Tensors from xtensor expressions or on their memory, and xtensor views of tensors. Link `xgrad::xtensor`.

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

/// Whether it is an `xt::xarray` or an `xt::xtensor`, which own their elements, as adaptors and views do not.
template <class T>
inline constexpr bool owns_elements = false;
template <class Storage, xt::layout_type layout, class Sizes, class Tag>
inline constexpr bool owns_elements<xt::xarray_container<Storage, layout, Sizes, Tag>> = true;
template <class Storage, std::size_t rank, xt::layout_type layout, class Tag>
inline constexpr bool owns_elements<xt::xtensor_container<Storage, rank, layout, Tag>> = true;

template <class Strided>
Tensor tensor_on(Strided& source, const std::shared_ptr<void>& owner) {
  const std::vector<std::size_t> shape(source.shape().begin(), source.shape().end());
  const std::vector<std::ptrdiff_t> strides(source.strides().begin(), source.strides().end());
  return from_blob(source.data() + source.data_offset(), shape, {.strides = strides, .owner = owner});
}

}  // namespace detail

/// A tensor on the memory of an xtensor container, adaptor or strided view, in its layout, and read-only if that is
/// `const`. The memory must outlive the tensor and its graphs, and not be resized. Autograd sees no write from outside.
/// A container that is moved in is kept alive.
template <class Strided>
Tensor borrow_xtensor(Strided&& source, const TensorOptions& options = {}) {
  using Source = std::remove_cvref_t<Strided>;
  static_assert(xt::has_data_interface<Source>::value, "this expression has no strided memory: use from_xtensor");
  if (options.dtype && *options.dtype != dtype_of<typename Source::value_type>) {
    throw Error("borrow_xtensor: the elements are not " + to_string(*options.dtype) + ": from_xtensor converts them");
  }
  if constexpr (std::is_lvalue_reference_v<Strided>) {
    return detail::tensor_on(source, nullptr).requires_grad_(options.requires_grad);
  } else {
    const auto owner = std::make_shared<Source>(std::forward<Strided>(source));
    return detail::tensor_on<Strided>(*owner, owner).requires_grad_(options.requires_grad);
  }
}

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

/// The same for an `xt::xarray` or `xt::xtensor` that is moved in. A row-major one hands over its memory.
template <class Container>
requires detail::owns_elements<Container> Tensor from_xtensor(Container&& values, const TensorOptions& options = {}) {
  const Tensor x = borrow_xtensor(std::forward<Container>(values)).contiguous();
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
