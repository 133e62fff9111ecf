// Attention, a block of queries at a time. The backward pass computes the weights again, so that nothing of the size
// length by length is ever held.

#include <algorithm>
#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/nn/functional/attention.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/multiply.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

using Size = std::int64_t;

/// The inputs, with one batch shape. The mask is additive, or undefined.
struct Attention {
  Tensor query, key, value, mask;
  double scale;
  bool is_causal;
  DropoutMask dropout;

  Size heads() const { return Around(query.shape(), query.dim() - 2).outer; }
  Size queries() const { return query.shape()[-2]; }
  Size keys() const { return key.shape()[-2]; }

  Tensor composite() const {
    Tensor scores = matmul(query, key.transpose(-1, -2)) * scale;
    if (mask.defined()) scores = scores + mask;
    if (is_causal) scores = scores.masked_fill(ones({queries(), keys()}, {.dtype = boolean}).triu(1), -INFINITY);
    const Tensor blind = (scores == -INFINITY).all(-1, true);
    return matmul(apply_dropout(softmax(scores.masked_fill(blind, 0), -1).masked_fill(blind, 0), dropout), value);
  }
};

/// One thread's work on one head after another.
template <class T>
class Head {
 public:
  explicit Head(const Attention& attention)
      : in_(attention),
        width_(in_.query.shape()[-1]),
        value_width_(in_.value.shape()[-1]),
        block_(in_.keys() <= 256 ? 32 : 96),
        // An odd number of cache lines, so that the rows spread over all of the cache's sets.
        step_(((in_.keys() + 15) / 16 | 1) * 16),
        memory_({width_ + value_width_ + 2 * block_, step_}, dtype_of<T>) {}

  void forward(Size index, const Tensor& output) {
    for_blocks(index, [&](Size first, Size rows, Size seen) {
      drop(weights(), first, rows, seen);
      multiply<T>(
          {rows, value_width_, seen, {weights(), step_, 1}, matrix(in_.value), at(output, first), step(output)});
    });
  }

  void backward(Size index, const Tensor& g, const Tensor& d_query, const Tensor& d_key, const Tensor& d_value) {
    index_ = index;
    T* values_across = keys_across() + width_ * step_;
    T* d_scores = weights() + block_ * step_;
    product_kernels.of<T>().copy(values_across, step_, matrix(in_.value).t(), value_width_, in_.keys());
    // Later blocks may see more keys than the first one writes.
    for (Size key = visible(std::min(block_, in_.queries())); key < in_.keys(); ++key) {
      std::fill_n(at(d_key, key), width_, T{0});
      std::fill_n(at(d_value, key), value_width_, T{0});
    }
    for_blocks(index, [&](Size first, Size rows, Size seen) {
      const Matrix<T> incoming = matrix(g).from(first, 0);
      multiply<T>({rows, seen, value_width_, incoming, {values_across, step_, 1}, d_scores, step_});
      drop(d_scores, first, rows, seen);
      for (Size row = 0; row < rows; ++row) {
        T* d = d_scores + row * step_;
        reduce_kernels.of<T>().softmax_backward(d, d, weights() + row * step_, seen, static_cast<T>(in_.scale));
      }
      drop(weights(), first, rows, seen);
      multiply<T>({rows, width_, seen, {d_scores, step_, 1}, matrix(in_.key), at(d_query, first), step(d_query)});
      multiply(Product<T>{
          seen, width_, rows, {d_scores, 1, step_}, matrix(in_.query).from(first, 0), at(d_key, 0), step(d_key)}
                   .adding(first > 0));
      multiply(
          Product<T>{seen, value_width_, rows, {weights(), 1, step_}, incoming, at(d_value, 0), step(d_value)}.adding(
              first > 0));
    });
  }

