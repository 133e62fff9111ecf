#pragma once

#include <xgrad/io/internal/formats/unknown.hpp>
#include <xgrad/io/internal/formats/zip.hpp>

// The formats behind `io::load` and `io::save`. A writer checks the whole state before it writes a byte.

namespace xgrad::detail {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

Tensor read_npy(ByteSource& source);
void write_npy(std::ostream& out, const State& state);

State read_npz(ZipReader& archive, const io::LoadOptions& options);
void write_npz(std::ostream& out, const State& state, bool compress);

State read_safetensors(InputFile& input, const io::LoadOptions& options);
void write_safetensors(std::ostream& out, const State& state);

/// `folder` is the archive's top folder, with its slash.
State read_pytorch(ZipReader& archive, const std::string& folder, const io::LoadOptions& options);
void write_pytorch(std::ostream& out, const State& state);

/// The state in the pickle of a PyTorch file. `open` gives the bytes of the storage with a key.
State unpickle_state(std::string_view pickle,
                     const std::function<std::unique_ptr<ByteSource>(const std::string&)>& open, bool big_endian,
                     const io::LoadOptions& options);

}  // namespace xgrad::detail
