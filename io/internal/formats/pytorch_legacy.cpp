#include <charconv>
#include <optional>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/formats/pytorch_reader.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/text.hpp>

// PyTorch's formats from before 1.6. Both are runs of pickles and little-endian numbers, with no checksum.
//
// - Since 2017: pickles of a magic number, a version, the writer's system, the state, and the keys of the storages.
//   Then each storage: its length in 8 bytes, and its elements.
// - Before that, as the first weights of torchvision are: a tar archive of the files "storages", "tensors" and
// "pickle".

namespace xgrad::detail {
namespace {

using pickle::element;
using pickle::expect;
using pickle::Object;
using Kind = Object::Kind;

/// The pickle at a file's position, which then moves past it.
class NextPickle {
 public:
  explicit NextPickle(InputFile& input) {
    // Only parsing tells its length, and gigabytes may follow it. So ever longer pieces are tried.
    for (std::int64_t size = 256; !graph_; size *= 4) {
      bytes_ = input.peek(size);
      try {
        graph_.emplace(bytes_);
      } catch (const pickle::CutShort&) {
        if (size >= input.remaining()) throw;
        if (size >= limits::description_bytes) fail("its pickle is over the limit of {} bytes", size);
      }
    }
    input.seek(input.position() + graph_->size());
  }

  const pickle::Graph& graph() const { return *graph_; }
  const Object* root() const { return &graph_->root(); }

 private:
  std::string bytes_;
  std::optional<pickle::Graph> graph_;
};

/// A part of a file.
class Extent final : public ByteSource {
 public:
  Extent(InputFile& input, std::int64_t start, std::int64_t size) : input_(input), size_(size) { input.seek(start); }
  std::int64_t remaining() const override { return size_; }

 private:
  void fetch(char* to, std::int64_t count) override {
    input_.read(to, count);
    size_ -= count;
  }

