#include <xgrad/nn/functional/linear.hpp>
#include <xgrad/nn/internal/fusion.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/multiply.hpp>

namespace xgrad::nn {

using namespace detail;

namespace {

/// A tensor of [..., size] as a matrix of rows, which is a copy only if strides cannot show it.
template <class T>
class Rows {
 public:
  explicit Rows(const Array& x) {
    if (x.dim() == 2) {
      matrix = last_matrix<T>(x);
    } else {
      matrix = {(x.contiguous ? x : copy_.emplace(dense(x, x.dtype))).template as<T>(), x.shape[-1], 1};
    }
  }

  Matrix<T> matrix;

 private:
  std::optional<Array> copy_;
};

std::int64_t count_rows(const Shape& shape) { return Around(shape, shape.size() - 1).outer; }

template <class T>
void fused_linear_backward(Backward& pass) {
  const Shape& shape = pass.grad().shape();
  const std::int64_t rows = count_rows(shape);
  const std::int64_t outputs = shape[-1];
  const Rows<T> g(array(pass.grad()));
  if (pass.needs(1)) {
    const Tensor x = pass.saved(0);
    const std::int64_t inputs = x.shape()[-1];
    const auto [buffer, fresh] = gradient_target(pass, 1);
    multiply(
        Product<T>{outputs, inputs, rows, g.matrix.t(), Rows<T>(array(x)).matrix, array(buffer).as<T>(), inputs}.adding(
            !fresh));
  }
  if (pass.needs(2)) pass.give(2, pass.grad());
  // Last, so that the next op finds this gradient in the cache.
  if (pass.needs(0)) {
    const Tensor weight = pass.saved(1);
    const std::int64_t inputs = weight.shape()[1];
    const auto [buffer, fresh] = gradient_target(pass, 0);
    multiply(Product<T>{rows, inputs, outputs, g.matrix, last_matrix<T>(array(weight)), array(buffer).as<T>(), inputs}
                 .adding(!fresh));
  }
}

void linear_backward(Backward& pass) {
  const Tensor& g = pass.grad();
  if (!is_grad_enabled()) return visit_real(g.dtype(), [&]<class T>() { fused_linear_backward<T>(pass); });
  const auto as_rows = [](const Tensor& x) { return x.reshape({count_rows(x.shape()), x.shape()[-1]}); };
  if (pass.needs(0)) pass.give(0, matmul(g, pass.saved(1)));
  if (pass.needs(1)) pass.give(1, matmul(as_rows(g).t(), as_rows(pass.saved(0))));
  pass.give(2, g);
}

}  // namespace

Tensor linear(const Tensor& x, const Tensor& weight, const Tensor& bias) {
  const OpScope scope("linear");
  const DType dtype = common_floating_dtype("linear", x, {weight, bias});
  const Array& w = array("linear", weight);
  Shape shape = x.shape();
  if (w.dim() != 2) fail("linear: the weight has shape {}, not 2 dimensions", w.shape);
  if (shape.empty() || shape[-1] != w.shape[1]) {
    fail("linear: the input has shape {}, but the weight {} takes {} features", shape, w.shape, w.shape[1]);
  }
  if (bias.defined() && (bias.dim() != 1 || bias.numel() != w.shape[0])) {
    fail("linear: the bias has shape {}, but the weight {} gives {} features", bias.shape(), w.shape, w.shape[0]);
  }
  if (!has_kernels(dtype)) return linear(x.to(float32), weight.to(float32), converted(bias, float32)).to(dtype);
  if (bias.defined() && !bias.is_contiguous()) return linear(x, weight, bias.contiguous());

  shape[-1] = w.shape[0];
  Tensor y = make_tensor(shape, dtype);
  visit_real(dtype, [&]<class T>() {
    multiply<T>({count_rows(shape),
                 w.shape[0],
                 w.shape[1],
                 Rows<T>(array(x)).matrix,
                 last_matrix<T>(w).t(),
                 array(y).as<T>(),
                 w.shape[0],
                 {bias.defined() ? array(bias).as<T>() : nullptr, 0, 1}});
  });
  record("linear", y, {x, weight, bias}, {is_tracked(weight) ? x : no_tensor, is_tracked(x) ? weight : no_tensor},
         [](Backward& pass) { linear_backward(pass); });
  return y;
}

}  // namespace xgrad::nn
