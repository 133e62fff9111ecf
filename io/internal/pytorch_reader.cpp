#include <bit>
#include <sstream>
#include <unordered_map>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/elements.hpp>
#include <xgrad/io/internal/formats.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/pickle.hpp>
#include <xgrad/io/internal/text.hpp>

// A PyTorch file is a zip archive of one pickle, and of a file for each storage that the pickle's tensors view.

namespace xgrad::detail {
namespace {

using pickle::Object;
using Kind = Object::Kind;
using OpenStorage = std::function<std::unique_ptr<Source>(const std::string&)>;

[[noreturn]] void damaged() { fail("its pickle is damaged: an object has the wrong form"); }

const Object& expect(const Object* object, Kind kind) {
  if (object == nullptr || object->kind != kind) damaged();
  return *object;
}

/// A tuple's element, or null.
const Object* element(const Object* tuple, std::size_t i) {
  const auto& items = expect(tuple, Kind::tuple).items;
  return i < items.size() ? items[i] : nullptr;
}

const Object& element(const Object* tuple, std::size_t i, Kind kind) { return expect(element(tuple, i), kind); }

/// The name of the class or function that made an object; empty for anything else.
std::string_view maker(const Object& object) {
  return object.kind == Kind::call ? expect(object.callee, Kind::global).text : "";
}

Shape shape_of(const Object& tuple) {
  Shape shape;
  for (const Object* size : tuple.items) shape.push_back(expect(size, Kind::integer).integer);
  return shape;
}

[[noreturn]] void refuse_dtype(std::string_view name) {
  fail("xgrad lacks the element type {}; convert the tensor to float32, and save again", excerpt(name));
}

[[noreturn]] void refuse_object(std::string_view name, bool is_model) {
  if (is_model) {
    fail(
        "it holds a whole pickled model ({}), which only its Python code can rebuild; save its weights with "
        "torch.save(model.state_dict(), path)",
        excerpt(name));
  }
  if (name == "torch._utils._rebuild_sparse_tensor") fail("it holds a sparse tensor; save tensor.to_dense()");
  if (name == "torch._utils._rebuild_qtensor") fail("it holds a quantized tensor; save tensor.dequantize()");
  if (name == "torch._utils._rebuild_meta_tensor_no_storage") fail("it holds a meta tensor, which has no values");
  fail(
      "it holds the Python object {}, and no code is run to rebuild one; save it again with only tensors, numbers, "
      "strings, lists, tuples and dicts, such as its state_dict() or vars()",
      excerpt(name));
}

/// Gives meaning to the few calls that PyTorch and NumPy describe data with.
class StateBuilder {
 public:
  StateBuilder(const OpenStorage& open, bool big_endian, std::int64_t budget)
      : open_(open), big_endian_(big_endian), budget_(budget) {}

  State build(const Object& root) {
    try {
      return convert(&root);
    } catch (const Error& error) {
      constexpr std::size_t deepest_shown = 8;
      std::string place;
      for (std::size_t i = 0; i < std::min(path_.size(), deepest_shown); ++i) {
        place += "[" + (path_[i].is_integer() ? to_string(path_[i]) : excerpt(path_[i].string())) + "]";
      }
      fail("{}{}", place.empty() ? "" : "at " + place + ": ", error.what());
    }
  }

 private:
  /// Counts values, or 16 bytes of text, against the limit.
  void spend(std::size_t values) {
    budget_ -= static_cast<std::int64_t>(values);
    if (budget_ < 0) fail("its shared parts unfold to more values than the limit for a file of its size");
  }

  State convert(const Object* object) {
    if (object == nullptr) damaged();
    if (++depth_ > limits::nesting)
      fail("it contains itself, or is nested over the limit of {} levels", limits::nesting);
    spend(1 + object->text.size() / 16);
    // A tensor that is mentioned twice is one tensor.
    const auto known = tensors_.find(object);
    State state = known != tensors_.end() ? State(known->second) : convert_anew(*object);
    if (state.is_tensor()) tensors_.emplace(object, state.tensor());
    --depth_;
    return state;
  }

  State convert_anew(const Object& object) {
    switch (object.kind) {
      case Kind::none: return {};
      case Kind::boolean: return object.integer != 0;
      case Kind::integer: return object.integer;
      case Kind::huge_integer: fail("it holds an integer that does not fit int64; save it as a string");
      case Kind::real: return std::bit_cast<double>(object.integer);
      case Kind::string: return std::string(object.text);
      case Kind::bytes: return byte_tensor(object);
      case Kind::list: return State::list(elements(object));
      case Kind::tuple: return State::tuple(elements(object));
      case Kind::dict: return dict(object);
      case Kind::global:
        if (find_element_type(&ElementType::torch, object.text) == nullptr) refuse_object(object.text, false);
        return std::string(object.text);
      case Kind::call: return call(object);
      default: fail("it holds a bare storage; save a tensor");
    }
  }

  State child(const State::Key& key, const Object* object) {
    path_.push_back(key);
    State state = convert(object);
    path_.pop_back();
    return state;
  }

