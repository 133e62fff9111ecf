#include <CLI/CLI.hpp>
#include <algorithm>
#include <iostream>
#include <xgrad/io/internal/formats/formats.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/train/internal/recipe_fields.hpp>

// Fills a recipe from text: one field, a JSON file, or flags.

namespace xgrad::train {
namespace {

using detail::fail;
using detail::RecipeField;
using optim::detail::same_name;

bool is_any_of(std::string_view text, std::initializer_list<std::string_view> words) {
  // A hyphen means nothing in a name, but "-1" is not "1".
  return !text.starts_with('-') &&
         std::ranges::any_of(words, [&](std::string_view word) { return same_name(text, word); });
}

void parse(const char* /*name*/, std::string_view text, std::string& value) { value = text; }

void parse(const char* name, std::string_view text, bool& value) {
  value = is_any_of(text, {"true", "yes", "on", "1"});
  if (!value && !is_any_of(text, {"false", "no", "off", "0"}))
    fail("Recipe: {} must be true or false, but is '{}'", name, text);
}

void parse(const char* name, std::string_view text, double& value) {
  std::string digits(text.substr(text.starts_with('+') ? 1 : 0));
  if (const std::size_t comma = digits.find(','); comma != std::string::npos) {
    if (comma > 0 && comma <= 3 && digits[0] != '0' && digits.size() == comma + 4) {
      fail("Recipe: {} is '{}', whose comma could mark decimals or thousands; use a point, or no mark", name, text);
    }
    digits[comma] = '.';
  }
  const std::optional<double> number = detail::parse_double(digits);
  if (!number) fail("Recipe: {} must be a number, but is '{}'", name, text);
  value = *number;
}

void parse(const char* name, std::string_view text, std::int64_t& value) {
  double number = 0;
  parse(name, text, number);
  if (number != std::floor(number) || std::abs(number) > 0x1p53)
    fail("Recipe: {} must be a whole number, but is '{}'", name, text);
  value = static_cast<std::int64_t>(number);
}

template <class T>
void parse(const char* name, std::string_view text, std::optional<T>& value) {
  value.reset();
  if (!is_any_of(text, {"none", "null"})) parse(name, text, value.emplace());
}

/// The field's value, or nothing if it is unset.
std::string text_of(const RecipeField& field) {
  return std::visit(
      []<class T>(T* member) {
        if constexpr (requires { member->has_value(); }) {
          return *member ? detail::message("{}", **member) : "";
        } else {
          return detail::message("{}", *member);
        }
      },
      field.member);
}

/// A value of a JSON file as a flag would give it.
std::string text_of(const std::string& key, const State& value) {
  switch (value.kind()) {
    case State::Kind::none: return "none";
    case State::Kind::boolean: return value.boolean() ? "true" : "false";
    case State::Kind::integer: return std::to_string(value.integer());
    case State::Kind::real: return detail::message("{}", value.real());
    case State::Kind::string: return value.string();
    default: fail("a recipe is flat, but '{}' holds a list or an object", key);
  }
}

/// "line 3, column 5" of a key.
std::string place_of(const std::string& json, const std::string& key) {
  const std::string_view before = std::string_view(json).substr(0, json.find('"' + key + '"'));
  return detail::message("line {}, column {}", std::ranges::count(before, '\n') + 1,
                         before.size() - before.rfind('\n'));
}

/// A parser whose options are the recipe's fields, and `--recipe`. It leaves other arguments alone.
std::unique_ptr<CLI::App> flag_parser(Recipe recipe) {
  auto app = std::make_unique<CLI::App>();
  app->set_help_flag();
  app->allow_extras();
  app->option_defaults()->ignore_case()->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)->group("Recipe");
  app->add_option("--recipe")->description("A JSON file of these fields, which flags override")->type_name("FILE");
  for (const RecipeField& field : detail::fields_of(recipe)) {
    std::string hyphenated = field.name;
    std::ranges::replace(hyphenated, '_', '-');
    std::string meaning = field.meaning;
    if (!field.choices.empty()) meaning += ": " + optim::detail::listed(field.choices);
    if (const std::string value = text_of(field); !value.empty()) meaning += " [" + value + "]";
    CLI::Option* option =
        app->add_option(std::string("--") + field.name + (hyphenated == field.name ? "" : ",--" + hyphenated));
    option->description(meaning)->type_name(field.choices.empty() ? "NUMBER" : "NAME");
    if (std::holds_alternative<bool*>(field.member) || std::holds_alternative<std::optional<bool>*>(field.member)) {
      option->expected(0, 1)->type_name("[true|false]");
    }
  }
  return app;
}

}  // namespace

