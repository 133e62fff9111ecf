#include <algorithm>
#include <bit>
#include <sstream>
#include <unordered_map>
#include <unordered_set>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/io/internal/formats/pytorch_reader.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/text.hpp>

// A PyTorch file is a zip archive of one pickle, and of a file for each storage that the pickle's tensors view.

namespace xgrad::detail {
namespace {

using pickle::element;
using pickle::expect;
using pickle::Object;
using pickle::wrong_form;
using Kind = Object::Kind;

/// The name of the class or function that made an object; empty for anything else.
std::string_view maker(const Object& object) {
  return object.kind == Kind::call && object.callee->kind == Kind::global ? object.callee->text : "";
}

Shape shape_of(const Object& tuple) {
  Shape shape;
  for (const Object* size : tuple.items) add_dimension(shape, expect(size, Kind::integer).integer);
  return shape;
}

[[noreturn]] void refuse_dtype(std::string_view name) {
  fail_unknown("xgrad lacks the element type {}; convert the tensor to float32, and save again", excerpt(name));
}

/// `state` is what the object would be filled with, or null.
[[noreturn]] void refuse_object(std::string_view name, const Object* state) {
  constexpr std::size_t searched = 16;  // a module's first attributes are those of its base class
  for (std::size_t i = 0; state != nullptr && i < std::min(state->items.size(), searched); ++i) {
    if (state->items[i]->text != "_parameters") continue;
    fail_unknown(
        "it holds a whole pickled model ({}), which only its Python code can rebuild; save its weights with "
        "torch.save(model.state_dict(), path)",
        excerpt(name));
  }
  if (name == "torch._utils._rebuild_sparse_tensor") fail_unknown("it holds a sparse tensor; save tensor.to_dense()");
  if (name == "torch._utils._rebuild_qtensor") fail_unknown("it holds a quantized tensor; save tensor.dequantize()");
  if (name == "torch._utils._rebuild_meta_tensor_no_storage") fail_unknown("it holds a meta tensor, with no values");
  fail_unknown(
      "it holds the Python object {}, and no code is run to rebuild one; save it again with only tensors, numbers, "
      "strings, lists, tuples and dicts, such as its state_dict() or vars()",
      excerpt(name));
}

/// A dict's key as Python prints it, such as `(1, 'a')`, `0.5` or `None`; nothing if it holds a tensor.
std::optional<std::string> python_repr(const State& key) {
  switch (key.kind()) {
    case State::Kind::none: return "None";
    case State::Kind::boolean: return key.boolean() ? "True" : "False";
    case State::Kind::integer: return std::to_string(key.integer());
    case State::Kind::string: return "'" + key.string() + "'";
    case State::Kind::real: {
      const std::string text = message("{}", key.real());
      return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
    }
    case State::Kind::tuple: {
      std::string text;
      for (const State& element : key.elements()) {
        const auto part = python_repr(element);
        if (!part) return {};
        text += (text.empty() ? "" : ", ") + *part;
      }
      return "(" + text + (key.size() == 1 ? ",)" : ")");
    }
    default: return {};
  }
}

/// Turns a pickle's objects into a `State`. A pickle describes a tensor, an array or a set as a call of some Python
/// function. This class knows those few functions by name, and does their work itself.
class StateBuilder {
 public:
  StateBuilder(const PickleContext& context, std::int64_t budget, const io::LoadOptions& options)
      : context_(context), budget_(budget), options_(options) {}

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
  /// A short pickle can mention one large list many times. So each value made, or 16 bytes of text, uses up a budget.
  void spend(std::size_t values) {
    budget_ -= static_cast<std::int64_t>(values);
    if (budget_ < 0) fail("its shared parts unfold to more values than the limit for a file of its size");
  }

