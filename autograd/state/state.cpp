#include <algorithm>
#include <cmath>
#include <list>
#include <map>
#include <ostream>
#include <xgrad/autograd/internal/access.hpp>
#include <xgrad/autograd/state.hpp>

namespace xgrad {

using detail::fail;
using detail::message;

struct State::Value {
  /// What `[]` adds for an absent key, as it cannot know whether a read or an assignment follows.
  struct Absent {
    std::string error;
  };

  /// A list keeps the order, and references to values stay valid as keys are added.
  struct Dict {
    using Entries = std::list<std::pair<Key, State>>;
    Entries entries;
    std::map<Key, Entries::iterator> places;

    Dict() = default;
    Dict(const Dict& other) {
      for (const auto& [key, value] : other.entries) {
        if (!is_absent(value)) put(key, value);
      }
    }
    Dict& operator=(const Dict&) = delete;

    State* find(const Key& key) const {
      const auto place = places.find(key);
      return place == places.end() || is_absent(place->second->second) ? nullptr : &place->second->second;
    }

    State& put(const Key& key, State value) {
      auto place = places.find(key);
      if (place == places.end()) {
        place = places.emplace(key, entries.emplace(entries.end(), key, State())).first;
      } else if (is_absent(place->second->second)) {
        entries.splice(entries.end(), entries, place->second);
      }
      return place->second->second = std::move(value);
    }

    /// Each new key pays for a listing, so a file with a huge key must not make that listing huge.
    static std::string abridged(const Key& key) {
      constexpr std::size_t longest = 100;
      if (key.is_integer() || key.string().size() <= longest) return to_string(key);
      return to_string(Key(key.string().substr(0, longest) + "..."));
    }

    std::string absence_of(const Key& key) const {
      constexpr int most_listed = 24;
      std::string present;
      int listed = 0;
      for (const auto& [name, value] : entries) {
        if (is_absent(value)) continue;
        if (listed > 0) present += ", ";
        present += ++listed > most_listed ? "..." : abridged(name);
        if (listed > most_listed) break;
      }
      return message("State: there is no key {}; the dict has {}", key, listed > 0 ? present : "none");
    }
  };

  template <class T, class... Args>
  static std::unique_ptr<Value> make(Kind kind, Args&&... args) {
    auto value = std::make_unique<Value>();
    value->kind = kind;
    value->content.emplace<T>(std::forward<Args>(args)...);
    return value;
  }

  static bool is_absent(const State& state) {
    return state.value_ && std::holds_alternative<Absent>(state.value_->content);
  }

