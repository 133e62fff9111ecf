#include <filesystem>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/io/serialization.hpp>
#include <xgrad/tensor/kernels/replay/recorder.hpp>

namespace xgrad::io {
namespace {

using namespace detail;

Format format_of(const std::string& path) {
  const std::string name = fold_case(path);
  for (const char* extension : {".pt", ".pth", ".ckpt", ".bin", ".tar"}) {
    if (name.ends_with(extension)) return Format::pytorch;
  }
  if (name.ends_with(".safetensors")) return Format::safetensors;
  if (name.ends_with(".npy")) return Format::npy;
  if (name.ends_with(".npz")) return Format::npz;
  if (name.ends_with(".json")) return Format::json;
  fail("the extension names no format; use .pt, .safetensors, .npy, .npz or .json, or set the option 'format'");
}

void write(std::ostream& out, const State& state, Format format, bool compress) {
  if (compress && format != Format::npz) fail("only .npz can be compressed");
  switch (format) {
    case Format::pytorch: return write_pytorch(out, state);
    case Format::safetensors: return write_safetensors(out, state);
    case Format::npy: return write_npy(out, state);
    case Format::npz: return write_npz(out, state, compress);
    case Format::json: return write_json(out, state);
  }
}

State read_archive(InputFile& input, const LoadOptions& options) {
  ZipReader archive(input);
  const std::vector<std::string> names = archive.names();
  const std::string folder = names.empty() ? "" : names[0].substr(0, names[0].find('/') + 1);
  if (archive.contains(folder + "data.pkl")) return read_pytorch(archive, folder, options);
  if (archive.contains(folder + "archive_format")) {
    fail(
        "it is a torch.export archive, which holds a program; in Python, save its weights with "
        "torch.save(torch.export.load(path).state_dict, new_path)");
  }
  return read_npz(archive, options);
}

/// Says what a file that we cannot read is, as far as its first bytes tell.
[[noreturn]] void refuse(std::string_view start) {
  if (start.empty()) fail("it is empty");
  if (start.starts_with('\x80')) fail("it is a plain Python pickle; save its content with torch.save");
  if (start.starts_with("\x1f\x8b")) fail("it is gzipped; run gunzip on it first");
  if (start.starts_with("\x89HDF")) fail("it is an HDF5 file; save its arrays with numpy.savez");
  if (start.starts_with("version https://git-lfs")) fail("it is a Git LFS pointer; fetch the file with git lfs pull");
  fail("it is not a PyTorch, safetensors, .npy, .npz or JSON file: it starts with {}", excerpt(start.substr(0, 32)));
}

State read(InputFile&& input, const LoadOptions& options) {
  const std::string start = input.peek(4096);
  if (start.starts_with(npy_magic)) return read_npy(input);
  // Safetensors has no magic number, and the length that it starts with could pass for any other format's.
  if (start.size() > 8 && start[6] == '\0' && start[7] == '\0' && start[8] == '{')
    return read_safetensors(input, options);
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return read_archive(input, options);
  const bool has_legacy_magic = start.find("\x8a\x0a\x6c\xfc\x9c\x46") < 16;
  if (start.starts_with('\x80') && has_legacy_magic) return read_legacy_pytorch(input, options);
  if (start.size() > 262 && start.compare(257, 5, "ustar") == 0 && start[256] == '\0') {
    return read_tar_pytorch(input, options);
  }
  if (looks_like_json(start)) return read_json(input);
  refuse(start);
}

State read_file(const std::string& path, const LoadOptions& options) {
  State state = read(InputFile(path), options);
  const bool has_map = state.is_dict() && state.contains("weight_map");
  if (!path.ends_with(".index.json") && !(has_map && fold_case(path).ends_with(".json"))) return state;
  if (!has_map) fail("it is named as an index of shards, but has no 'weight_map'");
  const auto read_shard = [&](const std::string& shard) { return read(InputFile(shard), options); };
  return read_shards(state["weight_map"], std::filesystem::path(path).parent_path(), read_shard);
}

}  // namespace

void save(const std::string& path, const State& state, const SaveOptions& options) {
  detail::replay::refuse_if_recording("save", "reads tensors on the host", "call it after the function");
  in_context("save: " + path, [&] {
    const Format format = options.format ? *options.format : format_of(path);
    replace_file(
        path, [&](std::ostream& out) { write(out, state, format, options.compress); }, options.durable);
  });
}

void save(std::ostream& out, const State& state, const SaveOptions& options) {
  detail::replay::refuse_if_recording("save", "reads tensors on the host", "call it after the function");
  in_context("save", [&] { write(out, state, options.format.value_or(Format::pytorch), options.compress); });
}

State load(const std::string& path, const LoadOptions& options) {
  std::error_code ignored;
  const bool is_folder = std::filesystem::is_directory(path, ignored);
  const std::string file = is_folder ? in_context("load: " + path, [&] { return weights_in(path); }) : path;
  return in_context("load: " + file, [&] { return read_file(file, options); });
}

State load(std::istream& in, const LoadOptions& options) {
  return in_context("load", [&] { return read(InputFile(in), options); });
}

}  // namespace xgrad::io
