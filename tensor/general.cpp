// The general strided ops. xtensor is slow to compile, so they are few and wide: in double and in int64.

#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fold.hpp>
#include <xgrad/tensor/xtensor_headers.hpp>

namespace xgrad::detail {
namespace {

using Sizes = xt::svector<std::size_t, Shape::max_rank>;
using Strides = xt::svector<std::ptrdiff_t, Shape::max_rank>;

/// An xtensor view of an array that has at least one element.
template <class T>
auto adapt(const Array& x) {
  Sizes sizes(x.shape.begin(), x.shape.end());
  Strides strides(x.strides.begin(), x.strides.end());
  // xtensor takes a stride of 0 as the mark of a dimension of size 1.
  for (std::size_t i = 0; i < sizes.size(); ++i) strides[i] = sizes[i] == 1 ? 0 : strides[i];
  // An adaptor insists on as many elements as its shape has, so gaps and broadcasts need a view over it.
  const std::array<std::size_t, 1> flat{static_cast<std::size_t>(span(x.shape, x.strides))};
  return xt::strided_view(xt::adapt(x.as<T>(), flat[0], xt::no_ownership(), flat), std::move(sizes), std::move(strides),
                          0, xt::layout_type::dynamic);
}

Array widened(const Input& input, DType dtype) {
  if (input.array != nullptr) return input.array->dtype == dtype ? *input.array : dense(*input.array, dtype);
  Array number({}, dtype);
  put(number.data, dtype, input.number);
  return number;
}

template <class T>
void apply_as(T (*function)(T, T), const Array& out, const Input& a, const Input& b) {
  if (out.numel == 0) return;
  // A scalar becomes a vector of one, which xtensor's iterators handle.
  const Shape shape = out.dim() > 0 ? out.shape : Shape{1};
  const Array left = broadcast_to(widened(a, dtype_of<T>), shape);
  const Array right = broadcast_to(widened(b, dtype_of<T>), shape);
  const Array result(out.shape, dtype_of<T>);
  const auto left_view = adapt<T>(left);
  const auto right_view = adapt<T>(right);
  const auto values = xt::vectorize(function)(left_view, right_view);
  std::copy(values.cbegin(), values.cend(), result.as<T>());
  copy(out, result);
}

template <class T>
Array fold_as(T (*function)(T, T), T neutral, const Array& x, unsigned mask) {
  Array out(folded_shape(x.shape, mask), dtype_of<T>);
  if (x.numel == 0 || mask == 0) {
    x.numel == 0 ? fill(out, neutral) : apply_as(function, out, neutral, x);
    return out;
  }
  const Array source = widened(x, dtype_of<T>);
  Sizes axes;
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
    if (((mask >> dim) & 1U) != 0) axes.push_back(dim);
  }
  const auto view = adapt<T>(source);
  const auto step = [function](T a, T b) { return function(a, b); };
  const auto values = xt::reduce(xt::make_xreducer_functor(step, xt::const_value<T>(neutral)), view, axes);
  std::copy(values.cbegin(), values.cend(), out.as<T>());
  return out;
}

}  // namespace

void apply(RealFunction function, const Array& out, const Input& a, const Input& b) { apply_as(function, out, a, b); }
void apply(IntegerFunction function, const Array& out, const Input& a, const Input& b) {
  apply_as(function, out, a, b);
}

Array fold(RealFunction function, double neutral, const Array& x, unsigned mask) {
  return fold_as(function, neutral, x, mask);
}
Array fold(IntegerFunction function, std::int64_t neutral, const Array& x, unsigned mask) {
  return fold_as(function, neutral, x, mask);
}

}  // namespace xgrad::detail
