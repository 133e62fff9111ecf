#include <cmath>
#include <xgrad/autograd/autograd.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/kernels/reduce.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad {

using namespace detail;

namespace {

using Int = std::int64_t;

bool has(unsigned mask, Int dim) { return ((mask >> dim) & 1U) != 0; }

/// `shape` with size 1 in the dimensions of `mask`.
Shape kept_shape(Shape shape, unsigned mask) {
  for (Int dim = 0; dim < shape.size(); ++dim) shape[dim] = has(mask, dim) ? 1 : shape[dim];
  return shape;
}

/// The dimensions that a reduction covers, and what becomes of them.
struct Reduced {
  Reduced(const char* op, const Tensor& x, const Dims& dims, bool keepdim)
      : mask(dim_mask(op, dims, array(op, x).dim())) {
    for (Int dim = 0; dim < x.dim(); ++dim) {
      if (has(mask, dim)) count *= x.shape()[dim];
      if (keepdim || !has(mask, dim)) shape.push_back(has(mask, dim) ? 1 : x.shape()[dim]);
    }
  }

  /// The reduction of `x` in the dtype `computed`, outside the graph.
  Tensor run(Reducer reducer, const Tensor& x, DType computed) const {
    Array out(kept_shape(x.shape(), mask), computed);
    kernels::reduce(reducer, out, array(x));
    out.strides = contiguous_strides(out.shape = shape);
    return make_tensor(std::move(out));
  }

