#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

// Numbers as people write them in tables.

namespace xgrad::detail {

struct Numeral {
  double value = 0;
  /// The exact value, if it is written as an integer and fits.
  std::optional<std::int64_t> integer;
  /// A currency sign, "%" or nothing. A percentage's value has been divided by 100.
  std::string_view unit;
};

/// Reads "-1.5e3", "1,234.5", "1 234,5", "12%", "$5", "(7)" or "inf", given the `decimal` mark.
std::optional<Numeral> parse_numeral(std::string_view text, char decimal);
/// Whether it is a number under either decimal mark.
bool is_numeral(std::string_view text);
/// Whether it says that a number is missing.
bool is_missing(std::string_view text);
/// Whether it is what a spreadsheet shows for a formula that failed, such as "#N/A" or "#DIV/0!".
bool is_spreadsheet_error(std::string_view text);
/// Reads "True" as 1 and "False" as 0, in any letter case.
std::optional<Numeral> parse_boolean(std::string_view text);

/// What a cell says about its column: 1 for a number or a boolean, 0 if it is missing, and -1 for other text.
int numeric_vote(std::string_view text);
inline bool is_word(std::string_view text) { return numeric_vote(text) < 0; }
/// The sum of the votes of a column's cells.
std::int64_t numeric_votes(std::span<const std::string_view> cells);

}  // namespace xgrad::detail
