#pragma once

#include <xgrad/autograd/state.hpp>

namespace xgrad::io {

/// The formats of `save` and `load`.
enum class Format : std::uint8_t {
  pytorch,      ///< `.pt`, `.pth`, `.ckpt`, `.bin`, `.tar`: any state, as `torch.save` writes it
  safetensors,  ///< `.safetensors`: a dict of tensors, and perhaps of strings under "__metadata__"
  npy,          ///< `.npy`: one tensor
  npz,          ///< `.npz`: a dict of tensors
  json,         ///< `.json`: a dict or a list, without tensors
};

/// The keyword arguments of `save`.
struct SaveOptions {
  /// Unset, it follows the file's extension; on a stream it is PyTorch's.
  std::optional<Format> format{};
  /// Deflates an `.npz` archive, like `numpy.savez_compressed`.
  bool compress = false;
  /// Waits until the file is on the disk. Without that a save still survives a killed process, but not a power cut.
  bool durable = true;
};

/// The keyword arguments of `load`.
struct LoadOptions {
  /// Keeps a safetensors file's "__metadata__", which a model's `load_state_dict` would not expect.
  bool metadata = false;
  /// An entry that cannot be read, such as a Python object or an array of strings, becomes none instead of an error.
  bool skip_unknown = false;
};

/// Writes a file. It is atomic and durable: after a crash or an error, `path` holds the old file or the whole new one.
/// A read-only file is an error.
void save(const std::string& path, const State& state, const SaveOptions& options = {});
void save(std::ostream& out, const State& state, const SaveOptions& options = {});

/// Reads a file in any of the formats, which it tells by content. Nothing in the file is ever run. An index of shards,
/// such as model.safetensors.index.json, gives the tensors of all its files, and a Hugging Face folder its weights.
State load(const std::string& path, const LoadOptions& options = {});
/// The same from a stream's position. After `.npy` or safetensors data a seekable stream can be read further.
State load(std::istream& in, const LoadOptions& options = {});

}  // namespace xgrad::io
