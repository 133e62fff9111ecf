#include <zip.h>
#include <zlib.h>

#include <algorithm>
#include <mutex>
#include <sstream>
#include <tuple>
#include <xgrad/io/internal/formats/elements.hpp>
#include <xgrad/io/internal/formats/zip.hpp>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/io/internal/text.hpp>
#include <xgrad/tensor/kernels/elementwise.hpp>
#include <xgrad/tensor/threads.hpp>

namespace xgrad::detail {

/// One archive as libzip sees it: it is read from an `InputFile`, or it is new and goes to a stream that can seek.
class ZipStream {
 public:
  explicit ZipStream(InputFile* in, std::ostream* out = nullptr) : in_(in), out_(out) { zip_error_init(&error_); }
  ZipStream(const ZipStream&) = delete;
  ZipStream& operator=(const ZipStream&) = delete;
  ~ZipStream() { zip_error_fini(&error_); }

  std::unique_ptr<zip, void (*)(zip*)> open() {
    zip_source_t* source = zip_source_function_create(callback, this, &error_);
    if (source == nullptr) throw std::bad_alloc();
    zip* archive = zip_open_from_source(source, in_ != nullptr ? ZIP_RDONLY : ZIP_CREATE | ZIP_TRUNCATE, &error_);
    if (archive == nullptr) {
      zip_source_free(source);
      report(zip_error_strerror(&error_));
    }
    return {archive, zip_discard};
  }

  /// Throws what our side threw under libzip, or else libzip's complaint.
  [[noreturn]] void report(const char* complaint) const {
    if (thrown_) std::rethrow_exception(thrown_);
    if (in_ == nullptr) fail("cannot write the zip archive: {}", complaint);
    fail("its zip archive is cut short or damaged ({})", complaint);
  }

 private:
  static zip_int64_t callback(void* self, void* data, zip_uint64_t length, zip_source_cmd_t command) noexcept {
    auto& stream = *static_cast<ZipStream*>(self);
    try {
      return stream.serve(data, length, command);
    } catch (...) {
      stream.thrown_ = std::current_exception();
      zip_error_set(&stream.error_, ZIP_ER_INTERNAL, 0);
      return -1;
    }
  }

  zip_int64_t serve(void* data, zip_uint64_t length, zip_source_cmd_t command) {
    auto count = static_cast<std::int64_t>(length);
    switch (command) {
      case ZIP_SOURCE_SUPPORTS: return in_ != nullptr ? ZIP_SOURCE_SUPPORTS_SEEKABLE : ZIP_SOURCE_SUPPORTS_WRITABLE;
      case ZIP_SOURCE_ERROR: return zip_error_to_data(&error_, data, length);
      case ZIP_SOURCE_STAT: {
        auto* stat = static_cast<zip_stat_t*>(data);
        zip_stat_init(stat);
        stat->valid = ZIP_STAT_SIZE;
        stat->size = in_ != nullptr ? in_->size() : 0;
        return sizeof *stat;
      }
      case ZIP_SOURCE_READ:
        if (in_ == nullptr) return 0;
        if (in_->position() != at_) in_->seek(at_);
        count = std::min(count, in_->remaining());
        in_->read(data, count);
        at_ += count;
        return count;
      case ZIP_SOURCE_WRITE:
        write_bytes(*out_, {static_cast<const char*>(data), length});
        at_ += count;
        written_ = std::max(written_, at_);
        return count;
      case ZIP_SOURCE_TELL:
      case ZIP_SOURCE_TELL_WRITE: return at_;
      case ZIP_SOURCE_SEEK:
      case ZIP_SOURCE_SEEK_WRITE: {
        const zip_int64_t target =
            zip_source_seek_compute_offset(at_, in_ != nullptr ? in_->size() : written_, data, length, &error_);
        if (target < 0) return -1;
        if (target != at_ && out_ != nullptr) out_->seekp(target);
        at_ = target;
        return 0;
      }
      default: return 0;
    }
  }

