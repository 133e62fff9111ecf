#include <unistd.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/train/logs.hpp>
#include <xgrad/train/place.hpp>

namespace xgrad::detail {

LogFile::LogFile(const char* owner, const std::string& path) : context_(message("{}: {}", owner, path)) {
  if (!train::is_main_process()) return;
  in_context(context_, [&] { require_writable(path); });
  std::error_code ignored;  // opening the file tells what is wrong
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), ignored);
  out_ = std::make_shared<std::ofstream>(path, std::ios::binary | std::ios::app);
  if (!*out_) fail("{}: cannot open it: {}", context_, std::generic_category().message(errno));
}

void LogFile::append(const std::string& bytes) const {
  if (out_) in_context(context_, [&] { write_bytes(*out_, bytes); });
}

}  // namespace xgrad::detail

namespace xgrad::train {
namespace {

using namespace detail;

void check_tag(const std::string& tag) {
  if (tag.empty() || !is_utf8(tag) || std::any_of(tag.begin(), tag.end(), [](unsigned char c) { return c < ' '; })) {
    fail("add_scalar: a tag must be one line of UTF-8 text, not {}", excerpt(tag));
  }
}

/// Readies a log for more rows, and returns its path: it has a header, and no row that is torn or is to be purged.
const std::string& prepare_csv(const std::string& path, const LogOptions& options) {
  if (!is_main_process()) return path;
  const std::string header = "step,tag,value";
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored) || std::filesystem::file_size(path, ignored) == 0) {
    LogFile("CsvLogger", path).append(header + '\n');
    return path;
  }
  const std::string old = in_context("CsvLogger", [&] { return read_text(path); });
  std::istringstream lines(old);
  std::string line;
  if (!std::getline(lines, line) || trim(line) != header) {
    fail("CsvLogger: {} is not a log: it starts with {}", path, excerpt(line));
  }
  std::string kept = header + '\n';
  while (std::getline(lines, line) && !lines.eof()) {
    std::int64_t step = 0;
    std::from_chars(line.data(), line.data() + line.size(), step);
    if (!options.purge_step || step < *options.purge_step) kept += line + '\n';
  }
  if (kept != old) {
    in_context("CsvLogger: " + path, [&] { replace_file(path, [&](std::ostream& out) { write_bytes(out, kept); }); });
  }
  return path;
}

std::string spreadsheet_text(const std::string& text) {
  const bool is_formula = std::string_view("=+-@' ").find(text[0]) != std::string_view::npos;
  const bool is_value = text.find_first_not_of("0123456789.,:/-+%$()eE ") == std::string::npos &&
                        text.find_first_of("0123456789") != std::string::npos;
  std::string cell = is_formula || is_value ? "'" : "";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return text.find_first_of("\",;|") == std::string::npos ? cell : '"' + cell + '"';
}

// An event file is a row of framed protocol buffers. Of those we need only a few fields.

std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7U) bytes += static_cast<char>(value | 0x80U);
  return bytes + static_cast<char>(value);
}

std::string field(unsigned number, std::int64_t value) { return varint(number << 3U) + varint(value); }
std::string field(unsigned number, double value) {
  return varint(number << 3U | 1U) + little_endian_bytes(std::bit_cast<std::uint64_t>(value), 8);
}
std::string field(unsigned number, const std::string& bytes) {
  return varint(number << 3U | 2U) + varint(bytes.size()) + bytes;
}
std::string field(unsigned number, float value) {
  return varint(number << 3U | 5U) + little_endian_bytes(std::bit_cast<std::uint32_t>(value), 4);
}

/// The bytes and their masked CRC-32C, which is not zlib's CRC.
std::string with_checksum(const std::string& bytes) {
  std::uint32_t crc = UINT32_MAX;
  for (const char byte : bytes) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1U) ^ ((crc & 1U) * 0x82F63B78U);
  }
  return bytes + little_endian_bytes(std::rotr(~crc, 15) + 0xA282EAD8U, 4);
}

double wall_time() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string event(std::int64_t step, const std::string& content) {
  const std::string body = field(1, wall_time()) + field(2, step) + content;
  return with_checksum(little_endian_bytes(body.size(), 8)) + with_checksum(body);
}

/// TensorBoard reads a folder's files in the order of their names.
std::string event_path(const std::string& folder) {
  return std::filesystem::path(folder) / message("events.out.tfevents.{:.6f}.{}", wall_time(), ::getpid());
}

}  // namespace

CsvLogger::CsvLogger(const std::string& path, const LogOptions& options)
    : file_("CsvLogger", prepare_csv(path, options)) {}

void CsvLogger::add_scalar(const std::string& tag, double value, std::int64_t step) {
  check_tag(tag);
  file_.append(message("{},{},{}\n", step, spreadsheet_text(tag), value));
}

SummaryWriter::SummaryWriter(const std::string& log_dir, const LogOptions& options)
    : file_("SummaryWriter", event_path(log_dir)) {
  constexpr unsigned file_version = 3;
  constexpr unsigned session_log = 7;
  constexpr std::int64_t start = 1;
  file_.append(event(0, field(file_version, std::string("brain.Event:2"))));
  if (!options.purge_step) return;
  // TensorBoard drops the later steps at a restart, and takes only a run's second start event for one.
  const std::string restart = event(*options.purge_step, field(session_log, field(1, start)));
  file_.append(restart + restart);
}

void SummaryWriter::add_scalar(const std::string& tag, double value, std::int64_t step) {
  check_tag(tag);
  constexpr unsigned summary = 5;
  file_.append(event(step, field(summary, field(1, field(1, tag) + field(2, static_cast<float>(value))))));
}

}  // namespace xgrad::train
