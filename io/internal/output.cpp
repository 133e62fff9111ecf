#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <xgrad/io/internal/output.hpp>
#include <xgrad/tensor/internal/fail.hpp>
#include <xgrad/tensor/internal/platform.hpp>

namespace xgrad::detail {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_system(const char* action) {
  fail("cannot {}: {}", action, std::generic_category().message(errno));
}

/// The target's name and ".partial". A name too long for that is cut: targets that then share one take turns at it.
fs::path partial_path(const fs::path& target) {
  const std::string suffix = ".partial";
  const long longest = ::pathconf(fs::absolute(target).parent_path().c_str(), _PC_NAME_MAX);
  std::string name = target.filename();
  if (longest > 0 && std::ssize(name) + std::ssize(suffix) > longest) {
    std::size_t length = longest / 2;
    while (length > 0 && (name[length] & 0xC0U) == 0x80) --length;  // not within a UTF-8 character
    name.resize(length);
  }
  return target.parent_path() / (name + suffix);
}

/// The file beside the target that takes the new content. Its name is fixed, so that killed runs do not fill the disk
/// with leftovers, and a lock keeps two writers apart.
class PartialFile final : public std::streambuf {
 public:
  PartialFile(const fs::path& target, bool durable) : target_(target), path_(partial_path(target)), durable_(durable) {
    do {
      if (descriptor_ >= 0) ::close(descriptor_);  // the writer that we waited for has renamed this one
      descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
      if (descriptor_ < 0) fail_system("create it");
      while (::flock(descriptor_, LOCK_EX) != 0 && errno == EINTR) {
      }
    } while (!still_named());
  }
  PartialFile(const PartialFile&) = delete;
  PartialFile& operator=(const PartialFile&) = delete;
  ~PartialFile() override {
    if (!committed_) ::unlink(path_.c_str());
    ::close(descriptor_);
  }

  /// Empties a leftover, and takes on the permissions of the file that this one will replace.
  void prepare() const {
    if (::ftruncate(descriptor_, 0) != 0) fail_system("write it");
    struct stat old {};
    if (::stat(target_.c_str(), &old) == 0) ::fchmod(descriptor_, (old.st_mode & 0777U) | S_IWUSR);
  }

  void commit() {
    drain();
    if (sent_ > 0 && ::ftruncate(descriptor_, size_) != 0) fail_system("write it");  // gives back unused room
    if (durable_ && ::fsync(descriptor_) != 0 && errno != EINVAL) fail_system("write it");
    if (::rename(path_.c_str(), target_.c_str()) != 0) fail_system("replace it");
    committed_ = true;
    if (!durable_) return;
    // The new name is durable only once its folder is.
    const int folder = ::open(fs::absolute(target_).parent_path().c_str(), O_RDONLY | O_CLOEXEC);
    if (folder < 0) return;
    ::fsync(folder);
    ::close(folder);
  }

 private:
  static constexpr std::size_t buffer_bytes = 1 << 18;
  static constexpr std::int64_t stretch_bytes = 1 << 23;

  bool still_named() const {
    struct stat opened {};
    struct stat named {};
    return ::fstat(descriptor_, &opened) == 0 && ::stat(path_.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
  }

  void put(std::string_view bytes) {
    while (!bytes.empty()) {
      const auto count = ::pwrite(descriptor_, bytes.data(), std::min<std::size_t>(bytes.size(), stretch_bytes), at_);
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) fail_system("write it");
      bytes.remove_prefix(count);
      at_ += count;
      size_ = std::max(size_, at_);
      for (; sent_ + stretch_bytes <= at_; sent_ += stretch_bytes) {
        reserve_file_space(descriptor_, sent_ + stretch_bytes, 2 * stretch_bytes);
        if (durable_) start_writing_to_disk(descriptor_, sent_, stretch_bytes);
      }
    }
  }

  void drain() {
    put(pending_);
    pending_.clear();
  }

  std::streamsize xsputn(const char* data, std::streamsize count) override {
    const std::string_view bytes(data, count);
    if (pending_.size() + bytes.size() > buffer_bytes) drain();
    if (bytes.size() > buffer_bytes) {
      put(bytes);
    } else {
      pending_ += bytes;
    }
    return count;
  }

  pos_type seekpos(pos_type position, std::ios::openmode /*which*/) override {
    drain();
    at_ = position;
    return position;
  }

  fs::path target_;
  std::string path_;
  bool durable_;
  int descriptor_ = -1;
  bool committed_ = false;
  std::string pending_;
  std::int64_t at_ = 0;    // where `pending_` goes
  std::int64_t sent_ = 0;  // the bytes for which the hints have been given
  std::int64_t size_ = 0;
};

}  // namespace

void require_writable(const std::string& path) {
  struct stat file {};
  if (::stat(path.c_str(), &file) != 0) return;
  // The system lets root write any file, so the permission bits are checked too.
  if ((file.st_mode & 0222U) == 0) fail("cannot write it: it is read-only");
  if (::faccessat(AT_FDCWD, path.c_str(), W_OK, AT_EACCESS) != 0 && errno == EACCES) fail_system("write it");
}

// The rule is that a path is taken or refused as by a plain write, though the work is done by a rename.
void replace_file(const std::string& path, const std::function<void(std::ostream&)>& write, bool durable) {
  std::error_code error;
  if (path.empty()) fail("the file's name is empty");
  if (fs::is_directory(path, error)) fail("it is a folder, not a file");
  if (fs::is_other(path, error)) {
    std::ofstream device(path, std::ios::binary);
    if (!device) fail_system("open it");
    write(device);
    return;
  }
  require_writable(path);
  fs::path target = path;
  constexpr int most_links = 40;
  for (int i = 0; i < most_links && fs::is_symlink(target, error); ++i) {
    target = target.parent_path() / fs::read_symlink(target, error);
  }
  if (fs::is_symlink(target, error)) fail("its symbolic links form a loop");
  PartialFile file(target, durable);
  file.prepare();
  std::ostream out(&file);
  out.exceptions(std::ios::badbit);  // lets the buffer's own error through
  write(out);
  file.commit();
}

bool can_rewind(const std::ostream& out) { return dynamic_cast<const PartialFile*>(out.rdbuf()) != nullptr; }

void write_bytes(std::ostream& out, std::string_view bytes) {
  errno = 0;
  try {
    if (out.write(bytes.data(), std::ssize(bytes)).flush()) return;
  } catch (const std::ios_base::failure&) {  // NOLINT(bugprone-empty-catch): reported below
  }
  if (errno != 0) fail_system("write it");
  fail("cannot write it: the stream is not open, or has failed");
}

std::string little_endian_bytes(std::uint64_t value, int count) {
  std::string bytes;
  for (int i = 0; i < count; ++i, value >>= 8U) bytes += static_cast<char>(value);
  return bytes;
}

}  // namespace xgrad::detail
