#pragma once

#include <vector>
#include <xgrad/io/internal/input.hpp>
#include <xgrad/tensor/array.hpp>

struct zip;

// Zip archives on our streams, through libzip.

namespace xgrad::detail {

class ZipStream;

class ZipReader {
 public:
  explicit ZipReader(InputFile& input);
  ZipReader(const ZipReader&) = delete;
  ZipReader& operator=(const ZipReader&) = delete;
  ~ZipReader();

  /// The files, without the folders.
  std::vector<std::string> names() const;
  bool contains(const std::string& name) const;
  /// One file. Its checksum is verified when its last byte is read.
  std::unique_ptr<ByteSource> open(const std::string& name);

 private:
  std::unique_ptr<ZipStream> stream_;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::uint64_t unclaimed_;  // bytes of the archive that no opened file has taken up
};

/// A file for an archive: some bytes, and then the elements of an array, if it has memory.
struct ZipEntry {
  std::string name;
  std::string head;
  Array elements{};
};

/// Without `compress`, each file starts at a multiple of 64 bytes, so that it can be mapped into memory.
void write_zip(std::ostream& out, const std::vector<ZipEntry>& entries, bool compress);

}  // namespace xgrad::detail
