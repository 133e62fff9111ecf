#include <cstring>
#include <xgrad/tensor/internal/cast.hpp>
#include <xgrad/tensor/internal/convert.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/op_scope.hpp>
#include <xgrad/tensor/kernels/simd/move.hpp>

namespace xgrad {

Half::Half(float value) : bits(detail::to_half_bits(value)) {}
Half::operator float() const { return detail::cast<float>(*this); }
BFloat16::BFloat16(float value) : bits(detail::to_bfloat16_bits(value)) {}
BFloat16::operator float() const { return detail::cast<float>(*this); }

void detail::convert(void* to, DType to_type, std::int64_t to_step, const void* from, DType from_type,
                     std::int64_t from_step, std::int64_t count) {
  mover(to_type, from_type)({to, 0, to_step}, {const_cast<void*>(from), 0, from_step}, 1, count);
}

void detail::store_number(void* to, DType dtype, Scalar value) {
  visit_dtype(dtype, [&]<class T>() {
    if constexpr (std::integral<T> && !std::same_as<T, bool>) {
      // As in PyTorch, a negative number may wrap into uint8.
      const double bound = static_cast<double>(std::numeric_limits<T>::max()) + 1;
      const bool exact = sizeof(T) == 8 && value.dtype() != float64;
      if (!exact && !(value.real() >= -bound && value.real() < bound)) {
        fail("{}: the value {} cannot be converted to {} without overflow", running_op, value.real(), dtype);
      }
    }
    const T element = value.dtype() == float64 ? cast<T>(value.real()) : cast<T>(value.integer());
    std::memcpy(to, &element, sizeof(T));
  });
}

}  // namespace xgrad
