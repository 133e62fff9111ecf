#pragma once

// Matrix products and their kin. Outputs are contiguous, and all arrays share float32 or float64 unless it says so.

#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/kernels/windows.hpp>

namespace xgrad::detail {

struct ProductOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  /// Adds to what the output holds.
  bool accumulate = false;

  bool operator==(const ProductOptions& other) const = default;
};

namespace kernels {

/// `out = a b + bias`. Each array counts as a matrix, whose rows are all its dimensions but the last. `bias` is a
/// contiguous row, or `no_array`. Beside float32, `b` may be 16-bit, and is then read as it is.
extern const Kernel<void(Output out, const Array& a, const Array& b, const Array& bias, ProductOptions options)>
    product;
/// The products of the last two dimensions, with the others broadcast. It takes int64 too.
extern const Kernel<void(Output out, const Array& a, const Array& b)> batched_product;

/// A convolution of contiguous arrays, and its two transposes. `bias` is [M] or `no_array`.
extern const Kernel<void(Output y, const Array& x, const Array& weight, const Array& bias, const Convolution& geometry)>
    convolve;
extern const Kernel<void(Output d_x, const Array& d_y, const Array& weight, const Convolution& geometry)>
    convolve_input_gradient;
extern const Kernel<void(Output d_weight, const Array& x, const Array& d_y, const Convolution& geometry)>
    convolve_weight_gradient;

/// The float64 Q of `matrix = Q R`, for a matrix of any dtype that is not empty and has no more columns than rows. R's
/// diagonal is made positive, which makes Q unique.
extern const Kernel<void(Output q, const Array& matrix)> orthonormalize;

}  // namespace kernels

}  // namespace xgrad::detail
