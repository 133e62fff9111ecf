#pragma once

#include <xgrad/autograd/internal/fused.hpp>
#include <xgrad/nn/internal/cores.hpp>

// The checks that the losses share.

namespace xgrad::detail {

inline void check_floating_input(const char* op, const Tensor& input) {
  const DType dtype = array(op, input).dtype;
  if (!is_floating_point(dtype)) fail("{}: the input must have a floating-point dtype, but is {}", op, dtype);
}

/// An input and a target of one shape, widened to the dtype in which their loss is computed.
class Comparison {
 public:
  Comparison(const char* op, const Tensor& given, const Tensor& wanted, std::string_view reduction)
      : op_(op), reduction_(reduction_named(op, reduction)) {
    check_floating_input(op, given);
    if (array(op, wanted).shape != given.shape()) {
      fail("{}: the input {} and the target {} must have the same shape; a loss does not broadcast them", op,
           given.shape(), wanted.shape());
    }
    dtype_ = promote_types(given.dtype(), wanted.dtype());
    input = given.to(compute_type(dtype_));
    target = wanted.to(input.dtype());
  }

  /// An optional weight in the input's dtype. It may not make the losses any larger in shape.
  Tensor fitted(const char* name, const Tensor& weight) const {
    if (!weight.defined()) return weight;
    bool fits = weight.dim() <= input.dim();
    for (std::int64_t d = -1; fits && d >= -weight.dim(); --d) {
      fits = weight.size(d) == 1 || weight.size(d) == input.size(d);
    }
    if (!fits) fail("{}: {} {} cannot be broadcast to the input {}", op_, name, weight.shape(), input.shape());
    return weight.to(input.dtype());
  }

  /// `values`, which are shaped like the input, times such a weight.
  Tensor weigh(const Tensor& values, const char* name, const Tensor& weight) const {
    return weight.defined() ? values * fitted(name, weight) : values;
  }

  Tensor reduce(const Tensor& losses) const { return reduced(losses, reduction_).to(dtype_); }

  Tensor input;
  Tensor target;

 private:
  const char* op_;
  Reduction reduction_;
  DType dtype_;
};

/// The dimension of the classes, once the scores and their weights have been checked.
inline std::int64_t class_dim(const char* op, const Tensor& scores, const Tensor& weight) {
  check_floating_input(op, scores);
  if (scores.dim() == 0) fail("{}: the input must be [C], [N, C] or [N, C, ...], but is a scalar", op);
  const std::int64_t dim = scores.dim() == 1 ? 0 : 1;
  if (weight.defined() && weight.shape() != Shape{scores.size(dim)}) {
    fail("{}: the weight must have one entry for each of {} classes, but has shape {}", op, scores.size(dim),
         weight.shape());
  }
  return dim;
}

inline void check_class_indices(const char* op, const Tensor& scores, std::int64_t dim, const Tensor& target) {
  const DType dtype = array(op, target).dtype;
  if (is_floating_point(dtype) || dtype == boolean) {
    fail("{}: class indices must be integers, but the target {} for the input {} is {}", op, target.shape(),
         scores.shape(), dtype);
  }
  Shape expected = scores.shape();
  expected.erase(dim);
  if (target.shape() != expected) {
    fail("{}: the input {} has its classes in dimension {} and needs class indices of shape {}, but the target is {}",
         op, scores.shape(), dim, expected, target.shape());
  }
}

}  // namespace xgrad::detail