void Recipe::set(std::string_view field, std::string_view value) {
  Recipe changed = *this;
  std::vector<std::string_view> names;
  for (const RecipeField& each : detail::fields_of(changed)) {
    names.emplace_back(each.name);
    if (!same_name(each.name, field)) continue;
    std::visit([&](auto* member) { parse(each.name, detail::trim(value), *member); }, each.member);
    detail::normalize(each);
    *this = std::move(changed);
    return;
  }
  fail("Recipe: there is no field '{}'; the fields are {}", field, optim::detail::listed(names));
}

void Recipe::read_json(const std::string& path) {
  const std::string text = detail::read_text(path);
  const State object = detail::in_context(path, [&] { return detail::parse_json(text); });
  if (!object.is_dict()) fail("{}: a recipe is a JSON object, such as {{\"optimizer\": \"AdamW\"}}", path);
  if (object.size() > 1000) fail("{}: it has over 1000 keys, so it is no recipe", path);
  Recipe changed = *this;
  std::vector<std::string> keys;
  for (const State::Item& item : object.items()) {
    const std::string& key = item.key.string();
    detail::in_context(path + ", " + place_of(text, key), [&] {
      if (std::ranges::any_of(keys, [&](const std::string& earlier) { return same_name(earlier, key); })) {
        fail("'{}' is given twice", key);
      }
      changed.set(key, text_of(key, item.value));
    });
    keys.push_back(key);
  }
  *this = std::move(changed);
}

std::vector<std::string> Recipe::read_known_flags(const std::vector<std::string>& arguments) {
  const std::unique_ptr<CLI::App> app = flag_parser(*this);
  try {
    app->parse(std::vector<std::string>(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::Error& error) {
    fail("Recipe: {}", error.what());
  }
  Recipe changed = *this;
  for (const CLI::Option* option : app->get_options()) {
    if (option->count() == 0) continue;
    const std::string& name = option->get_lnames()[0];
    const std::string& value = option->results().back();
    if (name == "recipe") {
      changed.read_json(value);
    } else {
      changed.set(name, value.empty() && option->get_expected_min() == 0 ? "true" : value);
    }
  }
  *this = std::move(changed);
  return app->remaining();
}

void Recipe::read_flags(int argc, const char* const* argv) {
  Recipe changed = *this;
  const std::vector<std::string> others = changed.read_known_flags({argv + std::min(argc, 1), argv + argc});
  if (std::ranges::any_of(others, [](const std::string& other) { return other == "--help" || other == "-h"; })) {
    std::cout << "Usage: " << argv[0] << " [flags]\n" << flags_help() << std::flush;
    std::exit(0);
  }
  if (!others.empty()) {
    std::string known = "--recipe";
    for (const RecipeField& field : detail::fields_of(changed)) known.append(", --").append(field.name);
    fail("Recipe: there is no flag '{}'; the flags are {}", others[0], known);
  }
  *this = std::move(changed);
}

std::string Recipe::flags_help() const {
  const std::unique_ptr<CLI::App> app = flag_parser(*this);
  CLI::Formatter formatter;
  formatter.column_width(46);
  return formatter.make_groups(app.get(), CLI::AppFormatMode::Normal);
}

}  // namespace xgrad::train
