#pragma once

#include <xgrad/tensor/array.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/scalar.hpp>

namespace xgrad::detail {

/// An input of an elementwise function: an array or a plain number.
struct Input {
  Input(const Array& from) : array(&from) {}
  Input(Scalar from) : number(from) {}
  template <class T>
  requires std::is_arithmetic_v<T> Input(T from) : number(from) {}

  const Array* array = nullptr;
  Scalar number = 0;
};

/// Writes `op(inputs...)` into `out`, computing in `compute_type(dtype)`. The arrays may have any dtype and strides,
/// and broadcast to `out`. An input may be `out` itself, but not overlap it in another way.
void apply(Op op, DType dtype, Output out, std::initializer_list<Input> inputs);

/// Adds `from` to `to`, in which several elements may share an address.
void accumulate(const Array& to, const Array& from);

// The long tail, which xtensor runs: a scalar function of two inputs. They may overlap `out` in any way.

using RealFunction = double (*)(double, double);
using IntegerFunction = std::int64_t (*)(std::int64_t, std::int64_t);
void apply(RealFunction function, const Array& out, const Input& a, const Input& b);
void apply(IntegerFunction function, const Array& out, const Input& a, const Input& b);

}  // namespace xgrad::detail
