#include <algorithm>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/autograd/internal/window.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

namespace {

/// A view of `x` that remembers its base, so that a write into either reaches the other's gradient.
template <class Formula>
Tensor make_view(const char* op, const Tensor& x, const ViewLayout& layout, Formula formula,
                 const Tensor& base = no_tensor) {
  TensorImpl& source = impl(x);
  Tensor y = make_tensor(source.array, layout.shape, layout.strides, layout.offset);
  if (source.view.base) source.tracked();  // it may lose its base here, which must not happen under that one's lock
  const BaseLock lock(source);
  if (is_grad_enabled() && source.tracked()) {
    impl(y).node = make_node(Ref<FormulaNode<Formula>>::make(std::move(formula)), op, array(y),
                             base.defined() ? TensorList{x, base} : TensorList{x});
  }
  mark_view(impl(y), source);
  return y;
}

/// A view of some of the elements. `change` turns the layout of `x`, or that of its gradient, into the view's.
template <class Change>
Tensor make_part(const char* op, const Tensor& x, const Change& change) {
  ViewLayout layout{x.shape(), x.strides()};
  change(layout);
  const auto to_input = [change](Backward& pass) {
    const ViewLayout whole{input_shape(pass, 0), contiguous_strides(input_shape(pass, 0))};
    Window window{whole, whole};
    change(window.part);
    window.backward(pass);
  };
  TensorImpl& source = impl(x);
  if (source.view.kind != View::Kind::tracked || !is_grad_enabled()) return make_view(op, x, layout, to_input);
  const Tensor base = Access::wrap(source.view.base);
  if (x.numel() >= base.numel() || !base.is_contiguous() || array(base).storage.get() != source.array.storage.get()) {
    return make_view(op, x, layout, to_input);
  }
  // A part of a part adds straight into the base's gradient, or else each in a chain would fill a buffer of its own.
  const Window window = Window::of({source.array, layout.shape, layout.strides, layout.offset}, array(base));
  const auto to_base = [to_input, window](Backward& pass) {
    if (pass.needs(0)) may_bypass_views_of(pass, 1) ? window.backward(pass, 1) : to_input(pass);
  };
  return make_view(op, x, layout, to_base, base);
}

/// A view of all the elements in their order.
Tensor make_reshaped(const char* op, const Tensor& x, const ViewLayout& layout) {
  return make_view(op, x, layout, [](Backward& pass) { pass.give(0, reshape(pass.grad(), input_shape(pass, 0))); });
}

/// The strides that show `x` in another shape, if there are any.
std::optional<Shape> view_strides(const Array& x, const Shape& shape) {
  if (x.contiguous) return contiguous_strides(shape);
  // Dimensions are dealt out, from the last, of runs of evenly spaced elements.
  Shape strides = shape;
  std::int64_t source = x.dim() - 1;
  std::int64_t run = 1;
  std::int64_t step = 1;
  for (std::int64_t dim = shape.size() - 1; dim >= 0; --dim) {
    for (; run % shape[dim] != 0; run *= x.shape[source--]) {
      if (x.shape[source] == 1) continue;
      if (run > 1 && x.strides[source] != run * step) return {};
      if (run == 1) step = x.strides[source];
    }
    strides[dim] = step;
    step *= shape[dim];
    run /= shape[dim];
  }
  return strides;
}

Tensor reshape_as(const char* op, const Tensor& x, const Shape& shape) {
  if (const auto strides = view_strides(array(x), shape)) return make_reshaped(op, x, {shape, *strides});
  return make_reshaped(op, x.clone(), {shape, contiguous_strides(shape)});
}

/// A dimension that is really there, which a scalar's is not.
std::int64_t real_dim(const char* op, const Tensor& x, std::int64_t dim) {
  if (array(op, x).dim() == 0) fail("{}: the tensor is a scalar, and has no dimension {}", op, dim);
  return wrap_dim(op, dim, x.dim());
}

}  // namespace

