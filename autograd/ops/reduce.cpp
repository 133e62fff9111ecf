#include <cmath>
#include <xgrad/autograd/factories.hpp>
#include <xgrad/autograd/internal/pointwise.hpp>
#include <xgrad/tensor/internal/copy.hpp>
#include <xgrad/tensor/internal/dims.hpp>
#include <xgrad/tensor/internal/fold.hpp>

namespace xgrad {

using namespace detail;

namespace {

using Int = std::int64_t;

bool has(unsigned mask, Int dim) { return ((mask >> dim) & 1U) != 0; }

/// The dimensions that a reduction covers, and what becomes of them.
struct Reduced {
  Reduced(const char* op, const Tensor& x, const Dims& dims, bool keepdim)
      : mask(dim_mask(op, dims, array(op, x).dim())) {
    for (Int dim = 0; dim < x.dim(); ++dim) {
      if (has(mask, dim)) count *= x.shape()[dim];
      if (keepdim || !has(mask, dim)) shape.push_back(has(mask, dim) ? 1 : x.shape()[dim]);
    }
  }

  /// What `fold` gave, as the op's result.
  Tensor result(Array folded, DType dtype) const {
    if (folded.dtype != dtype) folded = dense(folded, dtype);
    folded.shape = shape;
    folded.strides = contiguous_strides(shape);
    return make_tensor(std::move(folded));
  }