  State convert(const Object* object) {
    if (object == nullptr) wrong_form();
    if (ancestors_.size() == limits::nesting) fail("it is nested over the limit of {} levels", limits::nesting);
    spend(1 + object->text.size() / 16);
    if (std::ranges::count(ancestors_, object) > 0) fail_unknown("it contains itself; save it without the cycle");
    ancestors_.push_back(object);
    // A tensor that is mentioned twice is one tensor.
    const auto known = tensors_.find(object);
    State state = known != tensors_.end() ? State(known->second) : convert_anew(*object);
    if (state.is_tensor()) tensors_.emplace(object, state.tensor());
    ancestors_.pop_back();
    return state;
  }

  State convert_anew(const Object& object) {
    switch (object.kind) {
      case Kind::none: return {};
      case Kind::boolean: return object.integer != 0;
      case Kind::integer: return object.integer;
      case Kind::huge_integer:
        if (object.text.empty()) fail_unknown("it holds an integer of over 255 bytes; save it as a string");
        return std::string(object.text);
      case Kind::real: return std::bit_cast<double>(object.integer);
      case Kind::string: return std::string(object.text);
      case Kind::bytes: return byte_tensor(&object);
      case Kind::list: return State::list(elements(object));
      case Kind::tuple: return State::tuple(elements(object));
      case Kind::dict: return dict(object);
      case Kind::global:  // PyTorch's own constants, such as torch.float16, are known by their names
        if (object.text.substr(0, object.text.rfind('.')) != "torch") refuse_object(object.text, nullptr);
        return std::string(object.text);
      case Kind::call: return call(maker(object), object.arguments, object);
      default:
        if (const auto named = context_.tensors.find(object.arguments->text); named != context_.tensors.end()) {
          return named->second;
        }
        return make_tensor(storage(object.arguments, nullptr));
    }
  }

  /// An entry of a list or a dict. `key` gives its place in the message of an error.
  State child(const State::Key& key, const Object* object) {
    const std::size_t depth = ancestors_.size();
    path_.push_back(key);
    State state = read_entry(options_, [&] { return convert(object); });
    path_.pop_back();
    ancestors_.resize(depth);  // a skipped entry leaves its own behind
    return state;
  }

  std::vector<State> elements(const Object& sequence) {
    std::vector<State> states;
    for (const Object* item : sequence.items) states.push_back(child(states.size(), item));
    return states;
  }

  /// A key that is neither a string nor an integer becomes the text that Python prints for it. One that has no such
  /// text, or whose text is taken, is named by its position.
  State dict(const Object& object) {
    if (object.items.size() % 2 != 0) wrong_form();
    std::vector<State> keys;
    std::unordered_set<std::string> taken;
    for (std::size_t i = 0; i < object.items.size() / 2; ++i) {
      keys.push_back(child(message("<key {}>", i), object.items[2 * i]));
      if (keys[i].kind() == State::Kind::string) taken.insert(keys[i].string());
    }
    const auto key_at = [&](std::size_t i) -> State::Key {
      if (keys[i].kind() == State::Kind::string) return keys[i].string();
      if (keys[i].kind() == State::Kind::integer) return keys[i].integer();
      const bool was_skipped = keys[i].is_none() && object.items[2 * i]->kind != Kind::none;
      const auto text = was_skipped ? std::nullopt : python_repr(keys[i]);
      if (text && taken.insert(*text).second) return *text;
      std::string name = message("<key {}>", i);
      if (!taken.insert(name).second) fail_unknown("a dict has two keys that are both called {}", name);
      return name;
    };
    State state = State::dict();
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const State::Key key = key_at(i);
      state[key] = child(key, object.items[2 * i + 1]);
    }
    return state;
  }

