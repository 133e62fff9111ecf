#include <algorithm>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/grad_mode.hpp>
#include <xgrad/autograd/internal/slices.hpp>
#include <xgrad/autograd/internal/view.hpp>
#include <xgrad/tensor/internal/dims.hpp>

namespace xgrad {

using namespace detail;

namespace {

constexpr const char* op = "index";

Tensor sliced(const Tensor& x, std::int64_t dim, const Slice& slice) {
  if (slice.step <= 0) fail("index: a slice's step must be positive, but is {}; flip reverses", slice.step);
  const std::int64_t size = x.size(dim);
  const auto bound = [size](std::int64_t at) { return std::clamp<std::int64_t>(at < 0 ? at + size : at, 0, size); };
  const std::int64_t start = bound(slice.start.value_or(0));
  const std::int64_t span = std::max<std::int64_t>(bound(slice.stop.value_or(size)) - start, 0);
  const Tensor range = span == size ? x : x.narrow(dim, start, span);
  return slice.step == 1 || span <= 1 ? range : range.unfold(dim, 1, std::min(slice.step, span)).squeeze(-1);
}

/// The dimensions that index tensors choose from, and the chosen positions in them, flattened and broadcast together.
struct Choice {
  Dims dims;
  Tensor rows;

  void add(std::int64_t size, const Tensor& positions) {
    if (rows.defined()) broadcast_shapes(op, rows.shape(), positions.shape());
    rows = rows.defined() ? rows * size + positions : positions;
  }

  void add_positions(const Tensor& x, std::int64_t dim, const Tensor& index) {
    dims.push_back(dim);
    add(x.size(dim), make_tensor(checked_positions({op, x.size(dim), /*from_end=*/true}, index)));
  }

  void add_mask(const Tensor& x, std::int64_t dim, const Tensor& mask) {
    for (std::int64_t d = 0; d < mask.dim(); ++d) {
      if (mask.size(d) != x.size(dim + d)) {
        fail("index: the mask {} does not match {} from dimension {}", mask.shape(), x.shape(), dim);
      }
      dims.push_back(dim + d);
    }
    add(mask.numel(), mask.flatten().nonzero().flatten());
  }
};

/// `values` as a tensor of the target's dtype and shape.
Tensor spread(Operand values, const Tensor& target) {
  if (values.tensor() == nullptr) return full({}, values.number(), {.dtype = target.dtype()}).expand(target.shape());
  Tensor source = values.tensor()->to(target.dtype());
  while (source.dim() > target.dim() && source.size(0) == 1) source = source.squeeze(0);
  if (!broadcasts_to(source.shape(), target.shape())) {
    fail("index: cannot write {} into a selection of shape {}", source.shape(), target.shape());
  }
  return source.expand(target.shape());
}

}  // namespace

Index::Index(const Tensor& tensor) {
  const Array& given = array(op, tensor);
  if (given.dtype != boolean && given.dtype != int64 && given.dtype != int32) {
    fail("index: a tensor of positions must be int64, int32 or boolean, but is {}", given.dtype);
  }
  if (given.dim() == 0 && given.dtype != boolean) {
    const OpScope scope("indexing with a scalar tensor");
    position_ = tensor.item<std::int64_t>();
  } else {
    tensor_ = tensor;
  }
}

Selection::Selection(const Tensor& source, std::initializer_list<Index> indices) {
  const auto is_mask = [](const Index& index) { return index.tensor_.defined() && index.tensor_.dtype() == boolean; };
  std::int64_t named = 0;
  for (const Index& index : indices) named += index.marker_ ? 0 : is_mask(index) ? index.tensor_.dim() : 1;
  if (named > array(op, source).dim()) fail("index: {} indices are too many for shape {}", named, source.shape());
  if (std::ranges::count(indices, ellipsis, &Index::marker_) > 1) fail("index: there may be only one ellipsis");

  Tensor x = source;
  Choice choice;
  std::int64_t dim = 0;
  for (const Index& index : indices) {
    if (index.position_) {
      x = x.select(dim, *index.position_);
    } else if (index.marker_ == ellipsis) {
      dim += source.dim() - named;
    } else if (index.marker_ == newaxis) {
      x = x.unsqueeze(dim++);
    } else if (is_mask(index)) {
      // A lone true or false chooses from a new dimension of size 1.
      if (index.tensor_.dim() == 0) x = x.unsqueeze(dim);
      const Tensor mask = index.tensor_.dim() == 0 ? index.tensor_.unsqueeze(0) : index.tensor_;
      choice.add_mask(x, dim, mask);
      dim += mask.dim();
    } else if (index.tensor_.defined()) {
      choice.add_positions(x, dim++, index.tensor_);
    } else {
      x = sliced(x, dim++, index.slice_);
    }
  }
  if (choice.dims.empty()) {
    Tensor::operator=(x.is_same(source) ? x.expand(x.shape()) : x);
    return;
  }

  merged_ = choice.dims.size();
  place_ = choice.dims[0];
  if (choice.dims[-1] - place_ >= merged_) {
    // As in NumPy, indexed dimensions that stand apart go to the front.
    for (std::int64_t d = 0; d < x.dim(); ++d) {
      if (std::ranges::count(choice.dims, d) == 0) choice.dims.push_back(d);
    }
    x = x.permute(choice.dims);
    place_ = 0;
  }
  source_ = x;
  rows_ = choice.rows.contiguous();
  const BaseLock lock(detail::impl(source_));
  Tensor::operator=(take(op, source_, {{place_, place_ + merged_}, array(rows_)}));
}

Selection& Selection::operator=(const Tensor& other) & {
  Tensor::operator=(other);
  source_ = Tensor();
  rows_ = Tensor();
  return *this;
}

void Selection::operator=(Operand values) const&& {  // NOLINT(misc-unconventional-assign-operator)
  if (source_.defined()) {
    write_back(spread(values, *this));
  } else {
    static_cast<const Tensor&&>(*this) = values;
  }
}

void Selection::write_back(const Tensor& values) const {
  if (!source_.defined()) return;
  const Slices slices{{place_, place_ + merged_}, array(rows_)};
  const Array& target = array(source_);
  check_writable("index_put", target);
  const Tensor apart = overlap(target, array(values)) ? values.clone() : pinned(values);
  if (must_record_write("index_put", source_, apart.requires_grad())) {
    const BaseLock lock(detail::impl(source_));
    Tensor after = source_.detach();
    record_put("index_put", after, source_, slices, apart);
    record_write("index_put", source_, after, /*replaces=*/false);
  }
  kernels::put(target, array(apart), slices.dims, slices.positions);
}

Selection Tensor::operator[](const Tensor& index) const { return {*this, {Index(index)}}; }
Selection Tensor::operator[](std::initializer_list<Index> indices) const { return {*this, indices}; }

}  // namespace xgrad
