#include <zlib.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/io/internal/limits.hpp>

namespace xgrad::detail {
namespace {

constexpr std::int64_t block_bytes = 1 << 16;
constexpr std::string_view gzip_magic = "\x1f\x8b\x08";

/// A stream buffer reports a failing device by an exception of its own.
std::int64_t read_some(std::streambuf& buffer, char* to, std::int64_t count) {
  try {
    return buffer.sgetn(to, count);
  } catch (const std::ios_base::failure& error) {
    fail("cannot read it: {}", error.code().message());
  }
}

}  // namespace

void ByteSource::require(std::int64_t count) const {
  if (count < 0 || count > remaining()) {
    fail("it is cut short or damaged: {} more bytes are needed, and {} are left", static_cast<std::uint64_t>(count),
         remaining());
  }
}

void ByteSource::read(void* to, std::int64_t count) {
  require(count);
  if (count > 0) fetch(static_cast<char*>(to), count);
}

std::string ByteSource::read(std::int64_t count) {
  require(count);
  std::string bytes(count, '\0');
  read(bytes.data(), count);
  return bytes;
}

std::string ByteSource::read_description(std::uint64_t count) {
  if (count > limits::description_bytes) {
    fail("its header or pickle of {} bytes is over the limit of {}", count, limits::description_bytes);
  }
  return read(static_cast<std::int64_t>(count));
}

InputFile::InputFile(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) fail("it is a folder, not a file");
  owned_ = std::make_unique<std::ifstream>(path, std::ios::binary);
  if (!*owned_) fail("cannot open it: {}", std::generic_category().message(errno));
  attach(*owned_);
}

InputFile::InputFile(std::istream& stream) {
  if (!stream) fail("the stream is not open, or has failed");
  attach(stream);
}

void InputFile::attach(std::istream& stream) {
  buffer_ = stream.rdbuf();
  start_ = buffer_->pubseekoff(0, std::ios::cur, std::ios::in);
  const std::int64_t end = start_ < 0 ? -1 : std::int64_t{buffer_->pubseekoff(0, std::ios::end, std::ios::in)};
  if (end >= 0) {
    size_ = std::max<std::int64_t>(end - start_, 0);
    seek(0);
    return;
  }
  std::string bytes;
  std::string block(block_bytes, '\0');
  while (const std::int64_t count = read_some(*buffer_, block.data(), block_bytes)) bytes.append(block, 0, count);
  hold(std::move(bytes));
}

void InputFile::hold(std::string bytes) {
  size_ = std::ssize(bytes);
  start_ = position_ = 0;
  owned_ = std::make_unique<std::istringstream>(std::move(bytes));
  buffer_ = owned_->rdbuf();
}

void InputFile::seek(std::int64_t position) {
  if (position < 0 || position > size_ || buffer_->pubseekpos(start_ + position, std::ios::in) < 0) {
    fail("cannot go to byte {} of {}", position, size_);
  }
  position_ = position;
}

std::string InputFile::peek(std::int64_t count) {
  std::string bytes = read(std::min(count, remaining()));
  seek(position_ - std::ssize(bytes));
  return bytes;
}

void InputFile::fetch(char* to, std::int64_t count) {
  if (read_some(*buffer_, to, count) != count) fail("it ended before its {} bytes were read", size_);
  position_ += count;
}

void InputFile::gunzip() {
  if (peek(gzip_magic.size()) != gzip_magic) return;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + 16) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> closer(&stream, inflateEnd);
  std::string packed;
  std::string bytes;
  for (int status = Z_OK; status != Z_STREAM_END || stream.avail_in > 0 || remaining() > 0;) {
    if (status == Z_STREAM_END) inflateReset(&stream);  // gzip files may be joined
    if (stream.avail_in == 0) {
      packed = read(std::min(block_bytes, remaining()));
      stream.next_in = reinterpret_cast<Bytef*>(packed.data());
      stream.avail_in = packed.size();
    }
    bytes.resize(bytes.size() + block_bytes);
    stream.next_out = reinterpret_cast<Bytef*>(bytes.data() + bytes.size() - block_bytes);
    stream.avail_out = block_bytes;
    status = inflate(&stream, Z_NO_FLUSH);
    bytes.resize(bytes.size() - stream.avail_out);
    if (status != Z_OK && status != Z_STREAM_END) fail("its gzip data is cut short or damaged");
    if (std::ssize(bytes) > limits::gunzipped_bytes) {
      fail("it unpacks to over {} bytes; run gunzip on it first", limits::gunzipped_bytes);
    }
  }
  hold(std::move(bytes));
}

std::uint64_t big_endian(std::string_view bytes) {
  std::uint64_t value = 0;
  for (const char byte : bytes) value = value << 8U | static_cast<std::uint8_t>(byte);
  return value;
}

std::uint64_t little_endian(std::string_view bytes) { return big_endian(std::string(bytes.rbegin(), bytes.rend())); }

}  // namespace xgrad::detail
