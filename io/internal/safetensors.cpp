#include <algorithm>
#include <nlohmann/json.hpp>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/elements.hpp>
#include <xgrad/io/internal/formats.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/internal/copy.hpp>

// The length of a JSON header in 8 bytes, the header, and then the tensors' elements with no gaps between them.

namespace xgrad::detail {
namespace {

using Json = nlohmann::json;

constexpr const char* metadata_key = "__metadata__";

struct Entry {
  std::string name;
  const ElementType* type;
  Shape shape;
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
    values.push_back(value.get<std::int64_t>());
  }
  return values;
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const auto& dtype = fields.at("dtype").get_ref<const std::string&>();
  const ElementType* type = find_element_type(&ElementType::safetensors, dtype);
  if (type == nullptr) fail("xgrad lacks the dtype {}; convert it to float32, and save again", excerpt(dtype));
  const Shape shape = counts(fields.at("shape"));
  const Shape offsets = counts(fields.at("data_offsets"));
  const std::int64_t bytes = checked_numel(shape) * type->size;
  if (offsets.size() != 2 || offsets[0] < 0 || offsets[1] < offsets[0] || offsets[1] - offsets[0] != bytes) {
    fail("the offsets {} do not span the {} bytes of {} {}", offsets, bytes, dtype, shape);
  }
  return {name, type, shape, offsets[0], offsets[1]};
}

}  // namespace

State read_safetensors(Source& source, bool keep_metadata) {
  const std::uint64_t length = little_endian(source.read(8));
  if (length > limits::description_bytes) {
    fail("its header of {} bytes is over the limit of {}", length, limits::description_bytes);
  }
  const std::string text = source.read(static_cast<std::int64_t>(length));
  check_nesting(text);

  State state = State::dict();
  std::vector<Entry> entries;
  try {
    const Json header = Json::parse(text);
    for (const auto& item : header.get_ref<const Json::object_t&>()) {
      if (item.first != metadata_key) {
        entries.push_back(in_context(excerpt(item.first), [&] { return parse_entry(item.first, item.second); }));
      } else if (keep_metadata && !item.second.is_null()) {
        State& metadata = state[metadata_key] = State::dict();
        for (const auto& [key, value] : item.second.get_ref<const Json::object_t&>()) {
          metadata[key] = value.get<std::string>();
        }
      }
    }
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    fail("its safetensors header is damaged: {}", excerpt(what.substr(what.find(' ') + 1)));
  }

  std::stable_sort(entries.begin(), entries.end(),
                   [](const Entry& a, const Entry& b) { return std::tie(a.begin, a.end) < std::tie(b.begin, b.end); });
  std::int64_t end = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != end) fail("{} starts at byte {}, and should at {}", excerpt(entry.name), entry.begin, end);
    end = entry.end;
  }
  source.require(end);
  for (const Entry& entry : entries) state[entry.name] = make_tensor(read_elements(source, *entry.type, entry.shape));
  return state;
}

void write_safetensors(std::ostream& out, const State& state) {
  auto arrays = named_arrays(state, "safetensors", metadata_key);
  // With the widest elements first, every tensor is aligned.
  std::stable_sort(arrays.begin(), arrays.end(), [](const auto& a, const auto& b) {
    return element_size(a.second.dtype) > element_size(b.second.dtype);
  });
  Json header = Json::object();
  if (state.contains(metadata_key)) {
    in_context(metadata_key, [&] {
      Json& metadata = header[metadata_key] = Json::object();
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
