#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/io/serialization.hpp>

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
  fail("the extension names no format; use .pt, .safetensors, .npy or .npz, or set the option 'format'");
}

void write(std::ostream& out, const State& state, Format format, bool compress) {
  if (compress && format != Format::npz) fail("only .npz can be compressed");
  switch (format) {
    case Format::pytorch: return write_pytorch(out, state);
    case Format::safetensors: return write_safetensors(out, state);
    case Format::npy: return write_npy(out, state);
    case Format::npz: return write_npz(out, state, compress);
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
  if (start.starts_with('\x80') && start.find("\x8a\x0a\x6c\xfc\x9c\x46") != std::string_view::npos) {
    fail("it has the format of PyTorch before 1.6; in a newer PyTorch, run torch.save(torch.load(path), new_path)");
  }
  if (start.starts_with('\x80')) fail("it is a plain Python pickle; save its content with torch.save");
  if (start.starts_with("\x1f\x8b")) fail("it is gzipped; run gunzip on it first");
  if (start.starts_with("\x89HDF")) fail("it is an HDF5 file; save its arrays with numpy.savez");
  if (start.starts_with("version https://git-lfs")) fail("it is a Git LFS pointer; fetch the file with git lfs pull");
  fail("it is not a PyTorch, safetensors, .npy or .npz file: it starts with {}", excerpt(start));
}

State read(InputFile&& input, const LoadOptions& options) {
  const std::string start = input.peek(32);
  if (start.starts_with(npy_magic)) return read_npy(input);
  // Safetensors has no magic number, and the length that it starts with could pass for any other format's.
  if (start.size() > 8 && start[7] == '\0' && start[8] == '{') return read_safetensors(input, options);
  if (start.starts_with("PK\3\4") || start.starts_with("PK\5\6")) return read_archive(input, options);
  refuse(start);
}

}  // namespace

void save(const std::string& path, const State& state, const SaveOptions& options) {
  in_context("save: " + path, [&] {
    const Format format = options.format ? *options.format : format_of(path);
    replace_file(
        path, [&](std::ostream& out) { write(out, state, format, options.compress); }, options.durable);
  });
}

void save(std::ostream& out, const State& state, const SaveOptions& options) {
  in_context("save", [&] { write(out, state, options.format.value_or(Format::pytorch), options.compress); });
}

State load(const std::string& path, const LoadOptions& options) {
  return in_context("load: " + path, [&] { return read(InputFile(path), options); });
}

State load(std::istream& in, const LoadOptions& options) {
  return in_context("load", [&] { return read(InputFile(in), options); });
}

}  // namespace xgrad::io
