#include <array>
#include <atomic>
#include <ostream>
#include <xgrad/tensor/dtype.hpp>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad {
namespace {

std::atomic<DType> default_dtype{float32};

}  // namespace

DType get_default_dtype() { return default_dtype.load(std::memory_order_relaxed); }

void set_default_dtype(DType dtype) {
  if (!is_floating_point(dtype)) detail::fail("set_default_dtype: {} is not a floating-point dtype", dtype);
  default_dtype.store(dtype, std::memory_order_relaxed);
}

std::string to_string(DType dtype) {
  constexpr std::array names{"bool", "uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64"};
  return names.at(static_cast<std::size_t>(dtype));
}

std::ostream& operator<<(std::ostream& out, DType dtype) { return out << to_string(dtype); }

}  // namespace xgrad
