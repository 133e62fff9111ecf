#include <algorithm>
#include <charconv>
#include <unordered_map>
#include <xgrad/io/internal/formats/pickle.hpp>
#include <xgrad/io/internal/input.hpp>

namespace xgrad::detail::pickle {

using Kind = Object::Kind;

namespace {

/// The decimal digits of a little-endian integer in two's complement.
std::string decimal_digits(std::string_view bytes) {
  // A negative number's magnitude is its inverted bits plus one.
  const bool negative = (bytes.back() & 0x80U) != 0;
  std::string digits;  // the lowest first
  for (std::size_t i = bytes.size(); i-- > 0;) {
    unsigned carry = static_cast<std::uint8_t>(negative ? ~bytes[i] : bytes[i]) + (negative && i == 0 ? 1 : 0);
    for (std::size_t at = 0; at < digits.size() || carry > 0; ++at, carry /= 10) {
      if (at == digits.size()) digits += '0';
      carry += 256 * (digits[at] - '0');
      digits[at] = static_cast<char>('0' + carry % 10);
    }
  }
  if (digits.empty()) return "0";
  if (negative) digits += '-';
  return {digits.rbegin(), digits.rend()};
}

}  // namespace

/// The stack machine that a pickle is a program for.
class Graph::Parser {
 public:
  Parser(Graph& graph, std::string_view bytes) : graph_(graph), size_(bytes.size()), rest_(bytes) {}

  const Object* run() {
    for (auto op = static_cast<Op>(number(1)); op != Op::stop; op = static_cast<Op>(number(1))) step(op);
    graph_.size_ = static_cast<std::int64_t>(size_ - rest_.size());
    return pop();
  }

 private:
  [[noreturn]] void damaged(const std::string& why) const {
    fail("its pickle is damaged at byte {}: {}", size_ - rest_.size(), why);
  }

  std::string_view take(std::uint64_t count) {
    if (count > rest_.size()) {
      throw CutShort(message("its pickle is cut short or damaged at byte {}: {} more bytes are needed, and {} are left",
                             size_ - rest_.size(), count, rest_.size()));
    }
    const std::string_view bytes = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return bytes;
  }
  std::uint64_t number(int bytes) { return little_endian(take(bytes)); }
  std::string_view line() {
    const std::string_view text = take(std::min(rest_.find('\n'), rest_.size()));
    take(1);
    return text;
  }

  void push(Object object) { stack_.push_back(&graph_.objects_.emplace_back(std::move(object))); }
  void push_text(Kind kind, int length_bytes) { push({.kind = kind, .text = take(number(length_bytes))}); }
  void push_number(Kind kind, std::uint64_t bits) { push({.kind = kind, .integer = static_cast<std::int64_t>(bits)}); }
  void push_signed(std::string_view bytes) {
    if (bytes.size() > UINT8_MAX) return push({.kind = Kind::huge_integer});  // its digits would take quadratic time
    if (bytes.size() > 8) return push_decimal(graph_.texts_.emplace_back(decimal_digits(bytes)));
    const std::uint64_t sign = bytes.empty() ? 0 : std::uint64_t{1} << (8 * bytes.size() - 1);
    push_number(Kind::integer, (little_endian(bytes) ^ sign) - sign);
  }
  void push_decimal(std::string_view text) {
    if (text == "00" || text == "01") return push_number(Kind::boolean, text[1] - '0');  // as protocol 1 has them
    if (text.ends_with('L')) text.remove_suffix(1);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (text.empty() || end != text.data() + text.size()) damaged("an integer has other characters than digits");
    constexpr std::size_t most_digits = 615;  // what 255 bytes hold
    if (text.size() > most_digits) return push({.kind = Kind::huge_integer});
    if (error != std::errc()) return push({.kind = Kind::huge_integer, .text = text});
    push_number(Kind::integer, value);
  }
  void push_global(std::string_view module, std::string_view name) {
    constexpr std::size_t longest = 100;  // a shared string must not be copied in full for each use
    if (module == "__builtin__") module = "builtins";
    std::string text = message("{}.{}", module.substr(0, longest), name.substr(0, longest));
    if (text.starts_with("numpy._core.")) text.erase(text.find('_'), 1);
    push({.kind = Kind::global, .text = graph_.texts_.emplace_back(std::move(text))});
  }

  /// How many objects lie above the last mark.
  std::size_t depth() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }
  Object* top() const {
    if (depth() == 0) damaged("the stack is empty");
    return stack_.back();
  }
  Object* pop() {
    Object* object = top();
    stack_.pop_back();
    return object;
  }
  std::vector<const Object*> pop(std::size_t count) {
    std::vector<const Object*> objects(count);
    while (count > 0) objects[--count] = pop();
    return objects;
  }
  std::vector<const Object*> pop_to_mark() {
    if (marks_.empty()) damaged("there is no mark");
    std::vector<const Object*> objects = pop(depth());
    marks_.pop_back();
    return objects;
  }