Tensor view(const Tensor& x, const Shape& shape) {
  const Shape sizes = infer_shape("view", shape, array("view", x).numel);
  const auto strides = view_strides(array(x), sizes);
  if (!strides) {
    fail("view: shape {} with strides {} cannot be seen as {} without a copy: use reshape", x.shape(), x.strides(),
         sizes);
  }
  return make_reshaped("view", x, {sizes, *strides});
}

Tensor reshape(const Tensor& x, const Shape& shape) {
  return reshape_as("view", x, infer_shape("reshape", shape, array("reshape", x).numel));
}

Tensor flatten(const Tensor& x, std::int64_t start_dim, std::int64_t end_dim) {
  Shape shape = array("flatten", x).shape;
  const std::int64_t first = wrap_dim("flatten", start_dim, shape.size());
  const std::int64_t last = wrap_dim("flatten", end_dim, shape.size());
  if (first > last) fail("flatten: start_dim {} comes after end_dim {}", start_dim, end_dim);
  if (shape.empty()) shape.push_back(1);
  for (std::int64_t dim = last; dim > first; --dim) {
    shape[dim - 1] *= shape[dim];
    shape.erase(dim);
  }
  return reshape_as("view", x, shape);
}

Tensor unflatten(const Tensor& x, std::int64_t dim, const Shape& sizes) {
  dim = real_dim("unflatten", x, dim);
  Shape shape = x.shape();
  const Shape parts = infer_shape("unflatten", sizes, shape[dim]);
  shape.erase(dim);
  for (const std::int64_t size : parts) shape.insert(dim++, size);
  return reshape_as("view", x, shape);
}

Tensor squeeze(const Tensor& x, const Dims& dims) {
  const unsigned mask = dim_mask("squeeze", dims, array("squeeze", x).dim());
  ViewLayout layout;
  for (std::int64_t dim = 0; dim < x.dim(); ++dim) {
    if (x.shape()[dim] == 1 && ((mask >> dim) & 1U) != 0) continue;
    layout.shape.push_back(x.shape()[dim]);
    layout.strides.push_back(x.strides()[dim]);
  }
  return make_reshaped("squeeze", x, layout);
}

Tensor unsqueeze(const Tensor& x, std::int64_t dim) {
  dim = wrap_dim("unsqueeze", dim, array("unsqueeze", x).dim() + 1);
  ViewLayout layout{x.shape(), x.strides()};
  layout.strides.insert(dim, dim < x.dim() ? layout.shape[dim] * layout.strides[dim] : 1);
  layout.shape.insert(dim, 1);
  return make_reshaped("unsqueeze", x, layout);
}

Tensor transpose(const Tensor& x, std::int64_t dim0, std::int64_t dim1) {
  dim0 = wrap_dim("transpose", dim0, array("transpose", x).dim());
  dim1 = wrap_dim("transpose", dim1, x.dim());
  ViewLayout layout{x.shape(), x.strides()};
  std::swap(layout.shape[dim0], layout.shape[dim1]);
  std::swap(layout.strides[dim0], layout.strides[dim1]);
  return make_view("transpose", x, layout, [=](Backward& pass) { pass.give(0, transpose(pass.grad(), dim0, dim1)); });
}

Tensor t(const Tensor& x) {
  if (array("t", x).dim() > 2) fail("t: shape {} has more than 2 dimensions: use transpose", x.shape());
  return transpose(x, 0, -1);
}

Tensor mT(const Tensor& x) {
  if (array("mT", x).dim() == 1) fail("mT: expected matrices, but the shape is {}", x.shape());
  return transpose(x, x.dim() > 0 ? -2 : 0, -1);
}

Tensor movedim(const Tensor& x, const Dims& source, const Dims& destination) {
  const std::int64_t rank = array("movedim", x).dim();
  if (source.size() != destination.size()) fail("movedim: {} and {} differ in length", source, destination);
  const unsigned moved = dim_mask("movedim", source, rank), taken = dim_mask("movedim", destination, rank);
  Dims order;
  for (std::int64_t place = 0, next = 0; place < rank; ++place) {
    while (((moved >> next) & 1U) != 0) ++next;
    order.push_back(((taken >> place) & 1U) != 0 ? place : next++);
  }
  for (std::int64_t i = 0; i < source.size() && rank > 0; ++i) order[destination[i]] = source[i];
  return permute(x, order);
}