  unsigned mask;
  Int count = 1;
  Shape shape;
};

/// A result, or its gradient, made to broadcast against the input again.
Tensor against_input(const Backward& pass, unsigned mask, const Tensor& y) {
  return y.dim() == 0 ? y : y.reshape(folded_shape(input_shape(pass, 0), mask));
}

void expect_floats(const char* op, const Tensor& x) {
  if (!is_floating_point(array(op, x).dtype)) fail("{}: expected a floating-point tensor, but it is {}", op, x.dtype());
}

Tensor divided_sum(const char* op, const Tensor& x, const Reduced& reduced, double divisor) {
  const OpScope scope(op);
  Array total = fold(Fold::sum, array(x), reduced.mask);
  if (divisor != 1) apply(Op::div, total.dtype, total, {total, divisor});
  Tensor y = reduced.result(std::move(total), x.dtype());
  record(op, y, {x}, {}, [mask = reduced.mask, divisor](Backward& pass) {
    const Tensor g = divisor != 1 ? pass.grad() / divisor : pass.grad();
    pass.give(0, against_input(pass, mask, g).expand(input_shape(pass, 0)));
  });
  return y;
}

Tensor extreme(const char* op, Fold kind, const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope(op);
  const Reduced reduced(op, x, dims, keepdim);
  if (reduced.count == 0) fail("{}: there are no elements along dimensions {} of shape {}", op, dims, x.shape());
  if (!x.is_floating_point()) {
    const Array values = kind == Fold::max
                             ? fold(
                                   +[](Int a, Int b) { return a > b ? a : b; }, INT64_MIN, array(x), reduced.mask)
                             : fold(
                                   +[](Int a, Int b) { return a < b ? a : b; }, INT64_MAX, array(x), reduced.mask);
    return reduced.result(values, x.dtype());
  }
  Tensor y = reduced.result(fold(kind, array(x), reduced.mask), x.dtype());
  record(op, y, {x}, {x, y}, [mask = reduced.mask](Backward& pass) {
    const Tensor winners = (pass.saved(0) == against_input(pass, mask, pass.saved(1))).to(pass.grad().dtype());
    const Tensor ties = make_tensor(fold(Fold::sum, array(winners), mask));
    pass.give(0, against_input(pass, mask, pass.grad()) / ties * winners);
  });
  return y;
}

Tensor quantified(const char* op, Fold kind, const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope(op);
  const Reduced reduced(op, x, dims, keepdim);
  const DType dtype = x.dtype() == uint8 ? uint8 : boolean;  // as in PyTorch
  if (x.numel() == 0) return full(reduced.shape, kind == Fold::min, {.dtype = dtype});
  return reduced.result(fold(kind, array(x.to(boolean)), reduced.mask), dtype);
}

/// For each element, the product of the others along the last dimension, with no division.
Tensor product_of_others(const Tensor& x) {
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

/// The variance in the compute type.
Tensor variance(const char* op, const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  const OpScope scope(op);
  expect_floats(op, x);
  const Reduced reduced(op, x, dims, options.keepdim);
  Tensor centred = x.to(compute_type(x.dtype()));
  if (x.numel() > 0) {
    // Measured from the first element, a constant is exactly 0, which its rounded mean would not give.
    centred = centred - make_tensor(array(x), folded_shape(x.shape(), reduced.mask), x.strides());
    centred = centred - centred.mean(dims, true);
  }
  const double degrees = std::max(static_cast<double>(reduced.count) - options.correction, 0.0);
  return divided_sum(op, centred.square(), reduced, degrees);
}

}  // namespace

Tensor sum(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope("sum");
  const Reduced reduced("sum", x, dims, keepdim);
  if (x.is_floating_point()) return divided_sum("sum", x, reduced, 1);
  const IntegerFunction plus = [](Int a, Int b) { return static_cast<Int>(static_cast<std::uint64_t>(a) + b); };
  return reduced.result(fold(plus, 0, array(x), reduced.mask), int64);
}

Tensor mean(const Tensor& x, const Dims& dims, bool keepdim) {
  expect_floats("mean", x);
  const Reduced reduced("mean", x, dims, keepdim);
  return divided_sum("mean", x, reduced, static_cast<double>(reduced.count));
}

Tensor prod(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope("prod");
  const Reduced reduced("prod", x, dims, keepdim);
  if (!x.is_floating_point()) {
    const IntegerFunction times = [](Int a, Int b) { return static_cast<Int>(static_cast<std::uint64_t>(a) * b); };
    return reduced.result(fold(times, 1, array(x), reduced.mask), int64);
  }
  Tensor y = reduced.result(fold(
                                +[](double a, double b) { return a * b; }, 1, array(x), reduced.mask),
                            x.dtype());
  record("prod", y, {x}, {x, y}, [mask = reduced.mask](Backward& pass) {
    Tensor factors = pass.saved(0);
    Tensor g = against_input(pass, mask, pass.grad());
    if (!(factors == 0).any().item<bool>())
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

Tensor amax(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amax", Fold::max, x, dims, keepdim); }
Tensor amin(const Tensor& x, const Dims& dims, bool keepdim) { return extreme("amin", Fold::min, x, dims, keepdim); }
Tensor any(const Tensor& x, const Dims& dims, bool keepdim) { return quantified("any", Fold::max, x, dims, keepdim); }
Tensor all(const Tensor& x, const Dims& dims, bool keepdim) { return quantified("all", Fold::min, x, dims, keepdim); }

Tensor logsumexp(const Tensor& x, const Dims& dims, bool keepdim) {
  const OpScope scope("logsumexp");
  const Reduced reduced("logsumexp", x, dims, keepdim);
  const DType dtype = floating_result_type("logsumexp", {x});
  const Tensor values = x.detach().to(compute_type(dtype));
  Tensor top = make_tensor(fold(Fold::max, array(values), reduced.mask));
  top = top.masked_fill(top.isinf(), 0);
  Tensor y = reduced.result(array(log(exp(values - top).sum(dims, true)) + top), dtype);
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
  if (std::isinf(p)) return extreme("norm", p > 0 ? Fold::max : Fold::min, abs(x), dims, keepdim);
  if (p == 0 || p == 1) return divided_sum("norm", abs(p == 0 ? sign(x).masked_fill(x.isnan(), 1) : x), reduced, 1);
  const Tensor wide = x.to(compute_type(x.dtype()));
  Tensor powers;
  if (p == 2) {
    powers = wide.square();
  } else {
    const Tensor is_zero = wide == 0;
    powers = abs(wide).masked_fill(is_zero, 1).pow(p).masked_fill(is_zero, std::pow(0.0, p));
  }
  return root("norm", divided_sum("norm", powers, reduced, 1), p).to(x.dtype());
}

Tensor var(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  return variance("var", x, dims, options).to(x.dtype());
}

Tensor std(const Tensor& x, const Dims& dims, const VarianceOptions& options) {
  return root("std", variance("std", x, dims, options), 2).to(x.dtype());
}

Tensor cumsum(const Tensor& x, std::int64_t dim) {
  const OpScope scope("cumsum");
  dim = wrap_dim("cumsum", dim, array("cumsum", x).dim());
  Tensor y = make_tensor(dense(running_sum(array(x), dim), x.is_floating_point() ? x.dtype() : int64));
  record("cumsum", y, {x}, {}, [dim](Backward& pass) { pass.give(0, pass.grad().flip(dim).cumsum(dim).flip(dim)); });
  return y;
}

Tensor sum_to_size(const Tensor& x, const Shape& shape) {
  const Shape& from = array("sum_to_size", x).shape;
  if (from == shape) return x;
  if (!broadcasts_to(shape, from)) fail("sum_to_size: {} does not broadcast to {}", shape, from);
  Dims dims;
  for (Int dim = -from.size(); dim < 0; ++dim) {
    if (dim < -shape.size() || shape[dim] != from[dim]) dims.push_back(dim);
  }
  return sum(x, dims, true).reshape(shape);
}

}  // namespace xgrad
