// Attention, a block of queries at a time. The backward pass computes the weights again, so that nothing of the size
// length by length is ever held.

#include <algorithm>
#include <cmath>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/layers.hpp>
#include <xgrad/tensor/kernels/simd/elementwise.hpp>
#include <xgrad/tensor/kernels/simd/softmax.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

struct Attention : AttentionParameters {
  const Array &query, &key, &value, &mask, &dropout_key;

  Size heads() const { return size_between(query.shape, 0, query.dim() - 2); }
  Size queries() const { return query.shape[-2]; }
  Size keys() const { return key.shape[-2]; }
};

/// One thread's work on one head after another.
template <class T>
class Head {
 public:
  explicit Head(const Attention& attention)
      : in_(attention),
        width_(in_.query.shape[-1]),
        value_width_(in_.value.shape[-1]),
        block_(in_.keys() <= 256 ? 32 : 96),
        // An odd number of cache lines, so that the rows spread over all of the cache's sets.
        step_(((in_.keys() + 15) / 16 | 1) * 16),
        memory_({width_ + value_width_ + 2 * block_, step_}, dtype_of<T>) {}

  void forward(Size index, const Array& output) {
    for_blocks(index, [&](Size first, Size rows, Size seen) {
      drop(weights(), first, rows, seen);
      multiply<T>(
          {rows, value_width_, seen, {weights(), step_, 1}, matrix(in_.value), at(output, first), step(output)});
    });
  }

  void backward(Size index, const Array& g, const Array& d_query, const Array& d_key, const Array& d_value) {
    index_ = index;
    T* values_across = keys_across() + width_ * step_;
    T* d_scores = weights() + block_ * step_;
    product_loops.of<T>().copy(values_across, step_, matrix(in_.value).t(), value_width_, in_.keys());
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
        softmax_loops.of<T>().softmax_backward(d, d, weights() + row * step_, seen, static_cast<T>(in_.scale));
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
  Matrix<T> matrix(const Array& x) const { return batch_matrix<T>(x, x.shape, index_); }
  T* at(const Array& x, Size row) const { return const_cast<T*>(matrix(x).from(row, 0).data); }
  static Size step(const Array& x) { return x.strides[-2]; }
  T* keys_across() const { return memory_.as<T>(); }
  T* weights() const { return keys_across() + (width_ + value_width_) * step_; }
  /// How many keys the first `queries` can see.
  Size visible(Size queries) const { return in_.is_causal ? std::min(queries, in_.keys()) : in_.keys(); }

  /// Calls `body(first query, queries, keys seen)` for each block, with `weights()` filled in.
  template <class Body>
  void for_blocks(Size index, const Body& body) {
    index_ = index;
    product_loops.of<T>().copy(keys_across(), step_, matrix(in_.key).t(), width_, in_.keys());
    const auto scale = static_cast<T>(in_.scale);
    for (Size row = 0; row < width_; ++row) {
      const std::array<const T*, 2> factors{keys_across() + row * step_, &scale};
      elementwise_loops.of<T>()[Op::mul](keys_across() + row * step_, factors.data(), 2, in_.keys());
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
                   in_.mask.storage ? matrix(in_.mask).from(first, 0) : Matrix<T>{}});
      for (Size row = 0; row < rows; ++row) {
        T* scores = weights() + row * step_;
        std::fill(scores + visible(first + row + 1), scores + seen, -INFINITY);
      }
      for (Size row = 0; row < rows; ++row) {
        T* scores = weights() + row * step_;
        if (!softmax_loops.of<T>().softmax(scores, scores, seen)) std::fill_n(scores, seen, T{0});
      }
      body(first, rows, seen);
    }
  }

  void drop(T* block, Size first, Size rows, Size seen) const {
    for (Size row = 0; in_.dropout_p > 0 && row < rows; ++row) {
      const Size position = (index_ * in_.queries() + first + row) * in_.keys();
      softmax_loops.of<T>().dropout(block + row * step_, block + row * step_, seen,
                                    *in_.dropout_key.as<std::uint64_t>(), in_.dropout_p, position);
    }
  }

  const Attention& in_;
  Size width_, value_width_, block_, step_;
  Size index_ = 0;
  Array memory_;
};

template <class Body>
void for_heads(const Attention& in, const Body& body) {
  visit_real(in.query.dtype, [&]<class T>() {
    parallel_for(in.heads(), grain_for_products(in.queries() * in.keys() * 4 * in.query.shape[-1]),
                 [&](Size begin, Size end) {
                   Head<T> head(in);
                   for (Size index = begin; index < end; ++index) body(head, index);
                 });
  });
}

void run_attention(Output y, const Array& query, const Array& key, const Array& value, const Array& mask,
                   const Array& dropout_key, AttentionParameters parameters) {
  for_heads({parameters, query, key, value, mask, dropout_key},
            [&](auto& head, Size index) { head.forward(index, y); });
}

void run_attention_backward(Output d_query, Output d_key, Output d_value, const Array& g, const Array& query,
                            const Array& key, const Array& value, const Array& mask, const Array& dropout_key,
                            AttentionParameters parameters) {
  for_heads({parameters, query, key, value, mask, dropout_key},
            [&](auto& head, Size index) { head.backward(index, g, d_query, d_key, d_value); });
}

}  // namespace

constinit decltype(kernels::attention) kernels::attention{"attention", run_attention};
constinit decltype(kernels::attention_backward) kernels::attention_backward{"attention_backward",
                                                                            run_attention_backward};

}  // namespace xgrad::detail