  InputFile& input_;
  std::int64_t size_;
};

std::int64_t read_integer(ByteSource& source) { return static_cast<std::int64_t>(little_endian(source.read(8))); }

/// The bytes in an element of a class of storage. It is needed even of those that cannot be read, to step over them.
std::int64_t element_bytes(std::string_view storage) {
  if (const ElementType* type = find_element_type(&ElementType::torch_storage, storage)) return type->size;
  if (storage == "torch.ComplexDoubleStorage") return 16;
  if (storage == "torch.ComplexFloatStorage") return 8;
  if (storage == "torch.QInt32Storage") return 4;
  if (storage == "torch.storage.UntypedStorage" || storage.starts_with("torch.Q")) return 1;
  fail("it holds a storage of the unknown class {}", excerpt(storage));
}

/// Goes to the start of a file in a tar archive, where each has a header of one block and is padded to whole blocks.
void seek_member(InputFile& input, std::string_view name) {
  constexpr std::int64_t block = 512;
  for (input.seek(0); input.remaining() >= block && input.peek(1)[0] != '\0';) {
    const std::string header = input.read(block);
    if (header.substr(0, header.find('\0')) == name) return;
    std::uint64_t size = 0;
    std::from_chars(&header[124], &header[136], size, /*base=*/8);
    const std::int64_t padded = (static_cast<std::int64_t>(size) + block - 1) / block * block;
    input.require(padded);
    input.seek(input.position() + padded);
  }
  fail("it is a tar archive without PyTorch's file '{}'; unpack it first", name);
}

const Array& storage_at(const std::map<std::int64_t, Array>& storages, std::int64_t key) {
  if (!storages.contains(key)) fail("it is damaged: there is no storage {}", key);
  return storages.at(key);
}

/// A count; for each storage (key, device, class), its length and its elements; a list of (key, whole, offset, length).
std::map<std::int64_t, Array> read_tar_storages(InputFile& input) {
  std::map<std::int64_t, Array> storages;
  seek_member(input, "storages");
  for (std::int64_t left = expect(NextPickle(input).root(), Kind::integer).integer; left > 0; --left) {
    const NextPickle id(input);
    const std::string_view name = element(id.root(), 2, Kind::global).text;
    const ElementType* type = find_element_type(&ElementType::torch_storage, name);
    if (type == nullptr) fail("it holds a storage of the unknown class {}", excerpt(name));
    storages[element(id.root(), 0, Kind::integer).integer] = read_elements(input, *type, {read_integer(input)});
  }
  const NextPickle views(input);
  for (const Object* view : views.root()->items) {
    const auto field = [view](std::size_t i) { return element(view, i, Kind::integer).integer; };
    storages[field(0)] = array(checked_view(storage_at(storages, field(1)), {field(3)}, {1}, field(2)));
  }
  return storages;
}

}  // namespace

State read_legacy_pytorch(InputFile& input, const io::LoadOptions& options) {
  if (NextPickle(input).root()->text != "119547037146038801333356") fail("it lacks PyTorch's magic number");
  if (const std::int64_t version = expect(NextPickle(input).root(), Kind::integer).integer; version != 1001) {
    fail("its format has the unknown version {}", version);
  }
  const NextPickle system(input);
  const NextPickle state(input);
  const NextPickle keys(input);

  // Only the references in the state, ("storage", class, key, ...), say how wide a storage's elements are.
  std::map<std::string_view, std::string_view> classes;
  for (const Object& object : state.graph().objects()) {
    if (object.kind != Kind::persistent || element(object.arguments, 0, Kind::string).text != "storage") continue;
    classes.emplace(element(object.arguments, 2, Kind::string).text, element(object.arguments, 1, Kind::global).text);
  }
  std::map<std::string_view, std::pair<std::int64_t, std::int64_t>> extents;
  for (const Object* key : keys.root()->items) {
    if (!classes.contains(key->text)) fail("it is damaged: nothing refers to the storage {}", excerpt(key->text));
    const std::int64_t bytes = checked_numel({read_integer(input)}) * element_bytes(classes[key->text]);
    input.require(bytes);
    extents[key->text] = {input.position(), bytes};
    input.seek(input.position() + bytes);
  }
  const auto open = [&](const std::string& key) {
    if (!extents.contains(key)) fail("it is damaged: there is no storage {}", excerpt(key));
    return std::make_unique<Extent>(input, extents[key].first, extents[key].second);
  };
  return build_state(state.graph(), {open}, options);
}

State read_tar_pytorch(InputFile& input, const io::LoadOptions& options) {
  const std::map<std::int64_t, Array> storages = read_tar_storages(input);
  PickleContext context{[](const std::string& key) -> std::unique_ptr<ByteSource> {
    fail("it is damaged: there is no storage {}", excerpt(key));
  }};
  for (const auto& [key, storage] : storages) context.tensors[std::to_string(key)] = make_tensor(storage);

  // A count; for each tensor (key, storage, class), its rank in 4 bytes of 8, its shape, its strides and its offset.
  seek_member(input, "tensors");
  for (std::int64_t left = expect(NextPickle(input).root(), Kind::integer).integer; left > 0; --left) {
    const NextPickle id(input);
    const auto rank = static_cast<std::uint32_t>(read_integer(input));
    std::array<Shape, 2> layout;
    for (Shape& sizes : layout) {
      for (std::uint32_t i = 0; i < rank; ++i) add_dimension(sizes, read_integer(input));
    }
    const std::int64_t offset = read_integer(input);
    // There were no scalars then: a tensor without dimensions is empty, and may have no storage.
    context.tensors[std::to_string(element(id.root(), 0, Kind::integer).integer)] =
        rank == 0 ? make_tensor(Shape{0}, float32)
                  : checked_view(storage_at(storages, element(id.root(), 1, Kind::integer).integer), layout[0],
                                 layout[1], offset);
  }
  seek_member(input, "pickle");
  return build_state(NextPickle(input).graph(), context, options);
}

}  // namespace xgrad::detail
