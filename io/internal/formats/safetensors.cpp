#include <algorithm>
#include <nlohmann/json.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/formats/elements.hpp>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>

// The length of a JSON header in 8 bytes, the header, and then the tensors' elements with no gaps between them.

namespace xgrad::detail {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

/// One tensor of the header, and the bytes that it takes, counted from the header's end.
struct Entry {
  std::string name;
  const Json* fields;
  std::int64_t begin;
  std::int64_t end;
};

/// Refuses deep nesting before a tree is built for it.
void check_nesting(std::string_view json) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '"') in_string = !in_string;
    if (in_string) {
      if (json[i] == '\\') ++i;
    } else if (json[i] == '[' || json[i] == '{') {
      if (++depth > limits::nesting) fail("its header is nested over the limit of {} levels", limits::nesting);
    } else if (json[i] == ']' || json[i] == '}') {
      --depth;
    }
  }
}

Shape counts(const Json& list) {
  Shape values;
  for (const Json& value : list.get_ref<const Json::array_t&>()) {
    if (!value.is_number_unsigned()) fail("{} is not a size or an offset", excerpt(value.dump()));
    add_dimension(values, value.get<std::int64_t>());
  }
  return values;
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const Shape offsets = counts(fields.at("data_offsets"));
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0]) fail("the offsets {} are no range", offsets);
  return {name, &fields, offsets[0], offsets[1]};
}

Tensor read_tensor(ByteSource& source, const Entry& entry) {
  const auto& dtype = entry.fields->at("dtype").get_ref<const std::string&>();
  const ElementType* type = find_element_type(&ElementType::safetensors, dtype);
  if (type == nullptr) fail_unknown("xgrad lacks the dtype {}; convert it to float32, and save again", excerpt(dtype));
  const Shape shape = counts(entry.fields->at("shape"));
  const std::int64_t bytes = checked_numel(shape) * type->size;
  if (entry.end - entry.begin != bytes) {
    fail("the offsets [{}, {}] do not span the {} bytes of {} {}", entry.begin, entry.end, bytes, dtype, shape);
  }
  return make_tensor(read_elements(source, *type, shape));
}

State read_tensors(InputFile& input, const Json& header, const io::LoadOptions& options) {
  State state = State::dict();
  std::vector<Entry> entries;
  for (const auto& item : header.get_ref<const Json::object_t&>()) {
    if (item.first != metadata_key) {
      entries.push_back(in_context(excerpt(item.first), [&] { return parse_entry(item.first, item.second); }));
    } else if (options.metadata && !item.second.is_null()) {
      State& metadata = state[metadata_key] = State::dict();
      for (const auto& [key, value] : item.second.get<std::map<std::string, std::string>>()) metadata[key] = value;
    }
  }
  std::stable_sort(entries.begin(), entries.end(),
                   [](const Entry& a, const Entry& b) { return std::tie(a.begin, a.end) < std::tie(b.begin, b.end); });
  std::int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end) fail("{} starts at byte {}, and should at {}", excerpt(entry.name), entry.begin, end);
    end = entry.end;
  }
  input.require(end);
  const std::int64_t start = input.position();
  for (const Entry& entry : entries) {
    const auto read = [&] { return read_tensor(input, entry); };
    state[entry.name] = in_context(excerpt(entry.name), [&] { return read_entry(options, read); });
    if (input.position() != start + entry.end) input.seek(start + entry.end);  // past one that was skipped
  }
  return state;
}

}  // namespace

State read_safetensors(InputFile& input, const io::LoadOptions& options) {
  const std::string text = input.read_description(little_endian(input.read(8)));
  check_nesting(text);
  try {
    return read_tensors(input, Json::parse(text), options);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("its safetensors header is damaged: {}", excerpt(what.substr(what.find(' ') + 1)));
  }
}

void write_safetensors(std::ostream& out, const State& state) {
  auto arrays = named_arrays(state, "safetensors", metadata_key);
  // With the widest elements first, every tensor is aligned.
  std::stable_sort(arrays.begin(), arrays.end(), [](const auto& a, const auto& b) {
    return element_size(a.second.dtype) > element_size(b.second.dtype);
  });
  Json header = Json::object();
  Json& metadata = header[metadata_key];
  metadata["format"] = "pt";  // some releases of transformers refuse a file without it
  if (state.contains(metadata_key)) {
    in_context(metadata_key, [&] {
      for (const auto& [key, value] : state[metadata_key].items()) {
        require_utf8(key.string());
        require_utf8(value.string());
        metadata[key.string()] = value.string();
      }
    });
  }
  std::int64_t end = 0;
  for (const auto& [name, values] : arrays) {
    const std::int64_t begin = std::exchange(end, end + values.numel * element_size(values.dtype));
    header[name] = {{"dtype", element_type(values.dtype).safetensors},
                    {"shape", std::vector(values.shape.begin(), values.shape.end())},
                    {"data_offsets", {begin, end}}};
  }
  std::string text = header.dump();
  text.append((8 - text.size() % 8) % 8, ' ');
  write_bytes(out, little_endian_bytes(text.size(), 8) + text);
  for (const auto& [name, values] : arrays) write_bytes(out, bytes_of(dense(values, values.dtype)));
}

}  // namespace xgrad::detail