  InputFile* in_;
  std::ostream* out_;
  std::int64_t at_ = 0;
  std::int64_t written_ = 0;
  zip_error_t error_{};
  std::exception_ptr thrown_;
};

namespace {

constexpr std::int64_t piece_bytes = 1 << 18;  // still in the cache when its checksum is taken

/// One file of an archive. libzip verifies its checksum, unless it is large and not compressed. Then the checksum costs
/// more than the reading, so threads take turns at the file, and sum their pieces side by side.
class ZipFile final : public ByteSource {
 public:
  ZipFile(const ZipStream& stream, zip* archive, const zip_stat_t& stat)
      : stream_(stream), file_(zip_fopen_index(archive, stat.index, 0), zip_fclose), stat_(stat) {
    if (!file_) stream.report(zip_strerror(archive));
  }

  std::int64_t remaining() const override { return static_cast<std::int64_t>(stat_.size) - at_; }

 private:
  void fetch(char* to, std::int64_t count) override {
    if (stat_.comp_method == ZIP_CM_STORE && stat_.size >= 4 * piece_bytes) return fetch_and_sum(to, count);
    for (std::int64_t done = 0; done < count; done += piece_bytes)
      read_on(to + done, std::min(piece_bytes, count - done));
    at_ += count;
    char beyond = 0;  // libzip compares the checksum when a read meets the end
    if (is_due() && zip_fread(file_.get(), &beyond, 1) != 0) report();
  }

  void fetch_and_sum(char* to, std::int64_t count) {
    const auto length = [&](std::int64_t piece) { return std::min(piece_bytes, count - piece * piece_bytes); };
    std::vector<uLong> sums((count + piece_bytes - 1) / piece_bytes);
    std::mutex turn;
    std::int64_t next = 0;
    parallel_for(std::ssize(sums), 2, [&](std::int64_t begin, std::int64_t end) {
      for (; begin < end; ++begin) {
        std::unique_lock lock(turn);
        const std::int64_t piece = next++;
        read_unsummed(to + piece * piece_bytes, length(piece));
        at_ += length(piece);
        lock.unlock();
        sums[piece] = crc32(0, reinterpret_cast<const Bytef*>(to + piece * piece_bytes), length(piece));
      }
    });
    for (std::int64_t piece = 0; piece < next; ++piece) sum_ = crc32_combine(sum_, sums[piece], length(piece));
    if (is_due() && sum_ != stat_.crc) stream_.report("CRC error");
  }

  /// Whether it is time to compare the checksum. PyTorch can be told to leave it out.
  bool is_due() const { return remaining() == 0 && stat_.crc != 0; }

  void read_on(char* to, std::int64_t count) const {
    if (zip_fread(file_.get(), to, count) != count) report();
  }

  /// libzip sums a file only as long as it is read in order, so the first byte is fetched out of turn.
  void read_unsummed(char* to, std::int64_t count) const {
    const auto read_part = [&](std::int64_t begin, std::int64_t end) {
      if (zip_fseek(file_.get(), at_ + begin, SEEK_SET) != 0) report();
      read_on(to + begin, end - begin);
    };
    read_part(at_ == 0 ? 1 : 0, count);
    if (at_ == 0) read_part(0, 1);
  }

  [[noreturn]] void report() const {
    const bool known = zip_error_code_zip(zip_file_get_error(file_.get())) != ZIP_ER_OK;
    stream_.report(known ? zip_file_strerror(file_.get()) : "a file in it is not of its declared size");
  }

  const ZipStream& stream_;
  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> file_;
  zip_stat_t stat_;
  std::int64_t at_ = 0;
  uLong sum_ = 0;
};

}  // namespace

ZipReader::ZipReader(InputFile& input)
    : stream_(std::make_unique<ZipStream>(&input)), archive_(stream_->open()), unclaimed_(input.size()) {}

ZipReader::~ZipReader() = default;

std::vector<std::string> ZipReader::names() const {
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
    const char* name = zip_get_name(archive_.get(), i, 0);
    if (name == nullptr) stream_->report(zip_strerror(archive_.get()));
    if (!std::string_view(name).ends_with('/')) names.emplace_back(name);
  }
  return names;
}