 private:
  Matrix<T> matrix(const Tensor& x) const { return batch_matrix<T>(array(x), x.shape(), index_); }
  T* at(const Tensor& x, Size row) const { return const_cast<T*>(matrix(x).from(row, 0).data); }
  static Size step(const Tensor& x) { return x.strides()[-2]; }
  T* keys_across() const { return memory_.as<T>(); }
  T* weights() const { return keys_across() + (width_ + value_width_) * step_; }
  /// How many keys the first `queries` can see.
  Size visible(Size queries) const { return in_.is_causal ? std::min(queries, in_.keys()) : in_.keys(); }

  /// Calls `body(first query, queries, keys seen)` for each block, with `weights()` filled in.
  template <class Body>
  void for_blocks(Size index, const Body& body) {
    index_ = index;
    product_kernels.of<T>().copy(keys_across(), step_, matrix(in_.key).t(), width_, in_.keys());
    const auto scale = static_cast<T>(in_.scale);
    for (Size row = 0; row < width_; ++row) {
      const std::array<const T*, 2> factors{keys_across() + row * step_, &scale};
      elementwise_kernels.of<T>().find(Op::mul)(keys_across() + row * step_, factors.data(), 2, in_.keys());
    }
    for (Size first = 0; first < in_.queries(); first += block_) {
      const Size rows = std::min(block_, in_.queries() - first);
      const Size seen = visible(first + rows);
      multiply<T>({rows,
                   seen,
                   width_,
                   matrix(in_.query).from(first, 0),
                   {keys_across(), step_, 1},
                   weights(),
                   step_,
                   in_.mask.defined() ? matrix(in_.mask).from(first, 0) : Matrix<T>{}});
      for (Size row = 0; row < rows; ++row) {
        T* scores = weights() + row * step_;
        std::fill(scores + visible(first + row + 1), scores + seen, -INFINITY);
      }
      for (Size row = 0; row < rows; ++row) {
        T* scores = weights() + row * step_;
        if (!reduce_kernels.of<T>().softmax(scores, scores, seen)) std::fill_n(scores, seen, T{0});
      }
      body(first, rows, seen);
    }
  }

  void drop(T* block, Size first, Size rows, Size seen) const {
    for (Size row = 0; in_.dropout.probability > 0 && row < rows; ++row) {
      const Size position = (index_ * in_.queries() + first + row) * in_.keys();
      elementwise_kernels.of<T>().dropout(block + row * step_, block + row * step_, seen, in_.dropout, position);
    }
  }

  const Attention& in_;
  Size width_, value_width_, block_, step_;
  Size index_ = 0;
  Array memory_;
};

template <class Body>
void for_heads(const Attention& in, const Body& body) {
  visit_real(in.query.dtype(), [&]<class T>() {
    parallel_for(in.heads(), grain_for_products(in.queries() * in.keys() * 4 * in.query.size(-1)),
                 [&](Size begin, Size end) {
                   Head<T> head(in);
                   for (Size index = begin; index < end; ++index) body(head, index);
                 });
  });
}

/// A tensor like `x` with rows of `width`. If the heads of `x` lie side by side in its rows, so do these, and joining
/// them again needs no copy.
Tensor laid_out_like(const Tensor& x, Size width) {
  Shape shape = x.shape();
  shape[-1] = width;
  if (x.dim() < 3 || x.strides()[-3] == 0 || x.strides()[-3] >= x.strides()[-2]) return make_tensor(shape, x.dtype());
  std::swap(shape[-2], shape[-3]);
  return make_tensor(shape, x.dtype()).transpose(-2, -3).detach();
}

