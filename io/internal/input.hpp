#pragma once

#include <cstdint>
#include <istream>
#include <memory>
#include <new>
#include <string>
#include <xgrad/tensor/internal/fail.hpp>

namespace xgrad::detail {

/// Bytes whose number is known beforehand, so that a parser can check a declared size before it allocates.
class ByteSource {
 public:
  virtual ~ByteSource() = default;
  virtual std::int64_t remaining() const = 0;

  /// Throws unless `count` more bytes are there.
  void require(std::int64_t count) const;
  void read(void* to, std::int64_t count);
  std::string read(std::int64_t count);
  /// The same for a header or a pickle, whose size has a limit.
  std::string read_description(std::uint64_t count);

 private:
  virtual void fetch(char* to, std::int64_t count) = 0;
};

/// A file, or a stream from its position on. What cannot seek, such as a pipe, is first read into memory.
class InputFile final : public ByteSource {
 public:
  explicit InputFile(const std::string& path);
  explicit InputFile(std::istream& stream);

  std::int64_t size() const { return size_; }
  std::int64_t position() const { return position_; }
  std::int64_t remaining() const override { return size_ - position_; }
  void seek(std::int64_t position);
  /// Up to `count` bytes, without moving on.
  std::string peek(std::int64_t count);
  /// If the data is gzipped, goes on with what it unpacks to.
  void gunzip();

 private:
  void attach(std::istream& stream);
  void hold(std::string bytes);  // goes on with these bytes in place of the stream
  void fetch(char* to, std::int64_t count) override;

  std::unique_ptr<std::istream> owned_;
  std::streambuf* buffer_ = nullptr;
  std::int64_t start_ = 0;
  std::int64_t size_ = 0;
  std::int64_t position_ = 0;
};

/// The unsigned number in up to eight bytes.
std::uint64_t little_endian(std::string_view bytes);
std::uint64_t big_endian(std::string_view bytes);

/// Runs `action`, and puts `context` and a colon before the message of any error.
template <class Action>
auto in_context(const std::string& context, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    fail("{}: {}", context, error.what());
  } catch (const std::bad_alloc&) {
    fail("{}: out of memory", context);
  }
}

}  // namespace xgrad::detail
