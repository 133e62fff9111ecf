#pragma once

#include <xgrad/autograd/internal/slices.hpp>

namespace xgrad::detail {

/// `take` of a matrix's rows. A leaf gets a sparse gradient from it: see tensor/kernels/sparse.hpp.
Tensor take_sparse(const char* op, const Tensor& weight, const Array& positions);

/// Whether anything in this backward pass has given the input a gradient yet.
bool has_gradient(const Backward& pass, std::size_t input);

}  // namespace xgrad::detail