bool ZipReader::contains(const std::string& name) const {
  return zip_name_locate(archive_.get(), name.c_str(), 0) >= 0;
}

std::unique_ptr<ByteSource> ZipReader::open(const std::string& name) {
  zip_stat_t stat;
  if (zip_stat(archive_.get(), name.c_str(), 0, &stat) != 0) fail("its zip archive lacks {}", excerpt(name));
  // Files may not overlap, nor unpack to more than deflate can pack: memory stays in proportion to the archive.
  constexpr std::uint64_t best_deflate_ratio = 1032;
  const std::uint64_t ratio = stat.comp_method == ZIP_CM_STORE ? 1 : best_deflate_ratio;
  if (stat.comp_size > unclaimed_ || stat.size > stat.comp_size * ratio) {
    fail("{} declares {} bytes, more than its zip archive can hold", excerpt(name), stat.size);
  }
  unclaimed_ -= stat.comp_size;
  return std::make_unique<ZipFile>(*stream_, archive_.get(), stat);
}

void write_zip(std::ostream& out, const std::vector<ZipEntry>& entries, bool compress) {
  if (entries.empty()) {  // libzip would write nothing
    write_bytes(out, "PK\5\6" + std::string(18, '\0'));
    return;
  }
  std::ostringstream memory;  // libzip goes back to each header
  ZipStream stream(nullptr, can_rewind(out) ? &out : &memory);
  std::vector<Array> packed;
  auto archive = stream.open();
  const auto check = [&](zip_int64_t status) {
    if (status < 0) stream.report(zip_strerror(archive.get()));
  };

  std::uint64_t offset = 0;
  for (const ZipEntry& entry : entries) {
    std::string_view elements;
    if (entry.elements.storage) elements = bytes_of(packed.emplace_back(dense(entry.elements, entry.elements.dtype)));
    std::vector<zip_buffer_fragment_t> pieces;
    for (const std::string_view piece : {std::string_view(entry.head), elements}) {
      // libzip only reads them, but lacks the const.
      if (!piece.empty())
        pieces.push_back({reinterpret_cast<zip_uint8_t*>(const_cast<char*>(piece.data())), piece.size()});
    }
    std::unique_ptr<zip_source_t, void (*)(zip_source_t*)> source(
        zip_source_buffer_fragment(archive.get(), pieces.data(), pieces.size(), 0), zip_source_free);
    const zip_int64_t index = zip_file_add(archive.get(), entry.name.c_str(), source.get(), ZIP_FL_ENC_UTF_8);
    check(index);
    std::ignore = source.release();  // the archive has taken it

    constexpr zip_uint32_t level = 6;
    check(zip_set_file_compression(archive.get(), index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE, level));
    // With a fixed date, equal states give equal files. It is in zip's own form, which knows no time zones.
    constexpr zip_uint16_t noon = 12U << 11U;
    constexpr zip_uint16_t july_1_1980 = 7U << 5U | 1U;
    check(zip_file_set_dostime(archive.get(), index, noon, july_1_1980, 0));
    if (compress) continue;

    // An extra field in the header pads it. The header's fixed part, that field's own head and a zip64 field count too.
    static constexpr std::array<zip_uint8_t, 64> zeros{};
    constexpr zip_uint16_t padding_field = 0x4246;
    const std::uint64_t size = entry.head.size() + elements.size();
    offset += 30 + entry.name.size() + 4 + (size >= ZIP_UINT32_MAX ? 20 : 0);
    const auto padding = static_cast<zip_uint16_t>(zeros.size() - offset % zeros.size());
    check(zip_file_extra_field_set(archive.get(), index, padding_field, ZIP_EXTRA_FIELD_NEW, zeros.data(), padding,
                                   ZIP_FL_LOCAL));
    offset += padding + size;
  }
  check(zip_close(archive.get()));
  std::ignore = archive.release();  // closing has freed it
  write_bytes(out, memory.view());
}

}  // namespace xgrad::detail
