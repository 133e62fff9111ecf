#include <algorithm>
#include <cmath>
#include <deque>
#include <nlohmann/json.hpp>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/limits.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>

// JSON, with what people and Python add to it: comments, a comma before a closing bracket, NaN and Infinity.

namespace xgrad::detail {
namespace {

using Json = nlohmann::json;

/// A text in standard JSON. Each value that it lacks has become `null`, and `nulls` says what each of those stands for.
struct StandardJson {
  std::string text;
  std::deque<State> nulls;
};

/// The length of the string or comment that `rest` starts with, or else 1.
std::size_t token_length(std::string_view rest) {
  if (rest.starts_with("//")) return std::min(rest.find_first_of("\r\n"), rest.size());
  if (rest.starts_with("/*"))
    return rest.find("*/", 2) == std::string_view::npos ? rest.size() : rest.find("*/", 2) + 2;
  if (rest[0] != '"') return 1;
  std::size_t end = 1;
  while (end < rest.size() && rest[end] != '"') end += rest[end] == '\\' ? 2 : 1;
  return std::min(end + 1, rest.size());
}

/// Lines stay where they are, for the parser's messages. It skips the comments itself.
StandardJson standardise(std::string_view rest) {
  const std::array<std::pair<std::string_view, State>, 4> words{
      {{"null", State()}, {"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}}};
  StandardJson json;
  char last = '[';                        // the last character outside comments that is no space
  std::size_t comma = std::string::npos;  // where that is, if it is a comma after a value
  while (!rest.empty()) {
    const auto* word = std::ranges::find_if(words, [&](const auto& each) { return rest.starts_with(each.first); });
    const std::string_view token = word != words.end() ? word->first : rest.substr(0, token_length(rest));
    rest.remove_prefix(token.size());
    if (std::string_view(" \t\r\n/").find(token[0]) == std::string_view::npos) {
      if ((token == "}" || token == "]") && comma != std::string::npos) json.text[comma] = ' ';
      comma = token == "," && last != '[' && last != '{' ? json.text.size() : std::string::npos;
      last = token[0];
    }
    if (word != words.end()) json.nulls.push_back(word->second);
    json.text += word != words.end() ? "null" : token;
  }
  return json;
}

/// Builds a `State` from the parser's events.
class JsonBuilder final : public Json::json_sax_t {
 public:
  explicit JsonBuilder(StandardJson& json) : json_(json) {}

  State root;

  bool null() override {
    add(std::move(json_.nulls.at(0)));
    json_.nulls.pop_front();
    return true;
  }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  // As in a pickle, an integer beyond int64 becomes a string of its digits.
  bool number_unsigned(std::uint64_t value) override {
    return add(value > INT64_MAX ? State(std::to_string(value)) : State(static_cast<std::int64_t>(value)));
  }
  bool number_float(double value, const std::string& text) override {
    return add(text.find_first_not_of("-0123456789") == std::string::npos ? State(text) : State(value));
  }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }

  bool start_object(std::size_t /*size*/) override { return add(State::dict()); }
  bool start_array(std::size_t /*size*/) override { return add(State::list()); }
  bool end_object() override { return end_array(); }
  bool end_array() override {
    open_.pop_back();
    return true;
  }
  bool key(std::string& name) override {
    if (open_.back()->contains(name)) fail("the key {} is given twice", excerpt(name));
    key_ = std::move(name);
    return true;
  }

  bool parse_error(std::size_t position, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view text = json_.text;
    const std::string_view before = text.substr(0, std::min(position, text.size()) - 1);
    std::string_view why = error.what();
    why.remove_prefix(why.find(" - ") != std::string_view::npos ? why.find(" - ") + 3 : why.find(' ') + 1);
    const std::size_t line_start = before.rfind('\n') + 1;
    const std::size_t shown = std::max(line_start, before.size() - std::min<std::size_t>(before.size(), 40));
    fail("it is not valid JSON at line {}, column {}: {}, in {}", std::ranges::count(before, '\n') + 1,
         before.size() - line_start + 1, why.substr(0, std::min<std::size_t>(why.find("; last read"), 100)),
         excerpt(trim(text.substr(shown, text.find('\n', shown) - shown))));
  }

 private:
  bool add(State value) {
    State* place = &root;
    if (!open_.empty()) {
      State& parent = *open_.back();
      place = parent.is_dict() ? &parent[key_] : &parent.elements().emplace_back();
    }
    *place = std::move(value);
    if (place->is_dict() || place->is_sequence()) open_.push_back(place);
    if (open_.size() > limits::nesting) fail("it is nested over the limit of {} levels", limits::nesting);
    return true;
  }

  StandardJson& json_;
  std::vector<State*> open_;  // the lists and dicts that hold the next value
  std::string key_;
};

std::string quoted(const std::string& text) {
  require_utf8(text);
  return Json(text).dump();
}

/// As Python's `json.dumps` with an indent of 2.
std::string json_text(const State& state, const std::string& indent) {
  if (indent.size() / 2 > limits::nesting) fail("it is nested over the limit of {} levels", limits::nesting);
  const std::string inner = indent + "  ";
  std::string parts;
  const auto add = [&](const std::string& part) { parts += (parts.empty() ? "\n" : ",\n") + inner + part; };
  switch (state.kind()) {
    case State::Kind::none: return "null";
    case State::Kind::boolean: return state.boolean() ? "true" : "false";
    case State::Kind::integer: return std::to_string(state.integer());
    case State::Kind::real:
      if (std::isinf(state.real())) return state.real() > 0 ? "Infinity" : "-Infinity";
      return std::isnan(state.real()) ? "NaN" : Json(state.real()).dump();
    case State::Kind::string: return quoted(state.string());
    case State::Kind::tensor: fail("JSON holds no tensors; a .pt file holds any state");
    case State::Kind::dict:
      for (const auto& [key, value] : state.items()) {
        if (key.is_integer()) fail("JSON has only names as keys, not {}; a .pt file holds any state", key);
        add(quoted(key.string()) + ": " + json_text(value, inner));
      }
      return parts.empty() ? "{}" : "{" + parts + "\n" + indent + "}";
    default:
      for (const State& element : state.elements()) add(json_text(element, inner));
      return parts.empty() ? "[]" : "[" + parts + "\n" + indent + "]";
  }
}

}  // namespace

bool looks_like_json(std::string_view start) {
  // Past spaces, byte-order marks, and the zero bytes of UTF-16.
  constexpr std::string_view skipped{" \t\r\n\xEF\xBB\xBF\xFE\xFF\0", 10};
  const std::size_t first = start.find_first_not_of(skipped);
  return first != std::string_view::npos && (start[first] == '{' || start[first] == '[' || start[first] == '/');
}

State parse_json(std::string_view text) {
  StandardJson json = standardise(text);
  JsonBuilder builder(json);
  Json::sax_parse(json.text, &builder, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return std::move(builder.root);
}

State read_json(ByteSource& source) {
  if (source.remaining() > limits::description_bytes) {
    fail("its {} bytes of JSON are over the limit of {}", source.remaining(), limits::description_bytes);
  }
  return parse_json(decode_text(source.read(source.remaining())));
}

void write_json(std::ostream& out, const State& state) {
  if (!state.is_dict() && !state.is_sequence()) fail("a JSON file holds a dict or a list, not a {}", state.kind());
  write_bytes(out, json_text(state, "") + "\n");
}

}  // namespace xgrad::detail