Tensor permute(const Tensor& x, const Dims& dims) {
  const std::int64_t rank = array("permute", x).dim();
  if (dims.size() != rank) fail("permute: {} does not name each dimension of shape {}", dims, x.shape());
  dim_mask("permute", dims, rank);
  ViewLayout layout{x.shape(), x.strides()};
  Dims inverse = dims;
  for (std::int64_t dim = 0; dim < rank; ++dim) {
    layout.shape[dim] = x.shape()[dims[dim]];
    layout.strides[dim] = x.strides()[dims[dim]];
    inverse[dims[dim]] = dim;
  }
  return make_view("permute", x, layout, [inverse](Backward& pass) { pass.give(0, permute(pass.grad(), inverse)); });
}

Tensor expand(const Tensor& x, const Shape& shape) {
  const Array& source = array("expand", x);
  Shape sizes = shape;
  for (std::int64_t dim = -std::min(source.dim(), sizes.size()); dim < 0; ++dim) {
    if (sizes[dim] == -1) sizes[dim] = source.shape[dim];
  }
  if (!broadcasts_to(source.shape, sizes) || std::any_of(sizes.begin(), sizes.end(), [](auto n) { return n < 0; })) {
    fail("expand: cannot broadcast {} to {}", source.shape, shape);
  }
  return make_view("expand", x, {sizes, broadcast_to(source, sizes).strides},
                   [](Backward& pass) { pass.give(0, pass.grad()); });
}

Tensor select(const Tensor& x, std::int64_t dim, std::int64_t index) {
  dim = real_dim("select", x, dim);
  const std::int64_t size = x.shape()[dim];
  if (index < -size || index >= size) {
    fail("select: index {} is out of range [{}, {}] for dimension {} of shape {}", index, -size, size - 1, dim,
         x.shape());
  }
  return make_part("select", x, [dim, index = index < 0 ? index + size : index](ViewLayout& layout) {
    layout.offset = index * layout.strides[dim];
    layout.shape.erase(dim);
    layout.strides.erase(dim);
  });
}

Tensor narrow(const Tensor& x, std::int64_t dim, std::int64_t start, std::int64_t length) {
  dim = real_dim("narrow", x, dim);
  const std::int64_t size = x.shape()[dim];
  const std::int64_t first = start < 0 ? start + size : start;
  if (first < 0 || length < 0 || length > size - first) {
    fail("narrow: start {} and length {} are out of range for dimension {} of shape {}", start, length, dim, x.shape());
  }
  return make_part("slice", x, [=](ViewLayout& layout) {
    layout.offset = first * layout.strides[dim];
    layout.shape[dim] = length;
  });
}

Tensor unfold(const Tensor& x, std::int64_t dim, std::int64_t size, std::int64_t step) {
  dim = real_dim("unfold", x, dim);
  const std::int64_t length = x.shape()[dim];
  if (size < 0 || size > length) fail("unfold: size {} is out of range [0, {}]", size, length);
  if (step < 1) fail("unfold: step {} is not positive", step);
  return make_part("unfold", x, [=](ViewLayout& layout) {
    layout.shape.push_back(size);
    layout.strides.push_back(layout.strides[dim]);
    layout.shape[dim] = (length - size) / step + 1;
    layout.strides[dim] *= std::min(step, length + 1);
  });
}

Tensor diagonal(const Tensor& x, std::int64_t offset, std::int64_t dim1, std::int64_t dim2) {
  dim1 = real_dim("diagonal", x, dim1);
  dim2 = real_dim("diagonal", x, dim2);
  if (dim1 == dim2) fail("diagonal: both dimensions are {}", dim1);
  const std::int64_t row = -std::clamp<std::int64_t>(offset, -x.shape()[dim1], 0);
  const std::int64_t column = std::clamp<std::int64_t>(offset, 0, x.shape()[dim2]);
  return make_part("diagonal", x, [=](ViewLayout& layout) {
    const std::int64_t length = std::min(layout.shape[dim1] - row, layout.shape[dim2] - column);
    const std::int64_t step = layout.strides[dim1] + layout.strides[dim2];
    layout.offset = row * layout.strides[dim1] + column * layout.strides[dim2];
    for (const std::int64_t dim : {std::max(dim1, dim2), std::min(dim1, dim2)}) {
      layout.shape.erase(dim);
      layout.strides.erase(dim);
    }
    layout.shape.push_back(length);
    layout.strides.push_back(step);
  });
}

