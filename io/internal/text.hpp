#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace xgrad::detail {

/// Removes the first character of `text` and returns it: a UTF-8 sequence, or else one byte.
std::string_view take_character(std::string_view& text);
bool is_utf8(std::string_view text);
void require_utf8(std::string_view text);

/// A text file's bytes as UTF-8 with no byte-order mark. They may be UTF-8, UTF-16 or else Windows-1252.
std::string decode_text(std::string bytes);
/// The same from a file.
std::string read_text(const std::string& path);

/// Without the white space at its ends, no-break and zero-width spaces included.
std::string_view trim(std::string_view text);
/// A form for comparing: in lower case, with accents apart from their letters, and full-width letters as ASCII.
std::string fold_case(std::string_view text);
/// The number that all of `text` spells in C's decimal notation; none if it is anything else, or too large for a
/// double.
std::optional<double> parse_double(std::string_view text);
/// Text from a file, made fit for a message: in quotes, short and printable.
std::string excerpt(std::string_view text);

}  // namespace xgrad::detail
