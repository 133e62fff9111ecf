#include <numeric>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/internal/resample.hpp>
#include <xgrad/tensor/kernels/layers.hpp>

namespace xgrad::detail {
namespace {

/// `kernels::blend` as an op. Its transpose is itself, with `from` and `to` swapped.
Tensor blend(const Tensor& x, std::int64_t dim, std::int64_t count, const Tensor& from, const Tensor& to,
             const Tensor& weights) {
  const OpScope scope("resample");
  Shape shape = x.shape();
  shape[dim] = count;
  Tensor y = make_tensor(shape, x.dtype());
  kernels::blend(array(y), dense(array(x), x.dtype()), dim, array(from), array(to), array(weights));
  record("resample", y, {x, weights}, {is_tracked(weights) ? x : no_tensor, weights}, [=](Backward& pass) {
    const Tensor& g = pass.grad();
    if (pass.needs(0)) pass.give(0, blend(g, dim, input_shape(pass, 0)[dim], to, from, pass.saved(1)));
    if (!pass.needs(1)) return;
    const Tensor rows = pass.saved(0);
    if (is_grad_enabled()) return pass.give(1, (rows.index_select(0, from) * g.index_select(0, to)).sum(1));
    Tensor products = make_tensor(from.shape(), g.dtype());
    kernels::row_products(array(products), dense(array(rows), g.dtype()), dense(array(g), g.dtype()), array(from),
                          array(to));
    pass.give(1, std::move(products));
  });
  return y;
}

}  // namespace

Tensor resample(const Tensor& x, std::int64_t dim, const Taps& taps) {
  const std::int64_t count = taps.positions.size(1);
  const Tensor to = arange(count).expand_as(taps.positions).contiguous().flatten();
  return blend(x, wrap_dim("resample", dim, x.dim()), count, taps.positions.contiguous().flatten(), to,
               taps.weights.contiguous().flatten());
}

Taps adaptive_windows(std::int64_t size, std::int64_t count, DType dtype) {
  const Tensor edges = arange(count + 1) * size;
  const Tensor starts = edges.narrow(0, 0, count).floor_divide(count);
  const Tensor ends = (edges.narrow(0, 1, count) + (count - 1)).floor_divide(count);
  const std::int64_t longest = (size + 2 * count - std::gcd(size, count) - 1) / count;
  const Tensor positions = starts + arange(longest).unsqueeze(1);
  return {minimum(positions, ends - 1), (positions < ends).to(dtype) / (ends - starts)};
}

}  // namespace xgrad::detail
