#pragma once

#include <functional>
#include <xgrad/autograd/graph.hpp>
#include <xgrad/autograd/ops/arithmetic.hpp>
#include <xgrad/autograd/ops/gather.hpp>
#include <xgrad/autograd/ops/linalg.hpp>
#include <xgrad/autograd/ops/logic.hpp>
#include <xgrad/autograd/ops/order.hpp>
#include <xgrad/autograd/ops/rearrange.hpp>
#include <xgrad/autograd/ops/reduce.hpp>
#include <xgrad/autograd/ops/unary.hpp>
#include <xgrad/autograd/ops/views.hpp>
#include <xgrad/tensor/error.hpp>

namespace xgrad {

namespace detail {
class Selection;
struct Access;
}  // namespace detail

/// The keyword arguments of `Tensor::backward`.
struct BackwardOptions {
  /// Keeps the saved tensors for another pass. Unset, it follows `create_graph`.
  std::optional<bool> retain_graph{};
  /// Records the backward pass itself, so that the gradients can be differentiated.
  bool create_graph = false;
};

/// Removes a gradient hook. Dropping the handle leaves the hook in place.
class HookHandle {
 public:
  void remove() const;

 private:
  friend class Tensor;
  std::weak_ptr<detail::Hooks> hooks_;
  std::int64_t id_ = 0;
};

/// An array of numbers that remembers how it was computed. A cheap handle: copies share the same tensor, and `const`
/// protects the handle, not the elements. A default-made tensor is undefined, like Python's `None`.
class Tensor {
 public:
  Tensor() = default;
  Tensor(const Tensor&) = default;
  Tensor(Tensor&&) noexcept = default;
  ~Tensor() = default;

  /// Assigning to a named tensor rebinds the handle.
  Tensor& operator=(const Tensor& other) & { return *this = Tensor(other); }
  Tensor& operator=(Tensor&& other) & noexcept {
    // An empty target may be the middle of a swap, in which the source is the handle that changes.
    if (const Tensor& changed = impl_ ? *this : other; changed.is_captured())
      changed.note_rebinding(impl_ ? other : *this);
    impl_ = std::move(other.impl_);
    return *this;
  }
  /// Assigning to a temporary, as in `buffer[t] = row`, copies the values into it. If nothing else could see the
  /// write, it is an error.
  void operator=(Operand values) const&&;  // NOLINT(misc-unconventional-assign-operator)

  // What it is

  /// False for `Tensor()`, on which every other call is an error.
  bool defined() const { return static_cast<bool>(impl_); }
  DType dtype() const { return impl().array.dtype; }
  const Shape& shape() const { return impl().array.shape; }
  /// The distance between neighbours along each dimension, in elements.
  const Shape& strides() const { return impl().array.strides; }
  /// The number of dimensions.
  std::int64_t dim() const { return shape().size(); }
  /// One entry of `shape()` or `strides()`. A negative `dim` counts from the end.
  std::int64_t size(std::int64_t dim) const;
  std::int64_t stride(std::int64_t dim) const;
  /// The number of elements.
  std::int64_t numel() const { return impl().array.numel; }
  /// Whether the elements lie in row-major order with no gaps.
  bool is_contiguous() const { return impl().array.contiguous; }
  bool is_floating_point() const { return xgrad::is_floating_point(dtype()); }
  /// Whether the two handles refer to one tensor: Python's `is`.
  bool is_same(const Tensor& other) const { return impl_.get() == other.impl_.get(); }

  // Its elements

