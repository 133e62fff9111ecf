#pragma once

#include <string>
#include <string_view>
#include <variant>
#include <xgrad/autograd/tensor.hpp>

namespace xgrad {

/// A tree of plain data: what `state_dict()` returns and what files hold. It mirrors Python's none, booleans,
/// integers, floats, strings, tensors, lists, tuples and ordered dicts. Copying it copies the tree, but shares the
/// tensors. Asking a node for what it is not is an error that says what it is.
///
///     State run = {{"model", model.state_dict()}, {"epoch", 3}};
///     run["note"] = "baseline";
///     std::int64_t epoch = run["epoch"].integer();
class State {
 public:
  /// What a node holds.
  enum class Kind : std::uint8_t { none, boolean, integer, real, string, tensor, list, tuple, dict };

  /// A dict's key: a string or an integer. `0` and `"0"` are different keys.
  class Key {
   public:
    template <std::integral T>
    Key(T number) : value_(static_cast<std::int64_t>(number)) {}
    Key(std::string name);
    Key(std::string_view name);
    Key(const char* name);

    bool is_integer() const { return value_.index() == 0; }
    std::int64_t integer() const;
    const std::string& string() const;
    friend bool operator==(const Key& a, const Key& b);
    friend bool operator<(const Key& a, const Key& b);

   private:
    std::variant<std::int64_t, std::string> value_;
  };

  /// One entry of a dict, for `for (const auto& [key, value] : state.items())`.
  struct Item {
    const Key& key;
    const State& value;
  };

  /// None.
  State();
  template <class T>
  requires std::is_arithmetic_v<T> State(T number) : State(Scalar(number), {}) {}
  State(std::string text);
  State(const char* text);
  State(Tensor tensor);
  /// A dict.
  State(std::initializer_list<std::pair<Key, State>> entries);
  /// An empty dict.
  static State dict();
  static State list(std::vector<State> elements = {});
  static State tuple(std::vector<State> elements = {});

  State(const State& other);
  State(State&& other) noexcept;
  State& operator=(State other) noexcept;
  ~State();

  /// What this node is.
  Kind kind() const;
  bool is_none() const { return kind() == Kind::none; }
  bool is_tensor() const { return kind() == Kind::tensor; }
  bool is_dict() const { return kind() == Kind::dict; }
  /// A list or a tuple.
  bool is_sequence() const { return kind() == Kind::list || kind() == Kind::tuple; }

  /// The value of a node of that kind, here and below.
  bool boolean() const;
  /// An integer; a float or a one-element tensor will do if its value is whole.
  std::int64_t integer() const;
  /// A float; an integer or a one-element tensor will do.
  double real() const;
  const std::string& string() const;
  const Tensor& tensor() const;

  /// The elements of a list or a tuple.
  const std::vector<State>& elements() const;
  std::vector<State>& elements();
  /// The entries of a dict, in the order in which they were added.
  std::vector<Item> items() const&;
  std::vector<Item> items() && = delete;
  /// The number of elements or entries.
  std::size_t size() const;

  /// A dict's value, or a list's or tuple's element. Reading a key that is absent is an error that lists those
  /// present; assigning to one adds it.
  const State& operator[](const Key& key) const;
  State& operator[](const Key& key);
  /// Whether a dict has the key.
  bool contains(const Key& key) const;
  /// Removes a dict's entry, and says whether it was there.
  bool erase(const Key& key);

 private:
  struct Value;
  struct FromNumber {};
  State(Scalar number, FromNumber tag);
  explicit State(std::unique_ptr<Value> value);
  template <class T>
  T& get(const char* wanted) const;

  std::unique_ptr<Value> value_;
};

/// A key as Python prints it: `'lr'` or `0`.
std::string to_string(const State::Key& key);
/// The kind's name, such as "dict".
std::string to_string(State::Kind kind);
/// An outline of the tree, with each tensor's dtype and shape.
std::ostream& operator<<(std::ostream& out, const State& state);

namespace detail {
/// A contiguous, read-only copy outside the graph: how a tensor enters a state dict.
Tensor snapshot(const Tensor& x);
}  // namespace detail

}  // namespace xgrad