Tensor fused_attention(const Attention& in) {
  Tensor y = laid_out_like(in.query, in.value.size(-1));
  for_heads(in, [&](auto& head, Size index) { head.forward(index, y); });
  record("attention", y, {in.query, in.key, in.value}, {in.query, in.key, in.value, in.mask},
         [scale = in.scale, is_causal = in.is_causal, dropout = in.dropout](Backward& pass) {
           const Attention kept{pass.saved(0), pass.saved(1), pass.saved(2), pass.saved(3), scale, is_causal, dropout};
           if (is_grad_enabled()) {
             return backward_through(pass, 3, [&](const auto& x) {
               return Attention{x[0], x[1], x[2], kept.mask, scale, is_causal, dropout}.composite();
             });
           }
           std::array gradients{kept.query, kept.key, kept.value};
           for (Tensor& gradient : gradients) gradient = laid_out_like(gradient, gradient.size(-1));
           for_heads(kept, [&](auto& head, Size index) {
             head.backward(index, pass.grad(), gradients[0], gradients[1], gradients[2]);
           });
           for (std::size_t i = 0; i < gradients.size(); ++i) pass.give(i, std::move(gradients[i]));
         });
  return y;
}

constexpr const char* attention_op = "scaled_dot_product_attention";

/// `shape` with other last two sizes.
Shape with_matrix(Shape shape, Size rows, Size columns) {
  shape[-2] = rows;
  shape[-1] = columns;
  return shape;
}

Tensor additive_mask(const Tensor& mask, const Shape& scores, DType dtype) {
  if (!mask.defined()) return mask;
  if (mask.dtype() != boolean && !mask.is_floating_point()) {
    fail("{}: the mask is {}, not bool or floating-point", attention_op, mask.dtype());
  }
  if (!broadcasts_to(mask.shape(), scores)) {
    fail("{}: the mask {} does not broadcast to the scores' shape {}", attention_op, mask.shape(), scores);
  }
  return (mask.dtype() == boolean ? where(mask, 0, as_tensor(-INFINITY, dtype)) : mask.to(dtype))
      .contiguous()
      .expand(scores);
}

/// The keys or the values with one head for each of the query's.
Tensor share_heads(const Tensor& query, const Tensor& x) {
  if (query.dim() < 3 || x.dim() < 3 || x.size(-3) == 0 || query.size(-3) % x.size(-3) != 0) {
    fail("{}: with enable_gqa, the heads of {} must divide those of the query {}", attention_op, x.shape(),
         query.shape());
  }
  Shape shared = x.shape();
  shared.insert(x.dim() - 2, query.size(-3) / x.size(-3));
  return x.unsqueeze(-3).expand(shared).flatten(-4, -3);
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const OpScope scope("attention");
  const DType dtype = common_floating_dtype(attention_op, query, {key, value});
  if (query.dim() < 2 || array(attention_op, key).dim() < 2 || array(attention_op, value).dim() < 2 ||
      query.size(-1) != key.size(-1) || key.size(-2) != value.size(-2)) {
    fail("{}: query {}, key {} and value {} are not [..., L, E], [..., S, E] and [..., S, V]", attention_op,
         query.shape(), key.shape(), value.shape());
  }
  const std::array inputs{query, options.enable_gqa ? share_heads(query, key) : key,
                          options.enable_gqa ? share_heads(query, value) : value};
  Shape batch;
  for (const Tensor& x : inputs) batch = broadcast_shapes(attention_op, batch, with_matrix(x.shape(), 1, 1));
  const auto prepared = [&](const Tensor& x) {
    const Shape shape = with_matrix(batch, x.size(-2), x.size(-1));
    const Tensor wide = x.to(compute_type(dtype));
    return shape == x.shape() ? wide : wide.expand(shape);
  };
  const Attention attention{
      prepared(inputs[0]),
      prepared(inputs[1]),
      prepared(inputs[2]),
      additive_mask(options.attn_mask, with_matrix(batch, query.size(-2), key.size(-2)), compute_type(dtype)),
      options.scale.value_or(1 / std::sqrt(std::max<double>(static_cast<double>(query.size(-1)), 1))),
      options.is_causal,
      draw_dropout_mask(attention_op, options.dropout_p)};
  const bool is_empty = attention.query.numel() == 0 || attention.value.numel() == 0;
  return (is_empty || is_tracked(attention.mask) ? attention.composite() : fused_attention(attention)).to(dtype);
}

}  // namespace xgrad::nn