  /// The only element, converted to `T`.
  template <class T>
  T item() const {
    T value;
    read(&value, dtype_of<T>, /*single=*/true);
    return value;
  }
  /// All elements in row-major order, converted to `T`.
  template <class T>
  std::vector<T> to_vector() const {
    std::vector<std::conditional_t<std::same_as<T, bool>, std::uint8_t, T>> values(numel());
    read(values.data(), dtype_of<T>, /*single=*/false);
    if constexpr (std::same_as<T, bool>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  /// The address of the first element; mind `strides()`. `T` must match the dtype. Autograd does not see writes
  /// through it. A state dict's tensors give only a pointer to `const T`.
  template <class T>
  T* data_ptr() const {
    return static_cast<T*>(address(dtype_of<T>, /*writable=*/!std::is_const_v<T>));
  }

  // Gradients

  /// Whether gradients flow to this tensor, or through it.
  bool requires_grad() const { return impl().tracked(); }
  /// Starts or stops recording what is done with this leaf.
  Tensor requires_grad_(bool requires_grad = true) const;
  /// True unless a recorded op made it.
  bool is_leaf() const { return !requires_grad() || !impl_->node; }
  /// What `backward` has accumulated; undefined before that.
  Tensor grad() const;
  /// Replaces the gradient with one of the same shape and dtype, or with none.
  void set_grad(const Tensor& gradient) const;
  /// The same memory, outside the graph.
  Tensor detach() const;
  /// Adds the gradient of this one-element tensor to `grad()` of every leaf that it depends on. If it fails, no
  /// gradient has changed.
  void backward(const BackwardOptions& options = {}) const;
  /// The same for a tensor of any shape, given the gradient with respect to it.
  template <std::derived_from<Tensor> T>
  void backward(const T& gradient, const BackwardOptions& options = {}) const {
    backward_from(gradient, options);
  }
  /// Makes `backward` fill `grad()` although this is no leaf.
  void retain_grad() const;
  /// Calls `hook` with each gradient of this tensor. If it returns a defined tensor, that replaces the gradient.
  template <std::invocable<const Tensor&> Hook>
  HookHandle register_hook(Hook hook) const {
    if constexpr (std::is_void_v<std::invoke_result_t<Hook, const Tensor&>>) {
      return add_hook([hook](const Tensor& gradient) mutable { return hook(gradient), Tensor(); });
    } else {
      return add_hook(std::move(hook));
    }
  }

  // Indexing

  /// A view of one slice along the first dimension. A negative index counts from the end.
  Tensor operator[](std::int64_t index) const { return select(0, index); }
  /// A fraction would be cut off silently.
  template <std::floating_point T>
  void operator[](T index) const = delete;
  /// A copy of the slices that an integer tensor names, or that a boolean one marks. It can be assigned to.
  detail::Selection operator[](const Tensor& index) const;
  /// Python's `x[:, -1, ::2]` is `x[{Slice(), -1, Slice({}, {}, 2)}]`; see `Index`. It can be assigned to.
  detail::Selection operator[](std::initializer_list<Index> indices) const;

  /// `view`, `reshape` and `expand` to another tensor's shape, and `to` its dtype.
  Tensor view_as(const Tensor& other) const { return view(other.shape()); }
  Tensor reshape_as(const Tensor& other) const { return reshape(other.shape()); }
  Tensor expand_as(const Tensor& other) const { return expand(other.shape()); }
  Tensor type_as(const Tensor& other) const { return to(other.dtype()); }
  /// `empty`, `zeros`, `ones` and `full` in this tensor's dtype.
  Tensor new_empty(const Shape& shape) const;
  Tensor new_zeros(const Shape& shape) const { return new_full(shape, 0); }
  Tensor new_ones(const Shape& shape) const { return new_full(shape, 1); }
  Tensor new_full(const Shape& shape, Scalar value) const;

  // In place. Each returns the tensor itself, and gives the right gradient or throws.

  /// Writes `source`, broadcast and converted, into the elements.
  Tensor copy_(const Tensor& source) const;
  /// Sets every element to `value`, or to 0.
  Tensor fill_(Scalar value) const;
  Tensor zero_() const { return fill_(0); }
  /// The functions without the underscore. The result must have this shape, and a dtype of no higher kind.
  Tensor add_(Operand other) const;
  Tensor sub_(Operand other) const;
  Tensor mul_(Operand other) const;
  Tensor div_(Operand other) const;
  Tensor lerp_(const Tensor& end, Operand weight) const;
  Tensor clamp_(std::optional<Operand> min, std::optional<Operand> max = {}) const;
  Tensor masked_fill_(const Tensor& mask, Operand value) const;
  Tensor addcmul_(const Tensor& a, const Tensor& b, const AddcOptions& options = {}) const;
  Tensor addcdiv_(const Tensor& a, const Tensor& b, const AddcOptions& options = {}) const;
  Tensor index_add_(std::int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor index_copy_(std::int64_t dim, const Tensor& index, const Tensor& source) const;
  Tensor scatter_(std::int64_t dim, const Tensor& index, Operand source) const;
  Tensor scatter_add_(std::int64_t dim, const Tensor& index, const Tensor& source) const;
  /// Fills it with numbers drawn evenly from [from, to).
  Tensor uniform_(double from = 0, double to = 1, const GeneratorOptions& options = {}) const;
  /// Fills it with normally distributed numbers.
  Tensor normal_(double mean = 0, double std = 1, const GeneratorOptions& options = {}) const;
  /// Fills it with 1 at the probability `p`, and otherwise 0. Like dropout, it does not draw as PyTorch does.
  Tensor bernoulli_(double p = 0.5, const GeneratorOptions& options = {}) const;
  /// `add_`, `sub_`, `mul_` and `div_`.
  Tensor operator+=(Operand other) const { return add_(other); }
  Tensor operator-=(Operand other) const { return sub_(other); }
  Tensor operator*=(Operand other) const { return mul_(other); }
  Tensor operator/=(Operand other) const { return div_(other); }

  // The functions of the same names, with this tensor as their first argument.

  Tensor add(Operand other) const { return xgrad::add(*this, other); }
  Tensor sub(Operand other) const { return xgrad::sub(*this, other); }
  Tensor mul(Operand other) const { return xgrad::mul(*this, other); }
  Tensor div(Operand other) const { return xgrad::div(*this, other); }
  Tensor floor_divide(Operand other) const { return xgrad::floor_divide(*this, other); }
  Tensor remainder(Operand other) const { return xgrad::remainder(*this, other); }
  Tensor pow(Operand exponent) const { return xgrad::pow(*this, exponent); }
  Tensor atan2(Operand x) const { return xgrad::atan2(*this, x); }
  Tensor maximum(Operand other) const { return xgrad::maximum(*this, other); }
  Tensor minimum(Operand other) const { return xgrad::minimum(*this, other); }
  Tensor clamp(std::optional<Operand> min, std::optional<Operand> max = {}) const {
    return xgrad::clamp(*this, min, max);
  }
  Tensor lerp(const Tensor& end, Operand weight) const { return xgrad::lerp(*this, end, weight); }
  Tensor xlogy(const Tensor& y) const { return xgrad::xlogy(*this, y); }
  Tensor hypot(const Tensor& other) const { return xgrad::hypot(*this, other); }
  Tensor logaddexp(const Tensor& other) const { return xgrad::logaddexp(*this, other); }

  Tensor neg() const { return xgrad::neg(*this); }
  Tensor abs() const { return xgrad::abs(*this); }
  Tensor sign() const { return xgrad::sign(*this); }
  Tensor floor() const { return xgrad::floor(*this); }
  Tensor ceil() const { return xgrad::ceil(*this); }
  Tensor round() const { return xgrad::round(*this); }
  Tensor trunc() const { return xgrad::trunc(*this); }
  Tensor square() const { return xgrad::square(*this); }
  Tensor relu() const { return xgrad::relu(*this); }
  Tensor reciprocal() const { return xgrad::reciprocal(*this); }
  Tensor sqrt() const { return xgrad::sqrt(*this); }
  Tensor rsqrt() const { return xgrad::rsqrt(*this); }
  Tensor exp() const { return xgrad::exp(*this); }
  Tensor expm1() const { return xgrad::expm1(*this); }
  Tensor log() const { return xgrad::log(*this); }
  Tensor log1p() const { return xgrad::log1p(*this); }
  Tensor log2() const { return xgrad::log2(*this); }
  Tensor log10() const { return xgrad::log10(*this); }
  Tensor sin() const { return xgrad::sin(*this); }
  Tensor cos() const { return xgrad::cos(*this); }
  Tensor tan() const { return xgrad::tan(*this); }
  Tensor asin() const { return xgrad::asin(*this); }
  Tensor acos() const { return xgrad::acos(*this); }
  Tensor atan() const { return xgrad::atan(*this); }
  Tensor sinh() const { return xgrad::sinh(*this); }
  Tensor cosh() const { return xgrad::cosh(*this); }
  Tensor tanh() const { return xgrad::tanh(*this); }
  Tensor asinh() const { return xgrad::asinh(*this); }
  Tensor acosh() const { return xgrad::acosh(*this); }
  Tensor atanh() const { return xgrad::atanh(*this); }
  Tensor sigmoid() const { return xgrad::sigmoid(*this); }
  Tensor erf() const { return xgrad::erf(*this); }
  Tensor erfc() const { return xgrad::erfc(*this); }
  Tensor erfinv() const { return xgrad::erfinv(*this); }
  Tensor lgamma() const { return xgrad::lgamma(*this); }
  Tensor digamma() const { return xgrad::digamma(*this); }
  Tensor logit(std::optional<double> eps = {}) const { return xgrad::logit(*this, eps); }
  Tensor nan_to_num(const NanToNumOptions& options = {}) const { return xgrad::nan_to_num(*this, options); }

  Tensor eq(Operand other) const { return xgrad::eq(*this, other); }
  Tensor ne(Operand other) const { return xgrad::ne(*this, other); }
  Tensor lt(Operand other) const { return xgrad::lt(*this, other); }
  Tensor le(Operand other) const { return xgrad::le(*this, other); }
  Tensor gt(Operand other) const { return xgrad::gt(*this, other); }
  Tensor ge(Operand other) const { return xgrad::ge(*this, other); }
  Tensor logical_and(const Tensor& other) const { return xgrad::logical_and(*this, other); }
  Tensor logical_or(const Tensor& other) const { return xgrad::logical_or(*this, other); }
  Tensor logical_xor(const Tensor& other) const { return xgrad::logical_xor(*this, other); }
  Tensor logical_not() const { return xgrad::logical_not(*this); }
  Tensor isnan() const { return xgrad::isnan(*this); }
  Tensor isinf() const { return xgrad::isinf(*this); }
  Tensor isfinite() const { return xgrad::isfinite(*this); }
  bool allclose(const Tensor& other, const CloseOptions& options = {}) const {
    return xgrad::allclose(*this, other, options);
  }
  bool equal(const Tensor& other) const { return xgrad::equal(*this, other); }
  Tensor masked_fill(const Tensor& mask, Operand value) const { return xgrad::masked_fill(*this, mask, value); }

  Tensor sum(const Dims& dims = {}, bool keepdim = false) const { return xgrad::sum(*this, dims, keepdim); }
  Tensor mean(const Dims& dims = {}, bool keepdim = false) const { return xgrad::mean(*this, dims, keepdim); }
  Tensor nansum(const Dims& dims = {}, bool keepdim = false) const { return xgrad::nansum(*this, dims, keepdim); }
  Tensor nanmean(const Dims& dims = {}, bool keepdim = false) const { return xgrad::nanmean(*this, dims, keepdim); }
  Tensor prod(const Dims& dims = {}, bool keepdim = false) const { return xgrad::prod(*this, dims, keepdim); }
  Tensor amax(const Dims& dims = {}, bool keepdim = false) const { return xgrad::amax(*this, dims, keepdim); }
  Tensor amin(const Dims& dims = {}, bool keepdim = false) const { return xgrad::amin(*this, dims, keepdim); }
  Tensor any(const Dims& dims = {}, bool keepdim = false) const { return xgrad::any(*this, dims, keepdim); }
  Tensor all(const Dims& dims = {}, bool keepdim = false) const { return xgrad::all(*this, dims, keepdim); }
  Tensor logsumexp(const Dims& dims = {}, bool keepdim = false) const { return xgrad::logsumexp(*this, dims, keepdim); }
  Tensor norm(double p = 2, const Dims& dims = {}, bool keepdim = false) const {
    return xgrad::norm(*this, p, dims, keepdim);
  }
  Tensor var(const Dims& dims = {}, const VarianceOptions& options = {}) const {
    return xgrad::var(*this, dims, options);
  }
  Tensor std(const Dims& dims = {}, const VarianceOptions& options = {}) const {
    return xgrad::std(*this, dims, options);
  }
  Tensor cumsum(std::int64_t dim) const { return xgrad::cumsum(*this, dim); }
  Tensor cumprod(std::int64_t dim) const { return xgrad::cumprod(*this, dim); }
  Tensor diff(const DiffOptions& options = {}) const { return xgrad::diff(*this, options); }
  Tensor softmax(std::int64_t dim) const { return xgrad::softmax(*this, dim); }
  Tensor log_softmax(std::int64_t dim) const { return xgrad::log_softmax(*this, dim); }
  Tensor sum_to_size(const Shape& shape) const { return xgrad::sum_to_size(*this, shape); }

  Tensor argmax(std::optional<std::int64_t> dim = {}, bool keepdim = false) const {
    return xgrad::argmax(*this, dim, keepdim);
  }
  Tensor argmin(std::optional<std::int64_t> dim = {}, bool keepdim = false) const {
    return xgrad::argmin(*this, dim, keepdim);
  }
  Tensor max() const { return xgrad::max(*this); }
  Tensor min() const { return xgrad::min(*this); }
  Tensor max(const Tensor& other) const { return xgrad::max(*this, other); }
  Tensor min(const Tensor& other) const { return xgrad::min(*this, other); }
  ValuesAndIndices max(std::int64_t dim, bool keepdim = false) const;
  ValuesAndIndices min(std::int64_t dim, bool keepdim = false) const;
  ValuesAndIndices median(std::int64_t dim, bool keepdim = false) const;
  ValuesAndIndices sort(const SortOptions& options = {}) const;
  Tensor argsort(const SortOptions& options = {}) const { return xgrad::argsort(*this, options); }
  Tensor median() const { return xgrad::median(*this); }
  Tensor quantile(Operand q, std::optional<std::int64_t> dim = {}, const QuantileOptions& options = {}) const {
    return xgrad::quantile(*this, q, dim, options);
  }
  Tensor quantile(Operand q, const QuantileOptions& options) const { return xgrad::quantile(*this, q, options); }
  template <class T>
  requires std::same_as<T, bool> || std::floating_point<T> Tensor quantile(Operand q, T dim,
                                                                           const QuantileOptions& options = {})
  const = delete;
  ValuesAndIndices topk(std::int64_t k, const TopkOptions& options = {}) const;

  Tensor matmul(const Tensor& other) const { return xgrad::matmul(*this, other); }
  Tensor mm(const Tensor& other) const { return xgrad::mm(*this, other); }
  Tensor bmm(const Tensor& other) const { return xgrad::bmm(*this, other); }
  Tensor mv(const Tensor& other) const { return xgrad::mv(*this, other); }
  Tensor dot(const Tensor& other) const { return xgrad::dot(*this, other); }
  Tensor outer(const Tensor& other) const { return xgrad::outer(*this, other); }
  Tensor trace() const { return xgrad::trace(*this); }

  Tensor view(const Shape& shape) const { return xgrad::view(*this, shape); }
  Tensor reshape(const Shape& shape) const { return xgrad::reshape(*this, shape); }
  Tensor flatten(std::int64_t start_dim = 0, std::int64_t end_dim = -1) const {
    return xgrad::flatten(*this, start_dim, end_dim);
  }
  Tensor unflatten(std::int64_t dim, const Shape& sizes) const { return xgrad::unflatten(*this, dim, sizes); }
  Tensor squeeze(const Dims& dims = {}) const { return xgrad::squeeze(*this, dims); }
  Tensor unsqueeze(std::int64_t dim) const { return xgrad::unsqueeze(*this, dim); }
  Tensor transpose(std::int64_t dim0, std::int64_t dim1) const { return xgrad::transpose(*this, dim0, dim1); }
  Tensor t() const { return xgrad::t(*this); }
  Tensor mT() const { return xgrad::mT(*this); }
  Tensor movedim(const Dims& source, const Dims& destination) const {
    return xgrad::movedim(*this, source, destination);
  }
  Tensor permute(const Dims& dims) const { return xgrad::permute(*this, dims); }
  Tensor expand(const Shape& shape) const { return xgrad::expand(*this, shape); }
  Tensor select(std::int64_t dim, std::int64_t index) const { return xgrad::select(*this, dim, index); }
  Tensor narrow(std::int64_t dim, std::int64_t start, std::int64_t length) const {
    return xgrad::narrow(*this, dim, start, length);
  }
  Tensor unfold(std::int64_t dim, std::int64_t size, std::int64_t step) const {
    return xgrad::unfold(*this, dim, size, step);
  }
  Tensor diagonal(std::int64_t offset = 0, std::int64_t dim1 = 0, std::int64_t dim2 = 1) const {
    return xgrad::diagonal(*this, offset, dim1, dim2);
  }
  std::vector<Tensor> split(std::int64_t size, std::int64_t dim = 0) const { return xgrad::split(*this, size, dim); }
  std::vector<Tensor> split(const std::vector<std::int64_t>& sizes, std::int64_t dim = 0) const {
    return xgrad::split(*this, sizes, dim);
  }
  std::vector<Tensor> split(std::initializer_list<std::int64_t> sizes, std::int64_t dim = 0) const {
    return xgrad::split(*this, sizes, dim);
  }
  std::vector<Tensor> chunk(std::int64_t chunks, std::int64_t dim = 0) const {
    return xgrad::chunk(*this, chunks, dim);
  }
  std::vector<Tensor> unbind(std::int64_t dim = 0) const { return xgrad::unbind(*this, dim); }

  Tensor clone() const { return xgrad::clone(*this); }
  Tensor contiguous() const { return xgrad::contiguous(*this); }
  Tensor to(DType dtype) const { return xgrad::to(*this, dtype); }
  Tensor repeat(const Shape& repeats) const { return xgrad::repeat(*this, repeats); }
  Tensor repeat_interleave(Operand repeats, std::optional<std::int64_t> dim = {}) const {
    return xgrad::repeat_interleave(*this, repeats, dim);
  }
  Tensor flip(const Dims& dims) const { return xgrad::flip(*this, dims); }
  Tensor roll(std::int64_t shift, std::int64_t dim) const { return xgrad::roll(*this, shift, dim); }
  Tensor tril(std::int64_t diagonal = 0) const { return xgrad::tril(*this, diagonal); }
  Tensor triu(std::int64_t diagonal = 0) const { return xgrad::triu(*this, diagonal); }
  Tensor diag(std::int64_t diagonal = 0) const { return xgrad::diag(*this, diagonal); }
  Tensor diag_embed(std::int64_t offset = 0, std::int64_t dim1 = -2, std::int64_t dim2 = -1) const {
    return xgrad::diag_embed(*this, offset, dim1, dim2);
  }

  Tensor index_select(std::int64_t dim, const Tensor& index) const { return xgrad::index_select(*this, dim, index); }
  Tensor index_add(std::int64_t dim, const Tensor& index, const Tensor& source) const {
    return xgrad::index_add(*this, dim, index, source);
  }
  Tensor index_copy(std::int64_t dim, const Tensor& index, const Tensor& source) const {
    return xgrad::index_copy(*this, dim, index, source);
  }
  Tensor gather(std::int64_t dim, const Tensor& index) const { return xgrad::gather(*this, dim, index); }
  Tensor scatter(std::int64_t dim, const Tensor& index, Operand source) const {
    return xgrad::scatter(*this, dim, index, source);
  }
  Tensor scatter_add(std::int64_t dim, const Tensor& index, const Tensor& source) const {
    return xgrad::scatter_add(*this, dim, index, source);
  }
  Tensor scatter_reduce(std::int64_t dim, const Tensor& index, const Tensor& source, std::string_view reduce,
                        const ScatterReduceOptions& options = {}) const {
    return xgrad::scatter_reduce(*this, dim, index, source, reduce, options);
  }
  Tensor masked_select(const Tensor& mask) const { return xgrad::masked_select(*this, mask); }
  Tensor nonzero() const { return xgrad::nonzero(*this); }

 private:
  friend struct detail::Access;

  detail::TensorImpl& impl() const {
    if (!impl_) detail::fail_undefined("Tensor");
    return *impl_;
  }
  bool is_captured() const {
    return impl_ && impl_->array.storage->capture.recordings.load(std::memory_order_relaxed) > 0;
  }
  /// Tells compiled functions that a handle which they may have captured is about to become `next`.
  void note_rebinding(const Tensor& next) const noexcept;
  void read(void* to, DType dtype, bool single) const;
  void* address(DType dtype, bool writable) const;
  void backward_from(const Tensor& gradient, const BackwardOptions& options) const;
  HookHandle add_hook(std::function<Tensor(const Tensor&)> hook) const;

  detail::Ref<detail::TensorImpl> impl_;
};

/// What `max`, `min`, `sort` and `topk` return: `auto [values, indices] = x.max(1);`
struct ValuesAndIndices {
  Tensor values;
  Tensor indices;
};

/// An argument of several tensors: `{a, b}` or a `std::vector<Tensor>`. It refers to them, and is not for keeping.
class TensorList {
 public:
  struct Item {
    Item(const Tensor& from) : tensor(&from) {}
    const Tensor* tensor;
  };

  TensorList() = default;
  TensorList(std::initializer_list<Item> tensors) : items_(std::data(tensors)), size_(tensors.size()) {}
  template <class Allocator>
  TensorList(const std::vector<Tensor, Allocator>& tensors) : values_(tensors.data()), size_(tensors.size()) {}

  std::size_t size() const { return size_; }
  const Tensor& operator[](std::size_t i) const { return items_ != nullptr ? *items_[i].tensor : values_[i]; }

 private:
  const Item* items_ = nullptr;
  const Tensor* values_ = nullptr;
  std::size_t size_ = 0;
};

/// Python's `start:stop:step`. A bound left as `{}` is the end; a negative one counts from the end.
struct Slice {
  Slice() = default;
  Slice(std::optional<std::int64_t> from, std::optional<std::int64_t> to, std::int64_t by = 1)
      : start(from), stop(to), step(by) {}
  std::optional<std::int64_t> start;
  std::optional<std::int64_t> stop;
  std::int64_t step = 1;
};

/// Python's `None` and `...` in an index.
enum class IndexMarker : std::uint8_t { newaxis, ellipsis };
inline constexpr IndexMarker newaxis = IndexMarker::newaxis;
inline constexpr IndexMarker ellipsis = IndexMarker::ellipsis;

/// One entry of `x[{...}]`: an integer, a `Slice`, `newaxis`, `ellipsis`, or an integer or boolean tensor. A slice
/// can also be bare braces: `{}` is `:`, `{1, -1}` is `1:-1`, and `{{}, {}, 2}` is `::2`.
class Index {
 public:
  Index() = default;
  template <std::integral T>
  Index(T position) : position_(static_cast<std::int64_t>(position)) {}
  Index(Slice slice) : slice_(slice) {}
  Index(std::optional<std::int64_t> start, std::optional<std::int64_t> stop, std::int64_t step = 1)
      : slice_(start, stop, step) {}
  Index(IndexMarker marker) : marker_(marker) {}
  Index(const Tensor& tensor);

 private:
  friend class detail::Selection;
  std::optional<std::int64_t> position_;
  std::optional<IndexMarker> marker_;
  Tensor tensor_;
  Slice slice_;
};

namespace detail {

/// The result of indexing. Where tensors took part it is a copy, which remembers its source so that assigning to it
/// as a temporary writes there.
class Selection : public Tensor {
 public:
  Selection(const Tensor& source, std::initializer_list<Index> indices);
  Selection(const Selection&) = default;
  ~Selection() = default;

  Selection& operator=(const Tensor& other) &;
  Selection& operator=(const Selection& other) & { return *this = static_cast<const Tensor&>(other); }  // NOLINT
  void operator=(Operand values) const&&;  // NOLINT(misc-unconventional-assign-operator)
  void operator+=(Operand other) const&& { write_back(add_(other)); }
  void operator-=(Operand other) const&& { write_back(sub_(other)); }
  void operator*=(Operand other) const&& { write_back(mul_(other)); }
  void operator/=(Operand other) const&& { write_back(div_(other)); }
  Tensor operator+=(Operand other) const& { return add_(other); }
  Tensor operator-=(Operand other) const& { return sub_(other); }
  Tensor operator*=(Operand other) const& { return mul_(other); }
  Tensor operator/=(Operand other) const& { return div_(other); }

 private:
  void write_back(const Tensor& values) const;

  Tensor source_;            // with the indexed dimensions side by side; undefined if this is a view
  Tensor rows_;              // positions in those dimensions, flattened
  std::int64_t merged_ = 0;  // how many they are
  std::int64_t place_ = 0;   // the first of them
};

}  // namespace detail

/// `add`, `sub`, `mul`, `div`, `remainder` and `neg`.
inline Tensor operator+(Operand a, Operand b) { return add(a, b); }
inline Tensor operator-(Operand a, Operand b) { return sub(a, b); }
inline Tensor operator*(Operand a, Operand b) { return mul(a, b); }
inline Tensor operator/(Operand a, Operand b) { return div(a, b); }
inline Tensor operator%(Operand a, Operand b) { return remainder(a, b); }
inline Tensor operator-(const Tensor& x) { return neg(x); }
/// Comparisons, which give boolean tensors.
inline Tensor operator==(Operand a, Operand b) { return eq(a, b); }
inline Tensor operator!=(Operand a, Operand b) { return ne(a, b); }
inline Tensor operator<(Operand a, Operand b) { return lt(a, b); }
inline Tensor operator<=(Operand a, Operand b) { return le(a, b); }
inline Tensor operator>(Operand a, Operand b) { return gt(a, b); }
inline Tensor operator>=(Operand a, Operand b) { return ge(a, b); }
/// `&`, `|`, `^` and `~` combine boolean tensors.
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);
Tensor operator~(const Tensor& x);

/// The arguments of `set_printoptions`. Those that are unset stay as they are, but for `sci_mode`.
struct PrintOptions {
  /// The digits after the point, up to 100; at first 4.
  std::optional<int> precision{};
  /// A tensor of more elements than this, at first 1000, shows only `edgeitems`, at first 3, from each end.
  std::optional<std::int64_t> threshold{};
  std::optional<int> edgeitems{};
  /// At first 80 characters.
  std::optional<int> linewidth{};
  /// "default", "short" or "full": values for the four above, where they are unset.
  std::optional<std::string> profile{};
  /// Always or never scientific notation. Unset, the values decide.
  std::optional<bool> sci_mode{};
};
/// Changes how tensors print, for the whole process.
void set_printoptions(const PrintOptions& options);

/// The tensor as PyTorch prints it.
std::string to_string(const Tensor& x);
std::ostream& operator<<(std::ostream& out, const Tensor& x);

}  // namespace xgrad
