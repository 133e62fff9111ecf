#pragma once

#include <cmath>
#include <xgrad/optim/optim.hpp>

#include "support/check.hpp"

namespace optim = xg::optim;

namespace test {

using Tensors = std::vector<xg::Tensor>;

/// A parameter with these values, and with this gradient if one is given.
inline xg::Tensor param(const std::vector<double>& values, const std::vector<double>& grad = {},
                        xg::DType dtype = xg::float64) {
  xg::Tensor p = xg::from_vector(values, {-1}, {.dtype = dtype, .requires_grad = true});
  if (!grad.empty()) p.set_grad(xg::from_vector(grad, {-1}, {.dtype = dtype}));
  return p;
}

/// All elements, one tensor after another.
inline xg::Tensor flat(const Tensors& tensors) {
  Tensors parts;
  for (const xg::Tensor& tensor : tensors) parts.push_back(tensor.detach().reshape({tensor.numel()}));
  return xg::cat(parts);
}

/// Parameters that start as in reference/problem.py.
inline Tensors start(const std::vector<xg::Shape>& shapes, xg::DType dtype) {
  Tensors params;
  std::int64_t first = 0;
  for (const xg::Shape& shape : shapes) {
    const xg::Tensor i = xg::arange(first, first + shape.numel(), {.dtype = xg::float64});
    params.push_back(xg::cos(1 + i * i).to(dtype).reshape(shape).clone().requires_grad_());
    first += shape.numel();
  }
  return params;
}

/// Whether two trees hold the same keys, numbers and bits.
inline bool same_state(const xg::State& a, const xg::State& b) {
  using Kind = xg::State::Kind;
  if (a.kind() != b.kind()) return false;
  if (a.is_tensor()) return same_bits(a.tensor(), b.tensor());
  if (a.is_sequence()) return std::ranges::equal(a.elements(), b.elements(), same_state);
  if (a.is_dict()) {
    return a.size() == b.size() && std::ranges::all_of(a.items(), [&](const xg::State::Item& item) {
             return b.contains(item.key) && same_state(item.value, b[item.key]);
           });
  }
  if (a.kind() == Kind::string) return a.string() == b.string();
  if (a.kind() == Kind::boolean) return a.boolean() == b.boolean();
  return a.is_none() || a.real() == b.real();
}

}  // namespace test