  /// The result of `name(*arguments)`. `object` has what the pickle then adds to it: items, or a state.
  State call(std::string_view name, const Object* arguments, const Object& object) {
    // Two wrappers name the real maker in their first argument: one for a tensor with attributes or of a subclass, and
    // one with which protocol 1 makes any object.
    if (name == "torch._tensor._rebuild_from_type_v2") {
      name = element(arguments, 0, Kind::global).text;
      arguments = element(arguments, 2);
    } else if (name == "copy_reg._reconstructor") {
      if (element(arguments, 0) == nullptr) wrong_form();
      name = element(arguments, 0)->text;
      if (name == "torch.torch_version.TorchVersion") return convert(element(arguments, 2));
      refuse_object(name, object.state);
    }
    if (name == "torch._utils._rebuild_tensor" || name == "torch._utils._rebuild_tensor_v2" ||
        name == "torch._utils._rebuild_tensor_v3") {
      const Tensor view = tensor(arguments, name.ends_with('3'));
      return name.ends_with("tensor") ? view : with_grad_flag(view, element(arguments, 4));
    }
    if (name == "torch._utils._rebuild_parameter" || name == "torch._utils._rebuild_parameter_with_state") {
      return with_grad_flag(convert(element(arguments, 0)).tensor(), element(arguments, 1));
    }
    if (name.starts_with("torch._utils._rebuild_device_tensor_from_") || name == "torch._utils._rebuild_xla_tensor") {
      return device_tensor(arguments);
    }
    // Before PyTorch 0.4 these were made empty, and then given a state.
    if (name == "torch.nn.parameter.Parameter" || name == "torch.autograd.variable.Variable") {
      if (object.state == nullptr)
        return with_grad_flag(convert(element(arguments, 0)).tensor(), element(arguments, 1));
      return with_grad_flag(convert(element(object.state, 0)).tensor(), element(object.state, 3));
    }
    if (name.starts_with("torch.") && name.ends_with("Tensor") && object.state != nullptr &&
        object.state->kind == Kind::tuple && object.state->items.size() == 4) {
      return tensor(object.state, /*has_dtype=*/false);
    }
    if (name == "collections.defaultdict") return dict(object);
    if (name == "collections.OrderedDict")
      return dict(element(arguments, 0) == nullptr ? object : from_pairs(arguments));
    if (name == "collections.Counter" || name == "torch.Size" || name == "builtins.set" ||
        name == "builtins.frozenset" || name == "torch.torch_version.TorchVersion" ||
        name == "torch.serialization._get_layout") {
      return convert(element(arguments, 0));
    }
    if (name == "builtins.complex") return convert(arguments);
    if (name == "torch.device") {
      const std::string type = convert(element(arguments, 0)).string();
      return element(arguments, 1) == nullptr ? type : message("{}:{}", type, convert(element(arguments, 1)).integer());
    }
    if (name == "_codecs.encode" || name == "builtins.bytes" || name == "builtins.bytearray")
      return byte_tensor(&object);
    if (name == "numpy.core.multiarray.scalar") {
      const Tensor value = numpy_array(element(arguments, 0), element(arguments, 1), {}, false);
      if (value.dtype() == boolean) return value.item<bool>();
      return value.is_floating_point() ? State(value.item<double>()) : State(value.item<std::int64_t>());
    }
    if (name == "numpy.core.multiarray._reconstruct") {
      const Object* state = object.state;  // version, shape, dtype, Fortran order, elements
      if (state == nullptr || state->kind != Kind::tuple) refuse_object(name, nullptr);  // a subclass's own form
      return numpy_array(element(state, 2), element(state, 4), shape_of(element(state, 1, Kind::tuple)),
                         element(state, 3, Kind::boolean).integer != 0);
    }
    if (name == "numpy.core.numeric._frombuffer") {
      const std::string_view order = element(arguments, 3, Kind::string).text;
      if (order != "C" && order != "F") fail_unknown("it holds a permuted NumPy array; save its copy()");
      return numpy_array(element(arguments, 1), element(arguments, 0), shape_of(element(arguments, 2, Kind::tuple)),
                         order == "F");
    }
    refuse_object(name, object.state);
  }

