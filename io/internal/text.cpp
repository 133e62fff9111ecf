#include <fast_float/fast_float.h>
#include <iconv.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/io/internal/text.hpp>

namespace xgrad::detail {
namespace {

/// Moves past one character, and returns its code point. A byte that starts no character is taken alone, and gives -1.
utf8proc_int32_t take_code(std::string_view& text) {
  utf8proc_int32_t code = static_cast<std::uint8_t>(text[0]);
  const auto* bytes = reinterpret_cast<const utf8proc_uint8_t*>(text.data());
  const auto length = code < 0x80 ? 1 : utf8proc_iterate(bytes, std::ssize(text), &code);
  text.remove_prefix(length > 0 ? length : 1);
  return length > 0 ? code : -1;
}

/// Only full-width and no-break forms become their plain kin. Unicode's other such pairs, as "²" and "2", differ in
/// sense.
void append_folded(std::string& text, utf8proc_int32_t code) {
  const int form = utf8proc_get_property(code)->decomp_type;
  const bool is_variant = form == UTF8PROC_DECOMP_TYPE_WIDE || form == UTF8PROC_DECOMP_TYPE_NOBREAK;
  std::array<utf8proc_int32_t, 8> parts{};  // such a character has at most four
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_DECOMPOSE | (is_variant ? UTF8PROC_COMPAT : 0));
  const auto count = utf8proc_decompose_char(code, parts.data(), parts.size(), options, nullptr);
  for (utf8proc_ssize_t i = 0; i < std::min(count, std::ssize(parts)); ++i) {
    std::array<utf8proc_uint8_t, 4> bytes{};
    text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(utf8proc_tolower(parts[i]), bytes.data()));
  }
}

std::string to_utf8(std::string bytes, const std::string& encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) fail("this system's iconv cannot read {}", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 1U << 14U> block{};
  char* from = bytes.data();
  for (std::size_t left = bytes.size(); left > 0;) {
    char* to = block.data();
    std::size_t room = block.size();
    const bool stuck = iconv(opened, &from, &left, &to, &room) == SIZE_MAX && errno != E2BIG;
    text.append(block.data(), to);
    if (!stuck) continue;
    if (encoding != "WINDOWS-1252") fail("byte {} is not valid UTF-16", bytes.size() - left);
    text += {'\xC2', *from++};  // Windows reads its five unassigned bytes as the control characters of Latin-1
    --left;
  }
  return text;
}

}  // namespace

std::string_view take_character(std::string_view& text) {
  const std::string_view before = text;
  take_code(text);
  return before.substr(0, before.size() - text.size());
}

bool is_utf8(std::string_view text) {
  for (;;) {
    text.remove_prefix(std::ranges::find_if(text, [](char c) { return (c & 0x80U) != 0; }) - text.begin());  // ASCII
    if (text.empty()) return true;
    if (take_code(text) < 0) return false;
  }
}

void require_utf8(std::string_view text) {
  if (!is_utf8(text)) fail("the string {} is not UTF-8; keep raw bytes in a uint8 tensor", excerpt(text));
}

std::string decode_text(std::string bytes) {
  // UTF-16 shows by its byte-order mark, or by the zero byte in a first letter from ASCII.
  const bool little = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[0] != '\0' && bytes[1] == '\0');
  const bool big = bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == '\0' && bytes[1] != '\0');
  if (little || big) bytes = to_utf8(std::move(bytes), big ? "UTF-16BE" : "UTF-16LE");
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  std::size_t marks = 0;  // a file that was converted twice has two
  while (bytes.compare(marks, mark.size(), mark) == 0) marks += mark.size();
  bytes.erase(0, marks);
  if (bytes.ends_with('\x1A')) bytes.pop_back();  // the end-of-file character of DOS
  if (bytes.find('\0') != std::string::npos) fail("it is not text in UTF-8, UTF-16 or Windows-1252");
  if (!is_utf8(bytes)) return to_utf8(std::move(bytes), "WINDOWS-1252");
  return bytes;
}

std::string read_text(const std::string& path) {
  return in_context(path, [&] {
    InputFile input(path);
    return decode_text(input.read(input.remaining()));
  });
}

std::string_view trim(std::string_view text) {
  const auto is_plain = [](char c) { return c > ' ' && c < '\x7F'; };
  for (std::size_t before = 0; before != text.size() && !text.empty();) {
    if (is_plain(text.front()) && is_plain(text.back())) break;
    before = text.size();
    for (const std::string_view space : {" ", "\t", "\r", "\n", "\u00A0", "\u202F", "\u3000", "\u200B", "\uFEFF"}) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::string fold_case(std::string_view text) {
  std::string folded;
  while (!text.empty()) {
    const char first = text[0];
    if (const utf8proc_int32_t code = take_code(text); code >= 0x80) {
      append_folded(folded, code);
    } else {
      folded += code >= 'A' && code <= 'Z' ? static_cast<char>(code - 'A' + 'a') : first;
    }
  }
  return folded;
}

std::optional<double> parse_double(std::string_view text) {
  double value = 0;
  const char* end = text.data() + text.size();
  if (text.empty() || fast_float::from_chars(text.data(), end, value).ptr != end) return {};
  if (std::isinf(value) && text.find_first_of("iI") == std::string_view::npos) return {};
  return value;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string shown = "'";
  while (!text.empty() && shown.size() <= longest) {
    const std::string_view letter = take_character(text);
    const bool printable = letter.size() > 1 || (letter[0] >= ' ' && letter[0] <= '~');
    shown += printable ? std::string(letter) : message("\\x{:02x}", static_cast<std::uint8_t>(letter[0]));
  }
  return shown + (text.empty() ? "'" : "...'");
}

}  // namespace xgrad::detail