  Kind kind = Kind::none;
  std::variant<bool, std::int64_t, double, std::string, Tensor, std::vector<State>, Dict, Absent> content;
};

State::Key::Key(std::string name) : value_(std::move(name)) {}
State::Key::Key(std::string_view name) : value_(std::string(name)) {}
State::Key::Key(const char* name) : value_(std::string(name)) {}

bool operator==(const State::Key& a, const State::Key& b) { return a.value_ == b.value_; }
bool operator<(const State::Key& a, const State::Key& b) { return a.value_ < b.value_; }

std::int64_t State::Key::integer() const {
  if (!is_integer()) fail("State: the key {} is not an integer", *this);
  return std::get<std::int64_t>(value_);
}

const std::string& State::Key::string() const {
  if (is_integer()) fail("State: the key {} is not a string", *this);
  return std::get<std::string>(value_);
}

State::State() = default;
State::State(std::unique_ptr<Value> value) : value_(std::move(value)) {}
State::State(std::string text) : value_(Value::make<std::string>(Kind::string, std::move(text))) {}
State::State(const char* text) : State(text != nullptr ? State(std::string(text)) : State()) {}
State::State(Tensor tensor)
    : value_(tensor.defined() ? Value::make<Tensor>(Kind::tensor, std::move(tensor)) : nullptr) {}

State::State(Scalar number, FromNumber /*tag*/) {
  switch (number.dtype()) {
    case DType::boolean: value_ = Value::make<bool>(Kind::boolean, number.integer() != 0); break;
    case DType::int64: value_ = Value::make<std::int64_t>(Kind::integer, number.integer()); break;
    default: value_ = Value::make<double>(Kind::real, number.real());
  }
}

State::State(std::initializer_list<std::pair<Key, State>> entries) : State(dict()) {
  for (const auto& [key, value] : entries) get<Value::Dict>("dict").put(key, value);
}

State State::dict() { return State(Value::make<Value::Dict>(Kind::dict)); }

State State::list(std::vector<State> elements) {
  return State(Value::make<std::vector<State>>(Kind::list, std::move(elements)));
}

State State::tuple(std::vector<State> elements) {
  return State(Value::make<std::vector<State>>(Kind::tuple, std::move(elements)));
}

State::State(const State& other) : value_(other.is_none() ? nullptr : std::make_unique<Value>(*other.value_)) {}
State::State(State&& other) noexcept = default;
State::~State() = default;

State& State::operator=(State other) noexcept {
  value_.swap(other.value_);
  return *this;
}

State::Kind State::kind() const {
  if (Value::is_absent(*this)) throw Error(std::get<Value::Absent>(value_->content).error);
  return value_ ? value_->kind : Kind::none;
}

template <class T>
T& State::get(const char* wanted) const {
  T* held = value_ ? std::get_if<T>(&value_->content) : nullptr;
  if (held != nullptr) return *held;
  // A string is shown, as it is often a number that someone has put in quotes.
  const std::string text = kind() == Kind::string ? " " + Value::Dict::abridged(string()) : "";
  fail("State: expected {}, but found {}{}", wanted, kind(), text);
}

bool State::boolean() const { return get<bool>("boolean"); }

std::int64_t State::integer() const {
  if (is_tensor() && !tensor().is_floating_point()) return tensor().item<std::int64_t>();
  if (!is_tensor() && kind() != Kind::real) return get<std::int64_t>("integer");
  const double value = real();
  if (value != std::trunc(value) || std::abs(value) >= 0x1p63) fail("State: expected integer, but found {}", value);
  return static_cast<std::int64_t>(value);
}

double State::real() const {
  if (is_tensor()) return tensor().item<double>();
  return kind() == Kind::integer ? static_cast<double>(get<std::int64_t>("integer")) : get<double>("float");
}

const std::string& State::string() const { return get<std::string>("string"); }
const Tensor& State::tensor() const { return get<Tensor>("tensor"); }
const std::vector<State>& State::elements() const { return get<std::vector<State>>("list or tuple"); }
std::vector<State>& State::elements() { return get<std::vector<State>>("list or tuple"); }

std::vector<State::Item> State::items() const& {
  std::vector<Item> present;
  for (const auto& [key, value] : get<Value::Dict>("dict").entries) {
    if (!Value::is_absent(value)) present.push_back({key, value});
  }
  return present;
}

std::size_t State::size() const {
  if (is_sequence()) return elements().size();
  return std::ranges::count_if(get<Value::Dict>("dict, list or tuple").entries,
                               [](const auto& entry) { return !Value::is_absent(entry.second); });
}

const State& State::operator[](const Key& key) const {
  if (is_sequence()) {
    const std::int64_t count = std::ssize(elements());
    if (!contains(key)) fail("State: there is no element {} in a {} of {}", key, kind(), count);
    return elements()[key.integer() < 0 ? key.integer() + count : key.integer()];
  }
  if (!is_dict()) fail("State: expected a dict with the key {}, but found {}", key, kind());
  const auto& dict = get<Value::Dict>("dict");
  const State* found = dict.find(key);
  if (found == nullptr) throw Error(dict.absence_of(key));
  return *found;
}

State& State::operator[](const Key& key) {
  if (!is_dict() || contains(key)) return const_cast<State&>(std::as_const(*this)[key]);
  auto& dict = get<Value::Dict>("dict");
  return dict.put(key, State(Value::make<Value::Absent>(Kind::none, Value::Absent{dict.absence_of(key)})));
}

bool State::contains(const Key& key) const {
  if (!is_sequence()) return get<Value::Dict>("dict, list or tuple").find(key) != nullptr;
  const std::int64_t count = std::ssize(elements());
  return key.is_integer() && key.integer() >= -count && key.integer() < count;
}

bool State::erase(const Key& key) {
  auto& dict = get<Value::Dict>("dict");
  if (dict.find(key) == nullptr) return false;
  dict.entries.erase(dict.places.extract(key).mapped());
  return true;
}

std::string to_string(const State::Key& key) {
  return key.is_integer() ? std::to_string(key.integer()) : "'" + key.string() + "'";
}

std::string to_string(State::Kind kind) {
  constexpr std::array names{"none", "boolean", "integer", "float", "string", "tensor", "list", "tuple", "dict"};
  return names.at(static_cast<std::size_t>(kind));
}

namespace {

/// A dict takes a line for each entry; everything else stays on its line.
std::string outline(const State& state, const std::string& indent) {
  std::string text;
  switch (state.kind()) {
    case State::Kind::none: return "None";
    case State::Kind::boolean: return state.boolean() ? "True" : "False";
    case State::Kind::integer: return std::to_string(state.integer());
    case State::Kind::real:
      text = message("{}", state.real());
      return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
    case State::Kind::string: return "'" + state.string() + "'";
    case State::Kind::tensor: return message("{} {}", state.tensor().dtype(), state.tensor().shape());
    case State::Kind::dict:
      for (const auto& [key, value] : state.items()) {
        text += message("{}  {}: {},\n", indent, key, outline(value, indent + "  "));
      }
      return text.empty() ? "{}" : message("{{\n{}{}}}", text, indent);
    default:
      for (const State& element : state.elements()) text += (text.empty() ? "" : ", ") + outline(element, indent);
      return message(state.kind() == State::Kind::list ? "[{}]" : "({})", text);
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const State& state) { return out << outline(state, ""); }

Tensor detail::snapshot(const Tensor& x) {
  const Array& source = array("state_dict", x);
  Array frozen = copy_of(source, source.dtype);
  frozen.storage->read_only = ReadOnly::state_dict;
  return make_tensor(std::move(frozen));
}

}  // namespace xgrad
