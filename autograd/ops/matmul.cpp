#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/tensor/kernels/product.hpp>

namespace xgrad {

using namespace detail;

namespace {

Shape leading(const Shape& shape, std::int64_t dropped) {
  Shape result;
  for (std::int64_t dim = 0; dim < shape.size() - dropped; ++dim) result.push_back(shape[dim]);
  return result;
}

/// `a b`, laid out by columns if asked, so that the gradient of a transposed weight needs no copy.
Tensor product_like(const Tensor& a, const Tensor& b, bool by_columns) {
  return by_columns ? matmul(b.transpose(-1, -2), a.transpose(-1, -2)).transpose(-1, -2) : matmul(a, b);
}

Tensor add_scaled(const char* op, const Tensor& x, const Tensor& product, const AddmmOptions& options) {
  if (array(op, x).dtype != product.dtype())
    fail("{}: the input is {}, but the product is {}", op, x.dtype(), product.dtype());
  const Tensor addend = x.expand(product.shape());
  const auto scaled = [](const Tensor& term, Scalar factor) { return factor.real() == 1 ? term : term * factor; };
  // Through `where`, the input still gets a gradient of zeros.
  return scaled(product, options.alpha) +
         (options.beta.real() == 0 ? where(tensor(false), x, 0) : scaled(addend, options.beta));
}

bool is_by_columns(const Tensor& x) { return x.strides()[-2] == 1 && x.strides()[-1] > 1; }

/// Of tensors with two dimensions or more.
struct Matmul {
  static constexpr bool takes_strides = true;
  bool a_by_columns, b_by_columns;

  static FusedResult forward(TensorList in) {
    const Tensor &a = in[0], &b = in[1];
    Shape shape = broadcast_shapes("matmul", leading(a.shape(), 2), leading(b.shape(), 2));
    shape.push_back(a.shape()[-2]);
    shape.push_back(b.shape()[-1]);
    Tensor y = make_tensor(shape, a.dtype());
    kernels::batched_product(array(y), array(a), array(b));
    return {std::move(y), {is_tracked(b) ? a : no_tensor, is_tracked(a) ? b : no_tensor}};
  }

  void backward(Backward& pass) const {
    if (pass.needs(0)) pass.give(0, product_like(pass.grad(), pass.saved(1).transpose(-1, -2), a_by_columns));
    if (pass.needs(1)) pass.give(1, product_like(pass.saved(0).transpose(-1, -2), pass.grad(), b_by_columns));
  }
};

/// The inputs are the tensor, the weight and the bias.
struct Affine {
  static constexpr bool takes_strides = true;
  static constexpr unsigned reads_narrow = 1;

  static FusedResult forward(TensorList in) {
    const Tensor &x = in[0], &weight = in[1], &bias = in[2];
    Shape shape = x.shape();
    shape[-1] = weight.shape()[0];
    Tensor y = make_tensor(shape, x.dtype());
    kernels::product(array(y), array(x), array(weight), array_or_none(bias), {.transpose_b = true});
    return {std::move(y), {is_tracked(weight) ? x : no_tensor, is_tracked(x) ? weight : no_tensor}};
  }

  static void backward(Backward& pass) {
    if (pass.grad().dim() != 2) make_gradient_contiguous(pass);
    if (pass.needs(1)) give_product(pass, 1, pass.grad(), pass.saved(0), /*transpose_a=*/true);
    pass.give(2, pass.grad());
    // Last, so that the next op finds this gradient in the cache.
    if (pass.needs(0)) give_product(pass, 0, pass.grad(), pass.saved(1), /*transpose_a=*/false);
  }
};

void check_ranks(const char* op, const Tensor& a, std::int64_t a_rank, const Tensor& b, std::int64_t b_rank) {
  if (array(op, a).dim() != a_rank || array(op, b).dim() != b_rank) {
    fail("{}: expected {} and {} dimensions, but the shapes are {} and {}", op, a_rank, b_rank, a.shape(),
         array(op, b).shape);
  }
}

}  // namespace

void detail::give_product(Backward& pass, std::size_t input, const Tensor& a, const Tensor& b, bool transpose_a) {
  if (is_grad_enabled()) {
    const auto rows = [](const Tensor& x) {
      return x.reshape({size_between(x.shape(), 0, x.dim() - 1), x.shape()[-1]});
    };
    return pass.give(input, transpose_a ? matmul(rows(a).t(), rows(b)) : matmul(a, b.to(a.dtype())));
  }
  const auto [buffer, fresh] = gradient_target(pass, input);
  kernels::product(array(buffer), array(a), array(b), no_array, {.transpose_a = transpose_a, .accumulate = !fresh});
}

Tensor detail::affine(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  return fused(op, Affine(), {x, weight, bias});
}

Tensor matmul(const Tensor& a, const Tensor& b) {
  const OpScope scope("matmul");
  const Shape& left = array("matmul", a).shape;
  const Shape& right = array("matmul", b).shape;
  const DType dtype = a.dtype();
  if (left.empty() || right.empty()) fail("matmul: cannot multiply {} by {}: a scalar has no inner size", left, right);
  if (const std::int64_t inner = right[right.size() > 1 ? -2 : 0]; left[-1] != inner) {
    fail("matmul: cannot multiply {} by {}: inner sizes {} and {} differ", left, right, left[-1], inner);
  }
  if (dtype != b.dtype() || dtype == boolean) fail("matmul: cannot multiply {} by {}", dtype, b.dtype());

  // That op reads its matrix in 16 bits.
  if (element_size(dtype) == 2 && left.size() == 2 && right.size() == 1) return affine("matmul", b, a, {});
  if (right.size() == 1) return matmul(a, b.unsqueeze(1)).squeeze(-1);
  if (left.size() == 1) return matmul(a.unsqueeze(0), b).squeeze(-2);
  if (dtype < int64) return matmul(a.to(int64), b.to(int64)).to(dtype);
  if (element_size(dtype) == 2 && right.size() == 2) return affine("matmul", a, b.t(), {});
  // One tall product is faster than a batch of them, and sums the gradient of `b` on the way.
  if (right.size() == 2 && left.size() > 2) return matmul(a.flatten(0, -2), b).unflatten(0, leading(left, 1));
  return fused("matmul", Matmul{is_by_columns(a), is_by_columns(b)}, {a, b});
}

Tensor mm(const Tensor& a, const Tensor& b) {
  check_ranks("mm", a, 2, b, 2);
  return matmul(a, b);
}

Tensor bmm(const Tensor& a, const Tensor& b) {
  check_ranks("bmm", a, 3, b, 3);
  if (a.size(0) != b.size(0)) fail("bmm: the batches of {} and {} differ in size", a.shape(), b.shape());
  return matmul(a, b);
}

Tensor addmm(const Tensor& x, const Tensor& a, const Tensor& b, const AddmmOptions& options) {
  return add_scaled("addmm", x, mm(a, b), options);
}

Tensor baddbmm(const Tensor& x, const Tensor& a, const Tensor& b, const AddmmOptions& options) {
  return add_scaled("baddbmm", x, bmm(a, b), options);
}

Tensor mv(const Tensor& a, const Tensor& b) {
  check_ranks("mv", a, 2, b, 1);
  return matmul(a, b);
}

Tensor dot(const Tensor& a, const Tensor& b) {
  check_ranks("dot", a, 1, b, 1);
  return matmul(a, b);
}

Tensor outer(const Tensor& a, const Tensor& b) {
  check_ranks("outer", a, 1, b, 1);
  return a.unsqueeze(1) * b;
}

}  // namespace xgrad
