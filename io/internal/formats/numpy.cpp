#include <algorithm>
#include <charconv>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/formats/elements.hpp>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

namespace xgrad::detail {
namespace {

/// The header of an .npy file, a Python literal: `{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }`.
class NpyHeader {
 public:
  explicit NpyHeader(std::string_view text) : rest_(text) {
    expect("{");
    while (!take("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (take("[")) fail_unknown("it holds a structured array; save each field as an array of its own");
        descr = string();
      } else if (key == "fortran_order") {
        fortran_order = take("True");
        if (!*fortran_order) expect("False");
      } else if (key == "shape") {
        shape = sizes();
      } else {
        fail("its NumPy header has the unknown key {}", excerpt(key));
      }
      take(",");
    }
    if (descr.empty() || !fortran_order || !shape) fail("its NumPy header {} lacks a key", excerpt(text));
  }

  std::string descr;
  std::optional<bool> fortran_order;
  std::optional<Shape> shape;

 private:
  bool take(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void unexpected(std::string_view wanted) const {
    fail("its NumPy header is damaged: expected {} at {}", wanted, excerpt(rest_));
  }

  void expect(std::string_view token) {
    if (!take(token)) unexpected(token);
  }

  std::string_view string() {
    const char* quote = take("\"") ? "\"" : (expect("'"), "'");
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    rest_.remove_prefix(text.size());
    expect(quote);
    return text;
  }

  Shape sizes() {
    Shape values;
    expect("(");
    while (!take(")")) {
      std::int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) unexpected("a size");
      rest_.remove_prefix(end - rest_.data());
      add_dimension(values, size);
      take("L");  // Python 2's long
      take(",");
    }
    return values;
  }

  std::string_view rest_;
};

std::string npy_header(const Array& values) {
  const ElementType& type = element_type(values.dtype);
  if (type.numpy.empty()) fail("NumPy has no {}; convert it to float32, or save as .pt or .safetensors", values.dtype);
  std::string text =
      message("{{'descr': '{}{}', 'fortran_order': False, 'shape': (", type.size == 1 ? '|' : '<', type.numpy);
  for (const std::int64_t size : values.shape) text += message("{}, ", size);
  text += "), }";
  constexpr std::size_t alignment = 64;
  const std::size_t before = npy_magic.size() + 4;
  text.append(alignment - 1 - (before + text.size()) % alignment, ' ') += '\n';
  return std::string(npy_magic) + little_endian_bytes(1, 2) + little_endian_bytes(text.size(), 2) + text;
}

}  // namespace

Tensor read_npy(ByteSource& source) {
  if (source.read(npy_magic.size()) != npy_magic) fail("it is not a NumPy array");
  const auto version = static_cast<std::uint8_t>(source.read(2)[0]);
  if (version < 1 || version > 3) fail("it has version {} of the .npy format, and 1 to 3 are known", version);
  const std::string text = source.read_description(little_endian(source.read(version == 1 ? 2 : 4)));
  const NpyHeader header(text);
  const bool has_order = std::string_view("<>|=").find(header.descr[0]) != std::string_view::npos;
  const ElementType* type = find_element_type(&ElementType::numpy, header.descr.substr(has_order ? 1 : 0));
  if (type == nullptr) {
    fail_unknown("it holds NumPy's dtype {}; only booleans, integers and floats of up to 64 bits can be read",
                 excerpt(header.descr));
  }
  return make_tensor(read_elements(source, *type, *header.shape, header.descr[0] == '>', *header.fortran_order));
}

void write_npy(std::ostream& out, const State& state) {
  if (!state.is_tensor()) fail(".npy holds one tensor, not a {}; .npz holds a dict of them", state.kind());
  const Array& values = array("save", state.tensor());
  write_bytes(out, npy_header(values));
  write_bytes(out, bytes_of(dense(values, values.dtype)));
}

State read_npz(ZipReader& archive, const io::LoadOptions& options) {
  const std::vector<std::string> names = archive.names();
  const auto is_array = [](const std::string& name) { return name.ends_with(".npy"); };
  if (!names.empty() && std::ranges::none_of(names, is_array)) {
    fail("it is a zip archive, but not PyTorch's or NumPy's: it holds {}", excerpt(names[0]));
  }
  State arrays = State::dict();
  for (const std::string& name : names) {
    const std::string key = is_array(name) ? name.substr(0, name.size() - 4) : name;
    if (arrays.contains(key)) fail("it holds {} twice", excerpt(name));
    const auto read_array = [&] {
      if (!is_array(name)) fail_unknown("it is not a NumPy array; take it out of the archive");
      const std::unique_ptr<ByteSource> file = archive.open(name);
      Tensor values = read_npy(*file);
      if (file->remaining() > 0) fail("it is damaged: {} bytes follow its elements", file->remaining());
      return values;
    };
    arrays[key] = in_context(excerpt(name), [&] { return read_entry(options, read_array); });
  }
  return arrays;
}

void write_npz(std::ostream& out, const State& state, bool compress) {
  std::vector<ZipEntry> entries;
  for (const auto& named : named_arrays(state, ".npz")) {
    const std::string& name = named.first;
    if (name.find('\0') != std::string::npos || name.size() > UINT16_MAX - 4) {
      fail("{} cannot be a name in a zip archive", excerpt(name));
    }
    entries.push_back(
        {name + ".npy", in_context(excerpt(name), [&] { return npy_header(named.second); }), named.second});
  }
  write_zip(out, entries, compress);
}

}  // namespace xgrad::detail
