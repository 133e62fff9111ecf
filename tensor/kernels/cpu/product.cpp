#include <optional>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/cpu/loop.hpp>
#include <xgrad/tensor/kernels/cpu/multiply.hpp>
#include <xgrad/tensor/kernels/product.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {
namespace {

using Size = std::int64_t;

/// An array of [..., size] as a matrix of rows, which is a copy only if strides cannot show it.
template <class T>
class Rows {
 public:
  Rows(const Array& x, bool transposed) : rows(size_between(x.shape, 0, x.dim() - 1)), columns(x.shape[-1]) {
    matrix = x.dim() == 2
                 ? last_matrix<T>(x)
                 : Matrix<T>{(x.contiguous ? x : copy_.emplace(copy_of(x, x.dtype))).template as<T>(), columns, 1};
    if (!transposed) return;
    matrix = matrix.t();
    std::swap(rows, columns);
  }

  Size rows, columns;
  Matrix<T> matrix;

 private:
  std::optional<Array> copy_;
};

void run_product(Output out, const Array& a, const Array& b, const Array& bias, ProductOptions options) {
  visit_real(out->dtype, [&]<class T>() {
    const Rows<T> left(a, options.transpose_a);
    const Rows<T> right(b, options.transpose_b);
    multiply(Product<T>{
        left.rows,
        right.columns,
        left.columns,
        left.matrix,
        right.matrix,
        out->as<T>(),
        right.columns,
        {bias.as<T>(), 0,
         1}}.adding(options.accumulate));
  });
}

/// Integers are unsigned here, so that an overflow wraps.
template <class T>
void multiply_plainly(const Product<T>& p) {
  for (Size row = 0; row < p.m; ++row) {
    for (Size column = 0; column < p.n; ++column) {
      T sum = 0;
      for (Size i = 0; i < p.k; ++i)
        sum +=
            p.a.data[row * p.a.row_step + i * p.a.column_step] * p.b.data[i * p.b.row_step + column * p.b.column_step];
      p.out[row * p.out_step + column] = sum;
    }
  }
}

template <class T>
void batched_product_as(const Array& out, const Array& a, const Array& b) {
  const Size m = a.shape[-2], k = a.shape[-1], n = b.shape[-1];
  Shape batch = out.shape;
  batch[-1] = batch[-2] = 1;
  const Loop matrices(batch, {&out, &a, &b});
  parallel_for(matrices.count(), grain_for_products(m * n * k + 512), [&](Size begin, Size end) {
    Product<T> p{m, n, k, last_matrix<T>(a), last_matrix<T>(b), nullptr, n};
    matrices.for_each(begin, end, [&](const Loop::Addresses& at, const Loop::Sizes& /*index*/) {
      p.out = reinterpret_cast<T*>(at[0]);
      p.a.data = reinterpret_cast<T*>(at[1]);
      p.b.data = reinterpret_cast<T*>(at[2]);
      // A tiny product is done before the fast code would have chosen its tiles.
      if constexpr (std::is_floating_point_v<T>) {
        if (m * n * k > 64) return multiply(p);
      }
      multiply_plainly(p);
    });
  });
}

void run_batched_product(Output out, const Array& a, const Array& b) {
  if (out->numel == 0) return;
  if (out->dtype == int64) return batched_product_as<std::uint64_t>(out, a, b);
  visit_real(out->dtype, [&]<class T>() { batched_product_as<T>(out, a, b); });
}

}  // namespace

constinit decltype(kernels::product) kernels::product{"product", run_product};
constinit decltype(kernels::batched_product) kernels::batched_product{"batched_product", run_batched_product};

}  // namespace xgrad::detail