  /// Python 2 gives an `OrderedDict` a list of [key, value].
  Object from_pairs(const Object* arguments) {
    Object entries{.kind = Kind::dict};
    for (const Object* pair : element(arguments, 0, Kind::list).items) {
      if (pair->items.size() != 2) wrong_form();
      spend(1);
      entries.items.insert(entries.items.end(), pair->items.begin(), pair->items.end());
    }
    return entries;
  }

  /// A leaf over the same memory, which requires a gradient if the flag says so.
  static Tensor with_grad_flag(const Tensor& data, const Object* flag) {
    return data.detach().requires_grad_(expect(flag, Kind::boolean).integer != 0 && data.is_floating_point());
  }

  /// From (a CPU tensor or a NumPy array, dtype, device, requires_grad), as a device without storages, such as XLA,
  /// saves.
  Tensor device_tensor(const Object* arguments) {
    const Tensor data = convert(element(arguments, 0)).tensor();
    const std::string_view name = element(arguments, 1, Kind::global).text;
    const ElementType* type = find_element_type(&ElementType::torch, name);
    if (type == nullptr) refuse_dtype(name);
    if (type->dtype != data.dtype()) spend(data.numel() / 16);
    return with_grad_flag(data.to(type->dtype), element(arguments, 3));
  }

  /// From (storage, offset, shape, strides, requires_grad, hooks, [dtype], [flags]).
  Tensor tensor(const Object* arguments, bool has_dtype) {
    const Array whole = storage(element(arguments, 0, Kind::persistent).arguments,
                                has_dtype ? &element(arguments, 6, Kind::global) : nullptr);
    const std::int64_t offset = element(arguments, 1, Kind::integer).integer;
    const Shape shape = shape_of(element(arguments, 2, Kind::tuple));
    const Shape strides = shape_of(element(arguments, 3, Kind::tuple));
    if (const Object* flags = element(arguments, has_dtype ? 7 : 6); flags != nullptr && !flags->items.empty()) {
      fail_unknown("it holds a tensor with a pending negation; save tensor.resolve_neg()");
    }
    return checked_view(whole, shape, strides, offset);
  }

  /// From ("storage", class, key, device, length, [part]). An untyped storage counts bytes, and leaves the dtype to its
  /// tensor. In old files it may stand for a part of itself: (key, offset, length).
  Array storage(const Object* id, const Object* dtype) {
    const std::string_view name = (dtype != nullptr ? *dtype : element(id, 1, Kind::global)).text;
    const ElementType* type =
        find_element_type(dtype != nullptr ? &ElementType::torch : &ElementType::torch_storage, name);
    if (name == "torch.storage.UntypedStorage") type = &element_type(uint8);
    if (type == nullptr) refuse_dtype(name);
    const std::string_view key = element(id, 2, Kind::string).text;
    spend(key.size() / 16);
    auto& [stored_type, values] = storages_[key];
    if (stored_type == nullptr) {
      const std::int64_t length = element(id, 4, Kind::integer).integer / (dtype != nullptr ? type->size : 1);
      const std::unique_ptr<ByteSource> file = context_.open(std::string(key));
      stored_type = type;
      values = read_elements(*file, *type, {length}, context_.big_endian);
      if (file->remaining() > 0) fail("storage {} has more than its {} elements", excerpt(key), length);
    }
    if (!values.storage) fail_unknown("it shares the storage {}, which could not be read", excerpt(key));
    if (stored_type != type)
      fail_unknown("storage {} is both {} and {}", excerpt(key), stored_type->torch, type->torch);
    const Object* part = element(id, 5);
    if (part == nullptr || part->kind == Kind::none) return values;
    const auto field = [part](std::size_t i) { return element(part, i, Kind::integer).integer; };
    return array(checked_view(values, {field(2)}, {1}, field(1)));
  }

