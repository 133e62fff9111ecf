#pragma once

#include <cstdint>
#include <functional>
#include <iosfwd>
#include <string>
#include <string_view>

namespace xgrad::detail {

/// Throws if the file is there and is read-only.
void require_writable(const std::string& path);
/// Replaces a file by what `write` passes to `write_bytes`, atomically. A device or a pipe is simply written to.
void replace_file(const std::string& path, const std::function<void(std::ostream&)>& write, bool durable = true);
/// Whether `out` is the stream of a `replace_file`. Others may accept a seek and ignore it, as in append mode.
bool can_rewind(const std::ostream& out);

/// Writes and flushes, or throws.
void write_bytes(std::ostream& out, std::string_view bytes);
/// The low `count` bytes of a number.
std::string little_endian_bytes(std::uint64_t value, int count);

}  // namespace xgrad::detail
