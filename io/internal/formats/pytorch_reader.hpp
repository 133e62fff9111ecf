#pragma once

#include <map>
#include <xgrad/io/internal/formats/elements.hpp>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/formats/pickle.hpp>

// What the readers of PyTorch's three formats share. In each, a pickle describes the state, and the elements lie apart.

namespace xgrad::detail {

/// Where the things are that a pickle refers to.
struct PickleContext {
  /// Gives the bytes of the storage with a key.
  std::function<std::unique_ptr<ByteSource>(const std::string&)> open;
  bool big_endian = false;
  /// In the oldest format the pickle names whole tensors.
  std::map<std::string, Tensor, std::less<>> tensors{};
};

State build_state(const pickle::Graph& graph, const PickleContext& context, const io::LoadOptions& options);

/// A view of a flat storage, which must hold it.
Tensor checked_view(const Array& whole, const Shape& shape, const Shape& strides, std::int64_t offset);

}  // namespace xgrad::detail