  /// Protocol 2 has no bytes, and spells them as a Latin-1 string to be encoded.
  std::string raw_bytes(const Object* object) {
    if (object == nullptr) wrong_form();
    if (maker(*object) == "builtins.bytes" || maker(*object) == "builtins.bytearray") {
      object = element(object->arguments, 0);
      if (object == nullptr) return {};
    }
    const bool encoded = maker(*object) == "_codecs.encode";
    // Python 2 has one type for bytes and strings.
    const Kind kind = object->kind == Kind::string ? Kind::string : Kind::bytes;
    const std::string_view text = (encoded ? element(object->arguments, 0, Kind::string) : expect(object, kind)).text;
    spend(text.size() / 16);
    std::string bytes;
    for (std::size_t i = 0; i < text.size(); ++i) {
      const bool pair = encoded && (text[i] & 0x80U) != 0 && i + 1 < text.size();
      bytes += pair ? static_cast<char>((text[i] & 3U) << 6U | (text[i + 1] & 0x3FU)) : text[i];
      i += pair ? 1 : 0;
    }
    return bytes;
  }

  Tensor byte_tensor(const Object* object) {
    std::istringstream bytes(raw_bytes(object));
    InputFile input(bytes);
    return make_tensor(read_elements(input, element_type(uint8), {input.size()}));
  }

  Tensor numpy_array(const Object* dtype, const Object* data, const Shape& shape, bool fortran_order) {
    const std::string_view dtype_class = maker(expect(dtype, Kind::call));
    if (dtype_class != "numpy.dtype") refuse_object(dtype_class, nullptr);
    const std::string_view name = element(dtype->arguments, 0, Kind::string).text;
    const ElementType* type = find_element_type(&ElementType::numpy, name);
    if (type == nullptr) fail_unknown("it holds NumPy's dtype {}; save it as a list, with tolist()", excerpt(name));
    const bool big = element(dtype->state, 1, Kind::string).text == ">";
    std::istringstream bytes(raw_bytes(data));
    InputFile input(bytes);
    return make_tensor(read_elements(input, *type, shape, big, fortran_order));
  }

  const PickleContext& context_;
  std::int64_t budget_;
  io::LoadOptions options_;
  std::vector<const Object*> ancestors_;  // the objects that hold the one at hand
  std::vector<State::Key> path_;          // to the value at hand; an error leaves it there
  std::unordered_map<const Object*, Tensor> tensors_;
  std::unordered_map<std::string_view, std::pair<const ElementType*, Array>> storages_;
};

std::string read_record(ZipReader& archive, const std::string& name) {
  const std::unique_ptr<ByteSource> file = archive.open(name);
  return file->read_description(file->remaining());
}

}  // namespace

Tensor checked_view(const Array& whole, const Shape& shape, const Shape& strides, std::int64_t offset) {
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
  return empty ? make_tensor(shape, whole.dtype) : make_tensor(whole, shape, strides, offset);
}

State build_state(const pickle::Graph& graph, const PickleContext& context, const io::LoadOptions& options) {
  const std::int64_t budget = limits::unfolded_values + limits::unfolded_values_per_byte * graph.size();
  return StateBuilder(context, budget, options).build(graph.root());
}

State read_pytorch(ZipReader& archive, const std::string& folder, const io::LoadOptions& options) {
  if (archive.contains(folder + "constants.pkl")) {
    fail(
        "it is a TorchScript or LibTorch archive, which holds code; in Python, save its weights with "
        "torch.save(torch.jit.load(path).state_dict(), new_path)");
  }
  const std::string order =
      archive.contains(folder + "byteorder") ? read_record(archive, folder + "byteorder") : "little";
  if (order != "little" && order != "big") fail("its byte order {} is unknown", excerpt(order));
  const auto open = [&](const std::string& key) { return archive.open(folder + "data/" + key); };
  const std::string bytes = read_record(archive, folder + "data.pkl");
  return build_state(pickle::Graph(bytes), {open, order == "big"}, options);
}

}  // namespace xgrad::detail