  std::vector<State> elements(const Object& sequence) {
    std::vector<State> states;
    for (const Object* item : sequence.items) states.push_back(child(states.size(), item));
    return states;
  }

  State dict(const Object& object) {
    if (object.items.size() % 2 != 0) damaged();
    State state = State::dict();
    for (std::size_t i = 0; i < object.items.size(); i += 2) {
      const State name = convert(object.items[i]);
      const bool is_string = name.kind() == State::Kind::string;
      if (!is_string && name.kind() != State::Kind::integer) {
        fail("a dict has a {} as a key; save it with strings or integers as keys", name.kind());
      }
      const State::Key key = is_string ? State::Key(name.string()) : State::Key(name.integer());
      state[key] = child(key, object.items[i + 1]);
    }
    return state;
  }

  State call(const Object& object) {
    const std::string_view name = maker(object);
    const Object* arguments = object.arguments;
    if (name == "torch._utils._rebuild_tensor_v2" || name == "torch._utils._rebuild_tensor_v3") {
      return tensor(arguments, name.ends_with('3'));
    }
    if (name == "torch._utils._rebuild_parameter" || name == "torch._utils._rebuild_parameter_with_state") {
      const Tensor data = convert(element(arguments, 0)).tensor().detach();
      return data.requires_grad_(element(arguments, 1, Kind::boolean).integer != 0 && data.is_floating_point());
    }
    if (name == "torch._tensor._rebuild_from_type_v2") {  // a tensor with attributes, or of a subclass
      const std::string_view inner = element(arguments, 0, Kind::global).text;
      if (!inner.starts_with("torch._utils._rebuild_tensor_v")) refuse_object(inner, false);
      return tensor(element(arguments, 2), inner.ends_with('3'));
    }
    if (name == "collections.defaultdict") return dict(object);
    if (name == "collections.OrderedDict" && element(arguments, 0) == nullptr) return dict(object);
    if (name == "collections.Counter" || name == "torch.Size" || name == "__builtin__.set" ||
        name == "__builtin__.frozenset" || name == "torch.torch_version.TorchVersion") {
      return convert(element(arguments, 0));
    }
    if (name == "torch.device") {
      const std::string type = convert(element(arguments, 0)).string();
      return element(arguments, 1) == nullptr ? type : message("{}:{}", type, convert(element(arguments, 1)).integer());
    }
    if (name == "_codecs.encode" || name == "__builtin__.bytes") return byte_tensor(object);
    if (name == "numpy.core.multiarray.scalar" || name == "numpy._core.multiarray.scalar") {
      const Tensor value = numpy_array(element(arguments, 0), element(arguments, 1), {}, false);
      if (value.dtype() == boolean) return value.item<bool>();
      return value.is_floating_point() ? State(value.item<double>()) : State(value.item<std::int64_t>());
    }
    if (name == "numpy.core.multiarray._reconstruct" || name == "numpy._core.multiarray._reconstruct") {
      const Object* state = object.state;  // version, shape, dtype, Fortran order, elements
      return numpy_array(element(state, 2), element(state, 4), shape_of(element(state, 1, Kind::tuple)),
                         element(state, 3, Kind::boolean).integer != 0);
    }
    if (name == "numpy.core.numeric._frombuffer" || name == "numpy._core.numeric._frombuffer") {
      const std::string_view order = element(arguments, 3, Kind::string).text;
      if (order != "C" && order != "F") fail("it holds a permuted NumPy array; save its copy()");
      return numpy_array(element(arguments, 1), element(arguments, 0), shape_of(element(arguments, 2, Kind::tuple)),
                         order == "F");
    }
    bool is_model = false;
    for (std::size_t i = 0; object.state != nullptr && i < object.state->items.size(); ++i) {
      is_model |= object.state->items[i]->text == "_parameters";
    }
    refuse_object(name, is_model);
  }

  /// From (storage, offset, shape, strides, requires_grad, hooks, [dtype], [flags]).
  Tensor tensor(const Object* arguments, bool has_dtype) {
    const Array& whole = storage(element(arguments, 0, Kind::persistent).arguments,
                                 has_dtype ? &element(arguments, 6, Kind::global) : nullptr);
    const std::int64_t offset = element(arguments, 1, Kind::integer).integer;
    const Shape shape = shape_of(element(arguments, 2, Kind::tuple));
    const Shape strides = shape_of(element(arguments, 3, Kind::tuple));
    if (const Object* flags = element(arguments, has_dtype ? 7 : 6); flags != nullptr && !flags->items.empty()) {
      fail("it holds a tensor with a pending negation; save tensor.resolve_neg()");
    }
    const bool empty = checked_numel(shape) == 0;
    bool inside = strides.size() == shape.size() && offset >= 0 && offset < whole.numel;
    std::int64_t room = inside ? whole.numel - 1 - offset : 0;
    for (std::int64_t i = 0; inside && i < shape.size(); ++i) {
      const std::int64_t steps = shape[i] - 1;
      inside = strides[i] >= 0 && strides[i] <= (steps > 0 ? room / steps : limits::elements);
      if (inside) room -= steps * strides[i];
    }
    if (!empty && !inside) {
      fail("a tensor of shape {}, strides {} and offset {} leaves its storage of {} elements", shape, strides, offset,
           whole.numel);
    }
    const Tensor view = empty ? make_tensor(shape, whole.dtype) : make_tensor(whole, shape, strides, offset);
    return view.requires_grad_(element(arguments, 4, Kind::boolean).integer != 0 && view.is_floating_point());
  }

