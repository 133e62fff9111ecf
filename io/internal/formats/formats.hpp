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
/// The formats from before PyTorch 1.6.
State read_legacy_pytorch(InputFile& input, const io::LoadOptions& options);
State read_tar_pytorch(InputFile& input, const io::LoadOptions& options);

/// Whether a file with these first bytes is meant to be JSON.
bool looks_like_json(std::string_view start);
State parse_json(std::string_view text);
State read_json(ByteSource& source);
void write_json(std::ostream& out, const State& state);

/// The path of the weights in a Hugging Face folder, or of their index.
std::string weights_in(const std::string& folder);
/// Joins the files that an index names. `read` reads one of them.
State read_shards(const State& weight_map, const std::string& folder,
                  const std::function<State(const std::string& path)>& read);

}  // namespace xgrad::detail