  unsigned mask;
  Int count = 1;
  Shape shape;
};

/// A result, or its gradient, made to broadcast against the input again.
Tensor against_input(const Backward& pass, unsigned mask, const Tensor& y) {
  return y.dim() == 0 ? y : y.reshape(kept_shape(input_shape(pass, 0), mask));
}

void expect_floats(const char* op, const Tensor& x) {
  if (!is_floating_point(array(op, x).dtype)) fail("{}: expected a floating-point tensor, but it is {}", op, x.dtype());
}

Tensor divided_sum(const char* op, const Tensor& x, const Reduced& reduced, double divisor) {
  const OpScope scope(op);
  Tensor y = reduced.run(Reducer::sum, x, wide_type(x.dtype()));
  if (divisor != 1) kernels::apply(Op::div, y.dtype(), array(y), {array(y), divisor});
  if (x.is_floating_point()) y = y.to(x.dtype());
  record(op, y, {x}, {}, [mask = reduced.mask, divisor](Backward& pass) {
    const Tensor g = divisor != 1 ? pass.grad() / divisor : pass.grad();
    pass.give(0, against_input(pass, mask, g).expand(input_shape(pass, 0)));
  });
  return y;
}

Tensor extreme(const char* op, Reducer reducer, const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope(op);
  const Reduced reduced(op, x, dims, keepdim);
  if (reduced.count == 0) fail("{}: there are no elements along dimensions {} of shape {}", op, dims, x.shape());
  Tensor y = reduced.run(reducer, x, x.dtype() <= uint8 ? uint8 : wide_type(x.dtype())).to(x.dtype());
  record(op, y, {x}, {x, y}, [mask = reduced.mask](Backward& pass) {
    const Tensor winners = pass.saved(0) == against_input(pass, mask, pass.saved(1));
    const Tensor ties = make_tensor(kept_shape(winners.shape(), mask), compute_type(pass.grad().dtype()));
    kernels::reduce(Reducer::sum, array(ties), array(winners));
    pass.give(0, (against_input(pass, mask, pass.grad()) / ties).to(pass.grad().dtype()) * winners);
  });
  return y;
}

Tensor quantified(const char* op, Reducer reducer, const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope(op);
  const Tensor y = Reduced(op, x, dims, keepdim).run(reducer, x.to(boolean), uint8);
  return x.dtype() == uint8 ? y : y.to(boolean);  // as in PyTorch
}

/// For each element, the product of the others along the last dimension, with no division.
Tensor product_of_others(const Tensor& x) {
  if (x.numel() == 0) return x;
  Tensor before = pad(x, {1, -1}, {.value = 1});
  Tensor after = pad(x, {-1, 1}, {.value = 1});
  for (Int reach = 1; reach < x.size(-1); reach *= 2) {
    before = before * pad(before, {reach, -reach}, {.value = 1});
    after = after * pad(after, {-reach, reach}, {.value = 1});
  }
  return before * after;
}

/// `x^(1/p)`, with a gradient of 0 where that is 0.
Tensor root(const char* op, const Tensor& x, double p) {
  Tensor y = pow(x.detach(), 1 / p);
  record(op, y, {x}, {y}, [p](Backward& pass) {
    const Tensor result = pass.saved(0);
    const Tensor vanishes = result == 0;
    pass.give(0, (pass.grad() * pow(result.masked_fill(vanishes, 1), 1 - p) / p).masked_fill(vanishes, 0));
  });
  return y;
}

/// `sum(x^2) / divisor`, or with `rooted` its root. It is summed in float64, where no square of a float32 overflows or
/// vanishes. The root's gradient at 0 is 0.
Tensor mean_square(const char* op, const Tensor& x, const Reduced& reduced, double divisor, bool rooted) {
  Tensor y = reduced.run(Reducer::sum_of_squares, x, float64);
  if (divisor != 1) kernels::apply(Op::div, float64, array(y), {array(y), divisor});
  y = (rooted ? compute_like(y, Op::sqrt, {array(y)}) : y).to(x.dtype());
  record(op, y, {x}, {x, rooted ? y : no_tensor}, [mask = reduced.mask, divisor, rooted](Backward& pass) {
    const Tensor g = against_input(pass, mask, pass.grad()) / (rooted ? divisor : divisor / 2);
    if (!rooted) return pass.give(0, g * pass.saved(0));
    const Tensor result = against_input(pass, mask, pass.saved(1));
    pass.give(0, g.masked_fill(result == 0, 0) * (pass.saved(0) / result.masked_fill(result == 0, 1)));
  });
  return y;
}

Tensor variance(const char* op, const Tensor& x, const Dims& dims, const VarianceOptions& options, bool rooted) {
  const OpScope scope(op);
  expect_floats(op, x);
  const Reduced reduced(op, x, dims, options.keepdim);
  Tensor centred = x.to(compute_type(x.dtype()));
  if (x.numel() > 0) {
    // Measured from the first element, a constant is exactly 0, which its rounded mean would not give.
    centred = centred - make_tensor(array(x), kept_shape(x.shape(), reduced.mask), x.strides());
    centred = centred - centred.mean(dims, true);
  }
  const double degrees = std::max(static_cast<double>(reduced.count) - options.correction, 0.0);
  return mean_square(op, centred, reduced, degrees, rooted).to(x.dtype());
}

Tensor running_sum(const Tensor& x, Int dim, bool reverse) {
  Tensor y = make_tensor(x.shape(), x.is_floating_point() ? x.dtype() : int64);
  kernels::cumsum(array(y), array(x), dim, reverse);
  record("cumsum", y, {x}, {}, [=](Backward& pass) { pass.give(0, running_sum(pass.grad(), dim, !reverse)); });
  return y;
}

}  // namespace

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
  return divided_sum("sum", x, Reduced("sum", x, dims, keepdim), 1);
}

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  expect_floats("mean", x);
  const Reduced reduced("mean", x, dims, keepdim);
  return divided_sum("mean", x, reduced, static_cast<double>(reduced.count));
}