  /// From ("storage", class, key, device, length). An untyped storage counts bytes, and leaves the dtype to its tensor.
  const Array& storage(const Object* id, const Object* dtype) {
    const std::string_view name = (dtype != nullptr ? *dtype : element(id, 1, Kind::global)).text;
    const ElementType* type =
        find_element_type(dtype != nullptr ? &ElementType::torch : &ElementType::torch_storage, name);
    if (type == nullptr) refuse_dtype(name);
    const std::string_view key = element(id, 2, Kind::string).text;
    spend(key.size() / 16);
    auto& [stored_type, values] = storages_[key];
    if (stored_type == nullptr) {
      const std::int64_t length = element(id, 4, Kind::integer).integer / (dtype != nullptr ? type->size : 1);
      const std::unique_ptr<Source> file = open_(std::string(key));
      values = read_elements(*file, *type, {length}, big_endian_);
      if (file->remaining() > 0) fail("storage {} has more than its {} elements", excerpt(key), length);
      stored_type = type;
    }
    if (stored_type != type) fail("storage {} is both {} and {}", excerpt(key), stored_type->torch, type->torch);
    return values;
  }

  /// Protocol 2 has no bytes, and spells them as a Latin-1 string to be encoded.
  std::string raw_bytes(const Object* object) {
    if (object == nullptr) damaged();
    if (maker(*object) == "__builtin__.bytes" && element(object->arguments, 0) == nullptr) return {};
    const bool encoded = maker(*object) == "_codecs.encode";
    const std::string_view text =
        (encoded ? element(object->arguments, 0, Kind::string) : expect(object, Kind::bytes)).text;
    spend(text.size() / 16);
    std::string bytes;
    for (std::size_t i = 0; i < text.size(); ++i) {
      const bool pair = encoded && (text[i] & 0x80U) != 0 && i + 1 < text.size();
      bytes += pair ? static_cast<char>((text[i] & 3U) << 6U | (text[i + 1] & 0x3FU)) : text[i];
      i += pair ? 1 : 0;
    }
    return bytes;
  }

  Tensor byte_tensor(const Object& object) {
    std::istringstream bytes(raw_bytes(&object));
    Input input(bytes);
    return make_tensor(read_elements(input, element_type(uint8), {input.size()}));
  }

  Tensor numpy_array(const Object* dtype, const Object* data, const Shape& shape, bool fortran_order) {
    const std::string_view name = element(expect(dtype, Kind::call).arguments, 0, Kind::string).text;
    const ElementType* type = find_element_type(&ElementType::numpy, name);
    if (type == nullptr) fail("it holds NumPy's dtype {}; save it as a list, with tolist()", excerpt(name));
    const bool big = element(dtype->state, 1, Kind::string).text == ">";
    std::istringstream bytes(raw_bytes(data));
    Input input(bytes);
    return make_tensor(read_elements(input, *type, shape, big, fortran_order));
  }

  const OpenStorage& open_;
  bool big_endian_;
  std::int64_t budget_;
  int depth_ = 0;
  std::vector<State::Key> path_;  // to the value at hand; an error leaves it there
  std::unordered_map<const Object*, Tensor> tensors_;
  std::unordered_map<std::string_view, std::pair<const ElementType*, Array>> storages_;
};

std::string read_record(ZipReader& archive, const std::string& name) {
  const std::unique_ptr<Source> file = archive.open(name);
  if (file->remaining() > limits::description_bytes) {
    fail("{} has {} bytes, over the limit of {}", excerpt(name), file->remaining(), limits::description_bytes);
  }
  return file->read(file->remaining());
}

}  // namespace

State unpickle_state(std::string_view pickle, const OpenStorage& open, bool big_endian) {
  const pickle::Graph graph(pickle);
  const std::int64_t budget = limits::unfolded_values + limits::unfolded_values_per_byte * std::ssize(pickle);
  return StateBuilder(open, big_endian, budget).build(graph.root());
}

State read_pytorch(ZipReader& archive, const std::string& folder) {
  if (archive.contains(folder + "constants.pkl")) {
    fail(
        "it is a TorchScript or LibTorch archive, which holds code; in Python, save its weights with "
        "torch.save(torch.jit.load(path).state_dict(), new_path)");
  }
  const std::string order =
      archive.contains(folder + "byteorder") ? read_record(archive, folder + "byteorder") : "little";
  if (order != "little" && order != "big") fail("its byte order {} is unknown", excerpt(order));
  const auto open = [&](const std::string& key) { return archive.open(folder + "data/" + key); };
  return unpickle_state(read_record(archive, folder + "data.pkl"), open, order == "big");
}

}  // namespace xgrad::detail
