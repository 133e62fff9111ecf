#include <algorithm>
#include <bit>
#include <map>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/formats/elements.hpp>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/formats/pickle.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>

namespace xgrad::detail {
namespace {

using pickle::Op;

/// Writes a state with the opcodes and globals that `torch.load(weights_only=True)` allows.
class Pickler {
 public:
  explicit Pickler(const State& state) {
    survey(state, 1);
    put(Op::proto, 2, 1);
    value(state);
    put(Op::stop);
    if (std::ssize(bytes_) > limits::description_bytes) {
      fail("the values outside tensors take {} bytes, over the limit of {}", bytes_.size(), limits::description_bytes);
    }
  }

  std::vector<ZipEntry> entries() && {
    std::vector<ZipEntry> files{{"archive/data.pkl", std::move(bytes_)}, {"archive/byteorder", "little"}};
    for (std::size_t i = 0; i < stored_.size(); ++i) files.push_back({message("archive/data/{}", i), {}, stored_[i]});
    files.push_back({"archive/version", "3\n"});
    return files;
  }

 private:
  /// The part of a storage that the state's tensors reach.
  struct Span {
    Array first;  // the tensor that starts earliest
    const std::byte* end = nullptr;
    int tensors = 0;
    std::optional<std::size_t> key;
  };

  Span& span_of(const Array& values) { return spans_[{values.storage.get(), values.dtype}]; }

  void survey(const State& state, int depth) {
    if (depth > limits::nesting) fail("the state is nested over the limit of {} levels", limits::nesting);
    if (state.is_sequence()) {
      for (const State& element : state.elements()) survey(element, depth + 1);
    } else if (state.is_dict()) {
      for (const auto& item : state.items()) survey(item.value, depth + 1);
    } else if (state.is_tensor() && array("save", state.tensor()).numel > 0) {
      const Array& values = array(state.tensor());
      std::int64_t length = 1;
      for (std::int64_t i = 0; i < values.dim(); ++i) length += (values.shape[i] - 1) * values.strides[i];
      const std::byte* end = values.data + length * element_size(values.dtype);
      Span& span = span_of(values);
      if (span.tensors == 0 || values.data < span.first.data) span.first = values;
      if (span.tensors == 0 || end > span.end) span.end = end;
      ++span.tensors;
    }
  }

  void put(Op op, std::uint64_t argument = 0, int bytes = 0) {
    bytes_ += static_cast<char>(op) + little_endian_bytes(argument, bytes);
  }

  void global(std::string_view name) {
    const std::size_t dot = name.rfind('.');
    put(Op::global);
    bytes_ += message("{}\n{}\n", name.substr(0, dot), name.substr(dot + 1));
  }

  void integer(std::int64_t number) {
    if (number >= 0 && number <= UINT8_MAX) return put(Op::binint1, number, 1);
    if (number >= INT32_MIN && number <= INT32_MAX) return put(Op::binint, number, 4);
    put(Op::long1, 8, 1);
    bytes_ += little_endian_bytes(number, 8);
  }

  void string(std::string_view text) {
    require_utf8(text);
    put(Op::binunicode, text.size(), 4);
    bytes_ += text;
  }

  void sizes(const Shape& shape) {
    put(Op::mark);
    for (const std::int64_t size : shape) integer(size);
    put(Op::tuple);
  }

  void tensor(const Tensor& x) {
    const Array& values = array(x);
    const Span none;
    const Span& span = values.numel > 0 ? span_of(values) : none;
    const std::int64_t size = element_size(values.dtype);
    const std::int64_t length = (span.end - span.first.data) / size;
    // A lone view with gaps is packed. Any other keeps its strides, and its place in the memory that it shares.
    const bool packed = span.tensors == 0 || (span.tensors == 1 && length > values.numel);
    const std::size_t key = span.key.value_or(stored_.size());
    if (!span.key) stored_.push_back(packed ? values : Array(span.first, {length}, {1}));
    if (!packed) span_of(values).key = key;

    global("torch._utils._rebuild_tensor_v2");
    put(Op::mark);
    put(Op::mark);
    string("storage");
    global(element_type(values.dtype).torch_storage);
    string(std::to_string(key));
    string("cpu");
    integer(stored_[key].numel);
    put(Op::tuple);
    put(Op::binpersid);
    integer(packed ? 0 : (values.data - span.first.data) / size);
    sizes(values.shape);
    sizes(packed ? contiguous_strides(values.shape) : values.strides);
    put(x.requires_grad() ? Op::newtrue : Op::newfalse);
    global("collections.OrderedDict");  // of backward hooks
    put(Op::empty_tuple);
    put(Op::reduce);
    put(Op::tuple);
    put(Op::reduce);
  }

  void value(const State& state) {
    switch (state.kind()) {
      case State::Kind::none: return put(Op::none);
      case State::Kind::boolean: return put(state.boolean() ? Op::newtrue : Op::newfalse);
      case State::Kind::integer: return integer(state.integer());
      case State::Kind::real:
        put(Op::binfloat, std::bit_cast<std::uint64_t>(state.real()), 8);
        return std::reverse(bytes_.end() - 8, bytes_.end());  // the one big-endian number of the format
      case State::Kind::string: return string(state.string());
      case State::Kind::tensor: return tensor(state.tensor());
      case State::Kind::list:
      case State::Kind::tuple:
        if (state.kind() == State::Kind::list) put(Op::empty_list);
        put(Op::mark);
        for (const State& element : state.elements()) value(element);
        return put(state.kind() == State::Kind::list ? Op::appends : Op::tuple);
      case State::Kind::dict:
        put(Op::empty_dict);
        put(Op::mark);
        for (const auto& [key, entry] : state.items()) {
          key.is_integer() ? integer(key.integer()) : string(key.string());
          value(entry);
        }
        return put(Op::setitems);
    }
  }

  std::string bytes_;
  std::map<std::pair<const Storage*, DType>, Span> spans_;
  std::vector<Array> stored_;
};

}  // namespace

void write_pytorch(std::ostream& out, const State& state) {
  write_zip(out, Pickler(state).entries(), /*compress=*/false);
}

}  // namespace xgrad::detail
