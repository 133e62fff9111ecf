#pragma once

// Kernels that make each element of the output from the same element of the inputs. They take any dtypes and strides.

#include <xgrad/tensor/kernels/functions.hpp>
#include <xgrad/tensor/kernels/kernel.hpp>
#include <xgrad/tensor/scalar.hpp>

namespace xgrad::detail {

/// An argument of an elementwise function: an array or a plain number.
struct Argument {
  Argument(const Array& from) : array(&from) {}
  Argument(Scalar from) : number(from) {}
  template <class T>
  requires std::is_arithmetic_v<T> Argument(T from) : number(from) {}

  const Array* array = nullptr;
  Scalar number = 0;
};
/// Up to four.
using Arguments = std::initializer_list<Argument>;

inline void list_arrays(KernelCall& call, Arguments arguments) {
  for (const Argument& each : arguments) list_arrays(call, each.array != nullptr ? *each.array : no_array);
}

namespace kernels {

/// `out = op(in...)`, computed as for `dtype`. The arrays broadcast to `out`. One may be `out` itself, but none may
/// overlap it in another way.
extern const Kernel<void(Op op, DType dtype, Output out, Arguments in)> apply;
/// `to += from`, where several elements of `to` may share an address.
extern const Kernel<void(Output to, const Array& from)> accumulate;

/// Writes `from`, broadcast and converted, into `to`. The two must not overlap.
extern const Kernel<void(Output to, const Array& from)> copy;
/// Between the caller's own row-major memory and an array, which is contiguous if it is written.
extern const Kernel<void(Output to, const void* from, DType dtype)> from_host;
extern const Kernel<void(void* to, DType dtype, const Array& from)> to_host;
/// `copy` for equal shapes, with the dimensions whose bits are set in `mask` reversed.
extern const Kernel<void(Output to, const Array& from, unsigned mask)> flip;
extern const Kernel<void(Output to, Scalar value)> fill;
/// Element `i` of a contiguous array becomes `start + (first + i) * step`, exactly if both are integers.
extern const Kernel<void(Output to, Scalar start, Scalar step, std::int64_t first)> ramp;
/// Zeroes what is above a diagonal of contiguous matrices if `lower`, or else what is below it.
extern const Kernel<void(Output matrices, std::int64_t diagonal, bool lower)> keep_triangle;
/// Throws if any element of the boolean `wrong` is set. `pattern` is a literal, whose `{}` gets the element of `values`
/// in the first such place. An op checks values with this and not with `item`, so that a replay checks them too.
extern const Kernel<void(const Array& wrong, const Array& values, const char* pattern)> refuse;

}  // namespace kernels

/// The dtype of the lanes in which `kernels::apply` computes: float32, float64, int64 or uint8.
DType lane_type(DType dtype, Arguments in);

using kernels::copy;
using kernels::fill;

/// A contiguous copy in `dtype`.
Array copy_of(const Array& from, DType dtype);
/// `from` itself if it is contiguous and has the dtype, or else such a copy.
inline Array dense(const Array& from, DType dtype) {
  return from.contiguous && from.dtype == dtype ? from : copy_of(from, dtype);
}

}  // namespace xgrad::detail
