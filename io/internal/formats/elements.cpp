#include <algorithm>
#include <bit>
#include <cstring>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/formats/elements.hpp>
#include <xgrad/io/internal/formats/unknown.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/text.hpp>

namespace xgrad::detail {
namespace {

static_assert(std::endian::native == std::endian::little, "files are written straight from memory");

// Our own dtypes come first, in their order.
constexpr std::array<ElementType, 13> element_types{{
    {boolean, 1, "b1", "BOOL", "torch.bool", "torch.BoolStorage"},
    {uint8, 1, "u1", "U8", "torch.uint8", "torch.ByteStorage"},
    {int32, 4, "i4", "I32", "torch.int32", "torch.IntStorage"},
    {int64, 8, "i8", "I64", "torch.int64", "torch.LongStorage"},
    {float16, 2, "f2", "F16", "torch.float16", "torch.HalfStorage"},
    {bfloat16, 2, "", "BF16", "torch.bfloat16", "torch.BFloat16Storage"},
    {float32, 4, "f4", "F32", "torch.float32", "torch.FloatStorage"},
    {float64, 8, "f8", "F64", "torch.float64", "torch.DoubleStorage"},
    {int32, 1, "i1", "I8", "torch.int8", "torch.CharStorage"},
    {int32, 2, "i2", "I16", "torch.int16", "torch.ShortStorage"},
    {int32, 2, "u2", "U16", "torch.uint16", ""},
    {int64, 4, "u4", "U32", "torch.uint32", ""},
    {int64, 8, "u8", "U64", "torch.uint64", ""},
}};

/// Spreads the narrow integers at the start of an array's memory over the whole of it.
template <class Narrow, class Wide>
void widen(const Array& values) {
  for (std::int64_t i = values.numel; i-- > 0;) {
    Narrow value;
    std::memcpy(&value, values.data + i * sizeof value, sizeof value);
    values.as<Wide>()[i] = Wide{value};
  }
}

}  // namespace

const ElementType* find_element_type(std::string_view ElementType::*format, std::string_view name) {
  for (const ElementType& type : element_types) {
    if (!name.empty() && type.*format == name) return &type;
  }
  return nullptr;
}

const ElementType& element_type(DType dtype) { return element_types[static_cast<std::size_t>(dtype)]; }

void add_dimension(Shape& shape, std::int64_t size) {
  if (shape.size() == Shape::max_rank) fail_unknown("a tensor has over {} dimensions; reshape it", shape.size());
  shape.push_back(size);
}

std::int64_t checked_numel(const Shape& shape) {
  std::int64_t extent = 1;  // a size of 0 must not hide others that overflow the strides
  for (const std::int64_t size : shape) {
    if (size < 0) fail("the shape {} has a negative size", shape);
    if (size > limits::elements / extent)
      fail("the shape {} is over the limit of {} elements", shape, limits::elements);
    extent *= std::max<std::int64_t>(size, 1);
  }
  return shape.numel();
}

Array read_elements(ByteSource& source, const ElementType& type, const Shape& shape, bool big_endian,
                    bool column_major) {
  const std::int64_t bytes = checked_numel(shape) * type.size;
  source.require(bytes);
  Array values(shape, type.dtype);
  source.read(values.data, bytes);
  if (big_endian && type.size > 1) {
    for (std::byte* at = values.data; at != values.data + bytes; at += type.size) std::reverse(at, at + type.size);
  }
  if (type.dtype == boolean) {
    for (std::byte* at = values.data; at != values.data + bytes; ++at) *at = std::byte{*at != std::byte{0}};
  }
  if (type.numpy == "i1") widen<std::int8_t, std::int32_t>(values);
  if (type.numpy == "i2") widen<std::int16_t, std::int32_t>(values);
  if (type.numpy == "u2") widen<std::uint16_t, std::int32_t>(values);
  if (type.numpy == "u4") widen<std::uint32_t, std::int64_t>(values);
  for (std::int64_t i = 0; type.numpy == "u8" && i < values.numel; ++i) {
    if (values.as<std::int64_t>()[i] < 0)
      fail_unknown("the uint64 {} does not fit int64", values.as<std::uint64_t>()[i]);
  }
  if (!column_major) return values;
  Shape strides = shape;
  for (std::int64_t i = 0; i < shape.size(); ++i) strides[i] = i == 0 ? 1 : strides[i - 1] * shape[i - 1];
  return {values, shape, strides};
}

std::string_view bytes_of(const Array& dense) {
  return {dense.as<const char>(), static_cast<std::size_t>(dense.numel * element_size(dense.dtype))};
}

std::vector<std::pair<std::string, Array>> named_arrays(const State& state, const char* format, const char* except) {
  if (!state.is_dict()) fail("{} holds a dict of tensors, not a {}", format, state.kind());
  std::vector<std::pair<std::string, Array>> arrays;
  for (const auto& [key, value] : state.items()) {
    if (key.is_integer()) fail("{} has only names as keys, not {}; a .pt file holds any state", format, key);
    if (except != nullptr && key.string() == except) continue;
    if (!value.is_tensor()) {
      fail("{} holds only tensors, and {} is a {}; a .pt file holds any state", format, key, value.kind());
    }
    require_utf8(key.string());
    arrays.emplace_back(key.string(), array("save", value.tensor()));
  }
  return arrays;
}

}  // namespace xgrad::detail