  /// Adds to the list or dict on the stack, or to a call's result, as for an `OrderedDict`.
  void extend(Kind kind, const std::vector<const Object*>& items) const {
    if (top()->kind != kind && top()->kind != Kind::call) damaged("items are added to what cannot hold them");
    top()->items.insert(top()->items.end(), items.begin(), items.end());
  }

  void recall(std::uint64_t index) {
    const auto found = memo_.find(index);
    if (found == memo_.end()) damaged(message("nothing is remembered as {}", index));
    stack_.push_back(found->second);
  }

  void step(Op op) {
    switch (op) {
      case Op::proto:
        if (const std::uint64_t version = number(1); version > 5) damaged(message("protocol {} is unknown", version));
        return;
      case Op::frame: take(8); return;
      case Op::mark: return marks_.push_back(stack_.size());
      case Op::pop: pop(); return;
      case Op::pop_mark: pop_to_mark(); return;
      case Op::dup: return stack_.push_back(top());

      case Op::none: return push({});
      case Op::newtrue: return push_number(Kind::boolean, 1);
      case Op::newfalse: return push_number(Kind::boolean, 0);
      case Op::binfloat: return push_number(Kind::real, big_endian(take(8)));
      case Op::text_int:
      case Op::text_long: return push_decimal(line());
      case Op::binint: return push_signed(take(4));
      case Op::binint1: return push_number(Kind::integer, number(1));
      case Op::binint2: return push_number(Kind::integer, number(2));
      case Op::long1: return push_signed(take(number(1)));
      case Op::long4: return push_signed(take(number(4)));
      case Op::short_binunicode:
      case Op::short_binstring: return push_text(Kind::string, 1);
      case Op::binunicode:
      case Op::binstring: return push_text(Kind::string, 4);
      case Op::binunicode8: return push_text(Kind::string, 8);
      case Op::short_binbytes: return push_text(Kind::bytes, 1);
      case Op::binbytes: return push_text(Kind::bytes, 4);
      case Op::binbytes8:
      case Op::bytearray8: return push_text(Kind::bytes, 8);

      case Op::empty_tuple: return push({.kind = Kind::tuple});
      case Op::tuple: return push({.kind = Kind::tuple, .items = pop_to_mark()});
      case Op::tuple1: return push({.kind = Kind::tuple, .items = pop(1)});
      case Op::tuple2: return push({.kind = Kind::tuple, .items = pop(2)});
      case Op::tuple3: return push({.kind = Kind::tuple, .items = pop(3)});
      case Op::empty_list:
      case Op::empty_set: return push({.kind = Kind::list});
      case Op::frozenset: return push({.kind = Kind::list, .items = pop_to_mark()});
      case Op::append: return extend(Kind::list, pop(1));
      case Op::appends:
      case Op::additems: return extend(Kind::list, pop_to_mark());
      case Op::empty_dict: return push({.kind = Kind::dict});
      case Op::setitem: return extend(Kind::dict, pop(2));
      case Op::setitems: return extend(Kind::dict, pop_to_mark());

      case Op::binput: memo_[number(1)] = top(); return;
      case Op::long_binput: memo_[number(4)] = top(); return;
      case Op::memoize: memo_[memo_.size()] = top(); return;
      case Op::binget: return recall(number(1));
      case Op::long_binget: return recall(number(4));

      case Op::global: {
        const std::string_view module = line();
        return push_global(module, line());
      }
      case Op::stack_global: {
        const auto parts = pop(2);
        return push_global(parts[0]->text, parts[1]->text);
      }
      case Op::reduce:
      case Op::newobj:
      case Op::newobj_ex: {
        const auto parts = pop(op == Op::newobj_ex ? 3 : 2);
        return push({.kind = Kind::call, .callee = parts[0], .arguments = parts[1]});
      }
      case Op::build: {
        const Object* state = pop();
        top()->state = state;
        return;
      }
      case Op::binpersid: return push({.kind = Kind::persistent, .arguments = pop()});
      default: damaged(message("0x{:02x} is no opcode of the protocols 1 to 5", static_cast<int>(op)));
    }
  }

  Graph& graph_;
  std::size_t size_;
  std::string_view rest_;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, Object*> memo_;
};

Graph::Graph(std::string_view bytes) { root_ = Parser(*this, bytes).run(); }

void wrong_form() { fail("its pickle is damaged: an object has the wrong form"); }

const Object& expect(const Object* object, Kind kind) {
  if (object == nullptr || object->kind != kind) wrong_form();
  return *object;
}

const Object* element(const Object* tuple, std::size_t i) {
  const auto& items = expect(tuple, Kind::tuple).items;
  return i < items.size() ? items[i] : nullptr;
}

const Object& element(const Object* tuple, std::size_t i, Kind kind) { return expect(element(tuple, i), kind); }

}  // namespace xgrad::detail::pickle
