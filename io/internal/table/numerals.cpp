#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <numeric>
#include <xgrad/io/internal/table/numerals.hpp>
#include <xgrad/io/internal/text.hpp>

namespace xgrad::detail {
namespace {

using Tokens = std::initializer_list<std::string_view>;

/// Removes the one of `tokens` that `text` starts with, and returns it.
std::string_view strip_front(std::string_view& text, Tokens tokens) {
  for (const std::string_view token : tokens) {
    if (text.starts_with(token)) return text.remove_prefix(token.size()), token;
  }
  return {};
}

std::string_view strip_back(std::string_view& text, Tokens tokens) {
  for (const std::string_view token : tokens) {
    if (text.ends_with(token)) return text.remove_suffix(token.size()), token;
  }
  return {};
}

bool is_digit(char c) { return c >= '0' && c <= '9'; }

/// The digits without their marks between thousands, and with a decimal point; empty if the groups are wrong.
std::string ungroup(std::string_view text, char decimal) {
  const auto digits = [&] { return std::find_if_not(text.begin(), text.end(), is_digit) - text.begin(); };
  std::string plain;
  for (std::string_view mark;;) {
    const auto count = digits();
    plain += text.substr(0, count);
    text.remove_prefix(count);
    const std::string_view next =
        strip_front(text, {decimal == '.' ? "," : ".", " ", "'", "’", "\u00A0", "\u202F", "\u2009"});
    if (next.empty()) break;
    const bool leads = mark.empty() ? count >= 1 && count <= 3 && plain[0] != '0' : next == mark;
    // In India's 12,34,567 only the last group has three digits.
    const bool lakh = next == "," && digits() == 2 && text.substr(2).starts_with(',');
    if (!leads || (digits() != 3 && !lakh)) return {};
    mark = next;
  }
  if (text.starts_with(decimal)) return plain.append(".").append(text.substr(1));
  return text.starts_with('.') ? std::string() : plain.append(text);
}

std::optional<Numeral> parse_plain(std::string_view text) {
  const char* end = text.data() + text.size();
  std::int64_t integer = 0;
  if (const auto [stop, error] = std::from_chars(text.data(), end, integer); stop == end && error == std::errc()) {
    return Numeral{static_cast<double>(integer), integer, {}};
  }
  const std::optional<double> value = parse_double(text);
  if (!value || std::isnan(*value)) return {};
  return Numeral{*value, {}, {}};
}

}  // namespace

std::optional<Numeral> parse_numeral(std::string_view text, char decimal) {
  if (text.empty()) return {};
  if (decimal == '.') {
    if (const auto numeral = parse_plain(text)) return numeral;
  }
  const Tokens signs{"+", "-", "−", "–"};
  const Tokens units{"$", "€", "£", "¥", "₹", "%"};
  std::string_view unit;
  const auto strip_unit = [&] {
    if (unit.empty()) unit = strip_front(text, units);
    if (unit.empty()) unit = strip_back(text, units);
    text = trim(text);
  };
  // Accountants write a minus as brackets, with the currency inside or outside, and no money as a dash.
  strip_unit();
  if (text == "-" && !unit.empty() && unit != "%") return Numeral{0, 0, unit};
  const bool bracketed = text.starts_with('(') && text.ends_with(')');
  if (bracketed) text = text.substr(1, text.size() - 2);
  std::string_view sign = strip_front(text, signs);
  strip_unit();
  if (sign.empty()) sign = strip_front(text, signs);
  if (sign.empty()) sign = strip_back(text, {"-"});  // as ledgers print it
  if (text.starts_with('-') || (bracketed && !sign.empty())) return {};

  const bool negative = bracketed || (!sign.empty() && sign != "+");
  const auto numeral = parse_plain((negative ? "-" : "") + ungroup(text, decimal));
  if (!numeral) return {};
  return unit == "%" ? Numeral{numeral->value / 100, {}, unit} : Numeral{numeral->value, numeral->integer, unit};
}

bool is_numeral(std::string_view text) { return parse_numeral(text, '.') || parse_numeral(text, ','); }

bool is_missing(std::string_view text) {
  constexpr std::array<std::string_view, 14> marks{"",     "na",   "n/a", "#n/a", "<na>", "nan", "-nan",
                                                   "null", "none", "?",   "-",    "–",    "—",   "."};
  if (text.size() > 4 || (!text.empty() && is_digit(text.back()))) return false;
  return std::find(marks.begin(), marks.end(), fold_case(text)) != marks.end();
}

bool is_spreadsheet_error(std::string_view text) {
  if (text == "#N/A" || text == "#NV" || text == "#N/D" || text == "#N/B") return true;  // as Excel translates it
  const bool in_capitals = std::ranges::none_of(text, [](char c) { return c == ' ' || (c >= 'a' && c <= 'z'); });
  return text.size() > 3 && text[0] == '#' && in_capitals && (text.back() == '!' || text.back() == '?');
}

std::optional<Numeral> parse_boolean(std::string_view text) {
  const std::string word = text.size() == 4 || text.size() == 5 ? fold_case(text) : "";
  if (word != "true" && word != "false") return {};
  return word == "true" ? Numeral{1, 1, {}} : Numeral{0, 0, {}};
}

int numeric_vote(std::string_view text) {
  if (is_missing(text)) return 0;
  return is_numeral(text) || parse_boolean(text) ? 1 : -1;
}

std::int64_t numeric_votes(std::span<const std::string_view> cells) {
  return std::transform_reduce(cells.begin(), cells.end(), std::int64_t{0}, std::plus(), numeric_vote);
}

}  // namespace xgrad::detail