namespace {

/// An empty or expanded tensor may be of any length, but each piece takes memory.
std::int64_t piece_count(const char* op, std::int64_t count) {
  constexpr std::int64_t most = 1 << 26;
  if (count > most) fail("{}: {} pieces are more than the limit of {}", op, count, most);
  return count;
}

}  // namespace

std::vector<Tensor> split(const Tensor& x, std::int64_t size, std::int64_t dim) {
  const std::int64_t length = x.shape()[real_dim("split", x, dim)];
  if (size < (length > 0 ? 1 : 0)) fail("split: size {} is not positive", size);
  std::vector<Tensor> pieces(length > 0 ? piece_count("split", (length - 1) / size + 1) : 1);
  for (std::int64_t i = 0; i < std::ssize(pieces); ++i) {
    pieces[i] = narrow(x, dim, i * size, std::min(size, length - i * size));
  }
  return pieces;
}

std::vector<Tensor> split(const Tensor& x, const std::vector<std::int64_t>& sizes, std::int64_t dim) {
  const std::int64_t length = x.shape()[real_dim("split", x, dim)];
  std::int64_t total = 0;
  for (const std::int64_t size : sizes) {
    if (size < 0 || size > length) fail("split: size {} is out of range [0, {}]", size, length);
    total += size;
  }
  if (total != length) fail("split: the sizes sum to {}, but dimension {} of {} has {}", total, dim, x.shape(), length);
  std::vector<Tensor> pieces;
  pieces.reserve(sizes.size());
  std::int64_t start = 0;
  for (const std::int64_t size : sizes) pieces.push_back(narrow(x, dim, std::exchange(start, start + size), size));
  return pieces;
}

std::vector<Tensor> split(const Tensor& x, std::initializer_list<std::int64_t> sizes, std::int64_t dim) {
  return split(x, std::vector(sizes), dim);
}

std::vector<Tensor> chunk(const Tensor& x, std::int64_t chunks, std::int64_t dim) {
  const std::int64_t length = x.shape()[real_dim("chunk", x, dim)];
  if (chunks < 1) fail("chunk: the number of chunks, {}, is not positive", chunks);
  if (length > 0) return split(x, (length - 1) / chunks + 1, dim);
  return split(x, std::vector<std::int64_t>(piece_count("chunk", chunks)), dim);
}

std::vector<Tensor> unbind(const Tensor& x, std::int64_t dim) {
  std::vector<Tensor> slices(piece_count("unbind", x.shape()[real_dim("unbind", x, dim)]));
  for (std::int64_t i = 0; i < std::ssize(slices); ++i) slices[i] = select(x, dim, i);
  return slices;
}

std::vector<Tensor> meshgrid(TensorList vectors, const MeshgridOptions& options) {
  const bool swaps = options.indexing == "xy";
  if (!swaps && options.indexing != "ij") fail("meshgrid: indexing must be ij or xy, but is '{}'", options.indexing);
  Shape shape;
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (array("meshgrid", vectors[i]).dim() > 1)
      fail("meshgrid: tensor {} is no vector, but {}", i, vectors[i].shape());
    shape.push_back(vectors[i].numel());
  }
  std::vector<Tensor> grids;
  for (std::int64_t i = 0; i < shape.size(); ++i) {
    Shape line{shape[i]};
    while (line.size() < shape.size() - i) line.push_back(1);
    const Tensor grid = vectors[i].view(line).expand(shape);
    grids.push_back(swaps && shape.size() > 1 ? grid.transpose(0, 1) : grid);
  }
  return grids;
}

}  // namespace xgrad
