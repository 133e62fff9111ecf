#pragma once

#include <xgrad/autograd/state.hpp>
#include <xgrad/io/internal/input.hpp>

namespace xgrad::detail {

/// A type of element in a file, with its name in each format.
struct ElementType {
  DType dtype;  ///< what it becomes: integers of a width that we lack are widened
  std::int64_t size;
  std::string_view numpy;
  std::string_view safetensors;
  std::string_view torch;
  std::string_view torch_storage;
};

/// The type that has `name` in the given format, or null.
const ElementType* find_element_type(std::string_view ElementType::*format, std::string_view name);
const ElementType& element_type(DType dtype);

/// Appends a size that a file declares. A file may have more dimensions than a `Shape`.
void add_dimension(Shape& shape, std::int64_t size);
/// The number of elements of a shape that a file declares. It throws past the limit.
std::int64_t checked_numel(const Shape& shape);
/// Reads a contiguous array. A `column_major` one keeps that order in memory.
Array read_elements(ByteSource& source, const ElementType& type, const Shape& shape, bool big_endian = false,
                    bool column_major = false);
/// The memory of a contiguous array.
std::string_view bytes_of(const Array& dense);

/// The entries of a dict of tensors, for a `format` that holds nothing else. It leaves out the key `except`.
std::vector<std::pair<std::string, Array>> named_arrays(const State& state, const char* format,
                                                        const char* except = nullptr);

}  // namespace xgrad::detail