Tensor prod(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope("prod");
  const Reduced reduced("prod", x, dims, keepdim);
  if (!x.is_floating_point()) return reduced.run(Reducer::prod, x, int64);
  Tensor y = reduced.run(Reducer::prod, x, float64).to(x.dtype());
  record("prod", y, {x}, {x, y}, [mask = reduced.mask](Backward& pass) {
    Tensor factors = pass.saved(0);
    Tensor g = against_input(pass, mask, pass.grad());
    // A replay may meet a zero where the recording did not.
    if (replay::recorder == nullptr && !(factors == 0).any().item<bool>())
      return pass.give(0, g * (against_input(pass, mask, pass.saved(1)) / factors));
    // The product over several dimensions is one product after another, and so is its gradient.
    for (Int dim = 0; dim < factors.dim(); ++dim) {
      if (!has(mask, dim)) continue;
      g = g * product_of_others(factors.transpose(dim, -1)).transpose(dim, -1);
      factors = factors.prod(dim, true);
    }
    pass.give(0, g);
  });
  return y;
}

Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amax", Reducer::max, x, dims, keepdim); }
Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amin", Reducer::min, x, dims, keepdim); }
Tensor any(const Tensor& x, const Dims& dims, bool keepdim) {
  return quantified("any", Reducer::max, x, dims, keepdim);
}
Tensor all(const Tensor& x, const Dims& dims, bool keepdim) {
  return quantified("all", Reducer::min, x, dims, keepdim);
}

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope("logsumexp");
  const Reduced reduced("logsumexp", x, dims, keepdim);
  const DType dtype = floating_result_type("logsumexp", {x});
  const Tensor values = x.detach().to(compute_type(dtype));
  Tensor top = reduced.run(Reducer::max, values, values.dtype());
  top = top.masked_fill(top.isinf(), 0);
  Tensor y = (log(exp(values - top.view(kept_shape(x.shape(), reduced.mask))).sum(dims, keepdim)) + top).to(dtype);
  record("logsumexp", y, {x}, {x, y}, [mask = reduced.mask](Backward& pass) {
    pass.give(0,
              against_input(pass, mask, pass.grad()) * exp(pass.saved(0) - against_input(pass, mask, pass.saved(1))));
  });
  return y;
}

Tensor norm(const Tensor& x, double p, const Dims& dims, bool keepdim) {
  const OpScope scope("norm");
  expect_floats("norm", x);
  if (std::isnan(p)) fail("norm: p is NaN");
  const Reduced reduced("norm", x, dims, keepdim);
  if (std::isinf(p)) return extreme("norm", p > 0 ? Reducer::max : Reducer::min, abs(x), dims, keepdim);
  if (p == 0 || p == 1) return divided_sum("norm", abs(p == 0 ? sign(x).masked_fill(x.isnan(), 1) : x), reduced, 1);
  if (p == 2) return mean_square("norm", x, reduced, 1, /*rooted=*/true);
  // In units of the element that counts most, no power overflows and not all vanish.
  const Tensor sizes = abs(x.to(compute_type(x.dtype())));
  Tensor unit = reduced.run(p > 0 ? Reducer::max : Reducer::min, sizes, sizes.dtype());
  unit = unit.masked_fill((unit == 0) | ~unit.isfinite(), 1);
  const Tensor is_zero = sizes == 0;
  const Tensor scaled = sizes / unit.view(kept_shape(x.shape(), reduced.mask));
  const Tensor powers = scaled.masked_fill(is_zero, 1).pow(p).masked_fill(is_zero, std::pow(0.0, p));
  return (root("norm", divided_sum("norm", powers, reduced, 1), p) * unit).to(x.dtype());
}

Tensor var(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  return variance("var", x, dims, options, /*rooted=*/false);
}

Tensor std(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  return variance("std", x, dims, options, /*rooted=*/true);
}

Tensor cumsum(const Tensor& x, std::int64_t dim) {
  const OpScope scope("cumsum");
  return running_sum(x, wrap_dim("cumsum", dim, array("cumsum", x).dim()), /*reverse=*/false);
}

Tensor sum_to_size(const Tensor& x, const Shape& shape) {
  const Shape& from = array("sum_to_size", x).shape;
  if (from == shape) return x;
  if (!broadcasts_to(shape, from)) fail("sum_to_size: {} does not broadcast to {}", shape, from);
  Dims dims;
  for (Int dim = -from.size(); dim < 0; ++dim) {
    if (dim < -shape.size() || shape[dim] != from[dim]) dims.push_back(dim);
  }
  Reduced reduced("sum", x, dims, true);
  reduced.shape = shape;
  return divided_sum("sum", x, reduced, 1);
}

}  // namespace xgrad
