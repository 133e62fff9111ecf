#include <algorithm>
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

/// `p` with the 16-bit matrix `b` for its right factor, which is never widened as a whole.
void multiply_narrow(const Product<float>& p, const Array& b) {
  const bool is_thin = p.m <= 8 && p.a.column_step == 1 && b.strides[0] == 1 && p.k % 16 == 0;
  if (!is_thin && multiply_in_bfloat16(p, b)) return;
  // Tiles of `b` that fit the second-level cache, with its contiguous side the longer.
  const Size depth = is_thin ? p.k : std::min<Size>(p.k, b.strides[0] == 1 ? 1024 : 256),
             width = b.strides[0] == 1 ? 64 : 256;
  parallel_for(
      (p.n + width - 1) / width, grain_for_products(std::max<Size>(p.m, 4) * p.k * width), [&](Size begin, Size end) {
        for (Size column = begin * width; column < end * width; column += width) {
          const Array strip = narrowed(b, 1, column, std::min(width, p.n - column));
          Product<float> part{p.m,        strip.shape[1],         p.k, p.a, {nullptr, 1, b.strides[1]}, p.out + column,
                              p.out_step, p.start.from(0, column)};
          if (is_thin) product_loops.of<float>().multiply_narrow(part, strip.as<std::uint16_t>(), b.dtype);
          for (Size k = 0; k < p.k && !is_thin; k += depth) {
            const Array narrow = narrowed(strip, 0, k, part.k = std::min(depth, p.k - k));
            const Array tile = b.strides[0] == 1 ? permuted(copy_of(permuted(narrow, {1, 0}), float32), {1, 0})
                                                 : copy_of(narrow, float32);
            part.a = p.a.from(0, k);
            part.b = last_matrix<float>(tile);
            multiply(part.adding(k > 0));
          }
        }
      });
}

void run_product(Output out, const Array& a, const Array& b, const Array& bias, ProductOptions options) {
  if (b.dtype != out->dtype) {
    if (b.dim() != 2 || b.numel == 0 || out->numel == 0)
      return run_product(out, a, copy_of(b, out->dtype), bias, options);
    const Rows<float> left(a, options.transpose_a);
    const Size n = b.shape[options.transpose_b ? 0 : 1];
    const Product<float> p{left.rows, n, left.columns, left.matrix, {}, out->as<float>(), n, {bias.as<float>(), 0, 1}};
    return multiply_narrow(p.adding(options.accumulate), options.transpose_b ? permuted(b, {1, 0}) : b);
  }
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
    Size column = 0;
    // Four sums at a time share each element of `a`, and a cache line of `b`.
    for (; column + 4 <= p.n; column += 4) {
      std::array<T, 4> sums{};
      for (Size i = 0; i < p.k; ++i) {
        const T left = p.a.data[row * p.a.row_step + i * p.a.column_step];
        const T* right = p.b.data + i * p.b.row_step + column * p.b.column_step;
#pragma GCC unroll 4
        for (Size j = 0; j < 4; ++j) sums[j] += left * right[j * p.b.column_step];
      }
      std::ranges::copy(sums, p.out + row * p.out_step + column);
    }
    for (; column < p.n; ++column) {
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
  // An outer product has no sums.
  if (a.shape[-1] == 1) return kernels::apply(Op::mul, out->dtype, out, {a, b});
  if (out->dtype == int64) return batched_product_as<std::uint64_t>(out, a, b);
  visit_real(out->dtype, [&]<class T>() { batched_product_as<T>(out, a, b); });
}

}  // namespace

constinit decltype(kernels::product) kernels::product{"product", run_product};
constinit decltype(kernels::batched_product) kernels::batched_product{"batched_product", run_batched_product};

}  // namespace xgrad::detail
