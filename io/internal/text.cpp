#include <algorithm>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/io/internal/text.hpp>

namespace xgrad::detail {
namespace {

void append_utf8(std::string& text, char32_t code) {
  const unsigned more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(more == 0 ? code : (0xFF80U >> more) | (code >> (6 * more)));
  for (unsigned i = more; i-- > 0;) text += static_cast<char>(0x80U | ((code >> (6 * i)) & 0x3FU));
}

std::string from_utf16(std::string_view bytes, bool big) {
  if (bytes.size() % 2 != 0) fail("it ends in the middle of a UTF-16 character");
  const auto unit = [&](std::size_t at) { return (big ? big_endian : little_endian)(bytes.substr(at, 2)); };
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    std::uint64_t code = unit(at);
    if (code >= 0xD800 && code < 0xE000) {
      at += 2;
      const std::uint64_t low = unit(at) - 0xDC00;
      if (code >= 0xDC00 || low >= 0x400) fail("byte {} is not valid UTF-16", at - 2);
      code = 0x10000 + ((code - 0xD800) << 10U) + low;
    }
    append_utf8(text, code);
  }
  return text;
}

std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view unlike_latin_1 = u"€\u0081‚ƒ„…†‡ˆ‰Š‹Œ\u008DŽ\u008F\u0090‘’“”•–—˜™š›œ\u009DžŸ";
  static_assert(unlike_latin_1.size() == 32);
  std::string text;
  for (const char byte : bytes) {
    const char32_t code = static_cast<std::uint8_t>(byte);
    append_utf8(text, code >= 0x80 && code < 0xA0 ? unlike_latin_1[code - 0x80] : code);
  }
  return text;
}

}  // namespace

std::size_t utf8_length(std::string_view text) {
  const auto byte = [&](std::size_t i) -> unsigned { return i < text.size() ? static_cast<std::uint8_t>(text[i]) : 0; };
  const unsigned first = byte(0);
  if (first < 0x80) return text.empty() ? 0 : 1;
  if (first < 0xC2 || first > 0xF4) return 0;
  const std::size_t length = first < 0xE0 ? 2 : first < 0xF0 ? 3 : 4;
  // The second byte rules out overlong forms, surrogates and what lies beyond Unicode.
  if (byte(1) < (first == 0xE0 ? 0xA0U : first == 0xF0 ? 0x90U : 0x80U)) return 0;
  if (byte(1) > (first == 0xED ? 0x9FU : first == 0xF4 ? 0x8FU : 0xBFU)) return 0;
  for (std::size_t i = 2; i < length; ++i) {
    if ((byte(i) & 0xC0U) != 0x80) return 0;
  }
  return length;
}

bool is_utf8(std::string_view text) {
  while (const std::size_t length = utf8_length(text)) text.remove_prefix(length);
  return text.empty();
}

void require_utf8(std::string_view text) {
  if (!is_utf8(text)) fail("the string {} is not UTF-8; keep raw bytes in a uint8 tensor", excerpt(text));
}

std::string decode_text(std::string bytes) {
  const bool little = bytes.starts_with("\xFF\xFE") || (bytes.size() > 1 && bytes[0] != '\0' && bytes[1] == '\0');
  const bool big = bytes.starts_with("\xFE\xFF") || (bytes.size() > 1 && bytes[0] == '\0' && bytes[1] != '\0');
  if (little || big) bytes = from_utf16(bytes, big);
  constexpr std::string_view mark = "\xEF\xBB\xBF";
  while (bytes.starts_with(mark)) bytes.erase(0, mark.size());
  if (bytes.ends_with('\x1A')) bytes.pop_back();  // the end-of-file character of DOS
  if (bytes.find('\0') != std::string::npos) fail("it is not text in UTF-8, UTF-16 or Windows-1252");
  if (!is_utf8(bytes)) return from_windows_1252(bytes);
  return bytes;
}

std::string read_text(const std::string& path) {
  return in_context(path, [&] {
    Input input(path);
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
  // The letters from à to ÿ, each as a plain one and the number of its accent.
  constexpr std::string_view letters = "aaaaaa-ceeeeiiii-nooooo--uuuuy-y";
  constexpr std::string_view accent_of = "012345-601240124-301234--01241-4";
  constexpr std::u16string_view accents = u"\u0300\u0301\u0302\u0303\u0308\u030A\u0327";
  std::string folded;
  while (!text.empty()) {
    const std::size_t length = std::max<std::size_t>(utf8_length(text), 1);
    char32_t code = static_cast<std::uint8_t>(text[0]) & (length == 1 ? 0xFFU : 0x7FU >> length);
    for (std::size_t i = 1; i < length; ++i) code = code << 6U | (text[i] & 0x3FU);
    text.remove_prefix(length);
    if (code >= U'！' && code <= U'～') code -= U'！' - U'!';
    if (code == U'\u00A0') code = U' ';
    const bool upper = (code >= U'A' && code <= U'Z') || (code >= U'À' && code <= U'Þ' && code != U'×') ||
                       (code >= U'Α' && code <= U'Ω') || (code >= U'А' && code <= U'Я');
    if (upper) code += U'a' - U'A';
    if (code >= U'à' && code <= U'ÿ' && letters[code - U'à'] != '-') {
      folded += letters[code - U'à'];
      code = accents[accent_of[code - U'à'] - '0'];
    }
    append_utf8(folded, code);
  }
  return folded;
}

std::string excerpt(std::string_view text) {
  constexpr std::size_t longest = 80;
  std::string shown = "'";
  while (!text.empty() && shown.size() <= longest) {
    const auto first = static_cast<std::uint8_t>(text[0]);
    const std::size_t length = first < ' ' || first == 0x7F ? 0 : utf8_length(text);
    shown += length > 0 ? std::string(text.substr(0, length)) : message("\\x{:02x}", first);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return shown + (text.empty() ? "'" : "...'");
}

}  // namespace xgrad::detail
